"""What `adapt_onnx` returns."""

import json
import os
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from jaxops.jaxpr.routes.launches import Launch
from jaxops.reports import stored
from jaxops.reports.display import Report, Reported, Shown
from jaxops.tools.adapt_onnx import files, printing

Reason = Literal["range", "count", "error", "chip", "not_run", "no_float16"]

FORMAT = 1


@dataclass(frozen=True)
class Wide:
    """A node that stays in float32."""

    node: str
    op: str
    module: str
    source: str
    code: str
    reason: Reason
    peak: float
    """The largest magnitude among its operands and results."""


@dataclass(frozen=True)
class Mode:
    """A value of `--precision_mode`, and what it does to the original file."""

    name: str
    error: float
    wide: int


@dataclass(frozen=True)
class Headroom:
    """The float16 node whose values are nearest to overflow."""

    module: str
    peak: float


@dataclass(frozen=True, repr=False, kw_only=True)
class OnnxPlan(Reported):
    """A graph as `adapt_onnx` has converted it, with what it was checked by.

    Attributes:
        soc: The chip's name, or None.
        nodes: How many nodes the graph has, without the new casts.
        wide: The nodes that stay in float32, each with `node`, `op`, `module`, `source`, `code`,
            `reason` and `peak`.
        scaled: The names of the products whose operands are scaled down by a power of two.
        opset: That of the new graph. For a chip it is lowered to one that ATC's parser knows, if no
            node has to change for that.
        opset_before: That of the original.
        error: That of the worst output, over its largest magnitude, with every node rounded. For an
            integer output it is the share of the elements that differ.
        error_before: The same with every node in float16.
        tolerance: The error that the worst output may have.
        output: That output's name.
        is_accurate: Whether every output is within its allowance, row by row too.
        headroom: The `module` and `peak` of the float16 node with the largest value, or None.
        made_up: On how many batches of made-up tokens the ranges were measured too.
        remaining: The rows of `explain` for the new graph that are refused or fall back.
        unknown: Its rows that are unknown, such as a node that ATC's parser may lack.
        unchecked: A sentence for each thing that could not be measured.
        mode: A precision mode of ATC that is as accurate on the original graph, or None. It has a
            `name`, an `error` and a count of `wide` nodes.
        model: The new `onnx.ModelProto`.
        ok: Whether it is accurate, and nothing remains, is unknown or is unchecked.

    >>> import onnx
    >>> model = onnx.parser.parse_model('''
    ...     <ir_version: 8, opset_import: ["": 18]>
    ...     square (float[n] x) => (float[n] y) { y = Mul(x, x) }''')
    >>> plan = jaxops.adapt_onnx(model)(np.float32([3, 4]))
    >>> isinstance(plan, jaxops.OnnxPlan), [node.op_type for node in plan.model.graph.node]
    (True, ['Cast', 'Mul', 'Cast'])
    """

    __module__ = "jaxops"

    soc: str | None
    nodes: int
    wide: list[Wide]
    scaled: list[str]
    opset: int
    opset_before: int
    error: float
    error_before: float
    tolerance: float
    output: str
    is_accurate: bool
    headroom: Headroom | None
    made_up: int
    remaining: list[Launch]
    unknown: list[Launch]
    unchecked: list[str]
    mode: Mode | None
    model: Any = field(compare=False)
    _sources: tuple[Path, ...] = field(compare=False)
    _soc_version: str = field(compare=False)
    _shapes: dict[str, tuple[int, ...]] = field(compare=False)

    @property
    def ok(self) -> bool:
        return self.is_accurate and not (self.remaining or self.unknown or self.unchecked)

    def save(
        self, path: str | os.PathLike[str], keep_dtype: str | os.PathLike[str] | None = None
    ) -> str | None:
        """Write the model, and return the `atc` command that compiles it, if there is a chip.

        Weights of more than 2 GB go to a file beside it, whose name ends in `.data`. The original
        is never overwritten.

        Args:
            path: The new ONNX file.
            keep_dtype: A file for ATC's `--keep_dtype`, which lists the nodes that stay in float32.
                Without it, the command tells ATC to keep every node's dtype.
        """
        from jaxops.frontends.onnx import atc  # which imports ONNX

        path, listing = Path(path), None if keep_dtype is None else Path(keep_dtype)
        for new in filter(None, (path, listing, files.data_file(self.model, path))):
            if any(files.is_same(new, old) for old in self._sources):
                raise ValueError(f"{new} holds the original model. Give another name.")
        if listing and files.is_same(path, listing):
            raise ValueError(f"{path} cannot hold both the model and the list of nodes.")
        files.write(self.model, path, listing, (row.node for row in self.wide))
        if self.soc is None:
            return None
        flags = ["--precision_mode=must_keep_origin_dtype"]
        if listing or not self.wide:
            flags = [f"--precision_mode={atc.DEFAULT_MODE}"]
            flags += [f"--keep_dtype={listing}"] * bool(self.wide)
        return atc.command(path, self._soc_version, self._shapes, *flags)

    def to_json(self) -> str:
        """The report as JSON text, without the model."""
        whole = asdict(replace(self, model=None))
        document = {x.name: whole[x.name] for x in fields(self) if x.compare}
        return json.dumps(stored.plain({"format": FORMAT, "ok": self.ok, **document}), indent=2)

    def table(self) -> Reported:
        """Every node that stays in float32, where the report itself groups them."""
        return Shown(printing.table(self))

    def _report(self) -> Report:
        return printing.report(self)
