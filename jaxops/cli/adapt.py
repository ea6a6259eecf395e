"""`jaxops adapt`."""

import contextlib
from pathlib import Path
from typing import Annotated

import jax
import typer

from jaxops.cli import functions
from jaxops.cli.common import Json, bad_input_exits, echo, stderr, stdout
from jaxops.cli.functions import X64, Every, Function, Inputs, Tolerance, users_code
from jaxops.core.pytorch import is_module
from jaxops.frontends import programs
from jaxops.reports.tables import printable
from jaxops.tensorfiles.tensor import blamed_on
from jaxops.tools.adapt import api
from jaxops.tools.adapt_onnx.api import adapt_onnx


def adapt(
    function: Function,
    soc: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            envvar="JAXOPS_TARGET",
            help="A chip or a TOML table. With none, only accuracy is repaired.",
        ),
    ] = None,
    arg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]TYPE|FILE",
            help="The next argument: a .npy or .npz file, or a type alone, as in 'float16[8,128]'.",
        ),
    ] = None,
    inputs: Inputs = None,
    tolerance: Tolerance = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the new .onnx model, or the .json plan."
        ),
    ] = None,
    keep_dtype: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write ATC's list of the nodes that stay in float32."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite those files.")] = False,
    x64: X64 = False,
    every: Every = False,
    as_json: Json = False,
) -> None:
    """Rewrite a function or a model so that a chip runs it, and so that it keeps its accuracy.

    An ONNX model is converted to float16, but for the nodes that need float32.

    The exit status is 0 if all is repaired and checked, 1 if not, and 2 for bad input.
    """
    with bad_input_exits(), contextlib.ExitStack() as stack:
        for path in filter(None, (output, keep_dtype)):
            _check_new(path, force)
        if x64:
            stack.enter_context(jax.enable_x64(True))
        program = functions.program(function, stack)
        is_model = programs.is_graph(program) or is_module(program)
        converts = is_model and not (output and output.suffix.lower() == ".json")
        if keep_dtype and not (converts and output):
            raise ValueError("--keep-dtype goes with an ONNX model to write: add -o mixed.onnx")
        if output and programs.is_onnx_path(output) and not converts:
            raise ValueError(f"{output}: only an ONNX model or a PyTorch module can be written so")
        adapted = (adapt_onnx if converts else api.adapt)(program, soc, tolerance=tolerance)
        args, kwargs = functions.arguments(program, functions.made_by(inputs, stack), arg)
        with users_code(f"{function} cannot be adapted", ours="adapt_onnx: "):
            plan = adapted(*args, **kwargs)
        command = None
        if output:
            with blamed_on(output):
                command = plan.save(output, *[keep_dtype] * converts)
    if as_json:
        echo(plan.to_json())
    else:
        stdout.print(plan.table() if every else plan, soft_wrap=True)
    if command:
        (stderr if as_json else stdout).print(f"\n{printable(command)}", soft_wrap=True)
    raise typer.Exit(int(not plan.ok))


def _check_new(path: Path, force: bool) -> None:
    if path.is_file() and not force:
        raise ValueError(f"{path} exists: add --force to overwrite it")
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"{path}: give a file in a folder that exists")
