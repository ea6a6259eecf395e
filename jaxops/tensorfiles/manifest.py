"""The manifest of a folder of golden data. `docs/reference/formats.md` describes each field."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from jaxops.core.blocked_formats import Layout
from jaxops.reports import stored
from jaxops.tensorfiles.dtypes import dtype_of
from jaxops.tensorfiles.tensor import blamed_on

FORMAT = 1
MANIFEST = "manifest.json"


def _relative(name: str) -> str:
    path = PureWindowsPath(name)  # which splits at either slash, and knows drives
    if path.anchor or ".." in path.parts or path.suffix != ".bin":
        raise ValueError(f"{name!r} is not a .bin file inside the folder")
    return name


Dtype = Annotated[str, BeforeValidator(lambda given: dtype_of(given).name)]
Shape = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**62)], ...], Field(max_length=32)]
FileName = Annotated[str, AfterValidator(_relative)]


class Acceptance(BaseModel):
    """Keywords of `compare`. A misspelt one is refused, since a looser default would replace it."""

    model_config = ConfigDict(extra="forbid", strict=True)

    standard: str | None = None
    rtol: float | None = None
    atol: float | None = None
    max_ulp: float | None = None
    allow: float | None = None


class Blocking(BaseModel):
    """How a file in a blocked format holds its tensor, in CANN's words."""

    format: str
    c0: Annotated[int, Field(gt=0)]
    origin_format: str
    origin_shape: Shape

    @property
    def parsed(self) -> Layout:
        return Layout.parse(f"{self.origin_format}:{self.format}_C0_{self.c0}")


class Entry(BaseModel):
    name: str
    file: FileName
    dtype: Dtype
    shape: Shape
    layout: Blocking | None = None
    sha256: str | None = None

    @model_validator(mode="after")
    def _check(self) -> "Entry":
        if self.layout:
            self.layout.parsed.check(self.shape, self.layout.origin_shape)
        return self


class Input(Entry):
    range: tuple[int | float, int | float] | None = None


class Golden(Entry):
    output: FileName
    acceptance: Acceptance


class Case(BaseModel):
    name: str
    attributes: dict[str, Any] = {}
    elementwise: bool = False
    inputs: list[Input]
    goldens: Annotated[list[Golden], Field(min_length=1)]


class Manifest(BaseModel):
    format: int = FORMAT
    jaxops: str
    function: str
    soc: str | None = None
    seed: int
    special: bool = False
    hard: bool = False
    cases: Annotated[list[Case], Field(min_length=1)]

    def files(self) -> Iterator[Entry]:
        for case in self.cases:
            yield from (*case.inputs, *case.goldens)

    def goldens(self) -> list[Golden]:
        return [golden for case in self.cases for golden in case.goldens]

    @model_validator(mode="after")
    def _check(self) -> "Manifest":
        """An output that had the name of its golden would be compared with itself."""
        outputs = [Path(golden.output) for golden in self.goldens()]
        uses = Counter([*outputs, *{Path(entry.file) for entry in self.files()}])
        if twice := [path for path in outputs if uses[path] > 1]:
            raise ValueError(f"the output {twice[0]} has the name of another file")
        return self


def golden_folder(given: Path) -> Path | None:
    """The folder that `golden` wrote, if `given` is its path or that of its manifest."""
    path = given if given.name == MANIFEST else given / MANIFEST
    if not os.path.isfile(path):
        return None
    with blamed_on(path):
        data = path.read_bytes()
    # Other programs write files of this name too.
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        if b"jaxops" in data:
            raise ValueError(f"{path}: it is not JSON ({error}). Make it again") from None
        return None
    return path.parent if isinstance(document, dict) and "jaxops" in document else None


def read(folder: Path) -> Manifest:
    with blamed_on(folder / MANIFEST):
        return stored.parse(Manifest, (folder / MANIFEST).read_bytes(), FORMAT)


def inside(folder: Path, name: str) -> Path:
    """The path of one of a manifest's files, unless a link takes it elsewhere."""
    path = folder / name
    with blamed_on(path):
        if not path.resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"a link leads outside {folder}. Put the file itself there")
    return path
