"""Recurrent layers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax.numpy as jnp
from jax import Array, lax

from jaxops.frontends.onnx.ops import activations as known
from jaxops.frontends.onnx.ops.table import Flag, op
from jaxops.ops.elementwise.hyperbolic import tanh

Activation = Callable[[Array], Array]
State = tuple[Array, ...]

# Each with the defaults of its alpha and beta, if it takes them.
_ACTIVATIONS: dict[str, tuple[Any, ...]] = {
    "relu": (known.relu,),
    "tanh": (tanh,),
    "sigmoid": (known.sigmoid,),
    "softsign": (known.softsign,),
    "softplus": (known.softplus,),
    "affine": (lambda x, alpha, beta: alpha * x + beta, 1.0, 0.0),
    "scaledtanh": (lambda x, alpha, beta: alpha * tanh(beta * x), 1.0, 1.0),
    "hardsigmoid": (known.hard_sigmoid, 0.2, 0.5),
    "leakyrelu": (known.leaky_relu, 0.01),
    "thresholdedrelu": (known.thresholded_relu, 1.0),
    "elu": (known.elu, 1.0),
}


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    """Only a function that takes an alpha or a beta uses one up."""
    given, functions = {"alpha": iter(alphas), "beta": iter(betas)}, []
    for name in names:
        function, *defaults = _ACTIVATIONS[name.lower()]
        taken = {k: next(given[k], default) for k, default in zip(given, defaults, strict=False)}
        functions.append(functools.partial(function, **taken))
    return list(functions)


def _layer(name: str, usual: tuple[str, ...]) -> Callable[[Any], None]:
    """Enter a layer, given its cell: the next state from the last, and `x @ w.T + bias`."""

    def objection(node: Any, _: Any) -> str | None:
        names = node.get("activations", usual * 2)
        needed = len(usual) * (2 if node["direction"] == "bidirectional" else 1)
        if len(names) < needed or any(k.lower() not in _ACTIVATIONS for k in names):
            return f"with activations={list(names)} is not implemented"
        return None

    def register(cell: Any) -> None:
        @op(name, objection=objection)
        def rule(
            x: Array,
            w: Array,
            r: Array,
            bias: Any = None,
            lengths: Any = None,
            h: Any = None,
            c: Any = None,
            peepholes: Any = None,
            *,
            direction: Literal["forward", "reverse", "bidirectional"],
            activations: Sequence[str] = usual * 2,
            activation_alpha: Sequence[float] = (),
            activation_beta: Sequence[float] = (),
            clip: float | None = None,
            hidden_size: int = 0,
            input_forget: Flag = 0,
            layout: Flag = 0,
            linear_before_reset: int = 0,
        ) -> tuple[Array, ...]:
            if layout:
                x = x.swapaxes(0, 1)
                h, c = (a if a is None else a.swapaxes(0, 1) for a in (h, c))
            if len(w) != (2 if direction == "bidirectional" else 1):
                raise ValueError(f"it is {direction}, and has weights for {len(w)} directions.")
            zeros = jnp.zeros((len(w), x.shape[1], r.shape[2]), x.dtype)
            initial = [zeros if a is None else a for a in (h, c)][: 2 if name == "LSTM" else 1]
            bias = jnp.zeros((len(w), 2 * w.shape[1]), x.dtype) if bias is None else bias
            functions = _activations(activations, activation_alpha, activation_beta)
            runs = []
            for i in range(len(w)):
                input_bias, state_bias = jnp.split(bias[i], 2)
                step = functools.partial(
                    cell,
                    r=r[i],
                    bias=state_bias,
                    functions=functions[i * len(usual) :][: len(usual)],
                    limit=lambda a: a if clip is None else jnp.clip(a, -clip, clip),
                    variant=input_forget or linear_before_reset,
                    peepholes=None if peepholes is None else peepholes[i],
                )
                state, backward = tuple(a[i] for a in initial), i == 1 or direction == "reverse"
                runs.append(_unroll(step, state, x @ w[i].T + input_bias, lengths, backward))
            sequences, *last = zip(*runs, strict=True)
            y = jnp.stack(sequences, 1)
            return jnp.moveaxis(y, 2, 0) if layout else y, *(jnp.stack(a, layout) for a in last)

    return register


def _unroll(step: Any, state: State, xs: Array, lengths: Any, backward: bool) -> State:
    """Past the end of its sequence, a row keeps its state and gives zeros."""

    def one(state: State, now: tuple[Array, Array]) -> tuple[State, Array]:
        time, x = now
        new = step(x, *state)
        if lengths is None:
            return new, new[0]
        live = (time < lengths)[:, None]
        kept = tuple(jnp.where(live, a, b) for a, b in zip(new, state, strict=True))
        return kept, jnp.where(live, new[0], 0)

    state, ys = lax.scan(one, state, (jnp.arange(len(xs), dtype=jnp.int32), xs), reverse=backward)
    return ys, *state


@_layer("RNN", ("Tanh",))
def _plain(
    x: Array, h: Array, *, r: Array, bias: Array, functions: Any, limit: Any, **_: Any
) -> State:
    return (functions[0](limit(x + h @ r.T + bias)),)


@_layer("GRU", ("Sigmoid", "Tanh"))
def _gated(
    x: Array, h: Array, *, r: Array, bias: Array, functions: Any, limit: Any, variant: int, **_: Any
) -> State:
    """The variant resets after the product."""
    (f, g), n = functions, 2 * h.shape[1]
    update, reset = jnp.split(f(limit(x[:, :n] + h @ r[:n].T + bias[:n])), 2, 1)
    past = reset * (h @ r[n:].T + bias[n:]) if variant else (reset * h) @ r[n:].T + bias[n:]
    return ((1 - update) * g(limit(x[:, n:] + past)) + update * h,)


@_layer("LSTM", ("Sigmoid", "Tanh", "Tanh"))
def _long_short(
    x: Array,
    h: Array,
    c: Array,
    *,
    r: Array,
    bias: Array,
    functions: Any,
    limit: Any,
    variant: int,
    peepholes: Any,
) -> State:
    """The variant forgets as much as it lets in."""
    f, g, last = functions
    *gates, new = jnp.split(x + h @ r.T + bias, 4, 1)

    def gate(i: int, c: Array) -> Array:
        return f(
            limit(gates[i] if peepholes is None else gates[i] + peepholes.reshape(3, -1)[i] * c)
        )

    entering = gate(0, c)
    c = (1 - entering if variant else gate(2, c)) * c + entering * g(limit(new))
    return gate(1, c) * last(c), c
