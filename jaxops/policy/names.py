"""The names of ops, as we, CANN, PyTorch and ONNX spell them, and help for a misspelt one."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from jaxops.core.registry import NAMES, OPS
from jaxops.policy import spellings
from jaxops.policy.spellings import Ops

_ATEN = re.compile(r"(?:torch\.ops\.)?aten(?:::|\.)(.+)")
_ONNX = re.compile(r"(?:ai\.)?onnx(?:::\d+)?(?:::|\.)(.+)")
_ACLNN = re.compile(r"aclnn_?(?:inplace_?)?(.+?)(?:_?get_?workspace_?size)?", re.IGNORECASE)
# These mark a form of an op: its version, and whether an operand is a scalar.
_FORM = re.compile(r"(?:(?:scalar|tensor)+(?:self|other|out)?|v\d+d?)$|v\d+(?=grad$)")


def plain(name: str) -> str:
    """CANN writes one op as `is_close`, `IsClose` and `aclnnIsClose`."""
    return name.lower().removeprefix("aclnn").replace("_", "")


def resolve(name: str, rows: Collection[str]) -> Ops:
    """The ops, or else the tables' `rows`, that `name` launches. Most names have one."""
    if name in NAMES or name in rows:
        return (NAMES.get(name, name),)
    found = next((ops for ops in _readings(name[:200].strip(), rows) if ops is not None), None)
    if found is None:
        raise ValueError(_unknown_op(name, rows))
    if not found:
        raise ValueError(f"{name} has no route: it is a view or a constant, and launches no op")
    return tuple(NAMES.get(op, op) for op in found)


def _readings(name: str, rows: Collection[str]) -> Iterator[Ops | None]:
    """What a name may stand for, the likeliest first. A prefix says whose name it is."""
    if aten := _ATEN.fullmatch(name):
        yield spellings.of_aten(aten[1])
    elif onnx := _ONNX.fullmatch(name):
        yield spellings.of_onnx(onnx[1])
    elif aclnn := _ACLNN.fullmatch(name):
        # Entry points follow PyTorch, so aclnnEqual compares whole tensors.
        launching = {key: ops for key, ops in spellings.names("aten").items() if ops}
        yield from _loosely(aclnn[1], spellings.names("aclnn"), launching, *_own(rows))
    else:
        yield from (_by(known, plain).get(plain(name)) for known in _own(rows))
        yield spellings.of_onnx(name)
        yield spellings.of_aten(name)
        others = map(spellings.names, ("cann", "aclnn", "aten", "onnx"))
        yield from _loosely(name, *_own(rows), *others)


def _own(rows: Collection[str]) -> list[dict[str, Ops]]:
    """CANN's names of our ops, our names, and the rows."""
    # Of several ops with one CANN name, its namesake in `cann` stands for it, or else the shortest.
    ranked = sorted(OPS, key=lambda op: (op != f"cann.{OPS[op].cann}", len(op), op))
    by_cann = {OPS[op].cann: op for op in reversed(ranked) if OPS[op].cann}
    # An op can have a row of its own, beside that of the operator that it is named for.
    by_cann |= {cann: cann for cann, op in by_cann.items() if cann in rows and op in rows}
    known = by_cann, NAMES, {row: row for row in sorted(rows)}
    return [{name: (op,) for name, op in each.items()} for each in known]


def _loosely(name: str, *vocabularies: Mapping[str, Ops]) -> Iterator[Ops | None]:
    for key in (plain, _stem):
        yield from (_by(known, key).get(key(name)) for known in vocabularies)


def _by(known: Mapping[str, Ops], key: Callable[[str], str]) -> dict[str, Ops]:
    return {key(name): known[name] for name in reversed(list(known))}


def _stem(name: str) -> str:
    """What the forms of one op have in common: `GeluBackwardV2` and `gelu_grad` give `gelugrad`."""
    name = re.sub(r"(?<=[a-z])D$", "", name)  # the form that takes its indices as attributes
    return _FORM.sub("", plain(name).replace("backward", "grad"))


def _unknown_op(name: str, rows: Collection[str]) -> str:
    """It suggests names from the vocabulary of `name`, and none that is only remotely like it."""
    aten, onnx, aclnn = (each.fullmatch(name[:200]) for each in (_ATEN, _ONNX, _ACLNN))
    known = [*NAMES, *sorted(rows), *spellings.names("aten"), *spellings.names("onnx")]
    if aten or onnx:
        known = list(spellings.names("aten" if aten else "onnx"))
    bare = (found[1] if (found := aten or onnx or aclnn) else name[:100]).partition(" ")[0]
    by_stem = {_stem(each): each for each in reversed(known) if " " not in each}
    near = difflib.get_close_matches(_stem(bare), by_stem, n=3, cutoff=0.7)
    near.sort(key=lambda each: sorted(each) != sorted(_stem(bare)))  # swapped letters first
    hint = f"; the nearest are {', '.join(by_stem[n] for n in near)}" if near else ""
    if aten:
        hint += ". `jaxops.explain` shows whether PyTorch decomposes it or runs it on the host"
    return f"unknown op {name[:100]!r}{hint}"


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a `name` that is not among the `known` ones."""
    by_lower = {candidate.lower(): candidate for candidate in reversed(list(known))}
    near = difflib.get_close_matches(name.lower()[:100], by_lower, n=3, cutoff=0.4)
    hint = f"; the nearest are {', '.join(by_lower[n] for n in near)}" if near else ""
    return f"unknown {what} {name[:100]!r}{hint}"
