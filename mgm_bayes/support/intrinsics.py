"""Operations that Numba lacks: views without reference counts, and calls through an address.

A function's Python body only states its meaning. Compiled code uses the generator below it.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array

to_index: Any = np.int64
"""Widens an integer. Numba would otherwise compile a callee again for each literal argument."""


def define_intrinsic(function: Callable, infer_type: Callable) -> Callable:
    """Return a decorator that registers the LLVM code generator of `function`."""
    type_callable(function)(lambda context: infer_type)
    return lower_builtin(function, types.VarArg(types.Any))


def unpack_integers(context: Any, builder: Any, value_type: Any, value: Any) -> list:
    """Generate machine integers from an integer or a tuple of them."""
    pairs = [(value, value_type)]
    if isinstance(value_type, Iterable):
        pairs = list(zip(cgutils.unpack_tuple(builder, value), list(value_type), strict=True))
    return [context.cast(builder, item, item_type, types.intp) for item, item_type in pairs]


def get_view(buffer: np.ndarray, start: int, shape: int | tuple[int, ...]) -> Any:
    """View part of a C-contiguous `buffer`, from the flat index `start`, with a new `shape`."""
    size = math.prod(shape) if isinstance(shape, tuple) else shape
    return buffer.reshape(-1)[start : start + size].reshape(shape)


def _infer_view_type(buffer: Any, start: Any, shape: Any) -> Any:
    dimension_count = len(shape) if isinstance(shape, types.BaseTuple) else 1
    return buffer.copy(ndim=dimension_count) if buffer.layout == "C" else None


@define_intrinsic(get_view, _infer_view_type)
def _generate_view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start, shape = (
        unpack_integers(context, builder, signature.args[index], arguments[index])
        for index in (1, 2)
    )
    buffer = context.make_array(signature.args[0])(context, builder, arguments[0])
    item_size = context.get_abi_sizeof(context.get_data_type(signature.args[0].dtype))
    strides = [context.get_constant(types.intp, item_size)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(signature.return_type)(context, builder)
    populate_array(view, builder.gep(buffer.data, start), shape, strides, item_size, None)
    return view._getvalue()


def get_kernel_address(kernel: Any, *argument_types: Any) -> int:
    """Compile `kernel`, or load it from the cache, and return its address in this process."""
    kernel.compile(argument_types)
    result = kernel.overloads[argument_types]
    assert result.signature.return_type == types.float64, "`call_kernel` returns a float64"
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def call_kernel(address: int, arguments: tuple) -> float:
    """Call the kernel at `address`, whose signature must be exactly that of `arguments`.

    The caller is compiled once, and each family's kernel only if a table has that family.
    """
    raise NotImplementedError("Only compiled code can call through an address.")


@define_intrinsic(call_kernel, lambda address, arguments: types.float64)
def _generate_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    argument_types, convention = tuple(signature.args[1]), context.call_conv
    function_type = convention.get_function_type(types.float64, argument_types)
    function = builder.inttoptr(arguments[0], function_type.as_pointer())
    values = cgutils.unpack_tuple(builder, arguments[1])
    return convention.call_function(builder, function, types.float64, argument_types, values)[1]
