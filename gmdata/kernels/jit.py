"""Decorators that compile kernels, and float32 elementary functions that LLVM can vectorise.

A loop vectorises if it counts from zero over one-dimensional arrays and calls only `@inline` functions. numba
treats Python float literals as 64-bit, so constants are wrapped in `f32(...)`.

Kernels that `runtime.threads.run_bands` calls take the row range `start, stop` as their last two parameters.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature

from .disk_cache import enable_disk_cache

# An intrinsic takes the numba types of its arguments. It returns its signature and a function that emits LLVM IR,
# or None if it does not accept those types.
CodeGenerator = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value | None]
IntrinsicDefinition = tuple[Signature, CodeGenerator] | None

# In a kernel these are casts, and apply to any scalar type.
f32: Any = np.float32
i32: Any = np.int32
intrinsic: Any = numba.extending.intrinsic  # untyped, because callers pass values where it declares types
_FAST_MATH_FLAGS = {"contract", "nsz"}  # fused multiply-add, and no signed zeros


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` on first use, cache the result on disk, and release the GIL during calls."""
    return _compile_kernel(function, _FAST_MATH_FLAGS)


def reduction_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Like `kernel`, but allow the compiler to reorder sums, so that reductions vectorise."""
    return _compile_kernel(function, _FAST_MATH_FLAGS | {"reassoc"})


def _compile_kernel[Function: Callable[..., object]](function: Function, fastmath: set[str]) -> Function:
    dispatcher = numba.njit(function, nogil=True, fastmath=fastmath, error_model="numpy")
    enable_disk_cache(dispatcher)
    return cast(Function, dispatcher)


def inline[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` into each kernel that calls it."""
    return cast(Function, numba.njit(function, forceinline=True, fastmath=_FAST_MATH_FLAGS, error_model="numpy"))


def _define_bitcast(source: types.Type, target: types.Type) -> IntrinsicDefinition:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(source), generate


@intrinsic
def _bitcast_to_int32(typing_context: TypingContext, value: types.Type) -> IntrinsicDefinition:
    return _define_bitcast(types.float32, types.int32)


@intrinsic
def _bitcast_to_float32(typing_context: TypingContext, bits: types.Type) -> IntrinsicDefinition:
    return _define_bitcast(types.int32, types.float32)


@inline
def clamp_min(x: float, low: float) -> float:
    """Return `max(x, low)` as float32. NaN gives `low`."""
    return f32(x) if f32(x) > f32(low) else f32(low)


@inline
def clamp_max(x: float, high: float) -> float:
    """Return `min(x, high)` as float32. NaN gives `high`."""
    return f32(x) if f32(x) < f32(high) else f32(high)


@inline
def clamp(x: float, low: float, high: float) -> float:
    """Limit `x` to [low, high], as float32. NaN gives `low`."""
    return clamp_max(clamp_min(x, low), high)


@inline
def exp2(x: float) -> float:
    """Compute 2^x to float32 precision, and exactly 1 for x = 0. `x` is clamped to [-126, 126]."""
    x = clamp(x, -126, 126)
    nearest_integer = np.floor(x + f32(0.5))
    fraction = x - nearest_integer
    series = f32(1.535336188e-4) * fraction + f32(1.339887440e-3)  # Cephes exp2f
    series = (series * fraction + f32(9.618437358e-3)) * fraction + f32(5.550332471e-2)
    series = (series * fraction + f32(2.402264791e-1)) * fraction + f32(6.931472029e-1)
    return (series * fraction + f32(1)) * _bitcast_to_float32(i32((i32(nearest_integer) + 127) << 23))


@inline
def log2_of_quotient(s: float) -> float:
    """Compute log2((1 + s) / (1 - s)) for |s| < 0.172, from the series of 2 atanh(s) / ln 2."""
    square = s * s
    series = (f32(0.320598898) * square + f32(0.412198583)) * square + f32(0.577078016)
    return ((series * square + f32(0.961796694)) * square + f32(2.885390082)) * s


@inline
def log2(x: float) -> float:
    """Compute the base-2 logarithm to float32 precision, and exactly 0 for 1. `x` is clamped to at least 2^-126."""
    bits = _bitcast_to_int32(clamp_min(x, 1.1754944e-38))
    exponent = i32(i32(bits - 0x3F3504F3) >> 23)  # the mantissa is then in [sqrt(1/2), sqrt(2))
    mantissa = _bitcast_to_float32(i32(bits - (exponent << 23)))
    return f32(exponent) + log2_of_quotient((mantissa - f32(1)) / (mantissa + f32(1)))


@inline
def power(x: float, exponent: float) -> float:
    """Compute x^exponent in float32. `x` is clamped to at least 2^-126."""
    return exp2(log2(x) * f32(exponent))
