"""Builds a Kernel's space of calls from its shape string, its annotations or its examples."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from fuzzops.core.case import Call, Case
from fuzzops.core.errors import SetupError
from fuzzops.execution.subject import Subject
from fuzzops.kernel.annotations import annotations_of
from fuzzops.kernel.arguments import read_call
from fuzzops.kernel.inference import Inference, as_jitted, written
from fuzzops.kernel.probing import Prober, refusal
from fuzzops.kernel.space import DeclaredSpace
from fuzzops.strategies.declaration import Declaration
from fuzzops.strategies.declared import DeclaredStrategy, check_size
from fuzzops.strategies.parameters import Parameters, by_argument
from fuzzops.strategies.stated_shapes import Shapes, read_shapes


def declared_space(
    kernel: Any,
    subject: Subject,
    parameters: Parameters,
    shapes: Any,
    options: Mapping[str, Any],
    examples: Sequence[Any],
    invalid: Sequence[Any],
) -> tuple[DeclaredSpace, Any]:
    """Return the space, and the output dtypes if annotations state them."""

    def space_of(shapes: Shapes, examples: Sequence[Any], **inferred: Any) -> DeclaredSpace:
        declaration = Declaration(parameters, shapes, **{**options, **inferred})
        strategy = DeclaredStrategy(kernel.name, kernel, declaration, invalid, read_call)
        space = DeclaredSpace(strategy, parameters)
        space.examples = [space.written(each) for each in examples]
        return space

    if shapes is None and (annotated := annotations_of(kernel.implementation, parameters)):
        calls = map(read_call, examples)
        if all(len(each.args) == len(annotated.shapes.template) for each in calls):
            stated = by_argument(options["dtypes"])
            dtypes = {x: y for x, y in annotated.dtypes.items() if not _is_under(x, stated)}
            return space_of(
                annotated.shapes, examples, dtypes={**dtypes, **stated}
            ), annotated.out_dtype
    if not examples and shapes is None:
        raise SetupError(
            f"{kernel.name} needs a shape string, jaxtyping annotations, a real call in "
            "examples=[(...)], or a strategy in calls="
        )
    if not examples or not (shapes is None or isinstance(shapes, Mapping)):
        return space_of(read_shapes(shapes, parameters, None), examples), None
    cases = [Case(kernel.name, each.args, each.attrs) for each in map(read_call, examples)]
    for case in cases:
        check_size(kernel.name, case.arrays)
    cases = [as_jitted(each, parameters, options["attrs"]) for each in cases]
    inference = Inference(cases, parameters, Prober(subject, kernel.reference, cases[0]))
    terms = inference.shapes() if shapes is None else shapes
    read = read_shapes(terms, parameters, cases[0].args)
    inferred = {
        "dtypes": inference.dtypes(options["dtypes"]),
        "domain": inference.domains(options["domain"], options["indices"], terms),
        "attrs": inference.attrs(options["attrs"]),
    }
    space = space_of(read, [Call(*each.args, **each.attrs) for each in cases], **inferred)
    space.declared.models = space.examples
    if shapes is None:
        space.refuses = partial(refusal, subject)
        text = written({"shapes": terms, **inferred})
        space.inferred = f"{kernel.name} is declared from its examples as\n{text}"
    return space, None


def _is_under(label: str, stated: Mapping[Any, Any]) -> bool:
    return any(f"{label}.".startswith(f"{key}.") for key in stated)
