"""A table of findings with lines of text below it."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jaxops.display import Grid, Tabular


@dataclass(frozen=True)
class Summary(Grid):
    """Unlike a caption, the notes do not wrap at the table's width. An empty table is left out."""

    notes: Sequence[str] = ()

    def __rich__(self) -> Any:
        from rich.console import Group  # slow to import
        from rich.text import Text

        table = [super().__rich__(), Text()] if self.rows else []
        return Group(*table, *map(Text, self.notes))

    def html(self) -> str:
        table = super().html() if self.rows else ""
        return f"{table}<p>{'<br>'.join(map(html.escape, self.notes))}</p>"


@dataclass(frozen=True, repr=False)
class Shown(Tabular):
    grid: Grid

    def _grid(self) -> Grid:
        return self.grid
