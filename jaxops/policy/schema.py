"""The format of a table file, versions 1 and 2. `docs/reference/formats.md` describes it."""

import io
import json
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from jaxops.core import dtypes
from jaxops.policy.limits import ATTRIBUTES
from jaxops.policy.names import unknown
from jaxops.policy.tables import GROUPS, NARROW

MAX_BYTES = 1 << 20
_DTYPES = (*dtypes.ALL, *NARROW)


def _expand(names: list[str]) -> frozenset[str]:
    for name in names:
        if name not in _DTYPES and name not in GROUPS:
            raise ValueError(unknown("dtype", name, [*_DTYPES, *GROUPS]))
    return frozenset(dtype for name in names for dtype in GROUPS.get(name, (name,)))


def _one_dtype(name: str) -> str:
    if name not in _DTYPES:
        raise ValueError(unknown("dtype", name, _DTYPES))
    return name


def _expand_or_rest(names: list[str]) -> frozenset[str]:
    return frozenset(names) if names == ["rest"] else _expand(names)


def _attribute(name: str) -> str:
    if name not in ATTRIBUTES:
        raise ValueError(unknown("attribute", name, ATTRIBUTES))
    return name


Values = dict[Annotated[str, AfterValidator(_attribute)], NonNegativeInt]
Dtypes = Annotated[list[str], AfterValidator(_expand)]
Dtype = Annotated[str, AfterValidator(_one_dtype)]
# A backslash is an escape instead, if the quote after it does not end the string.
_SECOND_BYTE = r'(?<=\ufffd)(?!\\"[ \t]*[^\s,}#])[@-~]'


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class LimitFile(_Strict):
    min: Values = {}
    max: Values = {}
    when: Values = {}
    otherwise: Literal["refused", "ai_cpu"] = "refused"

    @model_validator(mode="after")
    def _is_a_range(self) -> "LimitFile":
        if not (self.min or self.max):
            raise ValueError("a limit needs `min` or `max`")
        if empty := [name for name, least in self.min.items() if self.max.get(name, least) < least]:
            raise ValueError(f"the min of {empty[0]} is above its max")
        return self


class KernelsFile(_Strict):
    built: list[str] = []
    missing: list[str] = []


class RowFile(_Strict):
    also: list[str] = []
    refuses: Dtypes = []
    converts: dict[Dtype, Dtypes] = {}
    via: dict[str, Dtypes] = {}
    ai_core: Dtypes = []
    ai_core_to: dict[Dtype, Dtypes] = {}
    ai_cpu: Annotated[list[str], AfterValidator(_expand_or_rest)] = []
    unknown: Dtypes = []
    kernel: Dtypes = []
    undocumented: Dtypes = []
    conventions: Annotated[list[str], AfterValidator(tuple)] = []
    limits: list[LimitFile] = []
    varies: str = ""
    note: str = ""

    @model_validator(mode="after")
    def _one_answer_each(self) -> "RowFile":
        if both := set(self.ai_core) & set(self.ai_cpu):
            raise ValueError(f"both ai_core and ai_cpu list {', '.join(sorted(both))}")
        for key, groups in (("converts", self.converts), ("via", self.via)):
            counts = Counter(dtype for group in groups.values() for dtype in group)
            if twice := sorted(dtype for dtype in counts if counts[dtype] > 1):
                raise ValueError(f"{key} lists {', '.join(twice)} twice")
        return self


class TableFile(_Strict):
    format: Literal[1, 2]
    name: str = ""
    extends: str = ""
    products: str = ""
    spellings: list[str] = []
    documented: bool = True
    kernels: KernelsFile | None = None
    ops: dict[str, RowFile] = {}

    @model_validator(mode="after")
    def _has_the_keys_of_its_format(self) -> "TableFile":
        newer = self.kernels or any(row.limits or row.conventions for row in self.ops.values())
        if self.format == 1 and newer:
            raise ValueError("`kernels`, `limits` and `conventions` need `format = 2`")
        return self


def read(path: Path) -> TableFile:
    """The checked contents of one file, or a `ValueError` that names the file and the key."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError("a table may not exceed 1 MiB")
        return TableFile.model_validate(tomllib.loads(_decode(data)))
    except ValidationError as error:
        raise ValueError(f"{path}: {'; '.join(map(_explain, error.errors()[:5]))}") from None
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _decode(data: bytes) -> str:
    """Unicode, by its byte-order mark or else as UTF-8. Of any other encoding, only the ASCII.

    That holds every key and dtype. The other characters become U+FFFD, and so does a letter or
    backslash after one: it can be the second byte of a character in GBK, Big5 and Shift JIS.
    """
    encoding = (
        "gb18030" if data.startswith("\ufeff".encode("gb18030")) else json.detect_encoding(data)
    )
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise
        text = re.sub(_SECOND_BYTE, "\ufffd", data.decode("ascii", "replace"))
    return io.StringIO(text, newline=None).read()


def _explain(problem: Any) -> str:
    place = [str(key) for key in problem["loc"] if key != "[key]"]
    message = problem["msg"].removeprefix("Value error, ")
    if place == ["format"]:
        found = "is missing" if problem["type"] == "missing" else f"is {problem['input']!r}"
        message = f"the version {found}, and this jaxops reads `format = 1` and `format = 2`"
    elif problem["type"] == "extra_forbidden":
        inner = KernelsFile if place[0] == "kernels" else RowFile if len(place) == 3 else LimitFile
        model = TableFile if len(place) == 1 else inner
        message = unknown("key", place[-1], model.model_fields)
    return f"{'.'.join(place)}: {message}" if place else message
