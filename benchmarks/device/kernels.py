"""Each benchmark kernel, correct and with its first fault. Off the CPU, Pallas compiles them."""

from jax.experimental import pallas as pl

from benchmarks.subjects import BY_NAME, kernel
from fuzzops.execution.devices import current_platform

_pallas_call = pl.pallas_call


def _compiled_for_real(*arguments, **options):
    is_cpu = current_platform() == "cpu"
    return _pallas_call(*arguments, **options | {"interpret": is_cpu})


pl.pallas_call = _compiled_for_real

for _name, _subject in BY_NAME.items():
    globals()[f"correct_{_name}"] = kernel(_subject, name=f"correct {_name}")
    globals()[f"faulty_{_name}"] = kernel(_subject, _subject.faults[0].name, name=f"faulty {_name}")
