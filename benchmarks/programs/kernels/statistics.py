"""Statistics and finance."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm

from benchmarks.programs import Program

__all__ = ["hmm", "options", "quantiles", "survival"]


def quantiles() -> Program:
    """A fan chart: five quantiles of 4,000 simulated prices on each of 250 days"""

    def fan(key: Array, drift: Array, volatility: Array) -> Array:
        returns = drift - volatility**2 / 2 + volatility * jax.random.normal(key, (4000, 250))
        prices = 100 * jnp.exp(jnp.cumsum(returns, axis=1))
        return jnp.quantile(prices, jnp.array([0.05, 0.25, 0.5, 0.75, 0.95]), axis=0)

    return fan, jax.random.key(0), np.float32(2e-4), np.float32(0.012)


def survival() -> Program:
    """Cox's partial likelihood for 100,000 patients, with its gradient"""

    def loss(coefficients: Array, covariates: Array, times: Array, observed: Array) -> Array:
        latest_first = jnp.argsort(-times)
        risk, observed = (covariates @ coefficients)[latest_first], observed[latest_first]
        return -jnp.sum((risk - lax.cumlogsumexp(risk)) * observed) / observed.sum()

    rng = np.random.default_rng(0)
    covariates = rng.standard_normal((100_000, 16), np.float32)
    truth, guess = 0.2 * rng.standard_normal((2, 16), np.float32)
    times = rng.exponential(np.exp(-covariates @ truth)).astype(np.float32)
    return jax.value_and_grad(loss), guess, covariates, times, rng.random(len(times)) < 0.7


def options() -> Program:
    """Black-Scholes prices and deltas of 500,000 calls, with `jax.scipy.stats`"""

    def call(spot: Array, strike: Array, years: Array, sigma: Array, rate: float = 0.03) -> Array:
        spread = sigma * jnp.sqrt(years)
        d1 = (jnp.log(spot / strike) + (rate + sigma**2 / 2) * years) / spread
        return spot * norm.cdf(d1) - strike * jnp.exp(-rate * years) * norm.cdf(d1 - spread)

    rng = np.random.default_rng(0)
    ranges = (80, 120), (60, 140), (0.1, 2), (0.1, 0.5)
    return jax.vmap(jax.value_and_grad(call)), *(rng.uniform(a, b, 500_000) for a, b in ranges)


def hmm() -> Program:
    """The gradient of a 3-state hidden Markov model's likelihood, over 20,000 steps"""

    def log_likelihood(parameters: tuple[Array, Array], observations: Array) -> Array:
        logits, means = parameters
        transitions = jax.nn.log_softmax(logits)

        def forward(alpha: Array, emission: Array) -> tuple[Array, Array]:
            alpha = logsumexp(alpha[:, None] + transitions, axis=0) + emission
            evidence = logsumexp(alpha)
            return alpha - evidence, evidence

        emissions = norm.logpdf(observations[:, None], means)
        return lax.scan(forward, jnp.full(3, -jnp.log(3.0)), emissions)[1].sum()

    parameters = 2 * np.eye(3, dtype=np.float32), np.array([-1, 0, 2], np.float32)
    observations = 1.5 * np.random.default_rng(0).standard_normal(20_000, np.float32)
    return jax.value_and_grad(log_likelihood), parameters, observations
