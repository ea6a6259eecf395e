"""`jaxops golden`."""

import ast
import contextlib
import json
from pathlib import Path
from typing import Annotated, Any, get_args

import jax
import typer

from jaxops.cli import functions
from jaxops.cli.common import bad_input_exits, echo, parse_layouts, parse_shape, stderr, stdout
from jaxops.cli.functions import X64, users_code
from jaxops.comparison.criteria import Standard
from jaxops.tensorfiles.dtypes import spelt_out
from jaxops.tools.golden import api


def _option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Texts = list[str] | None


def golden(
    function: Annotated[
        str,
        typer.Argument(
            metavar="OP|FILE.py:FUNCTION", help="An op by our name or CANN's, or a JAX function."
        ),
    ],
    output: Annotated[Path, _option("FOLDER", "Where to write.", "--output", "-o")],
    soc: Annotated[
        str | None,
        _option("NAME", "The chip that chooses an op's dtypes and values.", envvar="JAXOPS_TARGET"),
    ] = None,
    dtype: Annotated[Texts, _option("NAME", "In place of the chip's dtypes; repeatable.")] = None,
    shape: Annotated[Texts, _option("8,2051", "Of every operand, or repeated for each.")] = None,
    arg: Annotated[
        Texts, _option("TYPE|FILE", "The next argument, as in 'float16[8,128]', or a .npy file.")
    ] = None,
    attr: Annotated[Texts, _option("NAME=VALUE", "A keyword, as in axis=-1; repeatable.")] = None,
    layout: Annotated[
        Texts, _option("[NAME=]FORMAT", "Store tensors as FRACTAL_NZ or NC1HWC0; repeatable.")
    ] = None,
    suite: Annotated[bool, _flag("--suite", "Add the shapes that break tiling.")] = False,
    ranges: Annotated[
        Texts, _option("LOW,HIGH", "Of every input, or repeated for each.", "--range")
    ] = None,
    special: Annotated[
        bool, _flag("--special", "Add zeros, subnormals, extremes, infinities and NaN.")
    ] = False,
    hard: Annotated[bool, _flag("--hard", "Add the op's known hard inputs.")] = False,
    grad: Annotated[bool, _flag("--grad", "Add the backward op's case.")] = False,
    seed: Annotated[int, _option("N", "The same seed gives the same bytes.")] = 0,
    rtol: Annotated[float | None, _option("X", "The relative tolerance to record.")] = None,
    atol: Annotated[float | None, _option("X", "The absolute tolerance to record.")] = None,
    max_ulp: Annotated[float | None, _option("X", "Or a bound in ULP.")] = None,
    standard: Annotated[str | None, _option("NAME", f"Or {', '.join(get_args(Standard))}.")] = None,
    allow: Annotated[float | None, _option("SHARE", "The share of a tensor that may miss.")] = None,
    force: Annotated[bool, _flag("--force", "Overwrite files.")] = False,
    x64: X64 = False,
    as_json: Annotated[bool, _flag("--json", "Print the manifest.")] = False,
) -> None:
    """Write raw inputs, goldens and a manifest, by which `jaxops compare` judges a kernel.

    The exit status is 0 if they were written, and 2 for bad input.
    """
    with bad_input_exits(), contextlib.ExitStack() as stack:
        if x64:
            stack.enter_context(jax.enable_x64(True))
        is_op = ":" not in function and not function.endswith(".py")
        write = api.golden(
            function if is_op else functions.load(function, stack),
            output,
            soc=soc,
            dtype=dtype,
            shape=[parse_shape(text) or () for text in shape] if shape else None,
            layout=parse_layouts(layout),
            suite=suite,
            range=[_literal(text) for text in ranges] if ranges else None,
            special=special,
            hard=hard,
            grad=grad,
            seed=seed,
            rtol=rtol,
            atol=atol,
            max_ulp=max_ulp,
            standard=standard,  # type: ignore[arg-type]
            allow=allow,
            force=force,
        )
        with jax.enable_x64(True):  # a file keeps its dtype
            arguments = list(map(_argument, arg or ()))
        keywords = dict(map(_keyword, attr or ()))
        with stderr.status("Computing"), users_code(f"{function} cannot be run", ours="golden: "):
            data = write(*arguments, **keywords)
    if as_json:
        echo(json.dumps(data.manifest, indent=2))
        for note in data.notes:
            stderr.print(f"note: {note}", soft_wrap=True)
    else:
        stdout.print(data, soft_wrap=True)


def _argument(text: str) -> Any:
    is_file = text.lower().endswith(".npy")
    return functions.array_in(text) if is_file else functions.argument_type(spelt_out(text))


def _keyword(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip().isidentifier()):
        raise ValueError(f"--attr {text!r}: give a name and a value, as in axis=-1")
    name, found = name.strip(), _literal(value)
    return name, spelt_out(found) if name.endswith("dtype") and isinstance(found, str) else found


def _literal(text: str) -> Any:
    """A value as Python or JSON spells it, or else the text itself."""
    for parse in (ast.literal_eval, json.loads, float):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text.strip())
    return text
