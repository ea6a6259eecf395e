"""The intermediates of one run, and their stored form."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from jaxops.reports import stored
from jaxops.reports.display import Cell, Report, Reported, Tone, counted
from jaxops.reports.files import replacing
from jaxops.tensorfiles import safetensors

FORMAT = 1
SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class Layer:
    """One recorded array."""

    name: str
    op: str
    """The class of a PyTorch module, or the JAX op that made the array."""
    source: str = ""
    parents: tuple[int, ...] = ()
    """The nearest earlier layers that it was computed from, by index."""
    results: tuple[str, ...] = ()
    """Where it lies in what was returned, as in `result['logits']`."""
    is_input: bool = False
    """Whether it is only what a module was given, from code between two modules."""

    def returned(self, where: str) -> Layer:
        return replace(self, results=(*self.results, where))


@dataclass(frozen=True)
class _Header:
    layers: list[Layer]
    notes: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class Recording(Reported):
    """The intermediates of one run, for `diverge`. `record` makes it.

    Attributes:
        layers: What each array is, with its `name`, in the order of execution.
        arrays: A NumPy array for each layer.
        notes: What may make the run unfit as a golden.

    >>> recording = jaxops.record(jnp.tanh)(jnp.ones(3))
    >>> isinstance(recording, jaxops.Recording), recording.layers[0].op, recording.arrays[0].shape
    (True, 'tanh', (3,))
    """

    __module__ = "jaxops"

    layers: list[Layer]
    arrays: list[np.ndarray]
    notes: list[str] = field(default_factory=list)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as safetensors, with the layers as JSON in the metadata."""
        from safetensors import SafetensorError
        from safetensors.numpy import save

        header = json.dumps({"format": FORMAT, **asdict(_Header(self.layers, self.notes))})
        pairs = enumerate(zip(self.layers, self.arrays, strict=True))
        tensors = {_key(i, layer): np.asarray(x, order="C") for i, (layer, x) in pairs}
        try:
            with replacing(path) as file:
                file.write(save(tensors, {"jaxops": header}))
        except SafetensorError as error:
            raise ValueError(f"{path}: safetensors cannot hold this recording: {error}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recording:
        """The recording that `save` wrote."""
        try:
            tensors, metadata = safetensors.read(Path(path))
            if "jaxops" not in metadata:
                raise ValueError("it has tensors, but `record` did not write them")
            header = stored.parse(_Header, metadata["jaxops"], FORMAT)
            arrays = [np.array(tensors[_key(*pair)].mapped()) for pair in enumerate(header.layers)]
            if any(not 0 <= p < i for i, x in enumerate(header.layers) for p in x.parents):
                raise ValueError("a layer's parent does not come before it")
        except (ValueError, KeyError) as error:
            raise ValueError(f"{path}: cannot be read as a recording: {error}") from None
        return cls(header.layers, arrays, header.notes)

    def _report(self) -> Report:
        rows: list[list[Cell]] = [
            [layer.name, layer.op, f"{x.dtype}[{','.join(map(str, x.shape))}]", layer.source]
            for layer, x in zip(self.layers, self.arrays, strict=True)
            if not layer.is_input
        ]
        size = sum(x.nbytes for x in self.arrays) / 1e6
        verdict = f"A recording of {counted(len(rows), 'layer')}, in {size:.3g} MB."
        more = [f"`layers` has {len(rows) - SHOWN:,} more."] * (len(rows) > SHOWN)
        header = ["name", "op", "type", "source"]
        tone = Tone.UNSURE if self.notes else Tone.GOOD
        return Report(verdict, tone, (), header, rows[:SHOWN], [*more, *self.notes])


def _key(index: int, layer: Layer) -> str:
    """Names may repeat. The index also keeps the order in any other reader."""
    return f"{index:06d} {layer.name}"
