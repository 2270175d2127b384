"""LLVM's types and calls of C functions, for the code that is written as instructions."""

from typing import Any

from llvmlite import ir

from widemargin.runtime.compat import cgutils

VOID, BYTE, INT, SIZE = ir.VoidType(), ir.IntType(8), ir.IntType(32), ir.IntType(64)
DOUBLE, POINTER = ir.DoubleType(), ir.IntType(8).as_pointer()
NULL = POINTER(None)


def call_c(builder: Any, result: Any, name: str, *arguments: Any, fixed: int | None = None) -> Any:
    """If the function is variadic, ``fixed`` is the number of its named parameters."""
    parameters = [argument.type for argument in arguments[:fixed]]
    kind = ir.FunctionType(result, parameters, var_arg=fixed is not None)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


class FunctionBuilder(ir.IRBuilder):
    """Starts a new function."""

    def __init__(self, module: ir.Module, name: str, result: ir.Type, *parameters: ir.Type) -> None:
        function = ir.Function(module, ir.FunctionType(result, parameters), name)
        super().__init__(function.append_basic_block())

    c = call_c

    def equals(self, value: Any, constant: int | None) -> Any:
        return self.icmp_signed("==", value, value.type(constant))
