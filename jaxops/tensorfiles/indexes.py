"""Reads the files that list other files: a checkpoint's index, and those of Ascend's dumps."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from jaxops.reports import stored

T = TypeVar("T")


@dataclass(frozen=True)
class _Index:
    weight_map: dict[str, str]

    def __post_init__(self) -> None:
        if not self.weight_map:
            raise ValueError("weight_map: it names no tensor")


def weight_map(index: bytes) -> dict[str, str]:
    """The shard that holds each tensor of a checkpoint."""
    return _parsed(_Index, index, "the index of a checkpoint").weight_map


@dataclass(frozen=True)
class _Dump:
    task: str
    data: dict[str, Any]


def dumped_files(text: bytes) -> list[str]:
    """The files that msprobe's `dump.json` names, in the order in which it wrote them."""
    dump = _parsed(_Dump, text, "an msprobe dump")
    names = list(dict.fromkeys(_data_names(dump.data)))
    if not names:
        raise ValueError(f"its task is {dump.task}, and msprobe saves tensors in the task tensor")
    return names


def long_names(table: bytes) -> dict[str, str]:
    """A dump's `mapping.csv`: the name that each file would have had, by the digits that it got."""
    lines = table.decode("utf-8-sig").splitlines()
    try:
        rows = [row for row in csv.reader(lines, skipinitialspace=True) if any(row)]
    except csv.Error as error:
        raise ValueError(str(error)) from None
    if not all(len(row) == 2 and re.fullmatch(r"\d{16,}(\.\w+)?", row[0]) for row in rows):
        raise ValueError("not a mapping of file names")
    return {row[0]: row[1] for row in rows}


def _data_names(node: Any) -> Iterator[str]:
    match node:
        case {"data_name": str(name)}:
            yield from [name] if name.endswith((".pt", ".npy")) else ()  # "-1" if none was saved
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from _data_names(child)


def _parsed(schema: type[T], text: bytes, what: str) -> T:
    try:
        return stored.parse(schema, text)
    except ValueError as error:
        raise ValueError(f"not {what} ({error})") from None
