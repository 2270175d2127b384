"""The LLVM instructions for each operation that ``runtime/simd.py`` declares and describes."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, models, overload, register_model

from widemargin.runtime.compat import cgutils
from widemargin.runtime.native.levels import LEVEL

# Numba also compiles all code for the host, and LLVM would abort on an instruction that the host
# lacks. So until the object file is made, such an instruction is a call to a function.
_DISGUISE = "widemargin.instruction."

_I32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _filled(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def _broadcast(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(vector, None), value, _I32(0))
    return builder.shuffle_vector(first, first, _filled(ir.VectorType(_I32, vector.count), 0))


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    vector = arguments[0].type
    signature = ir.FunctionType(vector, [vector] * len(arguments))
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), arguments
    )


def _instruction(module: Any, kind: Any, name: str) -> Any:
    """One of LLVM's intrinsics for a particular processor."""
    binding.add_symbol(_DISGUISE + name, 1)  # Numba links its copy of the code, but never runs it.
    function = cgutils.get_or_insert_function(module, kind, _DISGUISE + name)
    function.attributes.add("readnone")
    function.attributes.add("nounwind")
    return function


def revealed(assembly: str) -> str:
    return assembly.replace(_DISGUISE, "llvm.")


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if config.BOUNDSCHECK:
        for index in (values[1], builder.add(values[1], values[1].type(lanes.count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    pointer = builder.gep(array.data, [values[1]])
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, registers: Any) -> Any:
    if not isinstance(registers, types.IntegerLiteral):
        return None
    bits = array.dtype.bitwidth
    lanes = Lanes(array.dtype, registers.literal_value * LEVEL.register_bytes * 8 // bits)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=1)

    return lanes(array, types.int64, registers), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=1)

    return (types.none(array, types.int64, lanes), emit) if array.dtype == lanes.dtype else None


@intrinsic
def add_to(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, lanes)
        builder.store(builder.fadd(builder.load(address, align=1), values[2]), address, align=1)

    return (types.none(array, types.int64, lanes), emit) if array.dtype == lanes.dtype else None


@intrinsic
def transpose(
    _: Any, target: Any, at: Any, stride: Any, source: Any, starts: Any, first: Any
) -> Any:
    side, whole = 8, types.int64
    line = Lanes(target.dtype, side)
    # Swapping the corners off the diagonal of squares of side 2, 4 and 8 transposes them all.
    corners = {
        size: [
            [j + (side - size) * bool(j & size) + shift for j in range(side)] for shift in (0, size)
        ]
        for size in (1, 2, 4)
    }

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def address(place: int, offset: Any, lanes: Lanes = line) -> Any:
            array = types.none(signature.args[place])
            return _address(context, builder, array, [values[place], offset], lanes)

        lines = []
        for i in map(values[1].type, range(side)):
            start = builder.load(address(4, i, Lanes(whole, 1)), align=8)
            offset = builder.add(builder.extract_element(start, _I32(0)), values[5])
            lines.append(builder.load(address(3, offset), align=1))
        for size, halves in corners.items():
            for i in (i for i in range(side) if not i & size):
                masks = (ir.Constant(ir.VectorType(_I32, side), half) for half in halves)
                pair = lines[i], lines[i + size]
                lines[i], lines[i + size] = (builder.shuffle_vector(*pair, m) for m in masks)
        for j, vector in enumerate(lines):
            offset = builder.add(values[1], builder.mul(values[2], values[1].type(j)))
            builder.store(vector, address(0, offset), align=1)

    signature = types.none(target, whole, whole, source, starts, whole)
    return (signature, emit) if source.dtype == target.dtype else None


def _prefetcher(to_write: bool, locality: int) -> Any:
    @intrinsic
    def prefetch(_: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(signature.args[0])(context, builder, values[0]).data
            pointer = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [pointer, _I32(int(to_write)), _I32(locality), _I32(1)])

        return types.none(array, types.int64), emit

    return prefetch


prefetch_to_read, prefetch_to_write = _prefetcher(False, 3), _prefetcher(True, 2)


@intrinsic
def splat(_: Any, value: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.cast(builder, values[0], signature.args[0], like.dtype)
        return _broadcast(builder, values[1].type, element)

    return like(value, like), emit


@intrinsic
def lane_count(_: Any, lanes: Any) -> Any:
    return types.int64(lanes), lambda *_: ir.IntType(64)(lanes.count)


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    return like(like), lambda *call: ir.Constant(call[3][0].type, list(range(like.count)))


def _lanewise(arity: int, emit: Callable[..., Any]) -> Any:
    """An intrinsic on vectors of one type, from a function of the builder and their values."""

    def typed(*kinds: Any) -> Any:
        return kinds[0](*[kinds[0]] * arity), lambda _, builder, __, values: emit(builder, *values)

    # Numba reads the number of arguments from the signature.
    by_arity = {
        1: lambda _, a: typed(a),
        2: lambda _, a, b: typed(a),
        4: lambda _, a, b, c, d: typed(a),
    }
    return intrinsic(by_arity[arity])


def _where_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _part(builder: Any, vector: Any, start: int, count: int) -> Any:
    places = ir.Constant(ir.VectorType(_I32, count), list(range(start, start + count)))
    return builder.shuffle_vector(vector, vector, places)


def _by_register(builder: Any, name: str, element: Any, *vectors: Any) -> Any:
    """An instruction that reads each register as ``element``s, and gives int32."""
    count = LEVEL.register_bytes // 4
    operand = ir.VectorType(element, 32 * count // element.width)
    kind = ir.FunctionType(ir.VectorType(_I32, count), [operand] * len(vectors))
    instruction = _instruction(builder.module, kind, name)
    parts = [
        builder.call(
            instruction, [builder.bitcast(_part(builder, v, at, count), operand) for v in vectors]
        )
        for at in range(0, vectors[0].type.count, count)
    ]
    while len(parts) > 1:
        count *= 2
        joined = ir.Constant(ir.VectorType(_I32, count), list(range(count)))
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [builder.shuffle_vector(low, high, joined) for low, high in pairs]
    return parts[0]


def _add_packed_products(builder: Any, bits: int, a: Any, b: Any, total: Any) -> Any:
    if "avx512vnni" in LEVEL.features:
        name = {8: "x86.avx512.vpdpbusd.512", 16: "x86.avx512.vpdpwssd.512"}[bits]
        return _by_register(builder, name, _I32, total, a, b)
    if LEVEL.architecture == "x86_64" and bits == 16:
        names = {16: "x86.sse2.pmadd.wd", 32: "x86.avx2.pmadd.wd", 64: "x86.avx512.pmaddw.d.512"}
        name = names[LEVEL.register_bytes]
        return builder.add(total, _by_register(builder, name, ir.IntType(16), a, b))
    down, shift_a = _filled(a.type, 32 - bits), builder.lshr if bits == 8 else builder.ashr
    for up in range(0, 32, bits):
        x, z = (builder.shl(v, _filled(a.type, up)) for v in (a, b))
        total = builder.add(total, builder.mul(shift_a(x, down), builder.ashr(z, down)))
    return total


@intrinsic
def fma(_: Any, a: Any, b: Any, total: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(a.dtype, types.Float):
            return _call(builder, "fmuladd", *values)
        return _add_packed_products(builder, 16 if a.dtype.signed else 8, *values)

    return a(a, a, a), emit


def _exp2(builder: Any, power: Any) -> Any:
    vector = power.type
    single = isinstance(vector.element, ir.FloatType)
    mantissa, lowest, series = (23, -80.0, _EXP2_SINGLE) if single else (52, -800.0, _EXP2_DOUBLE)
    integers = ir.VectorType(ir.IntType(32 if single else 64), vector.count)
    power = _where_greater(builder, _filled(vector, lowest), power, _filled(vector, lowest), power)
    # Adding this leaves the nearest integer in the low bits of the mantissa.
    rounder = _filled(vector, 1.5 * 2.0**mantissa)
    rounded = builder.fadd(power, rounder)
    rest = builder.fsub(power, builder.fsub(rounded, rounder))
    value = _filled(vector, series[-1])
    for coefficient in reversed(series[:-1]):
        value = _call(builder, "fmuladd", value, rest, _filled(vector, coefficient))
    exponent = builder.shl(builder.bitcast(rounded, integers), _filled(integers, mantissa))
    return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), vector)


# Polynomials for 2**x on [-1/2, 1/2], lowest power first, interpolated at Chebyshev's points.
_EXP2_SINGLE = (
    1.0000000754548972,
    0.6931471880262288,
    0.2402210748530834,
    0.05550357114219078,
    0.009676031918322054,
    0.0013390863364671234,
)
_EXP2_DOUBLE = (
    1.0,
    0.6931471805599453,
    0.24022650695910158,
    0.055504108664821625,
    0.009618129107587256,
    0.001333355814640647,
    0.00015403530463724353,
    1.5252733841556773e-05,
    1.3215432535912375e-06,
    1.0178057087733941e-07,
    7.074194297288521e-09,
    4.4558179083360645e-10,
)

absolute = _lanewise(1, lambda builder, a: _call(builder, "fabs", a))
sqrt = _lanewise(1, lambda builder, a: _call(builder, "sqrt", a))
maximum = _lanewise(2, lambda builder, a, b: _where_greater(builder, a, b, a, b))
minimum = _lanewise(2, lambda builder, a, b: _where_greater(builder, b, a, a, b))
where_greater = _lanewise(4, _where_greater)
exp2 = _lanewise(1, _exp2)


def _define_operator(function: Any, instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        whole = isinstance(a.type.element, ir.IntType)
        return getattr(builder, instruction if whole else f"f{instruction}")(a, b)

    operation = _lanewise(2, emit)

    @overload(function, strict=False)
    def on_lanes(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if isinstance(a, Lanes) and a == b else None


_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.truediv, "div")
_define_operator(operator.xor, "xor")


def _reduction(combine: Callable[..., Any]) -> Any:
    """An intrinsic that folds a vector's halves together until one lane is left."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            vector = combine(builder, *(_part(builder, vector, at, half) for at in (0, half)))
        return builder.extract_element(vector, _I32(0))

    return intrinsic(lambda _, lanes: (lanes.dtype(lanes), emit))


least_lane = _reduction(lambda builder, a, b: _where_greater(builder, b, a, a, b))
lane_sum = _reduction(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def converted(_: Any, lanes: Any, like: Any) -> Any:
    result = Lanes(like.dtype, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if lanes.dtype == like.dtype:
            return values[0]
        convert = builder.fpext
        if isinstance(lanes.dtype, types.Integer):
            convert = builder.sitofp if lanes.dtype.signed else builder.uitofp
        return convert(values[0], context.get_value_type(result))

    return result(lanes, like), emit


@intrinsic
def add_unordered(_: Any, total: Any, term: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=("reassoc", "contract"))

    return types.float64(types.float64, types.float64), emit


@intrinsic
def popcount(_: Any, integer: Any) -> Any:
    return integer(integer), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def as_matrix(_: Any, values: Any, height: Any, width: Any) -> Any:
    kind = values.copy(ndim=2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.make_array(values)(context, builder, arguments[0])
        matrix, shape = context.make_array(kind)(context, builder), list(arguments[1:])
        strides = [builder.mul(shape[1], vector.itemsize), vector.itemsize]
        kept = {name: getattr(vector, name) for name in ("data", "itemsize", "meminfo")}
        context.populate_array(matrix, shape=shape, strides=strides, **kept)
        if context.enable_nrt:
            context.nrt.incref(builder, kind, matrix._getvalue())
        return matrix._getvalue()

    return kind(values, types.int64, types.int64), emit
