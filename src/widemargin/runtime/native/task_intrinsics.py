"""The LLVM instructions for each operation that ``runtime/tasks.py`` and ``team.py`` declare.

A closure's words are the address of a function, a code for the type of the arguments that it
expects, and the task's fixed arguments.
"""

import zlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from widemargin.runtime.compat import cgutils
from widemargin.runtime.native.building import (
    INT,
    NULL,
    POINTER,
    SIZE,
    VOID,
    FunctionBuilder,
    call_c,
)

_PARAMETERS = SIZE, SIZE, SIZE, SIZE  # The closure's address, the arguments', start and stop.


def _type_code(kind: Any) -> Any:
    return SIZE(zlib.crc32(str(kind).encode()))


def closure_of(builder: Any, context: Any, compiled: Any, callee: Any, fixed: Any) -> Any:
    """Its function returns 0, or -1 if a Python exception is set, or 1 after any other error."""
    kinds, layout = compiled.signature.args, ir.LiteralStructType([SIZE, SIZE, fixed.type])
    new = FunctionBuilder(builder.module, "widemargin_task", SIZE, *_PARAMETERS)
    closure, given, *part = new.function.args
    own = new.extract_value(new.load(new.inttoptr(closure, layout.as_pointer())), 2)
    arguments = new.load(new.inttoptr(given, context.get_value_type(kinds[1]).as_pointer()))
    arguments = _borrowed(new, context, arguments, kinds[1])
    status, _ = context.call_conv.call_function(
        new, callee, types.none, kinds, [own, arguments, *part]
    )
    new.ret(new.select(status.is_python_exc, SIZE(-1), new.zext(status.is_error, SIZE)))
    words = builder.ptrtoint(new.function, SIZE), _type_code(kinds[1]), fixed
    return cgutils.make_anonymous_struct(builder, words)


def _borrowed(builder: Any, context: Any, value: Any, kind: Any) -> Any:
    """The caller keeps its arrays alive. Threads that counted references would all contend."""
    if isinstance(kind, types.BaseTuple):
        items = zip(cgutils.unpack_tuple(builder, value, len(kind)), kind, strict=True)
        return context.make_tuple(builder, kind, [_borrowed(builder, context, *i) for i in items])
    if not isinstance(kind, types.Array):
        return value
    array = context.make_array(kind)(context, builder, value)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


@intrinsic
def _type_code_of(_: Any, value: Any) -> Any:
    return types.int64(value), lambda *_: _type_code(value)


@intrinsic
def address_of(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, values[0]), SIZE)

    return types.int64(value), emit


@intrinsic
def invoke(_: Any, closure: Any, arguments: Any, start: Any, stop: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(SIZE, _PARAMETERS).as_pointer()
        return builder.call(builder.load(builder.inttoptr(values[0], kind.as_pointer())), values)

    return types.int64(*[types.int64] * 4), emit


@intrinsic
def _raise_python_error(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.if_then(cgutils.true_bit):
            context.call_conv.return_exc(builder)

    return types.none(), emit


@intrinsic
def call_python(_: Any, function: Any, numbers: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        letters = "".join("d" if kind == types.float64 else "L" for kind in numbers)
        form = context.insert_const_string(builder.module, f"({letters})")
        given = cgutils.unpack_tuple(builder, values[1], len(numbers))
        state = call_c(builder, INT, "PyGILState_Ensure")
        result = call_c(builder, POINTER, "PyObject_CallFunction", values[0], form, *given, fixed=2)
        with builder.if_then(builder.icmp_unsigned("==", result, NULL), likely=False):
            call_c(builder, VOID, "PyGILState_Release", state)
            context.call_conv.return_exc(builder)
        truth = call_c(builder, INT, "PyObject_IsTrue", result)
        call_c(builder, VOID, "Py_DecRef", result)
        call_c(builder, VOID, "PyGILState_Release", state)
        return builder.icmp_signed("==", truth, INT(1))

    is_known = all(kind in (types.float64, types.int64) for kind in numbers)
    return (types.boolean(function, numbers), emit) if is_known else None


@intrinsic
def _sleep(_: Any, microseconds: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Waiting for a lock that is never released is the one portable sleep without the GIL.
        lock = call_c(builder, POINTER, "PyThread_allocate_lock")
        with builder.if_then(builder.icmp_unsigned("!=", lock, NULL)):
            for timeout in (SIZE(0), values[0]):
                call_c(builder, INT, "PyThread_acquire_lock_timed", lock, timeout, INT(0))
            call_c(builder, VOID, "PyThread_release_lock", lock)
            call_c(builder, VOID, "PyThread_free_lock", lock)

    return types.none(types.int64), emit


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


@intrinsic
def _atomic_load(_: Any, array: Any, index: Any) -> Any:
    def emit(*call: Any) -> Any:
        return call[1].load_atomic(_element(*call), "seq_cst", 8)

    return types.int64(array, types.int64), emit


@intrinsic
def _atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(*call: Any) -> Any:
        return call[1].atomic_rmw("add", _element(*call), call[3][2], "seq_cst")

    return types.int64(array, types.int64, types.int64), emit


@intrinsic
def _compare_and_swap(_: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    def emit(*call: Any) -> Any:
        return call[1].extract_value(call[1].cmpxchg(_element(*call), *call[3][2:], "seq_cst"), 1)

    return types.boolean(array, types.int64, types.int64, types.int64), emit
