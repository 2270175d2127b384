"""The function by which Python calls compiled code: it checks and converts, and releases the GIL.

Numba's own wrapper and allocator call into Numba's C extensions, so they would need Numba to be
imported, and in the very version that compiled the code. These use only Python's stable C API.
"""

from typing import Any

from llvmlite import ir
from numba import types

from widemargin.runtime.compat import cgutils, meminfo_type
from widemargin.runtime.native.loader import ENTRY, HELPERS

_VOID, _BYTE, _INT, _SIZE = ir.VoidType(), ir.IntType(8), ir.IntType(32), ir.IntType(64)
_DOUBLE, _POINTER = ir.DoubleType(), ir.IntType(8).as_pointer()
_NULL = _POINTER(None)

_BUFFER_FIELDS = {  # Of Python's Py_buffer.
    "data": _POINTER,
    "owner": _POINTER,
    "bytes": _SIZE,
    "itemsize": _SIZE,
    "readonly": _INT,
    "ndim": _INT,
    "format": _POINTER,
    "shape": _SIZE.as_pointer(),
    "strides": _SIZE.as_pointer(),
    "suboffsets": _POINTER,
    "internal": _POINTER,
}
_WITH_STRIDES_AND_FORMAT = 0x1C  # PyBUF_RECORDS_RO
_FORMATS = {"bool": "?", "int": "bhilq", "uint": "BHILQ", "float": "fd"}  # The struct module's.
_NATIVE_ORDER = "@=<^"


def wrapper_module(compiled: Any) -> ir.Module:
    """The entry point and the allocator, for one of Numba's compile results."""
    module = compiled.target_context.create_module(ENTRY)
    _define_allocator(module)
    _EntryPoint(module, compiled.target_context).define(compiled)
    return module


class _Builder(ir.IRBuilder):
    def __init__(self, module: ir.Module, name: str, result: ir.Type, *parameters: ir.Type) -> None:
        function = ir.Function(module, ir.FunctionType(result, parameters), name)
        super().__init__(function.append_basic_block())

    def c(self, result: ir.Type, name: str, *arguments: Any, fixed: int | None = None) -> Any:
        """Call a C function. If it is variadic, ``fixed`` is the number of its named parameters."""
        parameters = [argument.type for argument in arguments[:fixed]]
        kind = ir.FunctionType(result, parameters, var_arg=fixed is not None)
        return self.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)

    def equals(self, value: Any, constant: int | None) -> Any:
        return self.icmp_signed("==", value, value.type(constant))


def _define_allocator(module: ir.Module) -> None:
    """Each array's memory follows Numba's record of it, in one block."""
    new = _Builder(module, "NRT_MemInfo_alloc_aligned", _POINTER, _SIZE, _INT)
    size, alignment = new.function.args[0], new.zext(new.function.args[1], _SIZE)
    lead = new.add(_SIZE(8 * len(meminfo_type)), alignment)
    block = new.c(_POINTER, "PyMem_RawMalloc", new.add(lead, size))
    with new.if_then(new.not_(new.equals(block, None))):
        data = new.and_(new.add(new.ptrtoint(block, _SIZE), lead), new.neg(alignment))
        fields = _SIZE(1), _NULL, _NULL, new.inttoptr(data, _POINTER), size
        record = cgutils.make_anonymous_struct(new, fields)
        new.store(record, new.bitcast(block, meminfo_type.as_pointer()))
    new.ret(block)

    free = _Builder(module, "NRT_MemInfo_call_dtor", _VOID, _POINTER)
    free.c(_VOID, "PyMem_RawFree", *free.function.args)
    free.ret_void()


class _EntryPoint(_Builder):
    def __init__(self, module: ir.Module, context: Any) -> None:
        super().__init__(module, ENTRY, _POINTER, _POINTER, _POINTER)
        self._context = context
        self._buffer = cgutils.alloca_once(self, ir.LiteralStructType(_BUFFER_FIELDS.values()))
        self._mismatch = self.append_basic_block()

    def define(self, compiled: Any) -> None:
        context, result, kinds = (
            self._context,
            compiled.signature.return_type,
            compiled.signature.args,
        )
        arguments = self._from_tuple(self.function.args[1], kinds)
        self._require(self.equals(self.c(_POINTER, "PyErr_Occurred"), None))

        callee = context.declare_function(self.module, compiled.fndesc)
        thread = self.c(_POINTER, "PyEval_SaveThread")
        status, value = context.call_conv.call_function(self, callee, result, kinds, arguments)
        self.c(_VOID, "PyEval_RestoreThread", thread)
        with self.if_then(status.is_error, likely=False):
            exception = self.load(status.excinfoptr)
            pickled, size = self.extract_value(exception, 0), self.extract_value(exception, 1)
            content = self.c(_POINTER, "PyBytes_FromStringAndSize", pickled, self.zext(size, _SIZE))
            self.ret(self._call_helper("raise", "N", content))
        self.ret(self._to_python(value, result))

        self.position_at_end(self._mismatch)
        self.c(_VOID, "PyErr_Clear")
        self._release_buffer()
        self.ret(self._build("O", self._helper("mismatch")))

    def _require(self, condition: Any) -> None:
        onward = self.append_basic_block()
        self.cbranch(condition, onward, self._mismatch)
        self.position_at_end(onward)

    def _from_tuple(self, given: Any, kinds: Any) -> list[Any]:
        self._require(self.equals(self.c(_SIZE, "PyTuple_Size", given), len(kinds)))
        return [
            self._from_python(self.c(_POINTER, "PyTuple_GetItem", given, _SIZE(place)), kind)
            for place, kind in enumerate(kinds)
        ]

    def _from_python(self, given: Any, kind: Any) -> Any:
        """A number that does not convert leaves an error set, which ``define`` looks for."""
        if isinstance(kind, types.Array):
            return self._from_array(given, kind)
        if isinstance(kind, types.BaseTuple):
            return self._context.make_tuple(self, kind, self._from_tuple(given, kind))
        if kind == types.boolean:
            return self.equals(self.c(_INT, "PyObject_IsTrue", given), 1)
        if kind == types.int64:
            return self.c(_SIZE, "PyLong_AsLongLong", given)
        return self.c(_DOUBLE, "PyFloat_AsDouble", given)

    def _from_array(self, given: Any, kind: Any) -> Any:
        """The caller's tuple keeps the array alive, so the code counts no references to it."""
        self._require(self.equals(self._get_buffer(given), 0))
        itemsize = self._context.get_abi_sizeof(self._context.get_data_type(kind.dtype))
        letters = self._text(_FORMATS[kind.dtype.name.rstrip("0123456789")])
        order = self.c(_SIZE, "strspn", self._field("format"), self._text(_NATIVE_ORDER))
        letter = self.gep(self._field("format"), [order])
        self._require(self.equals(self.c(_SIZE, "strspn", letter, letters), 1))
        self._require(self.equals(self._field("itemsize"), itemsize))
        self._require(self.equals(self._field("ndim"), kind.ndim))
        in_order = self.c(_INT, "PyBuffer_IsContiguous", self._buffer, _BYTE(ord("C")))
        self._require(self.equals(in_order, int(kind.layout == "C")))

        array = self._context.make_array(kind)(self._context, self)
        shape, strides = (
            [self.load(self.gep(self._field(name), [_SIZE(axis)])) for axis in range(kind.ndim)]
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
            return self.c(_POINTER, "PyBool_FromLong", self.zext(value, _SIZE))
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
            record = self.bitcast(array.meminfo, _POINTER)
            count = self.bitcast(record, _SIZE.as_pointer())
            self.store(self.sub(self.load(count), _SIZE(1)), count)
            with self.if_then(self.equals(self.load(count), 0)):
                self.c(_VOID, "NRT_MemInfo_call_dtor", record)
        return copy

    def _get_buffer(self, array: Any) -> Any:
        flags = _INT(_WITH_STRIDES_AND_FORMAT)
        return self.c(_INT, "PyObject_GetBuffer", array, self._buffer, flags)

    def _release_buffer(self) -> None:
        self.c(_VOID, "PyBuffer_Release", self._buffer)

    def _field(self, name: str) -> Any:
        place = list(_BUFFER_FIELDS).index(name)
        return self.load(cgutils.gep_inbounds(self, self._buffer, 0, place))

    def _text(self, text: str) -> Any:
        return self._context.insert_const_string(self.module, text)

    def _build(self, form: str, *values: Any) -> Any:
        return self.c(_POINTER, "Py_BuildValue", self._text(form), *values, fixed=1)

    def _helper(self, name: str) -> Any:
        place = _SIZE(list(HELPERS).index(name))
        return self.c(_POINTER, "PyTuple_GetItem", self.function.args[0], place)

    def _call_helper(self, name: str, form: str, *values: Any) -> Any:
        helper = self._helper(name)
        return self.c(_POINTER, "PyObject_CallFunction", helper, self._text(form), *values, fixed=2)
