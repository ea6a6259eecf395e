"""Pairs a folder of outputs with its golden data, as their manifest describes them."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any

import jax.numpy as jnp

from jaxops.comparison.criteria import Criteria
from jaxops.comparison.pairs import Pair, Pairing
from jaxops.tensorfiles import formats
from jaxops.tensorfiles.folders import is_clutter, matches
from jaxops.tensorfiles.manifest import MANIFEST, Entry, Golden, Manifest, inside, read
from jaxops.tensorfiles.tensor import Tensor, blamed_on, check_size
from jaxops.tools.compare.pairing import Options


def paired(folder: Path, actual: Any, options: Options) -> Pairing:
    """`actual` is the folder of outputs, or the file if there is just one.

    An output that is absent, damaged or of the wrong size fails only its own leaf.
    """
    for name in ("dtype", "golden_dtype", "shape", "layout", "golden_layout", "rename", "inputs"):
        if getattr(options, name) is not None:
            raise ValueError(f"compare: the manifest describes every file. Leave out {name}.")
    if not isinstance(actual, str | os.PathLike):
        raise TypeError(f"compare: {folder} holds golden data. Give the folder of the outputs.")
    manifest, root = read(folder), Path(actual)
    outputs, pairs = _outputs(manifest, root), {}
    for case in manifest.cases:
        inputs, files = [], [inside(folder, entry.file) for entry in case.inputs]
        with contextlib.suppress(ValueError):  # they only explain a miss
            inputs = list(map(_tensor, files, case.inputs)) if case.elementwise else []
        for golden in case.goldens:
            path, output = _verified(inside(folder, golden.file), golden), outputs[golden.output]
            if os.path.realpath(output) == os.path.realpath(path):
                raise ValueError(f"{output}: it is the golden itself. Give the kernel's output")
            with blamed_on(folder / MANIFEST):
                criteria = options.criteria.over(Criteria(**golden.acceptance.model_dump()))
            found, fault = None, ""
            try:
                found = _tensor(output, golden) if output.exists() else None
            except ValueError as error:
                fault = str(error)
            pair = Pair(_tensor(path, golden), found, criteria, inputs, fault=fault, by_cann=True)
            pairs[golden.output] = pair
    strays = _strays(manifest, root) if root.is_dir() else []
    unjudged = [name for name in strays if not matches(name, options.ignore)]
    unknown = dict.fromkeys(unjudged, "the manifest does not name it")
    return Pairing(pairs, dict.fromkeys(strays, "ignored") | unknown, unjudged)


def _outputs(manifest: Manifest, root: Path) -> dict[str, Path]:
    names = [golden.output for golden in manifest.goldens()]
    if root.is_dir():
        return {name: root / name for name in names}
    if not root.exists():
        raise ValueError(f"{root}: no such file or folder")
    if len(names) > 1 or root.suffix != ".bin":
        raise ValueError(f"{root}: give the folder of the raw outputs, such as {names[0]}")
    return {names[0]: root}


def _tensor(path: Path, entry: Entry) -> Tensor:
    tensor = Tensor(path, jnp.dtype(entry.dtype), entry.shape, 0)
    with blamed_on(path):
        if not path.is_file():
            raise ValueError("not a regular file")
        check_size(tensor, path.stat().st_size)
    layout = entry.layout
    return tensor.unblocked(layout.parsed, layout.origin_shape) if layout else tensor


def _verified(path: Path, golden: Golden) -> Path:
    """A harness that wrote its result over the golden would otherwise agree with itself."""
    with blamed_on(path):
        if not path.is_file():
            raise ValueError("the manifest names it, and there is no such file")
        with path.open("rb") as file:
            if golden.sha256 not in (None, hashlib.file_digest(file, "sha256").hexdigest()):
                raise ValueError("it has changed since the manifest was written. Make it again")
    return path


def _strays(manifest: Manifest, root: Path) -> list[str]:
    """The tensor files beside the outputs that the manifest does not know."""
    outputs = [root / golden.output for golden in manifest.goldens()]
    known = {*outputs, *(root / entry.file for entry in manifest.files())}
    return [
        path.relative_to(root).as_posix()
        for place in dict.fromkeys([root, *(path.parent for path in outputs)])
        for path in sorted(place.glob("*"))
        if path.suffix.lower() in formats.SUFFIXES and path not in known and not is_clutter(path)
    ]
