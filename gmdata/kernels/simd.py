"""SIMD vectors of float32 for numba, for loops that LLVM does not vectorise automatically.

They are LLVM vector types, so they compile for any processor. They support the operators `+`, `-` and `*`.
`load` and `store` index a C-contiguous float32 array as if it were flat, and do not check bounds.

The intrinsics can be called only from kernels, and without their `typing_context` parameter.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import models, overload, register_model

from .jit import IntrinsicDefinition, intrinsic

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)


class Vector(types.Type):
    """The numba type of a vector of `lane_count` float32 values."""

    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        self.llvm_type = ir.VectorType(_FLOAT, lane_count)
        super().__init__(f"Vector{lane_count}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm_type)


def _emit_address(
    context: BaseContext,
    builder: ir.IRBuilder,
    array: types.Type,
    arguments: Sequence[ir.Value],
    vector: Vector,
) -> ir.Value:
    """Emit a vector pointer into the array `arguments[0]`, at the flat index `arguments[1]`."""
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.llvm_type.as_pointer())


def _emit_shuffle(builder: ir.IRBuilder, vector: ir.Value, lane_indices: list[int]) -> ir.Value:
    mask = ir.Constant(ir.VectorType(_INT, len(lane_indices)), lane_indices)
    return builder.shuffle_vector(vector, vector, mask)


def _is_contiguous_float32(array: types.Type) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic(prefer_literal=True)
def load(
    typing_context: TypingContext, array: types.Type, index: types.Type, lane_count: types.Type
) -> IntrinsicDefinition:
    """Load `lane_count` consecutive values from the flat `index`. `lane_count` must be a constant."""
    if not (_is_contiguous_float32(array) and isinstance(lane_count, types.IntegerLiteral)):
        return None
    vector = Vector(lane_count.literal_value)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.load(_emit_address(context, builder, array, arguments, vector), align=4)

    return vector(array, types.intp, lane_count), generate


@intrinsic
def store(typing_context: TypingContext, array: types.Type, index: types.Type, vector: Vector) -> IntrinsicDefinition:
    """Store all lanes of `vector` in `array`, starting at the flat `index`."""
    if not _is_contiguous_float32(array):
        return None

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> None:
        builder.store(arguments[2], _emit_address(context, builder, array, arguments, vector), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic(prefer_literal=True)
def splat(typing_context: TypingContext, value: types.Type, lane_count: types.Type) -> IntrinsicDefinition:
    """Broadcast the scalar `value` to `lane_count` lanes. `lane_count` must be a constant."""
    if not isinstance(lane_count, types.IntegerLiteral):
        return None
    vector = Vector(lane_count.literal_value)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        first_lane = builder.insert_element(ir.Constant(vector.llvm_type, ir.Undefined), arguments[0], _INT(0))
        return _emit_shuffle(builder, first_lane, [0] * vector.lane_count)

    return vector(types.float32, lane_count), generate


@intrinsic
def split_halves(typing_context: TypingContext, vector: Vector) -> IntrinsicDefinition:
    """Split `vector` into two vectors: the first and the second half of its lanes."""
    half = vector.lane_count // 2
    result_type = types.UniTuple(Vector(half), 2)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        halves = [_emit_shuffle(builder, arguments[0], list(range(start, start + half))) for start in (0, half)]
        return context.make_tuple(builder, result_type, halves)

    return result_type(vector), generate


@intrinsic
def sum_lanes(typing_context: TypingContext, vector: Vector) -> IntrinsicDefinition:
    """Sum the lanes of `vector` in float32, in any order."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        function_type = ir.FunctionType(_FLOAT, [_FLOAT, vector.llvm_type])
        name = f"llvm.vector.reduce.fadd.v{vector.lane_count}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, [_FLOAT(0), arguments[0]], fastmath=("reassoc", "nsz"))

    return types.float32(vector), generate


def _register_operator(operation: Callable[..., object], instruction: str) -> None:
    """Implement `operation` for two vectors of equal length with the LLVM `instruction`."""

    @intrinsic
    def apply_instruction(typing_context: TypingContext, left: Vector, right: Vector) -> IntrinsicDefinition:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
        ) -> ir.Value:
            return getattr(builder, instruction)(*arguments, flags=("contract",))

        return left(left, right), generate

    @overload(operation, jit_options={"forceinline": True}, strict=False)
    def select_implementation(left: types.Type, right: types.Type) -> Callable[..., object] | None:
        if isinstance(left, Vector) and left == right:
            return lambda left, right: apply_instruction(left, right)
        return None


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
