"""Bayesian inference."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.stats import norm

from benchmarks.programs import Program

__all__ = ["hmc", "nuts", "smc", "svi"]


def _classification(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, features), np.float32)
    logits = x @ rng.normal(0, 0.5, features)
    return x, (rng.logistic(size=rows) < logits).astype(np.float32)


def _log_prior(weights: Array) -> Array:
    return norm.logpdf(weights).sum()


def _log_likelihood(x: Array, y: Array, weights: Array) -> Array:
    logits = x @ weights
    return jnp.sum(y * logits - jnp.logaddexp(0, logits))


def nuts() -> Program:
    """40 draws of NumPyro's NUTS for a regression of 1,000 homes, with 85 county intercepts"""
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import NUTS, init_to_value

    def model(county: Array, floor: Array, radon: Array) -> None:
        mean = numpyro.sample("mean", dist.Normal(0, 5))
        spread = numpyro.sample("spread", dist.HalfNormal(1))
        with numpyro.plate("counties", 85):
            intercept = numpyro.sample("intercept", dist.Normal(mean, spread))
        slope = numpyro.sample("slope", dist.Normal(0, 5))
        noise = numpyro.sample("noise", dist.HalfNormal(1))
        with numpyro.plate("homes", len(radon)):
            level = intercept[county] + slope * floor
            numpyro.sample("radon", dist.Normal(level, noise), obs=radon)

    def sample(key: Array, *data: Array) -> dict[str, Array]:
        guess = {"mean": 1.0, "spread": 1.0, "intercept": jnp.ones(85), "slope": 0.0, "noise": 1.0}
        # Adapting the step size would amplify rounding errors from draw to draw.
        kernel = NUTS(
            model,
            step_size=0.01,
            adapt_step_size=False,
            adapt_mass_matrix=False,
            init_strategy=init_to_value(values=guess),
        )

        def draw(state: Any, _: None) -> tuple[Any, Any]:
            state = kernel.sample(state, data, {})
            return state, state.z

        _, draws = lax.scan(draw, kernel.init(key, 0, None, data, {}), length=40)
        return jax.tree.map(lambda z: z.mean(axis=0), draws)

    rng = np.random.default_rng(0)
    county, floor = rng.integers(0, 85, 1000), rng.binomial(1, 0.2, 1000).astype(float)
    radon = rng.normal(rng.normal(1.5, 0.5, 85)[county] - 0.7 * floor, 0.75)
    return sample, jax.random.key(0), county, floor, radon


def svi() -> Program:
    """200 steps of NumPyro's SVI for a logistic regression of 5,000 rows and 20 features"""
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import SVI, Trace_ELBO
    from numpyro.infer.autoguide import AutoNormal

    def model(x: Array, y: Array) -> None:
        weights = numpyro.sample("weights", dist.Normal(0, 1).expand([x.shape[1]]).to_event(1))
        bias = numpyro.sample("bias", dist.Normal(0, 2))
        with numpyro.plate("rows", len(y)):
            numpyro.sample("y", dist.Bernoulli(logits=x @ weights + bias), obs=y)

    def fit(key: Array, x: Array, y: Array) -> tuple[Any, Array]:
        method = SVI(model, AutoNormal(model), numpyro.optim.Adam(0.02), Trace_ELBO())
        start = method.init(key, x, y)
        state, losses = lax.scan(lambda state, _: method.update(state, x, y), start, length=200)
        return method.get_params(state), losses

    return fit, jax.random.key(0), *_classification(5000, 20)


def hmc() -> Program:
    """16 chains of BlackJAX's HMC, 50 draws each, for a logistic regression of 1,000 rows"""
    import blackjax

    def sample(key: Array, starts: Array, x: Array, y: Array) -> tuple[Array, Array]:
        sampler = blackjax.hmc(
            lambda weights: _log_prior(weights) + _log_likelihood(x, y, weights),
            step_size=0.015,
            inverse_mass_matrix=jnp.ones(x.shape[1]),
            num_integration_steps=10,
        )

        def draw(states: Any, key: Array) -> tuple[Any, Array]:
            states, _ = jax.vmap(sampler.step)(jax.random.split(key, len(starts)), states)
            return states, states.position

        _, draws = lax.scan(draw, jax.vmap(sampler.init)(starts), jax.random.split(key, 50))
        return draws[10:].mean(axis=(0, 1)), draws[10:].std(axis=(0, 1))

    starts = 0.1 * np.random.default_rng(1).standard_normal((16, 10), np.float32)
    return sample, jax.random.key(0), starts, *_classification(1000, 10)


def smc() -> Program:
    """BlackJAX's tempered SMC: 1,000 particles and 8 temperatures, for a logistic regression"""
    import blackjax
    from blackjax.smc import extend_params, resampling

    def sample(key: Array, particles: Array, x: Array, y: Array) -> tuple[Array, Array]:
        moves = {
            "step_size": 0.05,
            "inverse_mass_matrix": jnp.ones(x.shape[1]),
            "num_integration_steps": 5,
        }
        sampler = blackjax.tempered_smc(
            _log_prior,
            partial(_log_likelihood, x, y),
            blackjax.hmc.build_kernel(),
            blackjax.hmc.init,
            extend_params(moves),
            resampling.systematic,
            num_mcmc_steps=1,
        )

        def cool(state: Any, stage: tuple[Array, Array]) -> tuple[Any, Array]:
            state, info = sampler.step(stage[0], state, stage[1])
            return state, info.log_likelihood_increment

        stages = jax.random.split(key, 8), jnp.geomspace(0.01, 1, 8)
        state, increments = lax.scan(cool, sampler.init(particles), stages)
        return state.weights @ state.particles, increments.sum()

    # In float32, a rounding error is enough to resample another particle.
    particles = np.random.default_rng(1).standard_normal((1000, 5))
    x, y = _classification(100, 5)
    return sample, jax.random.key(0), particles, x.astype(float), y.astype(float)
