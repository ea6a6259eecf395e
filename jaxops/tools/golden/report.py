"""What `golden` wrote."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax.numpy as jnp

from jaxops.comparison.criteria import Criteria
from jaxops.reports.display import Finding, Mark, Report, Reported, Tone, counted

_MOST_ROWS = 24


@dataclass(frozen=True, repr=False)
class GoldenData(Reported):
    """What `golden` wrote. It prints as a table of the files that a kernel reads and writes.

    Attributes:
        folder: Where the files are.
        manifest: The contents of `manifest.json`.
        notes: What weakens the test, such as a golden that is all zero.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     data = jaxops.golden("ceil", folder, dtype="float16", shape=4)()
    >>> isinstance(data, jaxops.GoldenData), data.manifest["cases"][0]["goldens"][0]["output"]
    (True, 'output.bin')
    """

    __module__ = "jaxops"

    folder: Path
    manifest: dict[str, Any]
    notes: Sequence[str]

    def _report(self) -> Report:
        cases, soc = self.manifest["cases"], self.manifest.get("soc")
        chosen = f", in the dtypes of {soc}'s AI Core" if soc else ""
        what = f"{counted(len(cases), 'case')} of {self.manifest['function']}"
        findings = [Finding(Mark("NOTE", Tone.UNSURE), note) for note in self.notes]
        rows = [row for case in cases for row in _rows(case)]
        notes = [f"Called with {text}." for text in _attributes(cases[0]["attributes"])]
        if len(rows) > _MOST_ROWS:
            notes.append(f"The manifest lists {len(rows) - _MOST_ROWS:,} more files.")
        notes.append(
            f"Write the outputs into a folder, and run `jaxops compare {self.folder} FOLDER`."
        )
        header = ["the kernel", "file", "type", "values"]
        tone = Tone.UNSURE if findings else Tone.GOOD
        verdict = f"Wrote {what} to {self.folder}{chosen}."
        return Report(verdict, tone, findings, header, rows[:_MOST_ROWS], notes)


def _rows(case: dict[str, Any]) -> Iterable[list[str]]:
    for entry in case["inputs"]:
        ends = "from {:g} to {:g}".format(*entry["range"]) if "range" in entry else ""
        yield ["reads", entry["file"], _type(entry), ends]
    for entry in case["goldens"]:
        dtype = jnp.dtype(entry["dtype"])
        rule = Criteria(**entry["acceptance"]).rule(dtype, dtype)
        yield ["writes", entry["output"], _type(entry), f"held to {rule}"]


def _type(entry: dict[str, Any]) -> str:
    stored = f"[{','.join(map(str, entry['shape']))}]"
    if not (layout := entry.get("layout")):
        return f"{entry['dtype']}{stored}"
    plain = ",".join(map(str, layout["origin_shape"]))
    return f"{entry['dtype']}[{plain}] as {layout['format']}{stored}"


def _attributes(attributes: dict[str, Any]) -> list[str]:
    return [", ".join(f"{name}={x!r}" for name, x in attributes.items())] if attributes else []
