"""The one look of every report: a verdict, marked findings, a table and notes."""

import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from jaxops.reports.tables import Grid, printable


class Tone(Enum):
    """A terminal's style, and a colour that shows on a light page and on a dark one."""

    GOOD = "bold green", "#1a7f37"
    BAD = "bold red", "#cf222e"
    UNSURE = "bold yellow", "#9a6700"


class Mark(NamedTuple):
    """A word that stands out. It is never colour alone, so that it survives a pipe."""

    word: str
    tone: Tone


Cell = str | Mark
_Line = list[tuple[str, str]]  # pieces of text, each with its style


@dataclass(frozen=True)
class Finding:
    mark: Mark
    title: str
    code: str = ""
    """The source line."""
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Report:
    """No line of its text is folded or cut, so each name stays whole."""

    verdict: str
    tone: Tone
    findings: Sequence[Finding] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Cell]] = ()
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        return "\n".join("".join(text for text, _ in line) for line in self._lines())

    def __rich__(self) -> Any:
        from rich.text import Text  # Rich takes longer to import than all of jaxops

        return Text("\n").join(Text.assemble(*line) for line in self._lines())

    def _lines(self) -> Iterator[_Line]:
        yield [(printable(self.verdict), self.tone.value[0])]
        notes = [[(printable(note), "dim")] for note in self.notes]
        for part in (list(self._findings()), list(self._table()), notes):
            yield from [[], *part] if part else ()

    def _findings(self) -> Iterator[_Line]:
        width = max((len(finding.mark.word) for finding in self.findings), default=0) + 2
        for finding in self.findings:
            yield [_piece(finding.mark, width), (printable(finding.title), "bold")]
            if finding.code:
                yield [(" " * width + "| ", "dim"), (printable(finding.code), "cyan")]
            yield from ([(" " * width + printable(text), "")] for text in finding.details)

    def _table(self) -> Iterator[_Line]:
        rows = [self.header, *self.rows] if self.rows else []
        widths = [max(len(_piece(c)[0]) for c in column) + 2 for column in zip(*rows, strict=True)]
        for row in rows:
            last = max((i for i, cell in enumerate(row) if cell), default=0)
            pieces = [_piece(row[i], widths[i] * (i < last)) for i in range(last + 1)]
            yield [(text, "bold") for text, _ in pieces] if row is self.header else pieces

    def html(self) -> str:
        parts = [_tag("div", _escaped(self.verdict), "font-weight:bold")]
        parts += map(_finding_html, self.findings)
        if self.rows:
            body = "".join(_row_html("td", row) for row in self.rows)
            table = f"<thead>{_row_html('th', self.header)}</thead><tbody>{body}</tbody>"
            parts.append(_tag("div", _tag("table", table, "margin:.6em 0 0"), "overflow-x:auto"))
        parts += (_tag("div", _escaped(note), "margin-top:.6em;opacity:.75") for note in self.notes)
        # The classes keep MathJax from reading a pair of dollar signs as a formula.
        style = f"border-left:4px solid {self.tone.value[1]};padding:.3em .8em;line-height:1.45"
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """The distinct names, as in `a, b and c` or `a, b and 7 more`."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most + 1:
        distinct[most:] = [f"{len(distinct) - most:,} more"]
    *others, last = distinct or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def located(module: str, source: str) -> str:
    return f"{module} at {source}" if module else source


def _piece(cell: Cell, width: int = 0) -> tuple[str, str]:
    text, style = (cell.word, cell.tone.value[0]) if isinstance(cell, Mark) else (cell, "")
    return printable(text).ljust(width), style


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _tag(name: str, inner: str, style: str) -> str:
    return f'<{name} style="{style}">{inner}</{name}>'


def _cell_html(cell: Cell) -> str:
    if not isinstance(cell, Mark):
        return _escaped(cell)
    style = f"background:{cell.tone.value[1]};color:#fff;border-radius:3px;padding:0 .45em"
    return _tag("span", _escaped(cell.word), f"{style};white-space:nowrap")


def _row_html(name: str, cells: Sequence[Cell]) -> str:
    style = "text-align:left;white-space:nowrap"
    return f"<tr>{''.join(_tag(name, _cell_html(cell), style) for cell in cells)}</tr>"


def _finding_html(finding: Finding) -> str:
    style = "background:rgba(128,128,128,.16);color:inherit;padding:.1em .4em;white-space:pre-wrap"
    code = [_tag("code", _escaped(finding.code), style)] if finding.code else []
    lines = (
        _tag("div", line, "margin:.15em 0 0 1.5em")
        for line in (*code, *map(_escaped, finding.details))
    )
    head = f"{_cell_html(finding.mark)} {_escaped(finding.title)}"
    return _tag("div", head + "".join(lines), "margin-top:.6em")


class Reported:
    """A result that prints as the `Report` or the `Grid` that `_report` makes of it."""

    def _report(self) -> Report | Grid:
        raise NotImplementedError

    def __rich__(self) -> Any:
        return self._report().__rich__()

    def _repr_html_(self) -> str:
        return self._report().html()

    def __repr__(self) -> str:
        return str(self._report())


@dataclass(frozen=True, repr=False)
class Shown(Reported):
    report: Report

    def _report(self) -> Report:
        return self.report
