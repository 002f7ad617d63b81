"""A SIMD vector type for Numba, with the NumPy functions that the families' formulas use.

A formula written for arrays thus compiles to vector instructions, inner loops included. Numba's own
`exp` and `log` call the C library one value at a time, so in single precision they are polynomials
here. An intrinsic's Python body states its meaning, with a short NumPy array as the vector.
"""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, overload, register_model, type_callable
from scipy import special

from mgm_bayes.support.arrays import get_namespace, get_special_functions
from mgm_bayes.support.intrinsics import define_intrinsic, unpack_integers
from mgm_bayes.support.jit import INTERNAL_OPTIONS

type Vector = Any
"""In Python, a NumPy array."""

REGISTER_BYTES = 32
_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype, self.size = dtype, size
        super().__init__(f"Vector({dtype}, {size})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        element = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element, vector_type.size))


def _infer_common_type(*operands: Any) -> Any:
    """Return the type of the first vector, to which scalars are broadcast, or else float64."""
    return next((item for item in operands if isinstance(item, VectorType)), types.float64)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Generate `value` as the `target` type, by broadcasting or by a change of precision."""
    if not isinstance(target, VectorType):
        return context.cast(builder, value, source, target)
    llvm_type = context.get_value_type(target)
    if not isinstance(source, VectorType):
        element = context.cast(builder, value, source, target.dtype)
        vector = builder.insert_element(llvm_type(None), element, _INT32(0))
        return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, target.size)(None))
    if source == target:
        return value
    widens = source.dtype.bitwidth < target.dtype.bitwidth
    return (builder.fpext if widens else builder.fptrunc)(value, llvm_type)


def _convert_all(context: Any, builder: Any, sources: Any, values: Any) -> list:
    target = _infer_common_type(*sources)
    pairs = zip(values, sources, strict=True)
    return [_convert(context, builder, value, source, target) for value, source in pairs]


def _define_operator(function: Callable, generate: Callable, is_comparison: bool = False) -> None:
    def infer_type(left: Any, right: Any) -> Any:
        if not isinstance(common := _infer_common_type(left, right), VectorType):
            return None
        return VectorType(types.boolean, common.size) if is_comparison else common

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return generate(builder, *_convert_all(context, builder, signature.args, arguments))

    type_callable(function)(lambda context: infer_type)
    for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *pair)(generate_code)


def _make_arithmetic(instruction: str) -> Callable:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _make_comparison(symbol: str) -> Callable:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define_operator(getattr(operator, _name), _make_arithmetic(_instruction))
    _define_operator(getattr(operator, f"i{_name}"), _make_arithmetic(_instruction))
_define_operator(operator.gt, _make_comparison(">"), is_comparison=True)
_define_operator(operator.lt, _make_comparison("<"), is_comparison=True)
_define_operator(operator.and_, lambda builder, a, b: builder.and_(a, b))
type_callable(operator.neg)(lambda _: lambda x: x if isinstance(x, VectorType) else None)
lower_builtin(operator.neg, VectorType)(lambda _, builder, __, values: builder.fneg(values[0]))

for _function in get_namespace, get_special_functions:
    define_intrinsic(_function, lambda array: types.Module(sys.modules[__name__]))(
        lambda context, *_: context.get_dummy_value()
    )


def zeros(dtype: Any, size: int) -> Vector:
    """Return a vector of zeros. `size` must be a constant."""
    return np.zeros(size, dtype)


def zero_register(array: np.ndarray) -> Vector:
    """Return as many zeros of the dtype of `array` as fill one register."""
    return np.zeros(REGISTER_BYTES // array.itemsize, array.dtype)


def _infer_zeros_type(dtype: Any, size: Any) -> Any:
    is_constant = isinstance(size, types.IntegerLiteral)
    return VectorType(dtype.instance_type, size.literal_value) if is_constant else None


@define_intrinsic(zeros, _infer_zeros_type)
@define_intrinsic(
    zero_register, lambda array: VectorType(array.dtype, 8 * REGISTER_BYTES // array.dtype.bitwidth)
)
def _generate_zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_value_type(signature.return_type)(None)


type_callable(len)(lambda _: lambda x: types.intp if isinstance(x, VectorType) else None)


@lower_builtin(len, VectorType)
def _generate_length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_constant(types.intp, signature.args[0].size)


def _select_elements(index: Any, size: int) -> tuple:
    *leading, start = index if isinstance(index, tuple) else (index,)
    return *leading, slice(start, start + size)


def load(array: np.ndarray, index: Any, like: Vector) -> Vector:
    """Read consecutive elements from `array[index]` on, with the size and dtype of `like`."""
    return array[_select_elements(index, len(like))].astype(like.dtype)


def store(array: np.ndarray, index: Any, vector: Vector) -> None:
    """Write `vector` to consecutive elements from `array[index]` on."""
    array[_select_elements(index, len(vector))] = vector


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Generate a vector's address in an array. Also return its type as it is stored."""
    array_type, index_type, vector_type = signature.args
    assert array_type.layout == "C"
    array = context.make_array(array_type)(context, builder, arguments[0])
    indices = unpack_integers(context, builder, index_type, arguments[1])
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    stored_type = VectorType(array_type.dtype, vector_type.size)
    return builder.bitcast(pointer, context.get_value_type(stored_type).as_pointer()), stored_type


@define_intrinsic(load, lambda array, index, like: like)
def _generate_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, stored_type = _get_pointer(context, builder, signature, arguments)
    stored = builder.load(pointer, align=4)
    return _convert(context, builder, stored, stored_type, signature.return_type)


@define_intrinsic(store, lambda array, index, vector: types.none)
def _generate_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, stored_type = _get_pointer(context, builder, signature, arguments)
    builder.store(
        _convert(context, builder, arguments[2], signature.args[2], stored_type), pointer, 4
    )
    return context.get_dummy_value()


def sum_elements(vector: Vector) -> float:
    return float(vector.sum())


@define_intrinsic(sum_elements, lambda vector: types.float64)
def _generate_sum(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector, size = arguments[0], signature.args[0].size
    while size := size // 2:
        halves = (ir.VectorType(_INT32, size)(list(range(k, k + size))) for k in (0, size))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    total = builder.extract_element(vector, _INT32(0))
    return context.cast(builder, total, signature.args[0].dtype, types.float64)


def where(condition: Any, if_true: Any, if_false: Any) -> Vector:
    return np.where(condition, if_true, if_false)


@define_intrinsic(where, lambda condition, if_true, if_false: _infer_common_type(if_true, if_false))
def _generate_select(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    operands = _convert_all(context, builder, signature.args[1:], arguments[1:])
    return builder.select(arguments[0], *operands)


def _define_library_function(reference: Callable, symbol: str) -> Callable:
    """Return a function that applies the C library's `symbol` to a scalar, or to each element."""

    def function(x: Any) -> Any:
        return reference(x)

    @define_intrinsic(function, lambda x: _infer_common_type(x))
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double, (source,), (value,) = ir.DoubleType(), signature.args, arguments
        callee = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(double, [double]), symbol
        )
        if not isinstance(source, VectorType):
            return builder.call(callee, [context.cast(builder, value, source, types.float64)])
        double_type = VectorType(types.float64, source.size)
        value = _convert(context, builder, value, source, double_type)
        for index in map(_INT32, range(source.size)):
            element = builder.call(callee, [builder.extract_element(value, index)])
            value = builder.insert_element(value, element, index)
        return _convert(context, builder, value, double_type, source)

    return function


gammaln = _define_library_function(special.gammaln, "lgamma")


def _make_power_of_two(exponent: Vector) -> Vector:
    """Return 2 ** exponent, for integer-valued float32 exponents from -126 to 127."""
    return np.exp2(exponent)


@define_intrinsic(_make_power_of_two, lambda exponent: exponent)
def _generate_power_of_two(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    integers = ir.VectorType(_INT32, signature.args[0].size)
    biased = builder.add(builder.fptosi(arguments[0], integers), integers(127))
    return builder.bitcast(builder.shl(biased, integers(23)), arguments[0].type)


def _get_exponent(x: Vector) -> Vector:
    """Return floor(log2(x)), for positive float32 values."""
    return np.floor(np.log2(x))


@define_intrinsic(_get_exponent, lambda x: x)
def _generate_exponent(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    integers = ir.VectorType(_INT32, signature.args[0].size)
    biased = builder.ashr(builder.bitcast(arguments[0], integers), integers(23))
    return builder.sitofp(builder.sub(biased, integers(127)), arguments[0].type)


def _approximate(reference: Callable) -> Callable:
    """Use the decorated formula for float32 vectors, and the C library for all other types."""
    exact = _define_library_function(reference, reference.__name__)

    def register(formula: Callable) -> Callable:
        def function(x: Any) -> Any:
            return reference(x)

        @overload(function, jit_options=INTERNAL_OPTIONS, strict=False)
        def choose_implementation(x: Any) -> Callable:
            is_single = isinstance(x, VectorType) and x.dtype == types.float32
            return formula if is_single else lambda x: exact(x)

        return function

    return register


_LOG_TWO = math.log(2)
_LOG_TWO_HIGH = 0.693359375  # has few enough bits that its product with an exponent is exact
_ROUNDING_OFFSET = 1.5 * 2**23  # adding it to a float32 discards the fraction


@_approximate(np.exp)
def exp(x: Vector) -> Vector:
    """Saturates at exp(-87) and exp(88). The relative error is about 1e-7."""
    x = where(x < -87.0, -87.0, where(x > 88.0, 88.0, x))
    exponent = (x * (1 / _LOG_TWO) + _ROUNDING_OFFSET) - _ROUNDING_OFFSET
    r = x - exponent * _LOG_TWO_HIGH - exponent * (_LOG_TWO - _LOG_TWO_HIGH)
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
    return (1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * tail)))) * _make_power_of_two(exponent)


@_approximate(np.log)
def log(x: Vector) -> Vector:
    """Uses log m = 2 artanh((m - 1) / (m + 1)), with the mantissa m within a factor √2 of one."""
    exponent = _get_exponent(x * math.sqrt(2))
    mantissa = x * _make_power_of_two(-exponent)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    t = s * s
    series = s * (2.0 + t * (2 / 3 + t * (2 / 5 + t * (2 / 7 + t * (2 / 9)))))
    return where(x > 0.0, exponent * _LOG_TWO + series, math.nan)


@_approximate(np.log1p)
def log1p(x: Vector) -> Vector:
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@_approximate(np.expm1)
def expm1(x: Vector) -> Vector:
    rounded = exp(x)  # near zero, its rounding error is log(rounded) - x
    return rounded - 1.0 + where(x > -1.0, rounded * (x - log(rounded)), 0.0)


int32 = np.int32
