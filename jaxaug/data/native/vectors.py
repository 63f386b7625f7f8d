"""Two vector operations on matrices of bytes, for functions that Numba compiles.

LLVM does not find them in plain loops, so they are written in its own terms, which name no
processor. A matrix's rows may lie any distance apart, but a row's bytes must be neighbours.
With NUMBA_BOUNDSCHECK=1, leaving one is an IndexError.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from jaxaug.data.native.system import intrinsic

TILE = 16
"""The side of the square that `transpose` moves."""
LANES = 32
"""How many bytes `blend` makes."""
BITS = 14
"""A weight of 1 is stored as 2 ** BITS."""

_I16, _I32 = ir.IntType(16), ir.IntType(32)


@intrinsic
def transpose(_: Any, source: Any, row: Any, column: Any, out: Any, to: Any, at: Any) -> Any:
    """out[to + j, at + i] = source[row + i, column + j], for i and j below TILE."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        _, row, column, _, to, at = arguments
        rows = [code.load(0, code.plus(row, i), column, TILE) for i in range(TILE)]
        half = TILE // 2
        for _ in range(4):  # four perfect shuffles of 16 x 16 things transpose them
            rows = [part for i in range(half) for part in code.zip(rows[i], rows[half + i])]
        for j, values in enumerate(rows):
            code.store(3, code.plus(to, j), at, values)

    return types.void(source, types.intp, types.intp, out, types.intp, types.intp), write


@intrinsic
def blend(
    _: Any, source: Any, row: Any, step: Any, weights: Any, n: Any, out: Any, to: Any, at: Any
) -> Any:
    """out[to, j] = the sum over k of weights[n, k] * source[row + k * step, j], rounded, clipped.

    j takes the LANES values from `at` up. `weights` is int16, with an even number of columns, and
    each of its rows adds up to 1.
    """

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        _, row, step, _, n, _, to, at = arguments
        taps = builder.extract_value(code.array(3).shape, 1)

        def rows(k: Any) -> list[Any]:
            upper = builder.add(row, builder.mul(k, step))
            return [code.load(0, y, at, LANES) for y in (upper, builder.add(upper, step))]

        with builder.if_else(builder.icmp_signed("==", taps, taps.type(2))) as (two, more):
            with two:  # the same bytes, in 16 bits throughout
                weight = code.load(3, n, taps.type(1), 1)
                ends = zip(*map(code.widen, rows(taps.type(0))), strict=True)
                code.store(5, to, at, code.narrow([code.between(x, y, weight) for x, y in ends], 0))
            with more:
                half = ir.Constant(ir.VectorType(_I32, LANES // 4), [2**BITS // 2] * (LANES // 4))
                totals = [cgutils.alloca_once_value(builder, half) for _ in range(4)]
                with cgutils.for_range_slice(builder, taps.type(0), taps, taps.type(2)) as (k, _):
                    parts = [part for both in code.zip(*rows(k)) for part in code.widen(both)]
                    pair = code.load(3, n, k, 2)
                    for total, part in zip(totals, parts, strict=True):
                        builder.store(builder.add(builder.load(total), code.dot(part, pair)), total)
                sums = [builder.ashr(x, _like(x, BITS)) for x in map(builder.load, totals)]
                words = [code.narrow(pair, -(2**15)) for pair in (sums[:2], sums[2:])]
                code.store(5, to, at, code.narrow(words, 0))

    index = types.intp
    return types.void(source, index, index, weights, index, out, index, index), write


class _Code:
    """Writes the instructions of one call. A matrix is named by its place among the arguments.

    `zip`, `widen` and `narrow` keep each 16 bytes of a vector to themselves, as processors do.
    `narrow` undoes the order that the other two leave.
    """

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._context, self._builder = context, builder
        self._types, self._arguments = signature.args, arguments

    def array(self, place: int) -> Any:
        make = self._context.make_array(self._types[place])
        return make(self._context, self._builder, self._arguments[place])

    def plus(self, index: Any, number: int) -> Any:
        return self._builder.add(index, index.type(number))

    def load(self, place: int, row: Any, column: Any, count: int) -> Any:
        return self._builder.load(self._pointer(place, row, column, count), align=1)

    def store(self, place: int, row: Any, column: Any, values: Any) -> None:
        self._builder.store(values, self._pointer(place, row, column, values.type.count), align=1)

    def zip(self, x: Any, y: Any) -> list[Any]:
        """The bytes of x and y in turns: from the first half of each 16, then from the second."""
        count = x.type.count
        halves = ([i for i in range(count) if i // 8 % 2 == half] for half in (0, 1))
        return [self._pick(x, y, (j for i in half for j in (i, count + i))) for half in halves]

    def widen(self, x: Any) -> list[Any]:
        """Bytes as 16-bit numbers, on a little-endian processor."""
        kind = ir.VectorType(_I16, x.type.count // 2)
        return [self._builder.bitcast(part, kind) for part in self.zip(x, _like(x, 0))]

    def dot(self, x: Any, pair: Any) -> Any:
        """x[2i] * pair[0] + x[2i + 1] * pair[1], from 16 bits to 32."""
        terms = self._times(x, pair)
        evens, odds = (self._pick(terms, terms, range(i, x.type.count, 2)) for i in (0, 1))
        return self._builder.add(evens, odds)

    def between(self, x: Any, y: Any, weight: Any) -> Any:
        """x + (y - x) * weight, rounded. The high half of a product is one instruction."""
        builder, one = self._builder, _like(x, 1)
        product = self._times(builder.shl(builder.sub(y, x), _like(x, 17 - BITS)), weight)
        doubled = builder.trunc(builder.ashr(product, _like(product, 16)), x.type)
        return builder.add(x, builder.ashr(builder.add(doubled, one), one))

    def narrow(self, pair: list[Any], lowest: int) -> Any:
        """Two vectors as one of numbers half as wide, clipped to their range from `lowest` up."""
        (x, y), builder = pair, self._builder
        count, bits = x.type.count, x.type.element.width
        both = self._pick(x, y, range(2 * count))
        for beyond, value in (("<", lowest), (">", lowest + 2 ** (bits // 2) - 1)):
            limit = _like(both, value)
            both = builder.select(builder.icmp_signed(beyond, both, limit), limit, both)
        both = builder.trunc(both, ir.VectorType(ir.IntType(bits // 2), 2 * count))
        places = sorted(range(2 * count), key=lambda i: i % count * bits // 128)
        return self._pick(both, both, places)

    def _times(self, x: Any, factors: Any) -> Any:
        """x times `factors`, which repeat along it, in 32 bits."""
        builder, count = self._builder, x.type.count
        factors = self._pick(factors, factors, (i % factors.type.count for i in range(count)))
        return builder.mul(*(builder.sext(v, ir.VectorType(_I32, count)) for v in (x, factors)))

    def _pick(self, x: Any, y: Any, places: Iterable[int]) -> Any:
        mask = list(places)
        return self._builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(_I32, len(mask)), mask))

    def _pointer(self, place: int, row: Any, column: Any, count: int) -> Any:
        context, builder, array = self._context, self._builder, self.array(place)
        if context.enable_boundscheck:
            rows, columns = cgutils.unpack_tuple(builder, array.shape)
            last = self.plus(column, count - 1)
            for index, end in (row, rows), (column, columns), (last, columns):
                outside = builder.icmp_unsigned(">=", index, end)
                with builder.if_then(outside):
                    context.call_conv.return_user_exc(builder, IndexError, ("outside the matrix",))
        offset = builder.mul(row, builder.extract_value(array.strides, 0))
        first = builder.gep(cgutils.pointer_add(builder, array.data, offset), [column])
        kind = context.get_data_type(self._types[place].dtype)
        return builder.bitcast(first, ir.VectorType(kind, count).as_pointer())


def _like(vector: Any, value: int) -> Any:
    return ir.Constant(vector.type, [value] * vector.type.count)
