"""A short search of every primitive, after the replay of every case in corpus/."""

import pytest

pytestmark = pytest.mark.slow

fuzzops_targets = ["ops"]
