"""Makes each case that was asked for, and describes it for the manifest."""

import functools
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxops.comparison.blocked import Choice
from jaxops.comparison.criteria import Criteria
from jaxops.core.version import __version__
from jaxops.opinfo.tiling import Shapes
from jaxops.policy.targets import target
from jaxops.reports.display import listed
from jaxops.tensorfiles.manifest import Acceptance, Blocking, Case, Golden, Input, Manifest
from jaxops.tools.golden import acceptance, caveats, folder, results, roundings
from jaxops.tools.golden.calls import KernelCall
from jaxops.tools.golden.report import GoldenData
from jaxops.tools.golden.request import Request, require_room
from jaxops.tools.golden.subjects import Subject


class Planned(NamedTuple):
    name: str
    dtype: Any
    shapes: Shapes
    optional: bool
    """Whether the suite chose it, so that it is left out if the function refuses it."""


def write(
    subject: Subject, path: Path, request: Request, asked: Criteria, force: bool
) -> GoldenData:
    # No target judges the call: the kernel under test may be the one that it lacks so far.
    with folder.draft(path, force) as draft, target(None):
        writer = _Writer(draft, request, asked)
        for planned in _plan(subject, request):
            writer.add(subject, planned)
        cases, notes = writer.finish()
        options = request.model_dump(include={"seed", "special", "hard"})
        manifest = Manifest(
            jaxops=__version__, function=subject.name, soc=subject.soc, cases=cases, **options
        )
        document = draft.publish(manifest)
    if stale := [x.output for x in manifest.goldens() if os.path.exists(path / x.output)]:
        notes.append(
            f"{_are(stale)} from an earlier run. Remove old outputs, or a kernel that writes "
            "nothing may pass."
        )
    return GoldenData(path, document, notes)


def _plan(subject: Subject, request: Request) -> list[Planned]:
    """A level of folders for whatever the options let vary, however many values it then has."""
    plan = []
    for dtype in subject.dtypes:
        level = [dtype.name] if subject.soc or len(subject.dtypes) > 1 else []
        suite = subject.suite(dtype) if request.suite else []
        for shapes in dict.fromkeys([subject.shapes, *suite]):
            sides = ("x".join(map(str, shape)) or "scalar" for shape in dict.fromkeys(shapes))
            name = "/".join([*level, "_".join(sides)[:200]] if suite else level)
            optional = bool(suite) and (shapes != subject.shapes or not subject.shapes_given)
            plan.append(Planned(name, dtype, shapes, optional))
    return plan


class _Writer:
    def __init__(self, draft: folder.Draft, request: Request, asked: Criteria) -> None:
        self._draft, self._request, self._asked = draft, request, asked
        self._cases: list[Case] = []
        self._notes: list[str] = []
        self._refused: dict[str, Exception] = {}
        self._caveats: dict[str, list[str]] = {}
        self._differentiated = False
        self._layouts = Choice(request.layout, _is_named)

    def add(self, subject: Subject, planned: Planned) -> None:
        with jax.enable_x64(subject.x64(planned.dtype)):
            call = subject.call(planned.dtype, planned.shapes)
            try:
                call.types()
            except Exception as error:
                if not planned.optional:
                    raise
                self._refused[planned.name] = error
                return
            self._notes += subject.notes(call, planned.shapes)
            write = functools.partial(self._write, in_suite=planned.optional, is_op=bool(call.info))
            goldens = write(planned.name, call)
            if self._request.grad and (backward := call.backward(goldens, self._request.seed)):
                write(_within(planned.name, "backward"), backward)
                self._differentiated = True

    def _write(
        self, case: str, call: KernelCall, in_suite: bool, is_op: bool
    ) -> Mapping[str, np.ndarray]:
        exact, add = results.exact(call, self._notes.append), self._add
        goldens = results.rounded(call, exact)
        # A backward kernel works from the forward's rounded result, as JAX's own derivatives do.
        own = None if call.info else roundings.own_run(call)
        inputs = [
            Input(name=name, range=call.ranges.get(name), **add(case, "input", name, x))
            for name, x in call.inputs.items()
        ]
        criteria = acceptance.criteria(call, exact, goldens, own, self._asked)
        entries = [
            Golden(
                name=name or "result",
                output=_file(case, "output", name),
                acceptance=Acceptance.model_validate(criteria[name], from_attributes=True),
                **add(case, "golden", name, x),
            )
            for name, x in goldens.items()
        ]
        # Any golden of an empty input is bland, and a lone element of the suite is so by chance.
        least = 1 + in_suite if all(x.size for x in call.inputs.values()) else math.inf
        for entry, (name, x) in zip(entries, goldens.items(), strict=True):
            easy = caveats.too_easy(call, x, criteria[name]) if x.size >= least else None
            stepwise = own.results.get(name) if own and not is_op else None
            hard = caveats.too_hard(call, x, criteria[name], stepwise)
            tied = caveats.TIED if own and name in own.shared else None
            for caveat in filter(None, (easy, hard, tied)):
                self._caveats.setdefault(caveat, []).append(entry.file)
        self._cases.append(
            Case(
                name=case,
                attributes=dict(call.attributes),
                elementwise=bool(call.info and call.info.elementwise),
                inputs=inputs,
                goldens=entries,
            )
        )
        return goldens

    def _add(self, case: str, role: str, name: str, x: np.ndarray) -> dict[str, Any]:
        file = _file(case, role, name)
        if not (layout := self._layouts.of(name or "result", x.shape)):
            return self._draft.add(file, x)
        layout = layout.sized(x.dtype)
        try:
            stored = layout.stored_shape(x.shape)
        except ValueError as error:
            raise ValueError(f"golden: {file}: {error}.") from None
        require_room(stored)
        blocking = Blocking(
            format=layout.format, c0=layout.c0, origin_format=layout.origin, origin_shape=x.shape
        )
        return self._draft.add(file, layout.pack(x)) | {"layout": blocking}

    def finish(self) -> tuple[list[Case], list[str]]:
        if not self._cases:
            raise next(iter(self._refused.values()))
        first = self._cases[0]
        self._layouts.require_used(
            "golden", listed(x.name for x in (*first.inputs, *first.goldens))
        )
        if self._request.grad and not self._differentiated:
            raise ValueError("golden: a gradient needs a float input and a float result.")
        self._notes += [f"{_are(files)} {caveat}." for caveat, files in self._caveats.items()]
        if self._refused:
            self._notes.append(
                f"Left out, since the function refuses the shape: {listed(self._refused)}."
            )
        return self._cases, list(dict.fromkeys(self._notes))


def _is_named(key: str, name: str) -> bool:
    """A backward case stores a result, and each gradient, as the forward case stores the tensor."""
    return name in (key, f"grad_{key}", f"result_{key}", f"grad_result_{key}")


def _are(files: list[str]) -> str:
    return f"{listed(files)} {'are' if files[1:] else 'is'}"


def _within(case: str, name: str) -> str:
    return f"{case}/{name}" if case else name


def _file(case: str, role: str, name: str) -> str:
    return _within(case, f"{role}_{name}.bin" if name else f"{role}.bin")
