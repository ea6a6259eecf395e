"""Writes a file so that it replaces the old one whole, or not at all."""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` if the block ends without an error.

    A symbolic link stays, and its target is replaced. The old file's permissions are kept. A pipe,
    a device or an open descriptor such as /dev/stdout cannot be replaced, and is written to.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and (not stat.S_ISREG(old.st_mode) or _is_descriptor(Path(path))):
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".jaxops-{secrets.token_hex(8)}")
    try:
        if old and not os.access(target, os.W_OK):  # a rename asks only the folder
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with open(draft, "xb") as file:
            if old:
                _copy_permissions(old, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only now
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _is_descriptor(path: Path) -> bool:
    """Whether the path leads through /dev/fd, to a file that someone holds open."""
    folder = Path(os.path.realpath(path.parent))
    if folder.name == "fd" and folder.parts[1] in ("dev", "proc"):
        return True
    return path.is_symlink() and _is_descriptor(folder / path.readlink())


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    """As far as the user and the file system allow."""
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(path, *owner)
    with contextlib.suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))
