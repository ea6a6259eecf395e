"""Reports as versioned JSON: one way to save them, and one to load them."""

import functools
import json
import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from jaxops.reports.display import Reported
from jaxops.reports.files import replacing

T = TypeVar("T")
Document = dict[str, Any]


class Stored(Reported):
    """A dataclass report that can be saved as JSON and loaded again.

    To change what is stored, raise `_FORMAT` and extend `_migrated`.
    """

    _TOOL: ClassVar[str]
    _FORMAT: ClassVar[int]

    def to_json(self) -> str:
        """The report as JSON text. JSON lacks NaN and the infinities, so they are strings."""
        return json.dumps(self._versioned(), indent=2, allow_nan=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON. If that fails, an earlier file stays as it was."""
        with replacing(path) as file:
            file.write(f"{self.to_json()}\n".encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The report that `save` or the command's `--json` wrote, in this release or before."""
        return cls._read(cls, path)

    def _document(self) -> Document:
        """What is stored beside the format's number."""
        return asdict(self)  # type: ignore[call-overload]

    @classmethod
    def _migrated(cls, document: Document, version: int) -> Document:
        """A document of format `version`, as format `version + 1` would hold it."""
        return document

    def _versioned(self) -> Document:
        return plain({"format": self._FORMAT, **self._document()})

    @classmethod
    def _read(cls, schema: type[T], path: str | os.PathLike[str]) -> T:
        """The file as the dataclass `schema`, for a report that stores other than its fields."""
        try:
            return parse(schema, Path(path).read_bytes(), cls._FORMAT, cls._migrated)
        except ValueError as error:
            raise ValueError(
                f"{path}: cannot be read as a report of `{cls._TOOL}`: {error}"
            ) from None


class Strict:
    """Marks a field that takes no stand-in, such as "8" for 8. Pydantic's own is slow to import."""

    @staticmethod
    def __get_pydantic_core_schema__(source: Any, handler: Any) -> Any:
        return handler(source) | {"strict": True}


@dataclass(frozen=True)
class Decoded:
    """Marks a field whose stored value goes through `function` before it is validated."""

    function: Callable[[Any], Any]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(self.function, handler(source))


def plain(x: Any) -> Any:
    """What JSON can hold. It lacks NaN and the infinities, so they are strings."""
    match x:
        case dict():
            return {key: plain(value) for key, value in x.items()}
        case tuple() | list():
            return list(map(plain, x))
        case complex():
            return [plain(x.real), plain(x.imag)]
        case float() if not math.isfinite(x):
            return str(x)
    return x


def number(x: Any) -> Any:
    """The number that `plain` made `x` of."""
    match x:
        case str():
            return float(x)
        case [str() | float() | int() as real, str() | float() | int() as imag]:
            return complex(float(real), float(imag))
    return x


def parse(
    schema: type[T],
    text: str | bytes,
    version: int | None = None,
    migrated: Callable[[Document, int], Document] = lambda document, _: document,
) -> T:
    """The dataclass that JSON text describes. A `ValueError` names the cause.

    With a `version`, the text must state a format up to that. An older one is `migrated`, one
    version at a time.
    """
    try:
        document = json.loads(text)
        return validated(schema, _current(document, version, migrated) if version else document)
    except RecursionError as error:
        raise ValueError(str(error)) from None


def validated(schema: type[T], document: Any) -> T:
    """A `ValueError` names the first field that does not fit."""
    from pydantic import ValidationError  # slow to import

    try:
        return _adapter(schema).validate_python(document)  # type: ignore[arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        where, what = ".".join(map(str, problem["loc"])), problem["msg"]
        what = what.removeprefix("Value error, ")
        raise ValueError(f"{where}: {what}" if where else what) from None


def _current(document: Any, version: int, migrated: Callable[[Document, int], Document]) -> Any:
    found = document.get("format") if isinstance(document, dict) else None
    if type(found) is not int or not 1 <= found <= version:
        newer = ". Upgrade it" if type(found) is int and found > version else ""
        raise ValueError(f"its format is {found!r}, and this jaxops reads {version}{newer}")
    for older in range(found, version):
        try:
            document = migrated(document, older) | {"format": older + 1}
        except (LookupError, TypeError, AttributeError) as error:  # it is not validated yet
            raise ValueError(f"it is not a whole document of format {older}: {error!r}") from None
    return document


@functools.lru_cache(maxsize=32)
def _adapter(schema: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(schema)
