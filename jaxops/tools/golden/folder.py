"""Writes a folder of golden data whole or not at all, and overwrites nothing unasked."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxops.reports.files import replacing
from jaxops.tensorfiles.manifest import MANIFEST, Manifest, golden_folder, inside, read


class Draft:
    """Files wait in a hidden folder until all of them have been made."""

    def __init__(self, folder: Path, waiting: Path, force: bool) -> None:
        self._folder, self._waiting, self._force = folder, waiting, force

    def add(self, file: str, array: np.ndarray) -> dict[str, Any]:
        """The fields that describe it in the manifest."""
        _require_free(inside(self._folder, file), self._force)
        self._write(file, data := array.tobytes())
        digest = hashlib.sha256(data).hexdigest()
        return {"file": file, "dtype": array.dtype, "shape": array.shape, "sha256": digest}

    def publish(self, manifest: Manifest) -> dict[str, Any]:
        """The manifest comes last, so that it never describes a folder that is half made."""
        document = manifest.model_dump(mode="json", exclude_none=True)
        self._write(MANIFEST, f"{json.dumps(document, indent=2, allow_nan=False)}\n".encode())
        files = [*(entry.file for entry in manifest.files()), MANIFEST]
        # A harness that walks the folder would run the cases that an earlier manifest left.
        earlier = [self._folder / MANIFEST, *self._earlier(), *(self._folder / x for x in files)]
        with _writing_to(self._folder), contextlib.ExitStack() as undo:
            for i, path in enumerate(earlier):
                if os.path.lexists(path) and not path.is_dir():
                    _move(path, self._waiting / f".earlier-{i}", undo)
            for file in files:
                (self._folder / file).parent.mkdir(parents=True, exist_ok=True)
                _move(self._waiting / file, self._folder / file, undo)
            undo.pop_all()
        for path in earlier:
            with contextlib.suppress(OSError):  # the folder that holds the draft is never empty
                os.removedirs(path.parent)
        return document

    def _write(self, file: str, data: bytes) -> None:
        with _writing_to(self._folder):
            (self._waiting / file).parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._waiting / file) as stream:
                stream.write(data)

    def _earlier(self) -> list[Path]:
        with contextlib.suppress(ValueError):  # a damaged manifest tells of no files
            if golden_folder(self._folder):
                return [inside(self._folder, x.file) for x in read(self._folder).files()]
        return []


def _move(source: Path, target: Path, undo: contextlib.ExitStack) -> None:
    os.replace(source, target)
    undo.callback(os.replace, target, source)


@contextlib.contextmanager
def draft(folder: Path, force: bool) -> Iterator[Draft]:
    if os.path.lexists(folder) and not folder.is_dir():
        raise NotADirectoryError(f"golden: {folder} is not a folder.")
    _require_free(folder / MANIFEST, force)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with _writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(prefix=".golden-", dir=folder)
        with scratch as waiting:
            yield Draft(folder, Path(waiting), force)
    except BaseException:
        with contextlib.suppress(OSError):
            for path in made:
                path.rmdir()
        raise


@contextlib.contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise type(error)(f"golden: cannot write to {folder}: {error.strerror}.") from None


def _require_free(path: Path, force: bool) -> None:
    if path.is_dir() or any(parent.is_file() for parent in path.parents):
        raise FileExistsError(f"golden: {path} cannot be a file. Choose another folder.")
    if os.path.lexists(path) and not force:
        raise FileExistsError(
            f"golden: {path} exists. Choose another folder, or overwrite it with --force "
            "(force=True in Python)."
        )
