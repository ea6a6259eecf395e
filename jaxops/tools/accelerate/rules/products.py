"""A product of matrices with a short contracted axis, as multiply-adds in one loop.

XLA has loops of its own for vectors and for most tiny matrices. For the others it calls a library,
which spends a microsecond on each matrix and pads a thin one to whole tiles.
"""

import math

from jax import Array, lax

from jaxops.core import compat
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.linalg import products
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

_TERMS = 12  # the most for each element
_TILE = 8  # XLA's own loops take only sides that are shorter
_THIN = 6  # the most rows or columns that leave the library's tiles mostly empty
_BRIEF = 8192  # the multiply-adds that cost less than a call
_FEWEST, _FEWEST_ELEMENTS = 256, 65536  # outside a loop, what repays the time to compile
_STORED_FOR = ("dot_general", "cholesky", "lu", "triangular_solve")
_FOLLOWED = 16  # the readers that we look at


@rule("matmul", "dot_general")
def multiply_adds(node: Node) -> Rewrite | None:
    if not (compat.BARRIER_ENDS_A_FUSION and _is_ordinary(node) and _gains(node)):
        return None
    numbers, fuses = node.params["dimension_numbers"], _may_fuse(node.results[0])

    def kernel(a: Array, b: Array) -> Array:
        # Each element of an operand is read many times, so it must not be computed in this loop.
        c = products.multiply_adds(materialize(a), materialize(b), numbers)
        return c if fuses else materialize(c)

    return Rewrite("multiply-adds in one loop, with no call to a library", kernel)


def _is_ordinary(node: Node) -> bool:
    types = {str(x.dtype) for x in (*node.operands, *node.results)}
    named = isinstance(node.params["precision"], lax.DotAlgorithm | lax.DotAlgorithmPreset)
    return types in ({"float32"}, {"float64"}) and not named


def _gains(node: Node) -> bool:
    (a, b), ((summed, _), batch) = node.operands, node.params["dimension_numbers"]
    count, k = (math.prod(a.shape[i] for i in axes) for axes in (batch[0], summed))
    if not (count and 1 < k <= _TERMS):
        return False
    m, n = a.size // (count * k), b.size // (count * k)
    if min(m, n) < 2:
        return False
    # XLA's own loops read a transposed operand only if there are 3 terms, or 3 rows and columns.
    misses = _is_transposed(node) and min(k, max(m, n)) > 3
    if count > 1:
        leads = all(tuple(axes) == tuple(range(len(axes))) for axes in batch)
        return misses and leads and max(m, k, n) <= _TILE and (node.in_loop or count >= _FEWEST)
    if max(m, k, n) < _TILE:
        return misses and node.in_loop
    thin = min(m, n) <= _THIN and k <= _TILE
    if node.in_loop:
        return thin or m * k * n <= _BRIEF
    return thin and m * n >= _FEWEST_ELEMENTS


def _is_transposed(node: Node) -> bool:
    """Whether it is not `a @ b` of arrays as they are stored. XLA folds a transpose into it."""
    (left, right), (batch, _) = node.params["dimension_numbers"]
    a, b = (x.producer is not None and x.producer.name == "transpose" for x in node.operands)
    return a != (node.operands[0].ndim - 1 not in left) or b != (len(batch) not in right)


def _may_fuse(product: Value) -> bool:
    """Whether it is sure to meet no broadcast, which would repeat it, nor a scalar loop."""
    found = [product]
    for value in found:
        for reader in value.readers:
            if reader.name in _STORED_FOR:
                continue
            fuses = reader.elementwise or reader.name == "transpose"
            if not fuses or reader.results[0].size > product.size or len(found) > _FOLLOWED:
                return False
            found += [x for x in reader.results if x not in found]
    return True
