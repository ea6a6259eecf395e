"""`jaxops adapt`."""

import contextlib
from pathlib import Path
from typing import Annotated

import jax
import typer

from jaxops.cli import functions
from jaxops.cli.common import Json, bad_input_exits, echo, stdout
from jaxops.cli.functions import X64, Every, Function, Inputs, Tolerance, users_code
from jaxops.tensorfiles.tensor import blamed_on
from jaxops.tools.adapt import api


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
            metavar="TYPE|FILE",
            help="The next argument: a .npy file, or a type alone, as in 'float16[8,128]'.",
        ),
    ] = None,
    inputs: Inputs = None,
    tolerance: Tolerance = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the plan there.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite that file.")] = False,
    x64: X64 = False,
    every: Every = False,
    as_json: Json = False,
) -> None:
    """Rewrite a JAX function so that a chip runs it, and so that it keeps its accuracy.

    The exit status is 0 if all is repaired and checked, 1 if not, and 2 for bad input.
    """
    with bad_input_exits(), contextlib.ExitStack() as stack:
        if output and output.is_file() and not force:
            raise ValueError(f"{output} exists: add --force to overwrite it")
        if output and (output.is_dir() or not output.parent.is_dir()):
            raise ValueError(f"{output}: give a file in a folder that exists")
        if x64:
            stack.enter_context(jax.enable_x64(True))
        adapted = api.adapt(functions.load(function, stack), soc, tolerance=tolerance)
        arguments = [*functions.made_by(inputs, stack), *map(functions.argument, arg or ())]
        with users_code(f"{function} cannot be adapted"):
            plan = adapted(*arguments)
        if output:
            with blamed_on(output):
                plan.save(output)
    if as_json:
        echo(plan.to_json())
    else:
        stdout.print(plan.table() if every else plan, soft_wrap=True)
    raise typer.Exit(int(not plan.ok))
