"""Programs that work on many small matrices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import logsumexp
from jax.scipy.stats import multivariate_normal

from benchmarks.programs import Program

__all__ = ["kalman", "mixture", "stresses"]


def kalman() -> Program:
    """A Kalman filter and its likelihood for 2,000 targets in a plane, over 50 steps"""
    motion, sensor, drift = jnp.eye(4) + jnp.eye(4, k=2), jnp.eye(2, 4), 0.01 * jnp.eye(4)

    def step(state: tuple[Array, Array], reading: tuple[Array, Array]) -> tuple[tuple, tuple]:
        (mean, covariance), (position, noise) = state, reading
        mean, covariance = motion @ mean, motion @ covariance @ motion.T + drift
        expected, spread = sensor @ mean, sensor @ covariance @ sensor.T + noise * jnp.eye(2)
        gain = jnp.linalg.solve(spread, sensor @ covariance).T
        mean, covariance = mean + gain @ (position - expected), covariance - gain @ spread @ gain.T
        return (mean, covariance), (mean, multivariate_normal.logpdf(position, expected, spread))

    def track(positions: Array, noises: Array) -> tuple[Array, Array]:
        _, (means, evidence) = lax.scan(step, (jnp.zeros(4), jnp.eye(4)), (positions, noises))
        return means, evidence.sum()

    rng = np.random.default_rng(0)
    noises = rng.uniform(0.1, 1, (2000, 50)).astype(np.float32)
    paths = 0.1 * rng.standard_normal((2000, 50, 2), np.float32).cumsum(1).cumsum(1)
    errors = np.sqrt(noises)[..., None] * rng.standard_normal(paths.shape, np.float32)
    return jax.vmap(track), paths + errors, noises


def mixture() -> Program:
    """The gradient of a 5-part Gaussian mixture's likelihood, for 20,000 stars with error bars"""

    def log_likelihood(parameters: tuple[Array, ...], velocities: Array, errors: Array) -> Array:
        logits, means, factors = parameters

        def of_star(velocity: Array, error: Array) -> Array:
            covariances = factors @ factors.mT + jnp.diag(error**2)
            densities = jax.vmap(multivariate_normal.logpdf, (None, 0, 0))
            return logsumexp(jax.nn.log_softmax(logits) + densities(velocity, means, covariances))

        return jax.vmap(of_star)(velocities, errors).mean()

    rng = np.random.default_rng(0)
    factors = np.eye(3, dtype=np.float32) + 0.2 * rng.standard_normal((5, 3, 3), np.float32)
    parameters = np.zeros(5, np.float32), rng.standard_normal((5, 3), np.float32), factors
    velocities = 2 * rng.standard_normal((20_000, 3), np.float32)
    errors = rng.uniform(0.1, 1, velocities.shape).astype(np.float32)
    return jax.value_and_grad(log_likelihood), parameters, velocities, errors


def stresses() -> Program:
    """Principal stresses and the greatest shear in 100,000 tetrahedra of a deformed solid"""

    def principal(rest: Array, moved: Array, lame: float = 1.2, shear: float = 0.8) -> tuple:
        deformation = (moved[1:] - moved[0]).T @ jnp.linalg.inv((rest[1:] - rest[0]).T)
        strain = (deformation.T @ deformation - jnp.eye(3)) / 2
        values = jnp.linalg.eigvalsh(lame * jnp.trace(strain) * jnp.eye(3) + 2 * shear * strain)
        return values, (values[-1] - values[0]) / 2

    rng = np.random.default_rng(0)
    jitter, displacement = rng.uniform(-0.1, 0.1, (2, 100_000, 4, 3)).astype(np.float32)
    rest = np.eye(4, 3, -1, np.float32) + jitter
    return jax.vmap(principal), rest, rest + displacement
