"""Counts the calls that would reach torch_npu's kernels, or its fallback to the host."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._C import DispatchKey
from torch.utils._python_dispatch import TorchDispatchMode

from jaxops.frontends.torch import calls, npu
from jaxops.frontends.torch.arguments import each_of, tensors_in
from jaxops.frontends.torch.calls import Call
from jaxops.frontends.torch.memory import Memory, UntraceableError
from jaxops.frontends.torch.places import Place, Places
from jaxops.frontends.torch.values import Traced, UnknownValueError, untraced
from jaxops.policy import spellings

aten = torch.ops.aten
MAX_GUESSES = 256
"""At one place. A loop that waits for a value might never end."""

_COMPOSITE = (
    DispatchKey.CompositeExplicitAutogradNonFunctional,
    DispatchKey.CompositeExplicitAutograd,
    DispatchKey.CompositeImplicitAutograd,
)
_CHECKS = ("_assert_async", "_assert_scalar", "_assert_tensor_metadata", "_linalg_check_errors")
_TAKES_VALUES = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
# These take some operands from the host.
_CROSSING = ("copy_", "index", "index_put", "index_put_", "_index_put_impl_", "lstm", "gru")


@dataclass(eq=False)
class _HostWork:
    """The calls that made a tensor on the host. They count if it turns out to be on the chip."""

    found: list[tuple[Call, Place, int]] = field(default_factory=list)
    before: list[_HostWork] = field(default_factory=list)
    on_chip: bool = False


@dataclass(eq=False)
class _Fused:
    """The one call that differentiates a composite op, in place of those of its parts."""

    found: list[tuple[Call, int]] = field(default_factory=list)
    last_pass: int = -1


class Recorder(TorchDispatchMode):
    def __init__(self, memory: Memory, places: Places, older: bool) -> None:
        super().__init__()
        self.memory, self.places = memory, places
        self.counts: Counter[tuple[Call, Place]] = Counter()
        self.guesses: Counter[Place] = Counter()
        self.stopped = False
        self.asked_the_chip = False
        self.muted = False
        self._older = older
        self._note: _Fused | None = None
        self._to_host: bool | None = None
        self._splits_on_host = False
        self._fused_layer: Any = None

    def is_older(self) -> bool:
        """For the few ops that are split differently on different chips."""
        self.asked_the_chip = True
        return self._older

    def on_host(self, tensors: list[torch.Tensor]) -> bool:
        return bool(tensors) and all(map(self._host_work, tensors))

    @contextlib.contextmanager
    def placing(self, on_host: bool) -> Iterator[None]:
        """What is made inside is on the host, or else on the chip, and no kernel moves it there."""
        outer, self._to_host = self._to_host, on_host
        try:
            yield
        finally:
            self._to_host = outer

    def whole(self, op: Any, args: Any, kwargs: Any, in_parts: Callable[[], Any]) -> Any:
        """Count one call of a composite op. Its parts only give its results and its gradient."""
        name = op.overloadpacket.__name__
        backward = spellings.of_aten(f"{name}_backward")
        fused = _Fused() if backward or name in ("lstm", "gru", "lstm_cell") else None
        self.muted, self._note = True, fused
        try:
            results = in_parts()
        finally:
            self.muted, self._note = False, None
        with untraced():
            found = self._record(op, args, kwargs, results)
        if fused:
            fused.found = [(c._replace(name=f"{name}_backward", ops=backward), n) for c, n in found]
        return results

    def guessed(self, name: str, x: torch.Tensor, why: str, place: Place | None = None) -> None:
        """Python needs a value that is unknown, so the trace may take another path than a run."""
        if not self.muted:
            place = place or self.places.here()
            reason = f"what depends on this value is a guess, since {why}"
            self.counts[Call(name, calls.name_of(x.dtype), unjudged=reason), place] += x.numel()
            self.guesses[place] += 1
            if self.guesses[place] > MAX_GUESSES:
                raise UntraceableError("a loop depends on values that are unknown")

    def stop(self, name: str, dtype: str, why: str, place: Place) -> None:
        if not self.stopped:
            reason = f"nothing after this was judged: {why}"
            self.counts[Call(name, dtype, unjudged=reason), place] += 1
        self.stopped = True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.namespace in ("profiler", "prim"):
            return op(*args, **kwargs)
        if op.overloadpacket.__name__ in _CHECKS:
            return None
        try:
            if key := self._splitting_key(op):
                return self._split(op, key, args, kwargs)
            with untraced():
                return self._launch(op, args, kwargs)
        except UntraceableError as error:
            with untraced():
                dtype = next((calls.name_of(x.dtype) for x in tensors_in(args)), "float32")
                self.stop(_name(op), dtype, str(error), self.places.here())
            raise

    def _split(self, op: Any, key: DispatchKey, args: Any, kwargs: Any) -> Any:
        outer = self._splits_on_host
        with untraced():
            self._splits_on_host = outer or self.on_host(tensors_in((args, kwargs)))
        try:
            with self, torch._C.DisableTorchFunction():
                return op._op_dk(key, *args, **kwargs)
        finally:
            self._splits_on_host = outer

    def _splitting_key(self, op: Any) -> DispatchKey | None:
        """Without a kernel of its own, a backend gets PyTorch's generic one, if there is one."""
        if op.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd):
            split = not npu.has_kernel(op) or npu.in_parts(op) or self.muted
            return _COMPOSITE[-1] if split and not _has_its_own_derivative(op) else None
        if op.namespace != "aten" or (npu.has_kernel(op) and not npu.in_parts(op)):
            return None
        if self.muted or _launches_nothing(op):
            return None
        return next(filter(op.has_kernel_for_dispatch_key, _COMPOSITE), None)

    def _launch(self, op: Any, args: Any, kwargs: Any) -> Any:
        asked = kwargs
        if op is aten._to_copy.default and self._keeps_float32(args[0], kwargs):
            kwargs = kwargs | {"dtype": torch.float32}
        results = self._results(op, args, kwargs)
        if self.muted:
            self.places.mark(self.places.here(), self._note)
            return results
        self._record(op, args, kwargs, results)
        if asked is not kwargs:
            call = Call("_to_copy", "float64", narrowed=True)
            self.counts[call, self.places.here()] += args[0].numel()
        return results

    def _keeps_float32(self, x: torch.Tensor, kwargs: Any) -> bool:
        widens = kwargs.get("dtype") == torch.float64 != x.dtype and "device" not in kwargs
        return widens and not (self.muted or self._to_host is not None or self.on_host([x]))

    def _results(self, op: Any, args: Any, kwargs: Any) -> Any:
        try:
            return self.memory.abstractly(op, args, kwargs)
        except UntraceableError:
            raise
        except RuntimeError as error:
            lacking = isinstance(error, NotImplementedError) or op.namespace != "aten"
            if not lacking and _TAKES_VALUES.isdisjoint(op.tags):
                raise
        if "c10d" in op.namespace:
            raise UntraceableError("a collective cannot be traced")
        try:
            return self.memory.concretely(op, args, kwargs, guess=False)
        except UnknownValueError as error:
            operand = tensors_in((args, kwargs))[0]
            if not _TAKES_VALUES.isdisjoint(op.tags):
                self.guessed(_name(op), operand, str(error))
        if op is aten._local_scalar_dense.default and operand.dtype == torch.bool:
            return self.memory.buffer(operand).holds_for_all
        try:
            return self.memory.concretely(op, args, kwargs, guess=True)
        except UnknownValueError as error:
            raise UntraceableError(str(error)) from None

    def _record(self, op: Any, args: Any, kwargs: Any, results: Any) -> list[tuple[Call, int]]:
        name, place = op.overloadpacket.__name__, self.places.here()
        operands = tensors_in((args, kwargs))
        found = [] if _launches_nothing(op) else list(calls.of(op, args, kwargs, results))
        if name == "all":
            self.memory.buffer(results).holds_for_all = True
        hosts = list(filter(None, map(self._host_work, operands)))
        note = None
        stays = self._splits_on_host or self.on_host(operands)
        if stays if self._to_host is None else self._to_host:
            moved = bool(self._to_host) and name == "_to_copy"
            note = _HostWork([] if moved else [(call, place, n) for call, n in found], hosts)
            for x in each_of(Traced, results):
                x.buffer.host = note
        elif not (hosts and (self._to_host is not None or name == "copy_")):
            if name not in _CROSSING:
                self._move_to_the_chip([x for x in operands if x.ndim])
            self._count(found, place)
        self.places.mark(place, note)
        return found

    def _count(self, found: list[tuple[Call, int]], place: Place) -> None:
        _, note = self.places.origin() or (None, None)
        if isinstance(note, _HostWork) and not note.on_chip:
            return
        if isinstance(torch._C._current_autograd_node(), torch._C._functions.AccumulateGrad):
            found = [each for each in found if each[0].name != "copy_"]  # a run takes the tensor
        if isinstance(note, _Fused) and not torch.is_grad_enabled():  # else it is a recomputation
            current = torch._C._current_graph_task_id()
            found, note.last_pass = note.found * (note.last_pass != current), current
        for call, elements in found:
            self.counts[call, place] += elements
        if (frame := self.places.fused_layer()) not in (None, self._fused_layer):
            self._fused_layer, x = frame, frame.f_locals["src"]
            call = Call("_transformer_encoder_layer_fwd", calls.name_of(x.dtype), has_kernel=False)
            self.counts[call, self.places.of_frame(frame)] += x.numel()

    def _host_work(self, x: torch.Tensor) -> _HostWork | None:
        work: _HostWork | None = x.buffer.host if isinstance(x, Traced) else None
        return None if work is None or work.on_chip else work

    def _move_to_the_chip(self, tensors: list[torch.Tensor]) -> None:
        """Code that was written for a CPU names no device. Once ported, it runs on the chip."""
        unseen = list(filter(None, map(self._host_work, tensors)))
        while unseen:
            if not (work := unseen.pop()).on_chip:
                work.on_chip = True
                unseen += work.before
                for call, place, elements in work.found:
                    self.counts[call, place] += elements


def _name(op: Any) -> str:
    return str(op.overloadpacket.__name__).replace("_local_scalar_dense", "item")


def _launches_nothing(op: Any) -> bool:
    if op.is_view or torch.Tag.inplace_view in op.tags:
        return True
    return op.namespace == "aten" and spellings.of_aten(op.__name__) == ()


def _has_its_own_derivative(op: Any) -> bool:
    """As `silu_backward` has: it is composite only where its own gradient is needed."""
    return npu.has_kernel(op) and op.has_kernel_for_dispatch_key(DispatchKey.CPU)
