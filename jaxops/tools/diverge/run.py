"""`diverge` and `record`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxops.tensorfiles.pytorch import is_tensor, to_numpy
from jaxops.tools.diverge import jax_layers, rows
from jaxops.tools.diverge.judging import Judgement
from jaxops.tools.diverge.port import Port
from jaxops.tools.diverge.recording import Recording
from jaxops.tools.diverge.report import Divergence
from jaxops.tools.drift.measures import default_tolerance

Recorded = Recording | str | os.PathLike[str]


def record(fn_or_module: Callable[..., Any]) -> Callable[..., Recording]:
    """Keep the intermediates of a run, so that `diverge` can compare them on another machine.

    Args:
        fn_or_module: A `torch.nn.Module`, of which each module's output is kept, or a JAX function,
            of which each value is kept that outlives its source line.

    Returns:
        A function that takes the arguments of `fn_or_module`, and returns a `Recording`.

    >>> recording = jaxops.record(jnp.tanh)(jnp.ones(3))
    >>> jaxops.diverge(recording, jaxops.tanh)(jnp.ones(3)).first is None
    True
    """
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
) -> Callable[..., Divergence]:
    """Find the first layer of `golden` that its port `actual` fails to reproduce.

    Each layer's output is found among the port's intermediates by value, so names need not match.

    Args:
        golden: A `torch.nn.Module`, a JAX function, a `Recording` or the path of one.
        actual: A JAX function, or a recording of one.
        golden_args: The arguments of `golden`, where they are not those of `actual`: a tuple, or a
            dict of keywords. Arrays are converted for PyTorch.

    Returns:
        A function that takes the arguments of `actual`, and returns a `Divergence`.

    >>> def exact(x):
    ...     return jax.nn.gelu(x, approximate=False)
    >>> print(f"{jaxops.diverge(exact, jax.nn.gelu)(jnp.linspace(-3, 3, 64)).first.error:.1g}")
    0.0002
    """
    golden, actual = _loaded("golden", golden), _loaded("actual", actual)
    if _is_torch(actual):
        raise TypeError("diverge: `actual` is a PyTorch module. Pass it first, as the golden.")
    if golden_args is not None and isinstance(golden, Recording):
        raise ValueError("diverge: a recording has run already, and takes no `golden_args`.")

    def diverged(*args: Any, **kwargs: Any) -> Divergence:
        own = (args, kwargs) if golden_args is None else _as_call(golden_args)
        recording = golden if isinstance(golden, Recording) else _recorded("diverge", golden, *own)
        with np.errstate(all="ignore"):
            port = Port(recording)
            if isinstance(actual, Recording):
                port.replay(actual)
            else:
                port.run(jax_layers.traced("diverge", actual, *_for_jax((args, kwargs))))
            return rows.report(recording, port, _judged(recording, port))

    return diverged


def _judged(golden: Recording, port: Port) -> Judgement:
    matches, returned = port.matcher.matches(), port.returned()
    epsilon = port.narrowed.epsilon
    found = Judgement(golden, matches, returned, epsilon, {})
    first = found.first
    # An ill-conditioned layer makes a small jump in a right port too. Float64 tells them apart.
    if first is None or not found.error(first) <= default_tolerance(found.epsilons[first]):
        return found
    roundings = port.roundings({match.found.key for match in found.matches if match})
    return Judgement(golden, matches, returned, epsilon, roundings)


def _loaded(role: str, given: Any) -> Any:
    if isinstance(given, str | os.PathLike):
        return Recording.load(given)
    if not (callable(given) or isinstance(given, Recording)):
        raise TypeError(
            f"diverge: `{role}` is a {type(given).__name__}. Pass a function, a module or a "
            "recording, and the arguments afterwards: `diverge(golden, actual)(x)`."
        )
    if _is_torch(getattr(given, "__self__", None)):
        raise TypeError(f"diverge: `{role}` is a method. Pass the PyTorch module itself.")
    return given


def _as_call(arguments: Any) -> tuple[Any, Any]:
    if isinstance(arguments, Mapping):
        return (), dict(arguments)
    return tuple(arguments) if isinstance(arguments, tuple | list) else (arguments,), {}


def _is_torch(x: Any) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].nn.Module)


def _recorded(tool: str, function: Any, args: Any, kwargs: Any) -> Recording:
    if _is_torch(function):
        from jaxops.tools.diverge import torch_layers  # PyTorch is an extra

        return torch_layers.record(function, args, kwargs)
    return jax_layers.record(jax_layers.traced(tool, function, *_for_jax((args, kwargs))))


def _for_jax(arguments: Any) -> Any:
    if not any(map(is_tensor, jax.tree.leaves(arguments))):
        return arguments
    return jax.tree.map(lambda x: to_numpy(x).copy() if is_tensor(x) else x, arguments)
