"""`diverge` and `record`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxops.core.pytorch import is_module
from jaxops.frontends import programs
from jaxops.jaxpr.tracing import Application
from jaxops.tensorfiles.pytorch import for_jax
from jaxops.tools.diverge import jax_layers, padding, rows
from jaxops.tools.diverge.judging import Judgement
from jaxops.tools.diverge.pairing import Pairing
from jaxops.tools.diverge.port import Port, RecordedPort, TracedPort
from jaxops.tools.diverge.recording import Recording
from jaxops.tools.diverge.report import Divergence

Recorded = Recording | str | os.PathLike[str]


def record(fn_or_module: programs.Program) -> Callable[..., Recording]:
    """Keep the intermediates of a run, so that `diverge` can compare them on another machine.

    Args:
        fn_or_module: A `torch.nn.Module`, of which each module's output is kept, or a JAX function
            or an ONNX file, of which each value is kept that outlives its source line or node.

    Returns:
        A function that takes the arguments of `fn_or_module`, and returns a `Recording`.

    >>> recording = jaxops.record(jnp.tanh)(jnp.ones(3))
    >>> jaxops.diverge(recording, jaxops.tanh)(jnp.ones(3)).first is None
    True
    """
    fn_or_module = programs.loaded(fn_or_module)
    if not callable(fn_or_module):
        raise TypeError(
            f"record: takes a function or a module, not a {type(fn_or_module).__name__}"
        )
    return lambda *args, **kwargs: _recorded("record", fn_or_module, args, kwargs)


def diverge(
    golden: Callable[..., Any] | Recorded,
    actual: Callable[..., Any] | Recorded,
    *,
    golden_args: Any = None,
    mask: Any = None,
) -> Callable[..., Divergence]:
    """Find the first layer of `golden` that its port `actual` fails to reproduce.

    Each layer's output is found among the port's intermediates by value, so names need not match.

    Args:
        golden: A `torch.nn.Module`, a JAX function, an .onnx file, a `Recording` or its path.
        actual: Any of those too.
        golden_args: The arguments of `golden`, where they are not those of `actual`: a tuple, or a
            dict of keywords. Arrays are converted for PyTorch.
        mask: True at each position of the batch that counts, as an attention mask is. The padded
            rows of every layer are left out.

    Returns:
        A function that takes the arguments of `actual`, and returns a `Divergence`.

    >>> def exact(x):
    ...     return jax.nn.gelu(x, approximate=False)
    >>> print(f"{jaxops.diverge(exact, jax.nn.gelu)(jnp.linspace(-3, 3, 64)).first.error:.1g}")
    0.0002

    A PyTorch layer is the output of a module. A JAX layer is a value that outlives the line and
    module that made it. Two layers match if they have the same elements, after any reshape and
    after moving one axis. The port may also hold a layer in two or three parts, as one value for
    each example, or without its exact repeats. Results are paired by key, by position or else by
    value. Mask values, such as -1e9, are left out where both sides have one. A JAX port runs op by
    op. If it is jitted, its results are those of the compiled program.

    Limits:
        - A fault below the rounding noise is not seen, such as a wrong epsilon in a norm whose
          input is large.
        - A port that returns only some of the golden's results is judged on those, and what it
          does not compute is counted as unmatched.
        - A golden that is itself inaccurate, such as a one-pass variance, differs from an accurate
          port.
        - A layer whose heads or rows are ordered differently is unmatched, so a fault there may be
          blamed on the layer before it.
        - Only forward passes of PyTorch are recorded, and not those of scripted or compiled
          modules.
        - Every golden layer is held in memory, and a PyTorch port is copied once in float64.
    """
    golden, actual = _loaded("golden", golden), _loaded("actual", actual)
    if golden_args is not None and isinstance(golden, Recording):
        raise ValueError("diverge: a recording has run already, and takes no `golden_args`.")

    def diverged(*args: Any, **kwargs: Any) -> Divergence:
        own = (args, kwargs) if golden_args is None else _as_call(golden_args)
        recording = golden if isinstance(golden, Recording) else _recorded("diverge", golden, *own)
        counted = None if mask is None else padding.checked(for_jax(mask), recording)
        port = _port(actual, args, kwargs)
        with np.errstate(all="ignore"):
            judged = Judgement(pairing := Pairing(recording, port, counted))
            report = rows.report(pairing, judged)
            if report.first and mask is None:
                arguments = _named("", args, kwargs) | _named("the golden's ", *own)
                for words, guess in padding.guesses(arguments, recording, judged):
                    if Judgement(Pairing(recording, port, guess)).first is None:
                        return replace(report, padding=words)
            return report

    return diverged


def _port(actual: Any, args: Any, kwargs: Any) -> Port:
    if isinstance(actual, Recording):
        return RecordedPort(actual)
    if is_module(actual):
        from jaxops.tools.diverge import torch_layers  # PyTorch is an extra

        recording = torch_layers.record(actual, args, kwargs)
        return RecordedPort(recording, torch_layers.shadows(actual, args, kwargs, recording))
    subject = jax_layers.traced("diverge", actual, *for_jax((args, kwargs)))
    return TracedPort(subject, isinstance(actual, jax.stages.Wrapped))


def _named(prefix: str, args: Any, kwargs: Any) -> dict[str, Any]:
    application = Application(abs, *for_jax((args, kwargs)))
    return {prefix + name: x for name, x in zip(application.names, application.arrays, strict=True)}


def _loaded(role: str, given: Any) -> Any:
    if isinstance(given, str | os.PathLike) and not programs.is_onnx_path(given):
        return Recording.load(given)
    given = programs.loaded(given)
    if not (callable(given) or isinstance(given, Recording)):
        raise TypeError(
            f"diverge: `{role}` is a {type(given).__name__}. Pass a function, a module or a "
            "recording, and the arguments afterwards: `diverge(golden, actual)(x)`."
        )
    if is_module(getattr(given, "__self__", None)):
        raise TypeError(f"diverge: `{role}` is a method. Pass the PyTorch module itself.")
    return given


def _as_call(arguments: Any) -> tuple[Any, Any]:
    if isinstance(arguments, Mapping):
        return (), dict(arguments)
    return tuple(arguments) if isinstance(arguments, tuple | list) else (arguments,), {}


def _recorded(tool: str, function: Any, args: Any, kwargs: Any) -> Recording:
    if is_module(function):
        from jaxops.tools.diverge import torch_layers  # PyTorch is an extra

        return torch_layers.record(function, args, kwargs)
    return jax_layers.record(jax_layers.traced(tool, function, *for_jax((args, kwargs))))
