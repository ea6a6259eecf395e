"""Finds the table of a chip and resolves what it inherits."""

import contextlib
import dataclasses
import functools
import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxops.core import dtypes
from jaxops.core.registry import OPS
from jaxops.policy import names
from jaxops.policy.limits import Limit

if TYPE_CHECKING:
    from jaxops.policy.schema import KernelsFile, LimitFile, TableFile

Soc = str | os.PathLike[str]
MAX_DEPTH = 32
PAIRED = "astype"  # the op that is routed by two dtypes
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
# Beyond the fifteen, CANN has these too. In a row that does not name one, it is among the "others".
NARROW = (*FLOAT8, "float8_e8m0fnu", "float4_e2m1fn", "int4")
GROUPS = {
    "ints": (*dtypes.SIGNED, "uint8"),
    "wide_uints": dtypes.UNSIGNED[1:],
    "floats": dtypes.FLOATS,
    "complex": dtypes.COMPLEX,
    "all": dtypes.ALL,
    "float8": FLOAT8,
    "others": ("others",),
}

# A wheel carries the tables inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "devices" if (_PACKAGE / "devices").is_dir() else _PACKAGE.parent / "devices"


@dataclass(frozen=True)
class Row:
    """What one chip does with one op. The fields are the keys in `docs/reference/formats.md`."""

    refuses: frozenset[str] = frozenset()
    converts: frozenset[tuple[str, str]] = frozenset()
    via: frozenset[tuple[str, str]] = frozenset()
    ai_core: frozenset[str] = frozenset()
    ai_core_to: frozenset[tuple[str, str]] = frozenset()
    ai_cpu: frozenset[str] = frozenset()
    unknown: frozenset[str] = frozenset()
    kernel: frozenset[str] = frozenset()
    undocumented: frozenset[str] = frozenset()
    conventions: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    varies: str = ""
    note: str = ""
    built: bool = False
    """Whether the chip has the AI Core kernel, whatever the documentation says."""
    missing: frozenset[str] = frozenset()
    """The dtypes for which it launches an op that the chip has no AI Core kernel for."""

    def listed(self, dtype: str) -> str:
        """What the row's lists call `dtype`."""
        return dtype if dtype in dtypes.ALL or dtype in self._named else "others"

    @functools.cached_property
    def _named(self) -> frozenset[str]:
        pairs = (dtype for pair in (*self.converts, *self.ai_core_to) for dtype in pair)
        return self.refuses.union(self.ai_core, self.ai_cpu, self.unknown, pairs)


@dataclass(frozen=True)
class Table:
    name: str
    rows: Mapping[str, Row] = field(hash=False, repr=False)
    base: str = field(default="", repr=False)
    """The built-in chip that it is, or that it extends."""


def load(soc: Soc) -> Table:
    """The table of a built-in chip, by any of its spellings, or the one in a TOML file."""
    if not isinstance(soc, str | os.PathLike):
        raise TypeError(f"a SoC is a name or the path of a TOML file, not {soc!r}")
    if _is_path(soc):
        return _from_file(Path(soc).expanduser(), ())
    name = _spellings().get(str(soc).strip().lower())
    if name is None:
        nearest = names.unknown("SoC", str(soc), _spellings())
        raise ValueError(f"{nearest}. The chips are {', '.join(_builtin_files())}")
    return _builtin(name)


def builtin() -> list[Table]:
    return [_builtin(name) for name in _builtin_files()]


def op_keys(op: str) -> tuple[str, ...]:
    """The ops that a name launches. One that has no function goes by its row."""
    return names.resolve(op, _builtin_keys())


def op_key(op: str) -> str:
    """The one op that a name stands for."""
    first, *others = op_keys(op)
    if others:
        raise ValueError(f"{op} launches {', '.join([first, *others])}. Name one of them")
    return first


def row_key(op: str) -> str:
    """The key of an op's row: its name if the built-in tables use that, else its CANN operator's.

    Keys are the built-in files' own, so they do not depend on which ops have been imported.
    """
    keys = _builtin_keys()
    if op in keys or op not in OPS or not OPS[op].cann:
        return op
    cann = OPS[op].cann
    siblings = sorted(key for key in keys if key in OPS and OPS[key].cann == cann)
    return siblings[0] if siblings else cann


def _is_path(soc: Soc) -> bool:
    return not isinstance(soc, str) or bool(Path(soc).suffix) or len(Path(soc).parts) > 1


def _read(path: Path) -> "TableFile":
    from jaxops.policy import schema  # Pydantic is slow to import, and only targets need it

    return schema.read(path)


@functools.cache
def _builtin_files() -> dict[str, "TableFile"]:
    return {path.stem: _read(path) for path in sorted(_FOLDER.glob("*.toml"))}


@functools.cache
def _builtin_keys() -> frozenset[str]:
    rows = (item for file in _builtin_files().values() for item in file.ops.items())
    return frozenset(key for op, row in rows for key in (op, *row.also))


@functools.cache
def _spellings() -> dict[str, str]:
    files = _builtin_files().items()
    return {word.lower(): name for name, file in files for word in (name, *file.spellings)}


@functools.lru_cache(maxsize=64)
def _builtin(name: str) -> Table:
    return _resolve(_FOLDER / f"{name}.toml", _builtin_files()[name], ())


def _from_file(path: Path, children: tuple[Path, ...]) -> Table:
    if path.resolve() in [child.resolve() for child in children]:
        chain = " -> ".join(map(str, (*children, path)))
        raise ValueError(f"extends: these tables form a cycle: {chain}")
    if len(children) >= MAX_DEPTH:
        raise ValueError(f"a chain may not exceed {MAX_DEPTH} tables")
    return _resolve(path, _read(path), children)


def _resolve(path: Path, file: "TableFile", children: tuple[Path, ...]) -> Table:
    parent = _parent(path, file.extends, children) if file.extends else Table("", {})
    rows = dict(parent.rows)
    seen: dict[str, str] = {}
    changes = {}
    for op, row in file.ops.items():
        for name in (op, *row.also):
            try:
                key = _key(name)
            except ValueError as error:
                raise ValueError(f"{path}: ops.{op}: {error}") from None
            if key in seen:
                raise ValueError(f"{path}: ops.{op}: ops.{seen[key]} already covers {key}")
            if row.ai_core_to and key != PAIRED:
                raise ValueError(f"{path}: ops.{op}: ai_core_to is a key of {PAIRED} alone")
            seen[key] = op
            changes[key] = {k: getattr(row, k) for k in row.model_fields_set - {"also"}}
    excluded = {} if file.documented else {"undocumented": frozenset((*dtypes.ALL, *NARROW))}
    for key in {**rows, **changes}:
        rows[key] = _changed(rows.get(key, Row()), excluded | changes.get(key, {}))
    try:
        rows = _with_kernels(rows, file.kernels) if file.kernels else rows
    except ValueError as error:
        raise ValueError(f"{path}: kernels: {error}") from None
    return Table(file.name or path.stem, rows, path.stem if path.parent == _FOLDER else parent.base)


@functools.lru_cache(maxsize=1024)
def _key(name: str) -> str:
    return name if name in _builtin_keys() else row_key(op_key(name))


def _with_kernels(rows: Mapping[str, Row], kernels: "KernelsFile") -> dict[str, Row]:
    built = rows.keys() if kernels.built == ["every"] else set(map(_key, kernels.built))
    missing = set(map(_key, kernels.missing))
    if both := sorted(missing.intersection(built)):
        raise ValueError(f"both built and missing list {', '.join(both)}")

    def lacking(key: str, row: Row) -> frozenset[str]:
        launched = dict.fromkeys(row.ai_core, key)
        for dtype, op in row.via if missing else ():
            with contextlib.suppress(ValueError):  # an op without a row goes with this one
                launched[dtype] = _key(op)
        return frozenset(dtype for dtype, op in launched.items() if op in missing)

    return {
        key: dataclasses.replace(row, built=key in built, missing=lacking(key, row))
        for key, row in rows.items()
    }


def _parent(path: Path, extends: str, children: tuple[Path, ...]) -> Table:
    try:
        if _is_path(extends):
            return _from_file(_locate(path.parent / Path(extends).expanduser()), (*children, path))
        return load(extends)
    except ValueError as error:
        raise ValueError(f"{path}: extends: {str(error).removeprefix('extends: ')}") from None


def _locate(path: Path) -> Path:
    """The one file that a path fits, if a table in an unknown encoding left parts of it unread."""
    if "\ufffd" not in str(path) or path.exists():
        return path
    found = glob.glob(re.sub("\ufffd+", "*[! -~]*", glob.escape(str(path))))
    if len(found) != 1:
        raise ValueError(f"{path}: this path is not in UTF-8. Save the table as UTF-8")
    return Path(found[0])


def _changed(row: Row, keys: dict[str, Any]) -> Row:
    """`row` with some keys replaced. A dtype that is given an answer leaves its inherited one."""
    keys = dict(keys)
    for name in keys.keys() & {"converts", "via"}:
        keys[name] = frozenset((old, new) for new, olds in keys[name].items() for old in olds)
    if "ai_core_to" in keys:
        lists = keys["ai_core_to"].items()
        keys["ai_core_to"] = frozenset((old, new) for old, news in lists for new in news)
    if "limits" in keys:
        keys["limits"] = tuple(limit for each in keys["limits"] for limit in _limits(each))
    if "undocumented" in keys:
        keys["built"] = False
    answers = ("ai_core", "ai_cpu", "unknown")
    claimed = frozenset().union(*(keys.get(name, ()) for name in answers))
    # What a file says of the others holds for each of them that only its parent names.
    unnamed = frozenset(NARROW if "others" in claimed.union(keys.get("refuses", ())) else ())
    kept = {name: getattr(row, name) - claimed - unnamed for name in answers}
    kept["missing"] = row.missing - claimed
    kept["refuses"] = row.refuses - (claimed & {"others"})
    kept["ai_core_to"] = frozenset(
        pair for pair in row.ai_core_to if pair[0] not in claimed and unnamed.isdisjoint(pair)
    )
    return dataclasses.replace(row, **kept | keys)


def _limits(file: "LimitFile") -> Iterator[Limit]:
    when, falls_back = tuple(file.when.items()), file.otherwise == "ai_cpu"
    for name in file.min | file.max:
        yield Limit(name, file.min.get(name, 0), file.max.get(name), when, falls_back)
