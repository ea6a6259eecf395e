"""A matrix product with few columns and the elementwise ops after it, computed transposed.

`vmap` of `f(x @ w)` over a few `w` gives these, and transposes them last. LLVM unrolls a short
innermost loop, and then has to gather across its rows.
"""

from jax import Array, lax

from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

NARROW = range(9, 33)
LONG = 256


@rule("transpose", "transpose")
def of_few_columns(node: Node) -> Rewrite | None:
    (x,) = node.operands
    if node.params["permutation"] != (1, 0) or x.shape[1] not in NARROW or x.shape[0] < LONG:
        return None
    steps, leaves = _steps(x)
    products = [each for each in steps if each.name == "dot_general"]
    if not (products and all(_is_only_transposed(each.results[0]) for each in products)):
        return None
    factors = [factor for each in products for factor in each.operands]
    if any(leaf.size == x.size for leaf in leaves):
        return None

    def kernel(*arrays: Array) -> list[Array]:
        given = dict(zip([*leaves, *factors], arrays, strict=True))
        turned = {leaf: given[leaf].T for leaf in leaves}
        for step in steps:
            if step in products:
                turned[step.results[0]] = _swapped(step, *map(given.__getitem__, step.operands))
            else:
                (turned[step.results[0]],) = step.apply(*map(turned.__getitem__, step.operands))
        return [turned[x]]

    reason = "the product before it is computed the other way round"
    return Rewrite(reason, kernel, [*leaves, *factors], widens=False)


def _steps(root: Value) -> tuple[list[Node], list[Value]]:
    """The elementwise ops and the products that compute a matrix, in order, and their inputs."""
    pending, steps, leaves = [root], set[Node](), dict[Value, None]()
    while pending:
        value = pending.pop()
        node = value.producer
        whole = node and node.results == [value] and value.shape == root.shape
        if node and whole and (node.elementwise or _is_product(node)):
            pending += node.operands if node.elementwise and node not in steps else []
            steps.add(node)
        else:
            leaves[value] = None
    return sorted(steps, key=lambda node: node.position), [*leaves]


def _is_product(node: Node) -> bool:
    if node.name != "dot_general" or node.replacement:
        return False
    (summed, _), (batch, _) = node.params["dimension_numbers"]
    return not batch and len(summed) == 1 and node.operands[0].ndim == 2


def _swapped(product: Node, a: Array, b: Array) -> Array:
    (left, right), _ = product.params["dimension_numbers"]
    precision, dtype = product.params["precision"], product.results[0].dtype
    precision = precision[::-1] if type(precision) is tuple else precision
    return materialize(lax.dot_general(b, a, ((right, left), ((), ())), precision, dtype))


def _is_only_transposed(y: Value) -> bool:
    """Whether every way on through elementwise ops ends in a transposition."""
    pending, seen = [y], {y}
    while pending:
        value = pending.pop()
        if value.escapes or not all(n.elementwise or n.name == "transpose" for n in value.readers):
            return False
        following = {n.results[0] for n in value.readers if n.elementwise} - seen
        pending += following
        seen |= following
    return True
