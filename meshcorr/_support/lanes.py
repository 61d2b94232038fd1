"""Eight floats that compiled kernels treat as one number, held in the processor's vector registers.

Numba vectorises only long, plain loops, and the matcher's are short: the faces around a vertex, the columns
of a narrow band. LLVM turns these operations into whatever vector instructions the machine has.

Lanes take + - * / & | with each other and with scalars. Offsets count elements from the start of a
C-contiguous array of any shape, and are not checked. All but `padded` is for use inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

WIDTH = 8
Lanes = Any
_INDEX, _FLAGS = ir.IntType(32), ("contract", "nsz")


def padded(values: np.ndarray, fill: float = 0) -> np.ndarray:
    """The values as contiguous float32, with the last axis filled up to a multiple of WIDTH."""
    if not (missing := -values.shape[-1] % WIDTH):
        return np.ascontiguousarray(values, np.float32)
    result = np.full((*values.shape[:-1], values.shape[-1] + missing), fill, np.float32)
    result[..., :-missing] = values
    return result


class _LanesType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), WIDTH))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


def _repeated(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, _INDEX(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _folded(builder: Any, vector: Any, combine: Callable) -> Any:
    """All the lanes combined, in every lane."""
    for stride in (4, 2, 1):
        vector = combine(builder, vector, _shuffled(builder, vector, [k ^ stride for k in range(WIDTH)]))
    return vector


def _address(context: Any, builder: Any, kind: types.Array, array: Any, offset: Any) -> Any:
    if kind.layout != "C":
        raise TypeError("lanes need a C-contiguous array")
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _as_vector(builder: Any, address: Any, kind: Any) -> Any:
    return builder.bitcast(address, kind.as_pointer())


def _lesser(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def _arithmetic(name: str) -> Callable:
    return lambda builder, x, y: getattr(builder, name)(x, y, flags=_FLAGS)


def _bitwise(name: str) -> Callable:
    bits = ir.VectorType(_INDEX, WIDTH)
    return lambda builder, x, y: builder.bitcast(
        getattr(builder, name)(builder.bitcast(x, bits), builder.bitcast(y, bits)), x.type
    )


def _among(*kinds: types.Type) -> Any:
    """The signature that spreads any scalars among the arguments over lanes; None if all are scalars."""
    lanes = next((kind for kind in kinds if isinstance(kind, _LanesType)), None)
    return lanes and lanes(*[lanes] * len(kinds))


@lower_cast(types.Number, _LanesType)
def _spread(context: Any, builder: Any, source: types.Number, target: _LanesType, value: Any) -> Any:
    return _repeated(builder, context.cast(builder, value, source, target.dtype))


def _define(symbol: Callable, emit: Callable) -> None:
    @infer_global(symbol)
    class Template(AbstractTemplate):
        def generic(self, arguments: tuple, _: dict) -> Any:
            return _among(*arguments)

    lower_builtin(symbol, _LanesType, _LanesType)(lambda _, builder, __, values: emit(builder, *values))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), _arithmetic(_instruction))
for _name in ("and_", "or_"):
    _define(getattr(operator, _name), _bitwise(_name))

_primitive: Callable[[Callable], Callable[..., Any]] = intrinsic


@_primitive
def load(_: Any, array: Any, offset: Any) -> Any:
    """The WIDTH elements from `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_as_vector(builder, _address(context, builder, array, *values), kind), align=1)

    return _LanesType(array.dtype)(array, types.intp), emit


@_primitive
def load_tile(_: Any, array: Any, offset: Any) -> Any:
    """The WIDTH² elements from `offset` on, as a tuple of lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type.dtype)
        start = _as_vector(builder, _address(context, builder, array, *values), kind)
        rows = [builder.load(builder.gep(start, [_INDEX(r)]), align=1) for r in range(WIDTH)]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(_LanesType(array.dtype), WIDTH)(array, types.intp), emit


@_primitive
def repeat(_: Any, array: Any, offset: Any) -> Any:
    """The one element at `offset`, in every lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _repeated(builder, builder.load(_address(context, builder, array, *values)))

    return _LanesType(array.dtype)(array, types.intp), emit


@_primitive
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Overwrite the WIDTH elements from `offset` on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(values[2], _as_vector(builder, address, values[2].type), align=1)

    return types.none(array, types.intp, _LanesType(array.dtype)), emit


@_primitive
def lane(_: Any, lanes: Any, number: Any) -> Any:
    """The value in one lane."""
    return lanes.dtype(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@_primitive
def lesser(_: Any, x: Any, y: Any) -> Any:
    """The smaller in each lane, where neither is NaN."""

    # Not a comparison and a choice: LLVM would make a slow masked store of those.
    def emit(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = values[0].type, f"llvm.minnum.v{WIDTH}f{signature.return_type.dtype.bitwidth}"
        minimum = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind, kind]), name)
        return builder.call(minimum, values, fastmath=("nnan", "nsz"))

    return _among(x, y), emit


@_primitive
def if_less(_: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if x < y and else `otherwise`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return _among(x, y, then, otherwise), emit


@_primitive
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.extract_element(_folded(builder, values[0], _arithmetic("fadd")), _INDEX(0))

    return lanes.dtype(lanes), emit


@_primitive
def least(_: Any, lanes: Any) -> Any:
    """The least value, and the first lane that has it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        smallest = _folded(builder, values[0], _lesser)
        marks = builder.bitcast(builder.fcmp_ordered("==", values[0], smallest), ir.IntType(WIDTH))
        # Marking the last lane keeps the number in range where none compares equal.
        first = builder.cttz(builder.or_(marks, marks.type(1 << (WIDTH - 1))), cgutils.true_bit)
        found = builder.extract_element(smallest, _INDEX(0)), builder.zext(first, cgutils.intp_t)
        return context.make_tuple(builder, signature.return_type, found)

    return types.Tuple([lanes.dtype, types.intp])(lanes), emit


@_primitive
def tile_product(_: Any, x: Any, i: Any, y: Any, j: Any, step: Any, count: Any) -> Any:
    """A square tile of a matrix product, as a tuple of WIDTH lanes.

    Its row r is the sum, over k below `count`, of load(x, i + k step) * repeat(y, j + k step + r).
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = _address(context, builder, x, *values[:2]), _address(context, builder, y, *values[2:4])
        kind = context.get_value_type(_LanesType(x.dtype))
        sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(WIDTH)]
        with cgutils.for_range(builder, values[5]) as loop:
            offset = builder.mul(loop.index, values[4])
            column = builder.load(_as_vector(builder, builder.gep(left, [offset]), kind), align=1)
            for r, row in enumerate(sums):
                factor = builder.load(builder.gep(right, [builder.add(offset, offset.type(r))]))
                product = builder.fmul(column, _repeated(builder, factor), flags=_FLAGS)
                builder.store(builder.fadd(builder.load(row), product, flags=_FLAGS), row)
        return context.make_tuple(builder, signature.return_type, [builder.load(row) for row in sums])

    return types.UniTuple(_LanesType(x.dtype), WIDTH)(x, types.intp, y, *[types.intp] * 3), emit
