"""Judges a folder of outputs by the manifest of its golden data."""

import hashlib
import math
import os
from pathlib import Path
from typing import Any

import jax.numpy as jnp

from jaxops.comparison.criteria import Criteria
from jaxops.comparison.report import Comparison
from jaxops.tensorfiles.formats import SUFFIXES
from jaxops.tensorfiles.manifest import Entry, Golden, Manifest, golden_folder, inside, read
from jaxops.tensorfiles.tensor import blamed_on
from jaxops.tools.compare.stated import File, FilePair, compare_stated


def compare_outputs(given: Any, actual: Any, asked: Criteria, **stated: Any) -> Comparison:
    """`actual` is the folder of outputs, or the file if there is just one.

    `stated` has the options of `compare` whose place a manifest takes.
    """
    if (folder := golden_folder(Path(given))) is None:
        raise TypeError(
            f"compare: golden is {os.fspath(given)!r}, which is not a folder that `golden` wrote. "
            "Give arrays, or use `jaxops compare` for other files."
        )
    if needless := [name for name, value in stated.items() if value is not None]:
        raise ValueError(f"compare: the manifest describes every file. Leave out {needless[0]}.")
    if not isinstance(actual, str | os.PathLike):
        raise TypeError(f"compare: {folder} holds golden data. Give the folder of the outputs.")
    manifest, root = read(folder), Path(actual)
    outputs, pairs = _outputs(manifest, root), {}
    for case in manifest.cases:
        inputs = [_file(inside(folder, entry.file), entry) for entry in case.inputs]
        usable = case.elementwise and all(map(_is_whole, inputs))
        for golden in case.goldens:
            path, output = _verified(inside(folder, golden.file), golden), outputs[golden.output]
            if os.path.realpath(output) == os.path.realpath(path):
                raise ValueError(f"{output}: it is the golden itself. Give the kernel's output")
            pairs[golden.output] = FilePair(
                _file(path, golden),
                _file(output, golden),
                asked.over(Criteria(**golden.acceptance.model_dump())),
                inputs if usable else (),
            )
    return compare_stated(pairs, skipped=_strays(manifest, root) if root.is_dir() else {})


def _outputs(manifest: Manifest, root: Path) -> dict[str, Path]:
    names = [golden.output for golden in manifest.goldens()]
    if root.is_dir():
        return {name: root / name for name in names}
    if not root.exists():
        raise ValueError(f"{root}: no such file or folder")
    if len(names) > 1 or root.suffix != ".bin":
        raise ValueError(f"{root}: give the folder of the raw outputs, such as {names[0]}")
    return {names[0]: root}


def _file(path: Path, entry: Entry) -> File:
    blocked = (entry.layout.parsed, entry.layout.origin_shape) if entry.layout else None
    return File(path, jnp.dtype(entry.dtype), entry.shape, blocked)


def _is_whole(file: File) -> bool:
    """Inputs only explain a miss, so a verdict does without them."""
    nbytes = math.prod(file.shape) * file.dtype.itemsize
    return file.path.is_file() and file.path.stat().st_size == nbytes


def _verified(path: Path, golden: Golden) -> Path:
    """A harness that wrote its result over the golden would otherwise agree with itself."""
    with blamed_on(path):
        if not path.is_file():
            raise ValueError("the manifest names it, and there is no such file")
        with path.open("rb") as file:
            if golden.sha256 not in (None, hashlib.file_digest(file, "sha256").hexdigest()):
                raise ValueError("it has changed since the manifest was written. Make it again")
    return path


def _strays(manifest: Manifest, root: Path) -> dict[str, str]:
    """The tensor files beside the outputs that the manifest does not know."""
    outputs = [root / golden.output for golden in manifest.goldens()]
    known = {*outputs, *(root / entry.file for entry in manifest.files())}
    places = dict.fromkeys([root, *(path.parent for path in outputs)])
    return {
        path.relative_to(root).as_posix(): "the manifest does not name it"
        for place in places
        for path in sorted(place.glob("[!.]*"))
        if path.suffix.lower() in SUFFIXES and path not in known
    }
