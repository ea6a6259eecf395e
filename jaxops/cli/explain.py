"""`jaxops explain`."""

import contextlib
from typing import Annotated

import jax
import typer

from jaxops.cli import functions
from jaxops.cli.common import Json, bad_input_exits, echo, stdout
from jaxops.cli.functions import X64, Every, Function, Inputs, users_code
from jaxops.policy.routes import UnsupportedError
from jaxops.tools.explain import api


def explain(
    function: Function,
    soc: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", envvar="JAXOPS_TARGET", help="A chip or a TOML table; repeatable."
        ),
    ] = None,
    arg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]TYPE|FILE",
            help="The next argument, as in 'float32[8,128]', 'key' or a .npy or .npz file.",
        ),
    ] = None,
    inputs: Inputs = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An op or a FILE.py:LINE to let pass; repeatable."),
    ] = None,
    allow_unknown: Annotated[
        bool, typer.Option("--allow-unknown", help="Let unknown rows pass.")
    ] = False,
    min_elements: Annotated[
        int, typer.Option(metavar="N", min=0, help="Let rows of fewer elements pass.")
    ] = 0,
    x64: X64 = False,
    every: Every = False,
    as_json: Json = False,
) -> None:
    """Show what a chip would refuse or send to the AI CPU in a function or a model.

    The exit status is 0 if it is clean, 1 for findings and 2 for bad input.
    """
    with bad_input_exits(), contextlib.ExitStack() as stack:
        if x64:
            stack.enter_context(jax.enable_x64(True))
        program = functions.program(function, stack)
        explained = api.explain(program, soc or "ascend910b")
        args, kwargs = functions.arguments(program, functions.made_by(inputs, stack), arg)
        with users_code(f"{function} cannot be traced"):
            report = explained(*args, **kwargs)
    if as_json:
        echo(report.to_json())
    else:
        stdout.print(report.table() if every else report, soft_wrap=True)
    try:
        report.check(allow or (), allow_unknown, min_elements)
    except UnsupportedError:
        raise typer.Exit(1) from None
