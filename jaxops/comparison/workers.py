"""The threads that measure blocks, and the exchange of their results between processes."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

import jax
import numpy as np

from jaxops.core import compat

T = TypeVar("T")
U = TypeVar("U")

_THREADS = 8  # at most, which bounds the memory
_thread = threading.local()


def in_workers(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, with x64 on and free of the caller's trace and mesh. A worker does its own items."""
    return map(function, items) if hasattr(_thread, "settings") else _pool().map(function, items)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """XLA gives the pass one core."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS), "jaxops-compare", _configure)


def _configure() -> None:
    _thread.settings = settings = ExitStack()  # never left: they end with the thread
    settings.enter_context(jax.enable_x64(True))
    settings.enter_context(jax.disable_jit(False))
    settings.enter_context(jax.numpy_dtype_promotion("standard"))
    settings.enter_context(jax.transfer_guard("allow"))


def from_each_process(mine: str) -> list[bytes]:
    """Every process's JSON text, padded with spaces."""
    text = mine.encode()
    longest = int(compat.process_allgather(np.int32(len(text))).max())
    message = np.frombuffer(text.ljust(1 << longest.bit_length()), np.uint8)
    return [row.tobytes() for row in compat.process_allgather(message)]
