"""Holds a call to the values that a chip gives, for the few ops in which chips differ."""

from collections.abc import Mapping
from typing import Any

from jaxops.core.registry import OPS
from jaxops.policy import tables
from jaxops.policy.routes import UnsupportedError
from jaxops.policy.tables import Row, Table


def check_convention(table: Table, op: str, given: Mapping[str, Any]) -> None:
    """Refuses a call, with these arguments by name, that would give another chip's values."""
    conventions, row = OPS[op].conventions, _row(table, op)
    if not conventions or not row.conventions:
        return
    chosen = conventions.chosen(given)
    if chosen in row.conventions or chosen not in conventions.choices:  # the op refuses the latter
        return
    alike = conventions.alike(given)
    if chosen in alike and not set(row.conventions).isdisjoint(alike):
        return
    if known := [
        f"{conventions.argument}={c!r}" for c in row.conventions if c in conventions.choices
    ]:
        raise UnsupportedError(
            f"{op}: {conventions.argument}={chosen!r} gives another chip's values, and not those "
            f"of {table.name}. Give {' or '.join(known)}."
        )
    raise UnsupportedError(
        f"{op}: this op cannot give the values of {table.name}{row.note and ': '}{row.note}. "
        "For another chip's, name that chip, or call it under `jaxops.target(None)`."
    )


def with_convention(table: Table, op: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a call, with the chip's own convention unless they choose one."""
    keywords = dict(given)
    if conventions := OPS[op].conventions:
        known = [c for c in _row(table, op).conventions if c in conventions.choices]
        if known and conventions.chosen({}) not in known:
            keywords.setdefault(conventions.argument, known[0])
    return keywords


def _row(table: Table, op: str) -> Row:
    return table.rows.get(tables.row_key(op), Row())
