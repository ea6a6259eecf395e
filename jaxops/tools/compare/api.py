"""`compare`: pairs the leaves of two pytrees."""

from __future__ import annotations

import numbers
import operator
import os
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxops.comparison.blocked import Layouts
from jaxops.comparison.criteria import Criteria, Standard
from jaxops.comparison.names import Rename
from jaxops.comparison.pairs import Reader, by_name, judge, storages
from jaxops.comparison.report import Comparison
from jaxops.tensorfiles import pytorch
from jaxops.tensorfiles.arrays import as_array, leaves_in_order


def compare(
    golden: Any,
    actual: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    max_ulp: float | None = None,
    standard: Standard | None = None,
    allow: float | None = None,
    computed_in: Any = None,
    logits: bool = False,
    rename: Rename | None = None,
    inputs: Any = None,
    layout: Layouts | None = None,
    golden_layout: Layouts | None = None,
    shape: Sequence[int] | None = None,
) -> Comparison:
    """How far `actual` is from `golden`, leaf by leaf, and whether that is acceptable.

    NaN must face NaN, and an infinity one of the same sign. Nothing is narrowed or broadcast.

    Args:
        golden: The trusted result: a JAX, NumPy or PyTorch array or a tree of them, in any dtype.
            Or a folder that `golden` wrote, with the folder of the outputs as `actual`.
        actual: The result to judge. Its dtype may be narrower.
        rtol: An element misses if `abs(actual - golden) > atol + rtol * abs(golden)`.
        atol: The absolute tolerance. Either one, if left out, suits each leaf's dtypes.
        max_ulp: Instead, the largest error in ULPs of `actual`'s dtype.
        standard: Instead, "bitwise", or CANN's "cann-relative" or "cann-mixed".
        allow: The fraction of each leaf's elements that may miss: 0, or 0.01 for "cann-mixed".
        computed_in: The dtype that `actual` was computed in, if it is stored in a wider one. It
            then sets the default tolerances, a standard's limits and the ULP.
        logits: Whether to add top-1 agreement and KL divergence, along the last axis.
        rename: For paths that differ: regular expressions with their replacements, or a function.
        inputs: The operands of an elementwise op, so that a report can say that only subnormal or
            non-finite inputs miss.
        layout: The blocked format of `actual`, such as "FRACTAL_NZ" or "NC1HWC0", or one for each
            regular expression on the paths. Misses are located in the plain tensor, and the
            padding is left out.
        golden_layout: The same for `golden`.
        shape: That of the plain tensor, if both sides are blocked.

    Returns:
        A `Comparison`, which is true if every leaf passed and prints as a table.

    Raises:
        ValueError: Neither side holds an array, or one has values masked out.

    >>> report = jaxops.compare(np.array([1.0, 2.0]), jnp.bfloat16([1.0, 2.125]))
    >>> report.passed, report.mismatches, report.max_ulp, report.leaves[""].worst_index
    (False, 1, 8.0, (1,))
    """
    criteria = Criteria(
        rtol=rtol,
        atol=atol,
        max_ulp=max_ulp,
        standard=standard,
        allow=allow,
        computed_in=computed_in,
        logits=logits,
    )
    if isinstance(golden, str | os.PathLike):
        from jaxops.tools.compare.manifest_files import compare_outputs  # it loads Pydantic

        stated = {"layout": layout, "golden_layout": golden_layout, "shape": shape}
        return compare_outputs(golden, actual, criteria, rename=rename, inputs=inputs, **stated)
    if shape is not None and None in (layout, golden_layout):
        raise ValueError("compare: `shape` is for two blocked sides. Leave it out, or give both.")
    goldens = _arrays("golden", _like(actual, golden))
    actuals = _arrays("actual", _like(golden, actual))
    operands = list(_arrays("inputs", inputs).values())
    pairs = by_name(goldens, actuals, criteria, rename, operands)
    sides = None if shape is None else tuple(map(operator.index, shape))
    for name, storage in storages(pairs, (golden_layout, layout), sides).items():
        pairs[name] = storage.applied(pairs[name])
    return judge(pairs, Reader())


def _like(other: Any, tree: Any) -> Any:
    """Beside a lone array, a list of numbers is an array and not a pytree."""
    lone = isinstance(other, np.ndarray | jax.Array) or pytorch.is_tensor(other)
    beside = lone and isinstance(tree, list | tuple)
    if beside and all(isinstance(x, numbers.Number) for x in jax.tree.leaves(tree)):
        return np.array(tree)
    return tree


def _arrays(side: str, tree: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for keys, leaf in leaves_in_order(tree):
        path = jax.tree_util.keystr(keys)
        if path in found:
            raise ValueError(f"compare: two leaves of {side} have the path {path}. Rename a key.")
        found[path] = as_array(side + path, leaf)
    return found
