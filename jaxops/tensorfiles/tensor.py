"""A tensor in a file, whose bytes are mapped when they are needed."""

import math
import mmap
import re
import shutil
import struct
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxops.core.blocked_formats import Layout
from jaxops.tensorfiles.dtypes import unpacked_float4

Archives = Callable[[Path], zipfile.ZipFile]

_CHUNK = 1 << 20  # bytes that are unpacked at a time
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, struct.error, tokenize.TokenError)


class Unreadable(ValueError):
    """A file that may be sound, but that cannot be read here. A folder skips it."""


class NoTensors(Unreadable):
    """A sound file of something else."""


class _Pages(mmap.mmap):
    """A mapping of ours, whose pages can be dropped without loss."""


@dataclass(frozen=True)
class Tensor:
    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]
    offset: int
    """Into the file, or into `member` if that is set."""
    fortran: bool = False
    member: str | None = None
    """The name of a compressed member of an archive."""
    is_packed: bool = False
    """Whether a byte holds two elements."""
    is_bare: bool = False
    """Whether these are the bytes of a file without a header, which `raw` has yet to describe."""
    load: Callable[[], np.ndarray] | None = None
    """Gives the array, if another library reads the file."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize // (2 if self.is_packed else 1)

    def unblocked(self, layout: Layout, shape: tuple[int, ...]) -> "Tensor":
        """The plain tensor of that shape, which this one holds in a blocked format."""
        return Tensor(
            self.path, self.dtype, shape, 0, load=lambda: layout.unpack(self.mapped(), shape)
        )

    def mapped(self, archives: Archives = zipfile.ZipFile) -> np.ndarray:
        """The array, which holds its file open for as long as it lives."""
        with blamed_on(self.path):
            if not self.nbytes:
                return np.empty(self.shape, self.dtype)
            if self.load:
                return self.load()
            with self._opened(archives) as file:
                pages = _Pages(file.fileno(), 0, access=mmap.ACCESS_READ)
            order: Any = "F" if self.fortran else "C"
            offset = 0 if self.is_packed else self.offset
            return np.ndarray(self.shape, self.dtype, pages, offset, order=order)

    @contextmanager
    def _opened(self, archives: Archives) -> Iterator[IO[bytes]]:
        if self.is_packed:
            with tempfile.TemporaryFile() as file:
                for start in range(0, self.nbytes, _CHUNK):
                    count = min(_CHUNK, self.nbytes - start)
                    pairs = np.fromfile(self.path, np.uint8, count, offset=self.offset + start)
                    file.write(unpacked_float4(pairs).tobytes())
                file.flush()
                yield file
            return
        if self.member is None:
            with self.path.open("rb") as file:
                yield file
            return
        # Unpacked to disk, because the other array may be in another order.
        with tempfile.TemporaryFile() as file, archives(self.path).open(self.member) as packed:
            shutil.copyfileobj(packed, file, _CHUNK)
            file.flush()
            check_room(self, file.tell())
            yield file


def is_bare(x: Any) -> bool:
    return isinstance(x, Tensor) and x.is_bare


def release(x: Any) -> None:
    """Drops the pages of a mapped tensor that were read, which would stay resident."""
    if isinstance(pages := getattr(x, "base", None), _Pages) and hasattr(mmap, "MADV_DONTNEED"):
        pages.madvise(mmap.MADV_DONTNEED)


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    """Whatever goes wrong with a file is bad input, and names the file."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"{name}: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise ValueError(f"{name}: damaged or truncated ({error}). Write it again") from None
    except (ValueError, RuntimeError) as error:  # the second: encryption, or an unknown compression
        kind = type(error) if isinstance(error, Unreadable) else ValueError
        raise kind(f"{name}: {error}") from None


def check_room(tensor: Tensor, size: int) -> None:
    if len(tensor.shape) > 64 or not all(0 <= n < 2**63 for n in tensor.shape):
        raise ValueError("its header is damaged: no array has such a shape")
    if tensor.offset + tensor.nbytes > size:
        raise ValueError(
            f"truncated: its header claims {tensor.nbytes:,} bytes of data, and it holds at most "
            f"{max(size - tensor.offset, 0):,}. Write or copy it again"
        )


def check_size(tensor: Tensor, size: int, remedy: str = "") -> None:
    """Of a file without a header."""
    if tensor.nbytes != size:
        raise ValueError(
            f"holds {size:,} bytes, and {tensor.dtype} of shape {tensor.shape} "
            f"takes {tensor.nbytes:,}{remedy}"
        )


def natural(name: str) -> list[str | int]:
    """A key that sorts `layer2` before `layer10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,30})", name))]
