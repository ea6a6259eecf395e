"""Biology, through diffrax and NumPyro."""

from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array, lax
from numpyro.infer import SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal

from benchmarks.programs import Program

__all__ = ["counts", "repressilator"]


def repressilator() -> Program:
    """An adaptive diffrax solve of a three-gene oscillator, for 512 sets of parameters"""

    def rates(_: Any, state: Array, parameters: Any) -> Array:
        (mrna, protein), (alpha, beta, hill) = state, parameters
        transcription = alpha / (1 + jnp.roll(protein, 1) ** hill) + alpha / 1000
        return jnp.stack([transcription - mrna, beta * (mrna - protein)])

    def solve(*parameters: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(rates),
            diffrax.Tsit5(),
            t0=0.0,
            t1=30.0,
            dt0=0.01,
            y0=jnp.array([[1.0, 1.0, 1.0], [2.0, 1.0, 3.0]]),
            args=parameters,
            stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-8),
        ).ys

    rng = np.random.default_rng(0)
    ranges = (50, 250), (0.2, 2), (1.8, 2.6)
    return jax.vmap(solve), *(rng.uniform(a, b, 512) for a, b in ranges)


def counts() -> Program:
    """20 steps of NumPyro's SVI for a negative binomial regression of 50,000 counts"""

    def model(x: Array, y: Array) -> None:
        intercept = numpyro.sample("intercept", dist.Normal(0, 2))
        slopes = numpyro.sample("slopes", dist.Normal(0, 1).expand([x.shape[1]]).to_event(1))
        concentration = numpyro.sample("concentration", dist.Gamma(2, 0.5))
        with numpyro.plate("cells", len(y)):
            mean = jnp.exp(intercept + x @ slopes)
            numpyro.sample("y", dist.NegativeBinomial2(mean, concentration), obs=y)

    rng = np.random.default_rng(0)
    x = rng.standard_normal((50_000, 8), np.float32)
    y = rng.negative_binomial(4, 4 / (4 + np.exp(1 + x @ rng.normal(0, 0.2, 8)))).astype(np.int32)
    guide = AutoNormal(model, init_loc_fn=numpyro.infer.init_to_mean)
    svi = SVI(model, guide, numpyro.optim.Adam(0.02), Trace_ELBO())

    def fit(state: Any, x: Array, y: Array) -> Any:
        state, losses = lax.scan(lambda state, _: svi.update(state, x, y), state, length=20)
        return svi.get_params(state), losses

    return fit, svi.init(jax.random.key(0), x, y), x, y
