"""Runs ops on the meta device, and keeps track of which tensors share memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from jaxops.frontends.torch import values
from jaxops.frontends.torch.arguments import mapped, named, tensors_in
from jaxops.frontends.torch.state import Snapshot
from jaxops.frontends.torch.values import CPU, META, Buffer, Layout, Step, Traced, Value


class UntraceableError(RuntimeError):
    """The trace cannot go on, through no fault of the program's."""


class Memory:
    """Its methods must be called `untraced`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._buffers: dict[int, tuple[torch.UntypedStorage, Buffer]] = {}

    def buffer(self, x: torch.Tensor) -> Buffer:
        if isinstance(x, Traced):
            return x.buffer
        _require_plain(x)
        self._snapshot.add_tensor(x)
        storage = x.untyped_storage()
        if storage._cdata not in self._buffers:  # the entry keeps the storage, and so its key
            meta = torch.UntypedStorage(storage.nbytes(), device=META)
            self._buffers[storage._cdata] = storage, Buffer(meta, None if x.is_meta else storage)
        return self._buffers[storage._cdata][1]

    def value(self, x: torch.Tensor) -> Value:
        return Value(self.buffer(x), x)

    def rebind(self, x: torch.Tensor, new: Traced) -> None:
        """`x.data = new`. One of the user's gets untouched memory, until it is restored."""
        self.buffer(x)
        if isinstance(x, Traced):
            x.data, x.buffer = new, new.buffer
        else:
            storage = torch.UntypedStorage(new.buffer.meta.nbytes(), device=x.device)
            self._buffers[storage._cdata] = storage, new.buffer
            x.data = Layout.of(new).over(storage)

    def abstractly(self, op: Any, args: Any, kwargs: Any) -> Any:
        """The results of an op, with their values left for later."""
        operands = tensors_in((args, kwargs))
        now = {id(x): self.value(x) for x in operands}
        metas = {id(x): now[id(x)].layout.over(self.buffer(x).meta) for x in operands}

        def on_meta(x: Any) -> Any:
            if isinstance(x, torch.device | torch.Generator):
                return META if isinstance(x, torch.device) else None
            return metas[id(x)]

        meta_args, meta_kwargs = mapped(
            (torch.Tensor, torch.device, torch.Generator), on_meta, (args, kwargs)
        )
        if not operands and any(each.name == "device" for each in op._schema.arguments):
            meta_kwargs["device"] = META
        results = op(*meta_args, **meta_kwargs)

        shared = {(buffer := self.buffer(x)).meta._cdata: buffer for x in operands}
        own = {id(metas[id(x)]): x for x in operands}
        device = _device(operands, kwargs)
        written = list({id(x): x for x in _written(op, args, kwargs)}.values())
        made = [_made(index, metas[id(x)]) for index, x in enumerate(written)]
        changed = [self.buffer(x) for x in written]

        def traced(meta: torch.Tensor) -> Traced:
            _require_plain(meta)
            storage = meta.untyped_storage()
            if storage._cdata not in shared:
                shared[storage._cdata] = Buffer(storage)
                changed.append(shared[storage._cdata])
                index = next(i for i, x in enumerate(values.flat(results)) if x is meta)
                made.append(_made(len(written) + index, meta))
            # A view is an inference tensor only if its base is one.
            inference = args[0].is_inference() if op.is_view else torch.is_inference_mode_enabled()
            with torch.inference_mode(inference):
                return Traced.like(meta, shared[storage._cdata], device)

        for x in written:  # `out=` and the in-place views change a tensor's shape
            if Layout.of(meta := metas[id(x)]) != now[id(x)].layout or op.__name__[:4] == "set_":
                self.rebind(x, traced(meta))
        returned = mapped(
            torch.Tensor,
            lambda x: own[id(x)] if written and id(x) in own else traced(x),
            results,
        )
        if changed and torch.Tag.inplace_view not in op.tags:
            arguments = mapped(torch.Tensor, lambda x: now[id(x)], (args, kwargs))
            known = all(value.contents is not None for value in now.values())
            step = Step(op, arguments, [now[id(x)] for x in written], made)
            for index, buffer in enumerate(changed):
                buffer.contents = (step, index) if known else None
        return returned

    def concretely(self, op: Any, args: Any, kwargs: Any, guess: bool) -> Any:
        """The results of an op whose shapes take values. A guess is made from operands of ones."""

        def tensor_for(x: Value) -> torch.Tensor:
            if guess:
                return torch.ones(x.layout.shape, dtype=x.layout.dtype)
            return x.copy() if op._schema.is_mutable else x.computed()

        def traced(x: torch.Tensor) -> Traced:
            _require_plain(x)
            storage = x.untyped_storage()
            meta = torch.UntypedStorage(storage.nbytes(), device=META)
            return Traced.like(x, Buffer(meta, None if guess else storage), device)

        operands = {id(x): x for x in tensors_in((args, kwargs))}
        device = _device(list(operands.values()), kwargs)
        real = {key: tensor_for(self.value(x)) for key, x in operands.items()}
        results = values.run(op, mapped(torch.Tensor, lambda x: real[id(x)], (args, kwargs)))
        own = {id(real[id(x)]): x for x in _written(op, args, kwargs)}
        for x in own.values():
            if (result := real[id(x)]).shape != x.shape:
                self.rebind(x, traced(result))
            else:
                self.buffer(x).contents = None if guess else result.untyped_storage()
        return mapped(torch.Tensor, lambda x: own[id(x)] if id(x) in own else traced(x), results)


def _made(index: int, meta: torch.Tensor) -> tuple[int, Layout, int]:
    return index, Layout.of(meta), meta.untyped_storage().nbytes()


def _written(op: Any, args: Any, kwargs: Any) -> Iterator[torch.Tensor]:
    if op._schema.is_mutable:
        given = named(op, args, kwargs)
        for each in op._schema.arguments:
            if each.alias_info and each.alias_info.is_write:
                yield from tensors_in(given[each.name])
    elif op is torch.ops.aten.native_batch_norm.default and args[5]:  # its schema does not say so
        yield from tensors_in(args[3:5])


def _device(operands: list[torch.Tensor], kwargs: Any) -> torch.device:
    return kwargs.get("device") or (META if any(x.is_meta for x in operands) else CPU)


def _require_plain(x: torch.Tensor) -> None:
    if not values.is_plain(x):
        raise UntraceableError("sparse, nested, quantized and subclassed tensors cannot be traced")
    if x.device.type not in ("cpu", "meta"):
        raise ValueError(f"explain: a tensor is on {x.device}. Move it to the CPU or to meta.")
