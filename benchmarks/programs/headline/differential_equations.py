"""Differential equations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.signal import convolve2d

from benchmarks.programs import Program

__all__ = ["gray_scott", "neural_ode", "sde"]


def neural_ode() -> Program:
    """The gradient of a diffrax and Equinox neural ODE, for 256 trajectories of 100 times"""
    import diffrax
    import equinox as eqx

    network = eqx.nn.MLP(2, 2, 64, 2, activation=jax.nn.softplus, key=jax.random.key(0))
    weights, structure = eqx.partition(network, eqx.is_array)

    def loss(weights: Any, times: Array, paths: Array) -> Array:
        field = eqx.combine(weights, structure)

        def solve(start: Array) -> Array:
            return diffrax.diffeqsolve(
                diffrax.ODETerm(lambda t, y, args: field(y)),
                diffrax.Tsit5(),
                t0=times[0],
                t1=times[-1],
                dt0=times[1] - times[0],
                y0=start,
                stepsize_controller=diffrax.PIDController(rtol=1e-3, atol=1e-6),
                saveat=diffrax.SaveAt(ts=times),
            ).ys

        return jnp.mean((jax.vmap(solve)(paths[:, 0]) - paths) ** 2)

    times = np.linspace(0, 10, 100, dtype=np.float32)
    starts = np.random.default_rng(0).uniform(-1, 1, (256, 1, 2)) @ [1, 1j]
    spirals = starts * np.exp((1j - 0.1) * times)
    paths = np.stack([spirals.real, spirals.imag], axis=-1, dtype=np.float32)
    return jax.value_and_grad(loss), weights, times, paths


def sde() -> Program:
    """256 paths of a noisy damped oscillator in diffrax, by 100 Euler-Maruyama steps"""
    import diffrax

    def drift(t: Array, y: Array, args: None) -> Array:
        return jnp.stack([y[1], -jnp.sin(y[0]) - 0.5 * y[1]])

    def diffusion(t: Array, y: Array, args: None) -> Array:
        return jnp.array([0.0, 0.3])

    def solve(key: Array, start: Array) -> Array:
        noise = diffrax.VirtualBrownianTree(0, 5, tol=1e-3, shape=(), key=key)
        terms = diffrax.MultiTerm(diffrax.ODETerm(drift), diffrax.ControlTerm(diffusion, noise))
        saveat = diffrax.SaveAt(ts=jnp.linspace(0, 5, 21))
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 0, 5, 0.05, start, saveat=saveat).ys

    def ensemble(key: Array, start: Array) -> tuple[Array, Array]:
        paths = jax.vmap(solve, (0, None))(jax.random.split(key, 256), start)
        return paths.mean(axis=0), paths.std(axis=0)

    return ensemble, jax.random.key(0), np.array([1, 0], np.float32)


def gray_scott() -> Program:
    """100 steps of Gray-Scott reaction and diffusion on a 128 x 128 grid, by `convolve2d`"""
    laplacian = jnp.array([[0.05, 0.2, 0.05], [0.2, -1, 0.2], [0.05, 0.2, 0.05]])
    feed, kill = 0.055, 0.062

    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        u, v = state
        reaction = u * v**2
        du = convolve2d(u, laplacian, mode="same") - reaction + feed * (1 - u)
        dv = 0.5 * convolve2d(v, laplacian, mode="same") + reaction - (feed + kill) * v
        return (u + du, v + dv), None

    def simulate(u: Array, v: Array) -> tuple[Array, Array]:
        return lax.scan(step, (u, v), length=100)[0]

    v = 0.02 * np.random.default_rng(0).random((128, 128), np.float32)
    v[54:74, 54:74] += 0.5
    return simulate, 1 - v, v
