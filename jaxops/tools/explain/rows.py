"""What several rows of `explain`'s report have in common."""

from collections.abc import Callable, Iterable

from jaxops.jaxpr.routes.launches import Launch
from jaxops.policy.routes import Engine


def grouped(rows: Iterable[Launch], key: Callable[[Launch], object]) -> list[list[Launch]]:
    groups: dict[object, list[Launch]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())


def line(row: Launch) -> tuple[object, ...]:
    """What the rows of modules that share their code have in common."""
    return row.op, row.dtype, row.source, row.backward


def cause(row: Launch) -> tuple[object, ...]:
    return row.soc, row.engine, row.undocumented if row.engine is Engine.AI_CORE else row.cause


def is_finding(row: Launch) -> bool:
    return row.engine is not Engine.AI_CORE or row.undocumented


def elements(rows: Iterable[Launch]) -> int:
    return sum(row.elements for row in rows)


def at_least(rows: Iterable[Launch]) -> str:
    """What to put before their number of elements."""
    return "at least " * any(row.symbolic for row in rows)
