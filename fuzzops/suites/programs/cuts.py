"""Smaller and simpler versions of a blueprint, for the shrinker. Not all of them are valid."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from fuzzops.core.blueprint import SUMMARIES, Blueprint, Node
from fuzzops.reference.state import WRITERS
from fuzzops.suites.constants import simpler_attrs

T = TypeVar("T")


def shorter(items: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Yield the items with one half removed, then one quarter, and so on down to one item.

    Later items are removed first.
    """
    width = len(items)
    while width > 1:
        width = -(-width // 2)
        for start in reversed(range(0, len(items), width)):
            yield (*items[:start], *items[start + width :])


def fewer_steps(blueprint: Blueprint) -> Iterator[Blueprint]:
    return (_pruned(replace(blueprint, steps=each)) for each in shorter(blueprint.steps))


def fewer_operators(blueprint: Blueprint) -> Iterator[Blueprint]:
    steps = tuple(replace(x, tensors=()) if x.kind == "grad" else x for x in blueprint.steps)
    for outputs in shorter(blueprint.outputs):
        yield _pruned(replace(blueprint, outputs=outputs, steps=steps))
    operators = blueprint.operators
    for kept in [(), *shorter(operators)] if operators else []:
        cut = blueprint
        for node in operators:
            cut = cut if node in kept else _bypassed(cut, node.name)
        yield _pruned(cut)


def _bypassed(blueprint: Blueprint, name: str) -> Blueprint:
    """Remove a node. Its users read its first operand that is not a Parameter instead."""
    node = next(each for each in blueprint.nodes if each.name == name)
    parameters = {each.name for each in blueprint.nodes if each.kind == "Parameter"}
    stand_ins = sorted(node.reads, key=lambda each: each in parameters)

    def renamed(operands: tuple[T, ...]) -> tuple[T, ...]:
        return tuple(stand_ins[0] if x == name and stand_ins else x for x in operands)  # type: ignore[misc]

    # The node stays as a member of the network if another node reuses it.
    nodes = (
        replace(each, inputs=() if each is node else renamed(each.inputs))
        for each in blueprint.nodes
        if each is not node or any(other.reuses == name for other in blueprint.nodes)
    )
    return replace(blueprint, nodes=tuple(nodes), outputs=renamed(blueprint.outputs))


def _pruned(blueprint: Blueprint) -> Blueprint:
    """Remove the nodes that nothing reads and that have no effect. The first input stays."""
    needed = {*blueprint.outputs, *(x for step in blueprint.steps for x in step.operands[:2])}
    needed |= {each.name for each in blueprint.inputs[:1]}
    reused: set[str] = set()
    kept: list[Node] = []
    for node in reversed(blueprint.nodes):
        is_idle = node.is_layer and not node.runs
        acts = node.kind in (*WRITERS, *SUMMARIES) or is_idle
        if acts or needed.intersection((node.name, *node.others)):
            kept.append(node)
            needed |= {*node.reads, *([node.value] if isinstance(node.value, str) else [])}
            reused.add(node.reuses)
        elif node.name in reused:
            kept.append(replace(node, inputs=()))
    return replace(blueprint, nodes=tuple(reversed(kept)))


def _with(items: tuple[T, ...], at: int, item: T) -> tuple[T, ...]:
    return (*items[:at], item, *items[at + 1 :])


def plainer(blueprint: Blueprint) -> Iterator[Blueprint]:
    """Yield the blueprint with one step or one node simplified."""
    for at, step in enumerate(blueprint.steps):
        changed = [replace(step, compiled=False), replace(step, get_all=False)]
        if step.kind == "grad":
            changed.append(replace(step, tensors=()))
        changed.append(replace(step, attrs={}))
        for each in (x for x in changed if x != step):
            yield replace(blueprint, steps=_with(blueprint.steps, at, each))
    for at, node in enumerate(blueprint.nodes):
        nodes = [replace(node, style=""), replace(node, shard=None)]
        nodes += [replace(node, attrs=each) for each in simpler_attrs(node.attrs)]
        for other in (x for x in nodes if x != node):
            yield replace(blueprint, nodes=_with(blueprint.nodes, at, other))
