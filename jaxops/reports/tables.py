"""Tables that show well in a terminal and in a notebook, and whose cells stay text."""

import html
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Grid:
    """Rows of text under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    notes: Sequence[str] = ()
    """Lines that follow the table, at the page's width."""
    dense: bool = False
    """Whether one space parts the columns in a terminal."""

    def __rich__(self) -> Any:
        from rich import box  # Rich takes longer to import than all of jaxops
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        table = Table(
            *(Column(Text(title), overflow="fold") for title in self.header),
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            padding=(0, 0 if self.dense else 1),
            caption=Text(self.caption, style="dim") if self.caption else None,
            caption_justify="left",
        )
        for row in self.rows:
            table.add_row(*map(_text, row))
        return Group(table, "", *map(_text, self.notes)) if self.notes else table

    def __str__(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            texts = (f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells)
            return f"<tr>{''.join(texts)}</tr>"

        body = "".join(line("td", row) for row in self.rows)
        table = f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
        texts = filter(None, (self.caption, *self.notes))
        return table + "".join(f"<p>{html.escape(text)}</p>" for text in texts)


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that a terminal does not obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _text(text: str) -> Any:
    from rich.text import Text

    return Text(printable(text))
