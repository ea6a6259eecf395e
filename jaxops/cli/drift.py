"""`jaxops drift`."""

import contextlib
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import typer

from jaxops.cli import functions
from jaxops.cli.common import Json, bad_input_exits, echo, stdout
from jaxops.cli.functions import X64, Every, Function, Inputs, Tolerance, users_code
from jaxops.tools.drift import api


def drift(
    function: Function,
    arg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]TYPE|FILE",
            help="The next argument: a .npy or .npz file, or random, as in 'float16[8,128]'.",
        ),
    ] = None,
    inputs: Inputs = None,
    tolerance: Tolerance = None,
    precision_mode: Annotated[
        str | None,
        typer.Option(metavar="MODE", help="Run an ONNX model as this mode of ATC's would."),
    ] = None,
    soc: Annotated[
        str | None, typer.Option(metavar="NAME", help="The chip, for a mode that depends on it.")
    ] = None,
    by_module: Annotated[
        str | None, typer.Option(metavar="DTYPE", help="Print each module's headroom in it too.")
    ] = None,
    allow_unjudged: Annotated[
        bool, typer.Option("--allow-unjudged", help="Pass though something was not judged.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of the random arguments.")] = 0,
    x64: X64 = False,
    every: Every = False,
    as_json: Json = False,
) -> None:
    """Find the steps of a function or a model whose rounding corrupts its result.

    The exit status is 0 if it is healthy, 1 for findings and 2 for bad input.
    """
    with bad_input_exits(), contextlib.ExitStack() as stack:
        if x64:
            stack.enter_context(jax.enable_x64(True))
        program = functions.program(function, stack)
        drifted = api.drift(program, tolerance=tolerance, precision_mode=precision_mode, soc=soc)
        args, kwargs = functions.arguments(program, functions.made_by(inputs, stack), arg)
        rng = np.random.default_rng(seed)
        args, kwargs = [_drawn(rng, x) for x in args], {k: _drawn(rng, kwargs[k]) for k in kwargs}
        with users_code(f"{function} cannot be run"):
            report = drifted(*args, **kwargs)
        modules = [report.by_module(by_module)] if by_module else []
    if as_json:
        echo(report.to_json())
    else:
        stdout.print(report.table() if every else report, soft_wrap=True)
        for table in modules:
            stdout.print("", table, sep="\n", soft_wrap=True)
    raise typer.Exit(int(bool(report.faults or (report.unjudged and not allow_unjudged))))


def _drawn(rng: np.random.Generator, wanted: Any) -> Any:
    """Floats are drawn from the standard normal, and integers from 0 to 9."""
    if not isinstance(wanted, jax.ShapeDtypeStruct):
        return wanted
    if jnp.issubdtype(wanted.dtype, jax.dtypes.prng_key):
        return jax.random.split(jax.random.key(rng.integers(2**31)), wanted.shape)
    with users_code(f"--arg '{wanted.dtype}[{','.join(map(str, wanted.shape))}]'"):
        if jnp.issubdtype(wanted.dtype, jnp.inexact):
            return np.asarray(rng.standard_normal(wanted.shape), wanted.dtype)
        return np.asarray(
            rng.integers(2 if wanted.dtype == bool else 10, size=wanted.shape), wanted.dtype
        )
