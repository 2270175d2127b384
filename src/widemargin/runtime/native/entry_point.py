"""The function by which Python calls compiled code: it checks and converts, and releases the GIL.

Numba's own wrapper and allocator call into Numba's C extensions, so they would need Numba to be
imported, and in the very version that compiled the code. These use only Python's stable C API.
"""

from typing import Any

from llvmlite import ir
from numba import types

from widemargin.runtime.arrays import CACHE_LINE
from widemargin.runtime.compat import cgutils, meminfo_type
from widemargin.runtime.native.building import (
    BYTE,
    DOUBLE,
    INT,
    NULL,
    POINTER,
    SIZE,
    VOID,
    FunctionBuilder,
)
from widemargin.runtime.native.loader import ENTRY, HELPERS
from widemargin.runtime.native.task_intrinsics import closure_of

_BUFFER_FIELDS = {  # Of Python's Py_buffer.
    "data": POINTER,
    "owner": POINTER,
    "bytes": SIZE,
    "itemsize": SIZE,
    "readonly": INT,
    "ndim": INT,
    "format": POINTER,
    "shape": SIZE.as_pointer(),
    "strides": SIZE.as_pointer(),
    "suboffsets": POINTER,
    "internal": POINTER,
}
_WITH_STRIDES_AND_FORMAT = 0x1C  # PyBUF_RECORDS_RO
_FORMATS = {"bool": "?", "int": "bhilq", "uint": "BHILQ", "float": "fd"}  # The struct module's.
_NATIVE_ORDER = "@=<^"


def wrapper_module(compiled: Any, is_task: bool) -> ir.Module:
    """The entry point and the allocator, for one of Numba's compile results."""
    module = compiled.target_context.create_module(ENTRY)
    _define_allocator(module)
    _EntryPoint(module, compiled.target_context).define(compiled, is_task)
    return module


def _define_allocator(module: ir.Module) -> None:
    """Each array's memory follows Numba's record of it, in one block, and starts on a line."""
    new = FunctionBuilder(module, "NRT_MemInfo_alloc_aligned", POINTER, SIZE, INT)
    size, alignment = new.function.args[0], SIZE(CACHE_LINE)
    lead = new.add(SIZE(8 * len(meminfo_type)), alignment)
    block = new.c(POINTER, "PyMem_RawMalloc", new.add(lead, size))
    with new.if_then(new.not_(new.equals(block, None))):
        data = new.and_(new.add(new.ptrtoint(block, SIZE), lead), new.neg(alignment))
        fields = SIZE(1), NULL, NULL, new.inttoptr(data, POINTER), size
        record = cgutils.make_anonymous_struct(new, fields)
        new.store(record, new.bitcast(block, meminfo_type.as_pointer()))
    new.ret(block)

    free = FunctionBuilder(module, "NRT_MemInfo_call_dtor", VOID, POINTER)
    free.c(VOID, "PyMem_RawFree", *free.function.args)
    free.ret_void()


class _EntryPoint(FunctionBuilder):
    def __init__(self, module: ir.Module, context: Any) -> None:
        super().__init__(module, ENTRY, POINTER, POINTER, POINTER)
        self._context = context
        self._buffer = cgutils.alloca_once(self, ir.LiteralStructType(_BUFFER_FIELDS.values()))
        self._mismatch = self.append_basic_block()

    def define(self, compiled: Any, is_task: bool) -> None:
        context, result, kinds = (
            self._context,
            compiled.signature.return_type,
            compiled.signature.args,
        )
        arguments = self._from_tuple(self.function.args[1], kinds)
        self._require(self.equals(self.c(POINTER, "PyErr_Occurred"), None))

        callee = context.declare_function(self.module, compiled.fndesc)
        if is_task:
            with self.if_then(self.icmp_signed("<", arguments[-1], SIZE(0))):
                self.ret(self._to_words(closure_of(self, context, compiled, callee, arguments[0])))
        thread = self.c(POINTER, "PyEval_SaveThread")
        status, value = context.call_conv.call_function(self, callee, result, kinds, arguments)
        self.c(VOID, "PyEval_RestoreThread", thread)
        with self.if_then(status.is_python_exc, likely=False):
            self.ret(NULL)
        with self.if_then(status.is_error, likely=False):
            exception = self.load(status.excinfoptr)
            pickled, size = self.extract_value(exception, 0), self.extract_value(exception, 1)
            content = self.c(POINTER, "PyBytes_FromStringAndSize", pickled, self.zext(size, SIZE))
            self.ret(self._call_helper("raise", "N", content))
        self.ret(self._to_python(value, result))

        self.position_at_end(self._mismatch)
        self.c(VOID, "PyErr_Clear")
        self._release_buffer()
        self.ret(self._build("O", self._helper("mismatch")))

    def _require(self, condition: Any) -> None:
        onward = self.append_basic_block()
        self.cbranch(condition, onward, self._mismatch)
        self.position_at_end(onward)

    def _from_tuple(self, given: Any, kinds: Any) -> list[Any]:
        self._require(self.equals(self.c(SIZE, "PyTuple_Size", given), len(kinds)))
        return [
            self._from_python(self.c(POINTER, "PyTuple_GetItem", given, SIZE(place)), kind)
            for place, kind in enumerate(kinds)
        ]

    def _from_python(self, given: Any, kind: Any) -> Any:
        """A number that does not convert leaves an error set, which ``define`` looks for."""
        if isinstance(kind, types.Array):
            return self._from_array(given, kind)
        if isinstance(kind, types.BaseTuple):
            return self._context.make_tuple(self, kind, self._from_tuple(given, kind))
        if kind == types.voidptr:
            return given
        if kind == types.boolean:
            return self.equals(self.c(INT, "PyObject_IsTrue", given), 1)
        if kind == types.int64:
            return self.c(SIZE, "PyLong_AsLongLong", given)
        return self.c(DOUBLE, "PyFloat_AsDouble", given)

    def _from_array(self, given: Any, kind: Any) -> Any:
        """The caller's tuple keeps the array alive, so the code counts no references to it."""
        self._require(self.equals(self._get_buffer(given), 0))
        itemsize = self._context.get_abi_sizeof(self._context.get_data_type(kind.dtype))
        letters = self._text(_FORMATS[kind.dtype.name.rstrip("0123456789")])
        order = self.c(SIZE, "strspn", self._field("format"), self._text(_NATIVE_ORDER))
        letter = self.gep(self._field("format"), [order])
        self._require(self.equals(self.c(SIZE, "strspn", letter, letters), 1))
        self._require(self.equals(self._field("itemsize"), itemsize))
        self._require(self.equals(self._field("ndim"), kind.ndim))
        in_order = self.c(INT, "PyBuffer_IsContiguous", self._buffer, BYTE(ord("C")))
        self._require(self.equals(in_order, int(kind.layout == "C")))

        array = self._context.make_array(kind)(self._context, self)
        shape, strides = (
            [self.load(self.gep(self._field(name), [SIZE(axis)])) for axis in range(kind.ndim)]
            for name in ("shape", "strides")
        )
        data = self.bitcast(self._field("data"), array.data.type)
        fields = {"data": data, "shape": shape, "strides": strides, "itemsize": itemsize}
        self._context.populate_array(array, **fields, meminfo=None)
        self._release_buffer()
        return array._getvalue()

    def _to_python(self, value: Any, kind: Any) -> Any:
        if isinstance(kind, types.Array) and kind.layout == "C":
            return self._to_array(self._context.make_array(kind)(self._context, self, value), kind)
        if isinstance(kind, types.BaseAnonymousTuple):
            items = map(self._to_python, cgutils.unpack_tuple(self, value), kind)
            return self._build(f"({'N' * len(kind)})", *items)
        if isinstance(kind, types.Boolean):
            return self.c(POINTER, "PyBool_FromLong", self.zext(value, SIZE))
        if isinstance(kind, types.Integer):
            return self._build("L", self._context.cast(self, value, kind, types.int64))
        if isinstance(kind, types.Float):
            return self._build("d", self._context.cast(self, value, kind, types.float64))
        if kind == types.none:
            return self._build("")
        raise TypeError(f"Compiled code cannot return {kind} to Python.")

    def _to_array(self, array: Any, kind: Any) -> Any:
        """A copy, in memory that NumPy owns."""
        shape, dtype = cgutils.unpack_tuple(self, array.shape), self._text(kind.dtype.name)
        copy = self._call_helper("empty", f"({'n' * kind.ndim})s", *shape, dtype)
        with self.if_then(self.not_(self.equals(copy, None))):
            self._get_buffer(copy)
            cgutils.raw_memcpy(self, self._field("data"), array.data, self._field("bytes"), 1)
            self._release_buffer()
        with self.if_then(self.not_(self.equals(array.meminfo, None))):
            record = self.bitcast(array.meminfo, POINTER)
            count = self.bitcast(record, SIZE.as_pointer())
            self.store(self.sub(self.load(count), SIZE(1)), count)
            with self.if_then(self.equals(self.load(count), 0)):
                self.c(VOID, "NRT_MemInfo_call_dtor", record)
        return copy

    def _to_words(self, value: Any) -> Any:
        """An int64 array that holds the bytes of ``value``."""
        count = SIZE(-(-self._context.get_abi_sizeof(value.type) // 8))
        words = self._call_helper("empty", "(n)s", count, self._text("int64"))
        with self.if_then(self.not_(self.equals(words, None))):
            self._get_buffer(words)
            self.store(value, self.bitcast(self._field("data"), value.type.as_pointer()))
            self._release_buffer()
        return words

    def _get_buffer(self, array: Any) -> Any:
        flags = INT(_WITH_STRIDES_AND_FORMAT)
        return self.c(INT, "PyObject_GetBuffer", array, self._buffer, flags)

    def _release_buffer(self) -> None:
        self.c(VOID, "PyBuffer_Release", self._buffer)

    def _field(self, name: str) -> Any:
        place = list(_BUFFER_FIELDS).index(name)
        return self.load(cgutils.gep_inbounds(self, self._buffer, 0, place))

    def _text(self, text: str) -> Any:
        return self._context.insert_const_string(self.module, text)

    def _build(self, form: str, *values: Any) -> Any:
        return self.c(POINTER, "Py_BuildValue", self._text(form), *values, fixed=1)

    def _helper(self, name: str) -> Any:
        place = SIZE(list(HELPERS).index(name))
        return self.c(POINTER, "PyTuple_GetItem", self.function.args[0], place)

    def _call_helper(self, name: str, form: str, *values: Any) -> Any:
        helper = self._helper(name)
        return self.c(POINTER, "PyObject_CallFunction", helper, self._text(form), *values, fixed=2)
