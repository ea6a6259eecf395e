"""What the commands share: arguments, output and the exit status for bad input."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console

from jaxops.reports.tables import printable

Ops = Annotated[
    list[str] | None,
    typer.Argument(metavar="[OP]...", help="Our names or CANN's. All ops, if left out."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has seen enough, as `head` soon has, does not change the exit status."""
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


stdout = _Console(markup=False, highlight=False, emoji=False)
stderr = _Console(markup=False, highlight=False, emoji=False, stderr=True)


def escape_what_stdout_cannot_encode() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def echo(text: str) -> None:
    """Print long plain text, on which Rich would spend seconds."""
    try:
        typer.echo(text)
    except BrokenPipeError:
        stdout.on_broken_pipe()


@contextmanager
def bad_input_exits() -> Iterator[None]:
    """Turn an error in the user's input into one line and exit status 2."""
    try:
        yield
    except ValueError as error:
        lines = str(error).split("\n") if isinstance(error, NotImplementedError) else [str(error)]
        stderr.print("error: " + "\n".join(map(printable, lines)), soft_wrap=True)
        raise typer.Exit(2) from None


def print_json(document: dict[str, Any]) -> None:
    echo(json.dumps({"format": 1, **document}, indent=2, allow_nan=False))


def parse_layouts(texts: list[str] | None) -> str | dict[str, str] | None:
    """One format for every tensor, or one for each name."""
    if not texts:
        return None
    if all("=" in text for text in texts):
        return dict(text.rsplit("=", 1) for text in texts)
    if len(texts) > 1:
        raise ValueError("give --layout once for every tensor, or each time as NAME=FORMAT")
    return texts[0]


def parse_shape(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    sides = re.findall(r"[^\s,x]+", text.strip("()[] "))
    if len(sides) > 64 or not all(side.isdecimal() for side in sides):
        raise ValueError(f"--shape is {text!r}. Give whole numbers with commas, as in 2,3")
    return tuple(map(int, sides))
