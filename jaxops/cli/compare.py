"""`jaxops compare`."""

import functools
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from rich.progress import Progress

from jaxops.cli.common import (
    Json,
    bad_input_exits,
    echo,
    parse_layouts,
    parse_shape,
    stderr,
    stdout,
)
from jaxops.cli.functions import Every
from jaxops.comparison.criteria import Criteria, Standard
from jaxops.comparison.pairs import judge
from jaxops.reports.files import replacing
from jaxops.tensorfiles.formats import Hints
from jaxops.tensorfiles.manifest import golden_folder
from jaxops.tensorfiles.tensor import blamed_on
from jaxops.tools.compare.api import paired
from jaxops.tools.compare.pairing import Options

_LONG = 1 << 24  # elements, or as much work in small tensors, that earn a progress bar


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def compare(
    golden: Annotated[Path, typer.Argument(metavar="GOLDEN", help="The trusted file or folder.")],
    actual: Annotated[Path, typer.Argument(metavar="ACTUAL", help="The file or folder to judge.")],
    rtol: Annotated[
        float | None, _option("X", "Relative tolerance. By dtype, if left out.")
    ] = None,
    atol: Annotated[
        float | None, _option("X", "Absolute tolerance. By dtype and scale, if left out.")
    ] = None,
    max_ulp: Annotated[float | None, _option("X", "Judge by units in the last place.")] = None,
    standard: Annotated[str | None, _option("NAME", ", ".join(get_args(Standard)) + ".")] = None,
    allow: Annotated[float | None, _option("SHARE", "The share of a tensor that may miss.")] = None,
    dtype: Annotated[
        str | None, _option("NAME", "Of .bin files, and of bfloat16 or float8 that NumPy saved.")
    ] = None,
    golden_dtype: Annotated[str | None, _option("NAME", "The same, for GOLDEN alone.")] = None,
    shape: Annotated[
        str | None, _option("2,3", "Of .bin files. Their partners', or flat, if left out.")
    ] = None,
    layout: Annotated[
        list[str] | None,
        _option(
            "[NAME=]FORMAT", "ACTUAL's blocked format: FRACTAL_NZ or NC1HWC0. May be repeated."
        ),
    ] = None,
    golden_layout: Annotated[
        list[str] | None, _option("[NAME=]FORMAT", "The same, for GOLDEN.")
    ] = None,
    computed_in: Annotated[
        str | None, _option("NAME", "Judge ACTUAL as this dtype, if it is stored in a wider one.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        _option("OLD=NEW", "Pair names that differ, by a regular expression. May be repeated."),
    ] = None,
    ignore: Annotated[
        list[str] | None, _option("PATTERN", "Files to leave out, as in '*.log'. May be repeated.")
    ] = None,
    logits: Annotated[
        bool, typer.Option("--logits", help="Add top-1 agreement and KL divergence.")
    ] = False,
    plot: Annotated[Path | None, _option("FILE", "Draw the errors and a map of misses.")] = None,
    every: Every = False,
    as_json: Json = False,
) -> None:
    """Compare tensor files (.npy, .npz, .safetensors, .pt, .pb, .bin, Ascend's dumps) or folders.

    The exit status is 0 for a pass, 1 for a miss or an unjudged file, and 2 for bad input.
    """
    with bad_input_exits():
        criteria = Criteria(
            rtol=rtol,
            atol=atol,
            max_ulp=max_ulp,
            standard=standard,  # type: ignore[arg-type]
            allow=allow,
            computed_in=computed_in,
            logits=logits,
        )
        if plot and not importlib.util.find_spec("matplotlib"):
            raise ValueError("--plot needs Matplotlib: pip install 'jaxops[plot]'")
        options = Options(
            criteria=criteria,
            rename=dict(map(_rule, rename)) if rename else None,
            layout=parse_layouts(layout),
            golden_layout=parse_layouts(golden_layout),
            shape=parse_shape(shape),
            dtype=dtype,
            golden_dtype=golden_dtype,
            ignore=ignore or (),
        )
        pairing = paired(golden, actual, options)
        total = sum(pair.size for pair in pairing.pairs.values())
        shown = stderr.is_terminal and total + 2**16 * len(pairing.pairs) >= _LONG
        with Progress(console=stderr, transient=True, disable=not shown) as bar:
            advance = functools.partial(bar.advance, bar.add_task("Comparing", total=total))
            report = judge(pairing, advance, plotted=bool(plot))
        if not report.passed and not golden_folder(golden) and golden_folder(actual):
            stderr.print(
                f"note: {actual} holds golden data. To judge by its manifest, give it first.",
                soft_wrap=True,
            )
    _warn_of_c_spellings(options.hints)
    if as_json:
        echo(report.to_json())
    else:
        stdout.print(report.table() if every else report, soft_wrap=True)
    if plot:
        with bad_input_exits(), blamed_on(plot), replacing(plot) as file:
            report.plot().savefig(file, format=plot.suffix[1:] or None)
    raise typer.Exit(0 if report.passed else 1)


def _rule(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not old:
        raise ValueError(f"--rename is {text!r}. Give OLD=NEW, as in 'gamma=weight'")
    return old, new


def _warn_of_c_spellings(hints: Iterable[Hints]) -> None:
    for hint in {hint.spelling: hint for hint in hints if hint.in_c}.values():
        stderr.print(
            f"note: {hint.spelling} was read as {hint.dtype}, as in NumPy. "
            f"For Ascend C's {hint.spelling}, give {hint.in_c}.",
            soft_wrap=True,
        )
