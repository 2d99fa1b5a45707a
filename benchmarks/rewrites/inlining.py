"""This module brings operations next to each other, without changing what they compute."""

from jax.extend.mlir import ir, passmanager

# These do nothing when they keep the type, and JAX emits many that do.
RETYPINGS = ("stablehlo.convert", "stablehlo.reshape")


def flattened(module: ir.Module) -> ir.Operation:
    """The main function is returned, with calls inlined and repeated expressions shared."""
    symbols = ir.SymbolTable(module.operation)
    main = symbols["main"].operation
    # MLIR's own inliner leaves func.call alone in the contexts that JAX makes.
    _inline_calls(main, symbols, set())
    for op in operations(main):
        if _is_identity(op):
            op.result.replace_all_uses_with(op.operands[0])
    passmanager.PassManager.parse("builtin.module(symbol-dce,cse)").run(module.operation)
    return main


def operations(parent: ir.Operation) -> list[ir.Operation]:
    """The operations inside `parent` are listed at every depth, producers before consumers."""
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op.operation)
        return ir.WalkResult.ADVANCE

    parent.walk(visit, ir.WalkOrder.POST_ORDER)
    return found[:-1]


def _inline_calls(function: ir.Operation, symbols: ir.SymbolTable, done: set[str]) -> None:
    for call in [op for op in operations(function) if op.name == "func.call"]:
        name = ir.FlatSymbolRefAttr(call.attributes["callee"]).value
        callee = symbols[name].operation
        if name not in done:
            done.add(name)
            _inline_calls(callee, symbols, done)
        copy = callee.clone(ir.InsertionPoint(callee))
        block = copy.regions[0].blocks[0]
        for parameter, argument in zip(block.arguments, call.operands):
            parameter.replace_all_uses_with(argument)
        *body, terminator = block.operations
        for op in body:
            op.move_before(call)
        for result, value in zip(call.results, terminator.operands):
            result.replace_all_uses_with(value)
        call.erase()
        copy.erase()


def _is_identity(op: ir.Operation) -> bool:
    if op.name == "stablehlo.broadcast_in_dim":
        axes = list(ir.DenseI64ArrayAttr(op.attributes["broadcast_dimensions"]))
        return axes == sorted(axes) and op.operands[0].type == op.result.type
    return op.name in RETYPINGS and op.operands[0].type == op.result.type
