"""Loads a user's function, and reads the types of its arguments."""

import contextlib
import functools
import importlib
import re
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import typer

from jaxops.core import dtypes
from jaxops.frontends import programs
from jaxops.frontends.onnx import loading
from jaxops.frontends.onnx.operations import UnsupportedGraphError
from jaxops.policy import names
from jaxops.tensorfiles import formats

Function = Annotated[
    str,
    typer.Argument(
        metavar="FILE.py:FUNCTION", help="Or package.module:function, or a file MODEL.onnx."
    ),
]
X64 = Annotated[bool, typer.Option("--x64", help="Trace with 64-bit types on.")]
Inputs = Annotated[
    str | None,
    typer.Option(metavar="FILE.py:FUNCTION", help="A function that returns the arguments."),
]
Tolerance = Annotated[
    float | None, typer.Option(metavar="X", help="The error that an output may have.")
]
Every = Annotated[bool, typer.Option("--all", help="Print every row.")]

_ARGUMENT = re.compile(r"(\w+)(?:\[((?:\d{1,18},)*(?:\d{1,18})?)\])?")


def argument_type(text: str) -> jax.ShapeDtypeStruct:
    found = _ARGUMENT.fullmatch(re.sub(r"\s*([\[\],])\s*", r"\1", text.strip()))
    if found is None:
        raise ValueError(f"--arg {text!r}: give a dtype and whole sizes, as in 'float32[8,128]'")
    name, shape = found[1], tuple(map(int, re.findall(r"\d+", found[2] or "")))
    if name == "key":
        return jax.ShapeDtypeStruct(shape, jax.eval_shape(jax.random.key, 0).dtype)
    try:
        dtype = jnp.dtype(name)
    except TypeError:
        dtype = None
    if dtype is None or dtype.name != name or not dtypes.kind(dtype):
        raise ValueError(f"--arg {text!r}: {names.unknown('dtype', name, [*dtypes.ALL, 'key'])}")
    return jax.ShapeDtypeStruct(shape, dtype)


def array_in(file: str) -> np.ndarray:
    return _arrays_in(file)[""]


def argument(text: str) -> Any:
    """The array in a .npy file, or else a type."""
    if not text.lower().endswith(".npy"):
        return argument_type(text)
    return array_in(text)


def arguments(
    program: Any, made: Sequence[Any], texts: list[str] | None
) -> tuple[list[Any], dict[str, Any]]:
    """Those in order, and those by name: from NAME=VALUE, or from the arrays of a .npz file."""
    args, kwargs = list(made), dict[str, Any]()
    keeps_64_bits = programs.is_graph(program) or programs.is_pytorch(program, made)
    for text in texts or ():
        name, _, value = ("", "", text) if Path(text).is_file() else text.partition("=")
        name, value = (name, value) if value else ("", text)
        found = {name: argument(value)} if name or not _is_archive(value) else _arrays_in(value)
        for key, x in found.items():
            # The values of an integer array are checked later.
            is_checked = isinstance(x, np.ndarray) and not jnp.issubdtype(x.dtype, jnp.inexact)
            if not (is_checked or keeps_64_bits):
                refuse_narrowing(text, x.dtype)
            if key in kwargs:
                raise ValueError(f"--arg gives {key} twice")
            kwargs.update({key: x}) if key else args.append(x)
    return args, kwargs


def _is_archive(file: str) -> bool:
    return file.lower().endswith(".npz")


def _arrays_in(file: str) -> dict[str, np.ndarray]:
    # NumPy saves bfloat16 without its name.
    found = formats.tensors(Path(file), formats.Hints(jnp.dtype("bfloat16")))
    return {k: np.array(x.mapped(), x.dtype.newbyteorder("=")) for k, x in found.items()}


def made_by(reference: str | None, stack: contextlib.ExitStack) -> tuple[Any, ...]:
    if reference is None:
        return ()
    make = load(reference, stack)
    with users_code(reference):
        made = make()
    return made if type(made) is tuple else (made,)


def refuse_narrowing(text: str, dtype: Any) -> None:
    if isinstance(dtype, np.dtype) and dtypes.is_wide(dtype) and not jax.enable_x64.value:
        raise ValueError(f"--arg {text!r}: JAX would narrow {dtype} to 32 bits: add --x64")


def program(reference: str, stack: contextlib.ExitStack) -> Any:
    """A function, or the path of an ONNX file."""
    if not programs.is_onnx_path(reference):
        return load(reference, stack)
    if not Path(reference).is_file():
        raise ValueError(f"{reference}: no such file")
    try:
        loading.import_onnx()
    except ImportError as error:
        raise ValueError(str(error)) from None
    return Path(reference)


def load(reference: str, stack: contextlib.ExitStack) -> Callable[..., Any]:
    place, _, name = reference.rpartition(":")
    if not place or not name:
        raise ValueError(f"{reference!r}: name a file and a function, as in model.py:train_step")
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise ValueError(f"{place}: no such file")
    folder = str(Path(place).resolve().parent if is_file else Path.cwd())
    sys.path.insert(0, folder)  # as Python does for a script, so that it finds its neighbours
    stack.callback(sys.path.remove, folder)
    with users_code(f"{place} cannot be imported"):
        members = runpy.run_path(place) if is_file else vars(importlib.import_module(place))
    head, *attributes = name.split(".")
    if head not in members:
        functions = [key for key, value in members.items() if callable(value)]
        raise ValueError(f"{place}: {names.unknown('function', head, functions)}")
    with users_code(reference):
        found = functools.reduce(getattr, attributes, members[head])
    if not callable(found):
        raise ValueError(f"{reference} is not a function: its type is {type(found).__name__}")
    return found


@contextlib.contextmanager
def users_code(failure: str, ours: str | None = None) -> Iterator[None]:
    """Keep its prints out of the report, and make whatever it raises one line.

    An error that starts with `ours` is the tool's own, and is not blamed on that code.
    """
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        if isinstance(error, UnsupportedGraphError):  # which lists every cause
            raise
        cause = str(error).strip().partition("\n")[0]
        if ours and cause.startswith(ours):
            raise ValueError(cause) from None
        raise ValueError(f"{failure}: {type(error).__name__}: {cause}") from None
