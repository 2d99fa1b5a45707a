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
import collections
import dataclasses


def instance(home, name, members):
    kind = getattr(sys.modules.get(home), name, None) or getattr(module, name, None)
    if not dataclasses.is_dataclass(kind):
        return (kind or collections.namedtuple(name, members))(**members)
    made = object.__new__(kind)
    for field, value in members.items():
        object.__setattr__(made, field, value)
    if jax.tree_util.all_leaves([made]):
        jax.tree_util.register_dataclass(kind)
    return made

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

WATCHDOG = "faulthandler.dump_traceback_later(60, exit=True)  # A hang ends with status 1."

DIFFERENTIATED = """
def floats(arrays, *varying):
    given = dict(zip(differentiated, varying))
    outputs = function(*(given.get(at, each) for at, each in enumerate(arrays)))
    return [each for each in outputs if jnp.issubdtype(each.dtype, jnp.floating)]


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
