"""Many routes at once, as a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from jaxops import dtypes
from jaxops.display import Grid, Tabular
from jaxops.policy import names, tables
from jaxops.policy.routes import Engine, Route
from jaxops.policy.tables import Soc
from jaxops.policy.targets import Policy, op_key

OpName = str | Callable[..., Any]
CAPTION = (
    "Any other dtype is refused. * Not in CANN's documentation for this chip. "
    "Read from CANN's source, never checked on hardware."
)


@dataclass(frozen=True, repr=False)
class Capabilities(Tabular):
    """The `Route` of each op, chip and dtype, in that order."""

    routes: tuple[Route, ...]

    def __iter__(self) -> Iterator[Route]:
        return iter(self.routes)

    def __len__(self) -> int:
        return len(self.routes)

    def _grid(self) -> Grid:
        columns = {Engine.AI_CORE: "AI Core", Engine.AI_CPU: "AI CPU"}
        if any(route.engine is Engine.UNKNOWN for route in self):
            columns[Engine.UNKNOWN] = "unknown"
        rows = []
        for op, of_op in groupby(self, lambda route: route.op):
            alike: dict[tuple[str, ...], list[str]] = {}
            for soc, of_soc in groupby(of_op, lambda route: route.soc):
                found = list(of_soc)
                undocumented = [route.undocumented for route in found if route.supported]
                whole = bool(undocumented) and all(undocumented)
                cells = (_cell([r for r in found if r.engine is e], not whole) for e in columns)
                alike.setdefault(tuple(cells), []).append(soc + "*" * whole)
            rows += [(op, " ".join(socs), *cells) for cells, socs in alike.items()]
        return Grid(["op", "chips", *columns.values()], rows, CAPTION)


def _cell(routes: Sequence[Route], starred: bool) -> str:
    if len(routes) == len(dtypes.ALL) and routes[0].engine is Engine.UNKNOWN:
        return "all"
    groups: dict[str, list[str]] = {"": []}
    for route in routes:
        conversion = "" if route.compute_dtype == route.dtype else f" as {route.compute_dtype}"
        groups.setdefault(conversion, []).append(route.dtype + "*" * (starred * route.undocumented))
    return "; ".join(" ".join(group) + suffix for suffix, group in groups.items() if group) or "-"


def capabilities(
    op: OpName | Sequence[OpName] | None = None, soc: Soc | Sequence[Soc] | None = None
) -> Capabilities:
    """The routes of one or several ops on one or several chips. Either defaults to all.

    The result prints as a table, in a terminal and in a notebook, and iterates over its `Route`s.

    >>> [r.dtype for r in jaxops.capabilities("ceil", "ascend310p") if r.supported]
    ['float16', 'float32', 'float64']
    """
    ops = names.ours() if op is None else dict.fromkeys(map(op_key, _several(op)))
    chips = tables.builtin() if soc is None else dict.fromkeys(map(tables.load, _several(soc)))
    return Capabilities(
        tuple(Policy(t).route(name, dtype) for name in ops for t in chips for dtype in dtypes.ALL)
    )


def _several(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]
