"""The references that resample an image, held against SciPy and against plain cases."""

import numpy as np
import pytest
import scipy.ndimage

from fuzzops.suites.jax.signals.references_images import METHODS, map_coordinates, resize

SCIPY_MODES = {"constant": "grid-constant", "wrap": "grid-wrap"}


@pytest.mark.parametrize("mode", ["constant", "nearest", "mirror", "wrap", "reflect"])
@pytest.mark.parametrize("order", [0, 1])
def test_interpolation_at_points_agrees_with_scipy(mode, order):
    rng = np.random.default_rng(0)
    image, points = rng.normal(size=(4, 5)), rng.uniform(-9, 14, (2, 200))
    got = map_coordinates(image, points, order, mode, 7, limits=np.finfo(np.float64))
    options = {"order": order, "mode": SCIPY_MODES.get(mode, mode), "cval": 7}
    assert np.allclose(got, scipy.ndimage.map_coordinates(image, points, **options))


def test_a_linear_enlargement_agrees_with_scipy():
    image = np.random.default_rng(0).normal(size=(4, 5))
    zoomed = scipy.ndimage.zoom(image, (2.5, 3), order=1, mode="nearest", grid_mode=True)
    assert np.allclose(resize(image, (10, 15), "linear"), zoomed)


@pytest.mark.parametrize("method", METHODS)
def test_halving_a_ramp_gives_the_means_of_pairs_away_from_the_edges(method):
    assert np.allclose(resize(np.arange(40.0), (20,), method)[6:-6], np.arange(12.5, 28, 2))
