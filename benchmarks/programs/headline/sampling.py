"""Simulation by random draws."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program

__all__ = ["predictive"]


def predictive() -> Program:
    """A histogram of 2,000 prior predictive draws in NumPyro: gamma, beta, Dirichlet, Poisson"""
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import Predictive

    def model(days: Array, prices: Array) -> None:
        shares = numpyro.sample("shares", dist.Dirichlet(jnp.full(len(prices), 2.0)))
        with numpyro.plate("shops", len(days)):
            visits = numpyro.sample("visits", dist.Gamma(5.0, 0.5))
            conversion = numpyro.sample("conversion", dist.Beta(2.0, 8.0))
            sales = numpyro.sample("sales", dist.Poisson(days * visits * conversion))
        numpyro.deterministic("revenue", sales * (shares @ prices))

    def simulate(key: Array, days: Array, prices: Array) -> tuple[Array, Array]:
        revenue = Predictive(model, num_samples=2000)(key, days, prices)["revenue"]
        return jnp.histogram(revenue, bins=50, range=(0, 1000))[0], revenue.mean(axis=0)

    rng = np.random.default_rng(0)
    days, prices = rng.integers(1, 15, 20), rng.uniform(5, 20, 5)
    return simulate, jax.random.key(0), days.astype(np.float32), prices.astype(np.float32)
