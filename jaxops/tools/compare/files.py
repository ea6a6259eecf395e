"""Compares two files or folders of tensors, in memory that does not grow with them."""

import dataclasses
import functools
import math
import mmap
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxops.comparison.blocked import Layouts
from jaxops.comparison.criteria import Criteria
from jaxops.comparison.pairs import Pair, Reader, by_name, judge, storages
from jaxops.comparison.report import Comparison
from jaxops.comparison.tally import Progress
from jaxops.tensorfiles import formats
from jaxops.tensorfiles.folders import Listing
from jaxops.tensorfiles.formats import SUFFIXES, Hints
from jaxops.tensorfiles.tensor import Tensor, blamed_on

# Outside a distributed job, msprobe names a dump's folder for the process's id.
_PROCESS_ID = {r"(^|/)proc\d+(?=/dump_tensor_data/)": r"\1proc"}


def paired(
    golden_root: Path,
    actual_root: Path,
    *hints: Hints,
    criteria: Criteria,
    rename: Mapping[str, str],
    layouts: Sequence[Layouts | None] = (None, None),
) -> tuple[dict[str, Pair], dict[str, str]]:
    """The tensors of both sides by name, and why each other file was skipped.

    Every header is checked before any data is read.
    """
    golden, actual = map(Listing, (golden_root, actual_root), hints)
    goldens, actuals = golden.named(not actual.is_folder), actual.named(not golden.is_folder)
    for side, found in ((golden, goldens), (actual, actuals)):
        if not found:
            skipped = "".join(f" Skipped {n}: {why}." for n, why in _telling(side.skipped))
            raise ValueError(
                f"{side.root}: holds no tensors, so nothing was compared.{skipped} "
                f"The file types are {', '.join(SUFFIXES)}"
            )
    if ("" in goldens) != ("" in actuals):  # a nameless tensor takes the name of its partner
        path, named = (actual.root, actuals) if "" in goldens else (golden.root, goldens)
        if len(named) > 1:
            raise ValueError(
                f"{path} holds {len(named)} tensors, and the other side one without a name. "
                "Give two folders or archives, or two single tensors"
            )
        goldens, actuals = (dict(zip(named, x.values(), strict=True)) for x in (goldens, actuals))

    pairs, left_out = {}, golden.skipped | actual.skipped
    named_pairs = by_name(goldens, actuals, criteria, {**rename, **_PROCESS_ID})
    blocked = storages(named_pairs, layouts, hints[1].shape)
    for name, pair in named_pairs.items():
        g, a = pair.golden, pair.actual
        if hints[1].shape is None and all(x and x.is_bare and not x.nbytes for x in (g, a)):
            left_out[name or a.path.name] = "0 bytes on both sides, and no --shape"
            continue
        storage = blocked.get(name)
        g, a = (
            _flat(g, hints[0]) if storage and storage.golden else _described(g, hints[0], a),
            _flat(a, hints[1]) if storage and storage.actual else _described(a, hints[1], g),
        )
        pair = dataclasses.replace(pair, golden=g, actual=a)
        pairs[name] = storage.applied(pair) if storage else pair
    return pairs, left_out


def _telling(skipped: Mapping[str, str]) -> list[tuple[str, str]]:
    """One file for each reason."""
    return [(name, why) for why, name in {w: n for n, w in list(skipped.items())[::-1]}.items()]


def _described(tensor: Tensor | None, hints: Hints, partner: Tensor | None) -> Tensor | None:
    """A file without a header takes its partner's shape, if it has as many elements."""
    if not (tensor and tensor.is_bare and partner):  # one that is unpaired stays bytes
        return tensor
    with blamed_on(tensor.path):
        if hints.shape is None and not partner.is_bare:
            count = math.prod(partner.shape)
            hints.refuse_c_reading(tensor.nbytes, count)
            if hints.dtype is not None and count * hints.dtype.itemsize == tensor.nbytes:
                hints = dataclasses.replace(hints, shape=partner.shape)
        return formats.raw(tensor.path, tensor.nbytes, hints)


def _flat(tensor: Tensor, hints: Hints) -> Tensor | None:
    return _described(tensor, dataclasses.replace(hints, shape=None), tensor)


def compare_files(
    pairs: Mapping[str, Pair], skipped: Mapping[str, str], progress: Progress, plotted: bool = True
) -> Comparison:
    """Of pairs of `Tensor`s. Samples take some memory for each, and are kept only if `plotted`."""
    return judge(pairs, _Files(progress, plotted), skipped)


class _Files(Reader):
    def __init__(self, progress: Progress, keeps_samples: bool) -> None:
        self.keeps_samples = keeps_samples
        self._progress = progress
        # Opening an archive reads its whole directory, so the current one of each side stays open.
        self._archives = functools.lru_cache(maxsize=2)(zipfile.ZipFile)

    def read(self, x: Tensor) -> np.ndarray:
        return x.mapped(self._archives)

    def advance(self, arrays: Sequence[np.ndarray], count: int) -> None:
        self._progress(count)
        for x in arrays:  # or the pages that were read would stay resident
            if isinstance(x.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                x.base.madvise(mmap.MADV_DONTNEED)
