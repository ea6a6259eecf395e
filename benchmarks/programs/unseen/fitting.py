"""Bayesian inference, optimal transport and state-space models."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program

__all__ = ["latent_dynamics_em", "shape_barycentre", "stein_particles"]


def stein_particles() -> Program:
    """25 steps of BlackJAX's SVGD with 200 particles, for a Poisson regression of 500 rows"""
    import blackjax
    import optax

    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 10)).astype(np.float32)
    visits = rng.poisson(np.exp(features @ rng.normal(0, 0.2, 10))).astype(np.float32)
    start = rng.normal(0, 0.3, (200, 10)).astype(np.float32)

    def fit(start: Array, features: Array, visits: Array) -> Array:
        def log_density(weights: Array) -> Array:
            prior = jax.scipy.stats.norm.logpdf(weights).sum()
            log_rate = features @ weights
            return prior + jnp.sum(visits * log_rate - jnp.exp(log_rate))

        svgd = blackjax.svgd(jax.grad(log_density), optax.sgd(5e-4))
        state = svgd.init(start, {"length_scale": jnp.array(1.0)})
        return jax.lax.fori_loop(0, 25, lambda _, state: svgd.step(state), state).particles

    return fit, start, features, visits


def shape_barycentre() -> Program:
    """OTT's entropic Wasserstein barycentre of four shapes on a 64 x 64 grid"""
    from ott.geometry import grid
    from ott.problems.linear import barycenter_problem
    from ott.solvers.linear import discrete_barycenter

    x, y = np.meshgrid(*2 * [np.linspace(-1, 1, 64)])
    masks = [
        np.hypot(x + 0.4, y + 0.4) < 0.4,
        np.maximum(abs(x - 0.4), abs(y + 0.3)) < 0.35,
        abs(np.hypot(x, y - 0.2) - 0.5) < 0.1,
        abs(x - 0.2) + abs(y - 0.3) < 0.5,
    ]
    shapes = np.reshape(masks, (4, -1)).astype(np.float32) + 1e-4
    shapes /= shapes.sum(axis=1, keepdims=True)

    def blend(shapes: Array, weights: Array) -> Array:
        geometry = grid.Grid(grid_size=(64, 64), epsilon=5e-3)
        problem = barycenter_problem.FixedBarycenterProblem(geometry, shapes, weights)
        return discrete_barycenter.FixedBarycenter()(problem).histogram.reshape(64, 64)

    return blend, shapes, np.array([0.4, 0.3, 0.2, 0.1], np.float32)


def latent_dynamics_em() -> Program:
    """5 EM steps of dynamax's linear Gaussian model, 4 states and 10 outputs, over 1,000 times"""
    from dynamax.linear_gaussian_ssm import LinearGaussianSSM

    rng = np.random.default_rng(0)
    dynamics = 0.9 * np.linalg.qr(rng.normal(size=(4, 4)))[0]
    states = rng.normal(0, 0.4, (1000, 4))
    for t in range(1, 1000):
        states[t] += states[t - 1] @ dynamics
    recordings = states @ rng.normal(0, 0.5, (4, 10)) + rng.normal(size=(1000, 10))
    model = LinearGaussianSSM(state_dim=4, emission_dim=10)

    def fit(key: Array, recordings: Array) -> tuple[Array, Array, Array]:
        params, properties = model.initialize(key)
        params, history = model.fit_em(params, properties, recordings, num_iters=5, verbose=False)
        return params.dynamics.weights, params.emissions.weights, history

    return fit, jax.random.PRNGKey(0), recordings.astype(np.float32)
