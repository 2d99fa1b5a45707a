"""The source's import graph. import-linter holds the layers, and this the modules within them."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def order_of(imports):
    return list(TopologicalSorter(imports).static_order())


def test_no_modules_import_each_other_even_inside_a_function():
    graph = grimp.build_graph("fuzzops", cache_dir=None)
    # The package itself only names the public interface, for type checkers.
    modules = graph.modules - {"fuzzops"}
    imports = {x: graph.find_modules_directly_imported_by(x) & modules for x in modules}
    assert set(order_of(imports)) == modules

    imports["fuzzops.core.case"].add("fuzzops.api")
    with pytest.raises(CycleError):
        order_of(imports)
