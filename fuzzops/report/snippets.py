"""The fixed pieces of Python that scripts are put together from."""

IMPORTS = """\
import base64
import faulthandler
import functools
import importlib.util
import sys
import zlib

import jax
import jax.numpy as jnp
import numpy as np
from numpy import inf, nan
"""

UNPACK = """
def unpack(text, dtype, shape):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape)
"""

INSTANCE = """
import collections.abc
import dataclasses


def instance(home, name, members):
    kind = getattr(sys.modules.get(home), name, None) or getattr(module, name, None)
    if kind is None or issubclass(kind, tuple):
        return (kind or collections.namedtuple(name, members))(**members)
    if issubclass(kind, collections.abc.Mapping) and not dataclasses.is_dataclass(kind):
        return kind(members)
    made = object.__new__(kind)
    for field, value in members.items():
        object.__setattr__(made, field, value)
    if jax.tree_util.all_leaves([made]):
        jax.tree_util.register_dataclass(kind)
    return made

"""

NAMED = """
def named(home, name):
    if not home:
        sys.exit(f"No module holds the function {name}: write it into `args`.")
    holder = module if home == "__main__" else importlib.import_module(home)
    return functools.reduce(getattr, name.split("."), holder)

"""

KEYS = """
import collections

Key = collections.namedtuple("Key", "data implementation")
is_key = lambda x: isinstance(x, Key)
typed = lambda x: jax.random.wrap_key_data(x.data, impl=x.implementation) if is_key(x) else x
with_keys = lambda f: lambda *args, **attrs: f(*jax.tree.map(typed, args, is_leaf=is_key), **attrs)
"""

ENSURED = """
widen = lambda x: np.asarray(x).astype(np.complex128 if jnp.iscomplexobj(x) else np.float64)
is_inexact = lambda x: hasattr(x, "dtype") and jnp.issubdtype(x.dtype, jnp.inexact)
given = (jax.jit(call)(*arrays), *args)
given = jax.tree.map(lambda x: widen(x) if is_inexact(x) else x, given)
with jax.enable_x64(True):
    truths = jax.tree.leaves({ensures}(*given, **attrs))
assert all(map(np.all, truths)), f"ensures is false of {{given[0]}}"
"""

ALONG = """
free_floats = floats


def floats(arrays, *varying):
    points = [jax.lax.stop_gradient(x) for x in varying]
    kept = [
        point + along(spaces[at], point, x - point, jnp) if at in spaces else x
        for at, point, x in zip(differentiated, points, varying)
    ]
    return free_floats(arrays, *kept)

"""

FUNCTION = """
leaves, structure = jax.tree.flatten(args)
arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]


def call(*arrays):
    given = iter(arrays)
    filled = [next(given) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
    return {bound}(*structure.unflatten(filled))


def function(*arrays):
    outputs = jax.tree.leaves(call(*arrays))
    return [np.array(outputs)] if all(type(each) is int for each in outputs) else outputs
"""

PROGRAM = """

def function(*arrays):
    return jax.tree.leaves(program(*arrays))

"""

PRECISE = """

if jax.default_backend() != "cpu":
    program = jax.default_matmul_precision("highest")(program)"""

IN_PARTS = """
# Real and imaginary parts are judged one by one.
split = lambda xs: [y for x in xs for y in ((x.real, x.imag) if jnp.iscomplexobj(x) else (x,))]
whole_function, whole_arrays, arrays = function, arrays, split(arrays)


def function(*parts):
    given = iter(parts)
    join = lambda: jax.lax.complex(next(given), next(given))
    take = lambda x: join() if jnp.iscomplexobj(x) else next(given)
    return split(whole_function(*map(take, whole_arrays)))

"""

PLACED = 'jax.config.update("jax_default_device", jax.devices({platform!r})[0])'

WATCHDOG = "faulthandler.dump_traceback_later(60, exit=True)  # A hang ends with status 1."

DIFFERENTIATED = """
def floats(arrays, *varying):
    given = dict(zip(differentiated, varying))
    outputs = function(*(given.get(at, each) for at, each in enumerate(arrays)))
    return [y for y in map(jnp.asarray, outputs) if jnp.issubdtype(y.dtype, jnp.floating)]


def vjp(arrays, cotangents, *varying):
    outputs, pullback = jax.vjp(functools.partial(floats, arrays), *varying)
    return outputs, pullback(cotangents or [jnp.ones_like(each) for each in outputs])


varying = [arrays[at] for at in differentiated]
"""

FORWARD_MODE = """
jvp = jax.jit(lambda arrays, *point: jax.jvp(functools.partial(floats, arrays), *point)[1])
results = [np.zeros(each.shape) for each in varying]
for at, result in enumerate(results):
    for index in np.ndindex(result.shape):
        unit = [np.zeros_like(each) for each in varying]
        unit[at][index] = 1
        pairs = zip(jvp(arrays, varying, unit), cotangents)
        result[index] = sum(np.sum(np.float64(x) * np.float64(y)) for x, y in pairs)
"""

SECOND_ORDER = """
directions = tuple(jnp.ones_like(x) if y is None else y for x, y in zip(varying, tangents))


def hvp(arrays, cotangents, directions):
    gradients = lambda *varying: vjp(arrays, cotangents, *varying)[1]
    return jax.vjp(gradients, *(arrays[at] for at in differentiated))[1](directions)


results = jax.jit(hvp)(arrays, cotangents, directions)
"""

BATCHED = """
axes = {axes}
batch = [x if axis is None else np.stack([x, np.flip(x)], axis) for x, axis in zip(arrays, axes)]
results = [each[{member}] for each in jax.jit(jax.vmap(function, axes))(*batch)]
"""

BAKED = """
passed = [None if at in {baked} else each for at, each in enumerate(arrays)]
operand = lambda given, value: {constant}(value) if given is None else given
baked = lambda *given: function(*map(operand, given, arrays))
results = jax.jit(baked)(*passed)
"""

SUMMED = """
pairs = [(np.float64(x), np.float64(y)) for x, y in zip(results, tangents) if y is not None]
got = np.array(sum(np.sum(np.where(y != 0, x * y, 0)) for x, y in pairs))
"""

COMPARISON = """
assert got.shape == expected.shape, f"shape {got.shape}, expected {expected.shape}"
with np.errstate(all="ignore"):
    same = (got == expected.astype(got.dtype)) | ((got != got) & (expected != expected))
    error = np.abs(got.astype(np.float64) - expected)
    wrong = ~(same | np.isinf(allowed) | ((error <= allowed) & (allowed > 0))){signs}
for index in map(tuple, np.argwhere(wrong)[:10].tolist()):
    print(f"{list(index)}: got {got[index]}, expected {expected[index]} +- {allowed[index]:.2g}")
assert not wrong.any(), f"{wrong.sum()} of {wrong.size} elements are wrong"
"""
SIGNS = (
    "\n    wrong |= (expected == 0) & (allowed == 0) & (np.signbit(got) != np.signbit(expected))"
)

TYPES = """
got = [(tuple(each.shape), each.dtype.name) for each in results]
assert got == expected, f"got {got}, expected {expected}"
"""

TREE = """
returned = jax.eval_shape(call, *arrays)
got = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(returned)]
assert got == expected, f"the outputs are at {got}, expected {expected}"
"""

REJECTED = """
def must_reject(stage, step):
    try:
        step()
    except Exception as error:
        classes = [each.__name__ for each in type(error).__mro__[:{depth}]]
        assert {error!r} in classes, f"the {{stage}} raised {{error!r}}"
        assert {name!r} in str(error), f"the message does not name the operator: {{error}}"
    else:
        raise AssertionError(f"the {{stage}} raised nothing")

"""
