"""Many routes at once, as a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from jaxops.core import dtypes
from jaxops.core.registry import OPS, name_of
from jaxops.policy import tables
from jaxops.policy.routes import RUNS, TITLES, Engine, Route, row_of
from jaxops.policy.tables import Soc
from jaxops.policy.targets import Policy
from jaxops.reports.display import Reported
from jaxops.reports.tables import Grid

OpName = str | Callable[..., Any]
BRIEF_ABOVE = 8  # a listing of more ops names groups of dtypes
GROUPED = "ints: int8 to int64, and uint8. wide_uints: uint16 to uint64."


@dataclass(frozen=True, repr=False)
class Capabilities(Reported):
    """The `Route` of each op, chip and dtype, in that order."""

    routes: tuple[Route, ...]
    varying: frozenset[str] = frozenset()
    """The ops whose route also depends on shapes or attributes, on one of the chips."""

    def __iter__(self) -> Iterator[Route]:
        return iter(self.routes)

    def __len__(self) -> int:
        return len(self.routes)

    def _report(self) -> Grid:
        by_op = {op: list(routes) for op, routes in groupby(self, lambda route: route.op)}
        chips = {op: _by_chip(routes) for op, routes in by_op.items()}
        engines = list(RUNS)
        if any(_unknown(found) not in (0, len(found)) for c in chips.values() for found in c):
            engines.append(Engine.UNKNOWN)
        brief = len(by_op) > BRIEF_ABOVE
        rows = []
        for op, of_op in chips.items():
            alike: dict[tuple[str, ...], list[str]] = {}
            for found in of_op:
                undocumented = [route.undocumented for route in found if route.supported]
                complete = bool(undocumented) and all(undocumented)
                cells = [
                    _cell([r for r in found if r.engine is e], not complete, brief) for e in engines
                ]
                if _unknown(found) == len(found):
                    cells = ["unknown"] * len(engines)
                alike.setdefault(tuple(cells), []).append(found[0].soc + "*" * complete)
            name = op + "+" * (op in self.varying)
            rows += [(name, " ".join(socs), *cells) for cells, socs in alike.items()]
        notes = [
            "Any other dtype is refused.",
            GROUPED if brief else "",
            "* Not in CANN's documentation for this chip.",
            "+ Varies with shape or attributes." if any(row[0][-1] == "+" for row in rows) else "",
            "astype goes to float32, and from float32 to float16."
            if tables.PAIRED in by_op
            else "",
            "Read from CANN's source, never checked on hardware.",
        ]
        titles = [TITLES.get(engine, "unknown") for engine in engines]
        return Grid(["op", "chips", *titles], rows, " ".join(filter(None, notes)))


def _by_chip(routes: Sequence[Route]) -> list[list[Route]]:
    return [list(found) for _, found in groupby(routes, lambda route: route.soc)]


def _unknown(routes: Sequence[Route]) -> int:
    return sum(route.engine is Engine.UNKNOWN for route in routes)


def _cell(routes: Sequence[Route], starred: bool, brief: bool) -> str:
    lists: dict[str, list[str]] = {"": []}
    for route in routes:
        conversion = "" if route.compute_dtype == route.dtype else f" as {route.compute_dtype}"
        lists.setdefault(conversion, []).append(route.dtype + "*" * (starred * route.undocumented))
    texts = (" ".join(grouped(ds) if brief else ds) + suffix for suffix, ds in lists.items() if ds)
    return "; ".join(texts) or "-"


def grouped(listed: list[str]) -> list[str]:
    """The dtypes, with the name of a table's group wherever all of it is there."""
    complete = [name for name, group in tables.GROUPS.items() if set(group) <= set(listed)]
    short = {dtype: name for name in complete for dtype in tables.GROUPS[name]}
    return list(dict.fromkeys(short.get(dtype, dtype) for dtype in listed))


def capabilities(
    op: OpName | Sequence[OpName] | None = None, soc: Soc | Sequence[Soc] | None = None
) -> Capabilities:
    """The routes of one or several ops on one or several chips.

    Args:
        op: A jaxops function, a name that `route` takes, or a list. None is every op.
        soc: A chip's name or the path of a TOML table, or a list. None is every built-in chip.

    Returns:
        A `Route` for each op, chip and dtype, in that order. The result iterates over them, and
        prints as a table in a terminal and in a notebook.

    >>> [r.dtype for r in jaxops.capabilities("ceil", "ascend310p") if r.supported]
    ['float16', 'float32', 'float64']
    """
    named = (key for each in _several(op) for key in tables.op_keys(name_of(each)))
    ops = sorted(OPS) if op is None else dict.fromkeys(named)
    chips = tables.builtin() if soc is None else dict.fromkeys(map(tables.load, _several(soc)))
    found = [Policy(t).route(name, dtype) for name in ops for t in chips for dtype in dtypes.ALL]
    rows = ((name, row_of(table, name)) for name in ops for table in chips)
    return Capabilities(tuple(found), frozenset(op for op, row in rows if row.varies or row.limits))


def _several(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]
