"""Tensors that hold no data, and compute their values only if Python asks for them.

An op runs on the meta device, and leaves a `Step` that can repeat it on the CPU. A step never
changes its operands: it gives new contents to each `Buffer` that it writes. So the user's tensors
are only ever read.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.utils._mode_utils import no_dispatch

from jaxops.frontends.torch.arguments import each_of, mapped

META, CPU = torch.device("meta"), torch.device("cpu")
KEY = torch._C.DispatchKey.AutocastIPU
"""A dispatch key above autograd that PyTorch has no kernels for. `composites` puts ours there."""

_numbers = itertools.count()


class UnknownValueError(RuntimeError):
    """A value rests on a meta tensor, or on an op that the CPU lacks."""


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    with (
        torch._C.DisableTorchFunction(),
        no_dispatch(),
        torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(KEY)),
        torch._C._DisableAutocast(),
    ):
        yield


def is_plain(x: torch.Tensor) -> bool:
    """Whether it is a dense array, and no subclass handles its ops."""
    handled = torch._C._dispatch_keys(x).has(torch._C.DispatchKey.Python)
    handled |= torch._C._functorch.is_functorch_wrapped_tensor(x)
    return x.layout == torch.strided and not (x.is_nested or x.is_quantized or handled)


@dataclass(eq=False)
class Buffer:
    """The memory that a tensor shares with its views."""

    meta: torch.UntypedStorage
    contents: torch.UntypedStorage | tuple[Step, int] | None = None
    """Its bytes, or which result of which step has them. None if they are unknown."""
    host: Any = None
    """What made it, if it stays on the host and not on the chip."""
    holds_for_all: bool = False
    """The guess at an unknown condition. In an ordinary run `all()` holds and `any()` does not."""


class Layout(NamedTuple):
    dtype: torch.dtype
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int
    conjugate: bool
    negative: bool

    @classmethod
    def of(cls, x: torch.Tensor) -> Layout:
        return cls(x.dtype, x.shape, x.stride(), int(x.storage_offset()), x.is_conj(), x.is_neg())

    def over(self, storage: torch.UntypedStorage) -> torch.Tensor:
        x = torch.empty(0, dtype=self.dtype, device=storage.device)
        x.set_(storage, self.offset, self.shape, self.strides)
        return self.flagged(x)

    def flagged(self, x: torch.Tensor) -> torch.Tensor:
        torch._C._set_conj(x, self.conjugate)
        torch._C._set_neg(x, self.negative)
        return x


class Value:
    """A tensor as it is at one moment."""

    def __init__(self, buffer: Buffer, x: torch.Tensor) -> None:
        self.contents, self.layout = buffer.contents, Layout.of(x)

    @property
    def step(self) -> Step | None:
        return self.contents[0] if isinstance(self.contents, tuple) else None

    def computed(self) -> torch.Tensor:
        """On the CPU. It must not be written to."""
        if self.contents is None:
            raise UnknownValueError("it rests on a tensor of the meta device")
        if not isinstance(self.contents, tuple):
            return self.layout.over(self.contents)
        step, index = self.contents
        return self.layout.over(step.results()[index])

    def copy(self) -> torch.Tensor:
        """With the rest of its buffer, for an op to write to."""
        return self.layout.over(self.computed().untyped_storage().clone())


class Step:
    """One op. It writes to the operands `written`.

    `made` lists its results: an index among `written` and what it returns, a layout, and bytes.
    """

    def __init__(
        self, op: Any, arguments: Any, written: list[Value], made: list[tuple[int, Layout, int]]
    ) -> None:
        self.op, self._number = op, next(_numbers)
        self._work: Any = arguments, written, made
        self._results: list[torch.UntypedStorage] = []

    def results(self) -> list[torch.UntypedStorage]:
        """What is needed runs in its order, and each step then lets go of its operands."""
        needed, unseen = set(), [self]
        while unseen:
            if (step := unseen.pop())._work and step not in needed:
                needed.add(step)
                unseen += (x.step for x in each_of(Value, step._work[0]) if x.step)
        waiting = sorted(needed, key=lambda step: -step._number)
        needed.clear()
        while waiting:
            waiting.pop()._run()
        return self._results

    def _run(self) -> None:
        arguments, written, made = self._work
        copies = {x: x.copy() for x in written}
        returned = run(
            self.op, mapped(Value, lambda x: copies[x] if x in copies else x.computed(), arguments)
        )
        outputs = [*copies.values(), *flat(returned)]
        for index, layout, size in made:
            result = outputs[index]
            if (
                result is None or result.shape != layout.shape
            ):  # a by-product that only one backend fills
                result = torch.zeros(layout.shape)
            if Layout.of(result) != layout:
                result = layout.over(torch.UntypedStorage(size)).copy_(result)
            self._results.append(result.untyped_storage())
        self._work = None


def flat(results: Any) -> list[Any]:
    return (
        [x for each in results for x in flat(each)]
        if isinstance(results, list | tuple)
        else [results]
    )


def run(op: Any, arguments: Any) -> Any:
    """The op on the CPU. It draws from the default generator, which the trace restores."""
    args, kwargs = mapped(
        torch.device, lambda _: CPU, mapped(torch.Generator, lambda _: None, arguments)
    )
    try:
        return op(*args, **kwargs)
    except NotImplementedError as error:
        raise UnknownValueError(f"PyTorch cannot compute {op.__name__} on the CPU") from error


class Traced(torch.Tensor):
    """What an op returns during a trace. One that outlives it acts as its value."""

    buffer: Buffer
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def like(cls, meta: torch.Tensor, buffer: Buffer, device: torch.device) -> Traced:
        x: Any = torch.Tensor._make_wrapper_subclass(
            cls, meta.shape, meta.stride(), meta.storage_offset(), dtype=meta.dtype, device=device
        )
        Layout.of(meta).flagged(x)
        x.buffer = buffer
        return x

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with untraced(), torch.random.fork_rng(devices=[]):
            args, kwargs = mapped(cls, _outlived, (args, kwargs or {}))
        return op(*args, **kwargs)


def _outlived(x: Traced) -> torch.Tensor:
    try:
        return Value(x.buffer, x).computed()
    except UnknownValueError:
        return Layout.of(x).over(x.buffer.meta)
