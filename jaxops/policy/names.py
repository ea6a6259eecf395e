"""The names of ops, ours and CANN's, and help for a name that is misspelt."""

import difflib
from collections.abc import Collection, Iterable

_ours: dict[str, str] = {}
_theirs: dict[str, str] = {}


def _plain(name: str) -> str:
    """CANN writes one op as `is_close`, `IsClose` and `aclnnIsClose`."""
    return name.lower().removeprefix("aclnn").replace("_", "")


def enrol(name: str, aliases: Iterable[str], cann: str) -> None:
    """Make an op known. Of several ops with one CANN name, the first stands for it."""
    _ours.update(dict.fromkeys((name, *aliases), name))
    _theirs.setdefault(_plain(cann), name)


def ours() -> list[str]:
    return list(dict.fromkeys(_ours.values()))


def resolve(name: str, others: Collection[str] = ()) -> str:
    """The table key of an op. `others` are the ops that have a row but no function."""
    if name in _ours:
        return _ours[name]
    if name in others and _plain(name) not in _theirs:
        return name
    keys = {_plain(key): key for key in others} | {_plain(k): v for k, v in _ours.items()}
    found = (keys | _theirs).get(_plain(name))
    if found is None:
        raise ValueError(unknown("op", name, [*_ours, *others]))
    return found


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a `name` that is not among the `known` ones."""
    by_lower = {candidate.lower(): candidate for candidate in reversed(list(known))}
    near = difflib.get_close_matches(name.lower()[:100], by_lower, n=3, cutoff=0.4)
    hint = f"; the nearest are {', '.join(by_lower[n] for n in near)}" if near else ""
    return f"unknown {what} {name[:100]!r}{hint}"
