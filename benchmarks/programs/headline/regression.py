"""Regression and curve fitting."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program

__all__ = ["curve_fits", "light_curve"]


def light_curve() -> Program:
    """The gradient of a quasi-periodic tinygp process's marginal likelihood, at 800 times"""
    from tinygp import GaussianProcess, kernels

    def loss(logs: dict[str, Array], times: Array, flux: Array) -> Array:
        p = jax.tree.map(jnp.exp, logs)
        periodic = kernels.ExpSineSquared(p["period"], gamma=p["gamma"])
        kernel = p["variance"] * kernels.ExpSquared(p["scale"]) * periodic
        return -GaussianProcess(kernel, times, diag=p["noise"]).log_probability(flux)

    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 50, 800))
    flux = rng.normal(np.sin(2 * times) * np.cos(times / 10), 0.2)
    guess = {"variance": 1.0, "scale": 10.0, "period": 3.0, "gamma": 1.0, "noise": 0.05}
    return jax.value_and_grad(loss), jax.tree.map(np.log, guess), times, flux


def curve_fits() -> Program:
    """Optimistix's Levenberg-Marquardt fits of a Gaussian peak to 500 spectra of 100 points"""
    import optimistix as optx

    def residuals(parameters: Array, data: tuple[Array, Array]) -> Array:
        (height, centre, width, background), (x, y) = parameters, data
        return height * jnp.exp(-0.5 * ((x - centre) / width) ** 2) + background - y

    def fit(x: Array, y: Array) -> Array:
        solver = optx.LevenbergMarquardt(rtol=1e-8, atol=1e-8)
        guess = jnp.array([y.max(), x[y.argmax()], 1, 0])
        return optx.least_squares(residuals, solver, guess, args=(x, y)).value

    rng = np.random.default_rng(0)
    x = np.linspace(-5, 5, 100)
    height, centre, width = (rng.uniform(a, b, (500, 1)) for a, b in [(1, 3), (-1, 1), (0.6, 1.4)])
    spectra = rng.normal(height * np.exp(-0.5 * ((x - centre) / width) ** 2) + 0.2, 0.05)
    return jax.vmap(fit, (None, 0)), x, spectra
