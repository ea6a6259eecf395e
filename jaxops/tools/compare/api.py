"""`compare`: judges two pytrees, files or folders."""

from __future__ import annotations

import numbers
import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeGuard

import jax
import numpy as np

from jaxops.comparison.blocked import Layouts
from jaxops.comparison.criteria import Criteria, Standard
from jaxops.comparison.pairs import Pairing, judge
from jaxops.comparison.report import Comparison
from jaxops.core.pytorch import is_tensor
from jaxops.tensorfiles.arrays import as_array, leaves_in_order
from jaxops.tools.compare import files
from jaxops.tools.compare.names import Rename
from jaxops.tools.compare.pairing import Options, by_name, storages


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
    dtype: Any = None,
    golden_dtype: Any = None,
    ignore: str | Sequence[str] = (),
) -> Comparison:
    """How far `actual` is from `golden`, leaf by leaf, and whether that is acceptable.

    NaN must face NaN, and an infinity one of the same sign. Nothing is narrowed or broadcast.

    Args:
        golden: The trusted result: a JAX, NumPy or PyTorch array or a tree of them, in any dtype.
            Or the path of a tensor file, of a folder of them, or of one that `golden` wrote.
        actual: The result to judge, or its path. Its dtype may be narrower.
        rtol: An element misses if `abs(actual - golden) > atol + rtol * abs(golden)`.
        atol: The absolute tolerance. Either one, if left out, suits each leaf's dtypes, and this
            one follows the golden's typical magnitude.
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
        shape: That of the plain tensor, if both sides are blocked. Or that of raw files.
        dtype: That of raw `.bin` files, and of bfloat16 or float8 that NumPy saved.
        golden_dtype: The same for `golden` alone.
        ignore: Shell patterns of files to leave out, such as `"*.log"`. Any other file that is
            skipped and could hide a difference prevents a pass.

    Returns:
        A `Comparison`, which is true if every leaf passed and prints as a table.

    Raises:
        ValueError: Neither side holds an array, one has values masked out, or a file is damaged.

    >>> report = jaxops.compare(np.array([1.0, 2.0]), jnp.bfloat16([1.0, 2.125]))
    >>> report.passed, report.mismatches, report.max_ulp, report.leaves[""].worst_index
    (False, 1, 8.0, (1,))

    Trees may be pytrees, mappings, dataclasses, or Hugging Face outputs and caches. Leaves keep the
    golden's order. One that a side lacks, or whose shapes differ, fails. `rename` pairs the names
    that are left over, and is tried on either side and on both. Beside a file, the leaf
    `['a']['b']` is named `a/b`.

    With no tolerance given, the golden rounded to the dtype of `actual` always passes, even if that
    overflows to an infinity. A float result for an integer golden must be the nearest value of its
    dtype. The scale in the default `atol` comes from about 4,096 evenly spaced elements, and is 1
    for a golden of zeros. Above 1 it is limited by the smallest magnitudes, so that large values
    hide no error in a few ordinary ones.

    Arrays are read in blocks on up to eight threads, so memory does not grow with them, except that
    a blocked tensor is copied. Shards are measured where they are, and never gathered. If an array
    spans processes, every process must call `compare`, and `logits` needs it gathered first. Only
    CPU devices have been tested.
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
    options = Options(
        criteria=criteria,
        rename=rename,
        layout=layout,
        golden_layout=golden_layout,
        shape=None if shape is None else tuple(map(operator.index, shape)),
        dtype=dtype,
        golden_dtype=golden_dtype,
        ignore=[ignore] if isinstance(ignore, str) else list(map(os.fspath, ignore)),
        inputs=tuple(_arrays("inputs", inputs).values()) or None,
    )
    return judge(paired(golden, actual, options))


def paired(golden: Any, actual: Any, options: Options) -> Pairing:
    if _is_path(golden):
        from jaxops.tensorfiles.manifest import golden_folder  # it loads Pydantic
        from jaxops.tools.compare import manifest_files

        if folder := golden_folder(Path(golden)):
            return manifest_files.paired(folder, actual, options)
    if _is_path(golden) or _is_path(actual):
        return files.paired(
            _beside_a_file("golden", golden), _beside_a_file("actual", actual), options
        )
    if options.shape is not None and None in (options.layout, options.golden_layout):
        raise ValueError("compare: `shape` is for two blocked sides. Leave it out, or give both.")
    if options.dtype is not None or options.golden_dtype is not None or options.ignore:
        raise ValueError("compare: `dtype`, `golden_dtype` and `ignore` are for files.")
    goldens = _arrays("golden", _like(actual, golden))
    pairs = by_name(goldens, _arrays("actual", _like(golden, actual)), options)
    for name, storage in storages(pairs, options).items():
        pairs[name] = storage.applied(pairs[name])
    return Pairing(pairs)


def _is_path(x: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(x, str | os.PathLike)


def _beside_a_file(side: str, x: Any) -> Path | dict[str, Any]:
    """Leaves are named as in a file: `a/b` for `['a']['b']`."""
    if _is_path(x):
        return Path(x)
    return _arrays(side, _like(np.empty(0), x), simple=True, separator="/")


def _like(other: Any, tree: Any) -> Any:
    """Beside a lone array, a list of numbers is an array and not a pytree."""
    lone = isinstance(other, np.ndarray | jax.Array) or is_tensor(other)
    beside = lone and isinstance(tree, list | tuple)
    if beside and all(isinstance(x, numbers.Number) for x in jax.tree.leaves(tree)):
        return np.array(tree)
    return tree


def _arrays(side: str, tree: Any, **spelling: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for keys, leaf in leaves_in_order(tree):
        path = jax.tree_util.keystr(keys, **spelling)
        if path in found:
            raise ValueError(f"compare: two leaves of {side} have the path {path}. Rename a key.")
        found[path] = as_array(side + path, leaf)
    return found
