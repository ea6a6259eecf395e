"""The names of ops, ours and CANN's, and help for a name that is misspelt."""

import difflib
from collections.abc import Collection, Iterable

from jaxops.core.registry import NAMES, OPS


def plain(name: str) -> str:
    """CANN writes one op as `is_close`, `IsClose` and `aclnnIsClose`."""
    return name.lower().removeprefix("aclnn").replace("_", "")


def resolve(name: str, rows: Collection[str]) -> str:
    """The op that `name` stands for, or else which of the tables' `rows`."""
    if name in NAMES:
        return NAMES[name]
    if name in rows:
        return name
    # Of several ops with one CANN name, its namesake in `cann` stands for it, or else the shortest.
    ranked = sorted(OPS, key=lambda op: (op != f"cann.{OPS[op].cann}", len(op), op))
    by_cann = {OPS[op].cann: op for op in reversed(ranked) if OPS[op].cann}
    for known in (by_cann, NAMES, dict(zip(rows, rows, strict=True))):
        for spelling, found in known.items():
            if plain(spelling) == plain(name):
                # An op can have a row of its own, beside that of the operator that it is named for.
                return spelling if known is by_cann and {found, spelling} <= {*rows} else found
    raise ValueError(unknown("op", name, [*NAMES, *rows]))


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a `name` that is not among the `known` ones."""
    by_lower = {candidate.lower(): candidate for candidate in reversed(list(known))}
    near = difflib.get_close_matches(name.lower()[:100], by_lower, n=3, cutoff=0.4)
    hint = f"; the nearest are {', '.join(by_lower[n] for n in near)}" if near else ""
    return f"unknown {what} {name[:100]!r}{hint}"
