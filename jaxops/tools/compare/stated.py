"""Compares files whose dtypes and shapes are stated elsewhere, as in a manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxops.comparison.blocked import Blocked
from jaxops.comparison.criteria import Criteria
from jaxops.comparison.pairs import Pair
from jaxops.comparison.report import Comparison
from jaxops.comparison.tally import Progress
from jaxops.core.blocked_formats import Layout
from jaxops.tensorfiles.folders import Listing
from jaxops.tensorfiles.formats import Hints
from jaxops.tensorfiles.tensor import Tensor, blamed_on
from jaxops.tools.compare.files import compare_files


@dataclass(frozen=True)
class File:
    """A file of one tensor. A header, as a `.npy` has, overrides `dtype` and `shape`."""

    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]
    blocked: tuple[Layout, tuple[int, ...]] | None = None
    """Its blocked format, if it has one, and the shape of the plain tensor."""


@dataclass(frozen=True)
class FilePair:
    golden: File
    actual: File
    criteria: Criteria
    inputs: Sequence[File] = ()
    """The operands of an elementwise op, which broadcast to the result. They are read only after
    a miss, to say what the inputs that miss have in common."""


def compare_stated(
    pairs: Mapping[str, FilePair],
    progress: Progress = lambda _: None,
    skipped: Mapping[str, str] | None = None,
) -> Comparison:
    """One report, with a leaf for each pair, in the order given.

    An `actual` that is absent, damaged or of the wrong size fails only its own leaf.

    Args:
        pairs: By the name that the report gives the leaf.
        progress: Called with the number of elements that were just read.
        skipped: Files that the caller could not pair, each with the reason, for the verdict.

    Raises:
        ValueError: A golden or an input is unreadable, or there are no pairs.
    """
    found = {}
    for name, pair in pairs.items():
        golden, actual, fault = _plain(pair.golden), None, ""
        try:
            actual = _plain(pair.actual) if pair.actual.path.exists() else None
        except ValueError as error:
            fault = str(error)
        inputs = list(map(_plain, pair.inputs))
        found[name] = Pair(golden, actual, pair.criteria, inputs, fault=fault)
    return compare_files(found, skipped or {}, progress)


def _plain(file: File) -> Tensor | Blocked:
    return Blocked(_tensor(file), *file.blocked) if file.blocked else _tensor(file)


def _tensor(file: File) -> Tensor:
    hints = Hints(file.dtype, file.shape)
    found = list(Listing(file.path, hints).named(beside_a_file=True).values())
    with blamed_on(file.path):
        if len(found) != 1:
            raise ValueError(f"holds {len(found)} tensors, not one")
        if not found[0].is_bare:
            return found[0]
        tensor, size = Tensor(file.path, file.dtype, file.shape, 0), found[0].nbytes
        if size != tensor.nbytes:
            raise ValueError(
                f"holds {size:,} bytes, and {file.dtype} of shape {file.shape} "
                f"takes {tensor.nbytes:,}"
            )
        return tensor
