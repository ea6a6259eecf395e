"""Whole computations and their gradients, in `jnp` and jaxops: `python -m benchmarks.pipelines`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import typer
from jax import Array

import jaxops
from benchmarks.timing import race, save


def great_circles(xp: Any, start: Array, end: Array) -> Array:
    """The total length of routes between points of latitude and longitude, by the haversine."""
    half = xp.sin((end - start) / 2) ** 2
    h = half[0] + xp.cos(start[0]) * xp.cos(end[0]) * half[1]
    return (2 * xp.asin(xp.sqrt(h))).sum()


def rotary(xp: Any, x: Array, positions: Array) -> Array:
    """Rotary embeddings and a soft cap. Every head reuses the angles, which fusion must respect."""
    half = x.shape[-1] // 2
    angles = positions[:, None] * xp.pow(10_000.0, -jnp.arange(half) / half)
    sin, cos, a, b = xp.sin(angles), xp.cos(angles), x[..., :half], x[..., half:]
    return xp.tanh(a * cos - b * sin).sum() + xp.tanh(a * sin + b * cos).sum()


def rivals(pipeline: Callable[..., Array], *data: np.ndarray) -> dict[str, Callable[[], Any]]:
    arrays = [jnp.asarray(x, jnp.float32) for x in data]
    return {
        name: partial(jax.jit(jax.value_and_grad(partial(pipeline, xp))), *arrays)
        for name, xp in (("jaxops", jaxops), ("jax", jnp))
    }


def contests() -> dict[str, dict[str, Callable[[], Any]]]:
    rng = np.random.default_rng(0)
    return {
        "great circles, 2^20 routes": rivals(great_circles, *rng.uniform(-1.5, 1.5, (2, 2, 2**20))),
        "rotary, 16 x 1024 x 64": rivals(rotary, rng.normal(size=(16, 1024, 64)), np.arange(1024)),
    }


def main(record: Annotated[bool, typer.Option(help="Keep the figures.")] = False) -> None:
    for name, calls in contests().items():
        ms = {rival: 1000 * seconds for rival, seconds in race(calls).items()}
        print(f"{name}: jaxops {ms['jaxops']:.3g} ms, jax {ms['jax']:.3g} ms")
        if record:
            save("pipelines", {name: ms})


if __name__ == "__main__":
    typer.run(main)
