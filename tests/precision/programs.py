"""Generated programs that treat each row of a batch alone, sound or with one planted fault."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from jax import lax

ROWS, WIDTH = 8, 32  # one shape, so that the programs share their compiled ops


def _norm(x, w):
    wide = x.astype("float32")
    centred = wide - wide.mean(-1, keepdims=True)
    return (centred * lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-5)).astype(x.dtype)


SOUND = {
    "linear": lambda x, w: x @ w,
    "gelu": lambda x, w: jax.nn.gelu(x),
    "relu": lambda x, w: jax.nn.relu(x @ w),
    "gate": lambda x, w: jax.nn.sigmoid(x @ w) * x,
    "residual": lambda x, w: x + jnp.tanh(x @ w),
    "leaky": lambda x, w: jnp.where(x > 0, x, 0.1 * x),
    "norm": _norm,
    "softmax": lambda x, w: jax.nn.softmax(3 * x @ w) * 8,
}
ENDINGS = {
    "rows": lambda x: x,
    "logarithms": jax.nn.log_softmax,
    "variances": lambda x: jnp.var(x, -1, keepdims=True),
}


def _one_pass_norm(x):
    y = x + 4 / float(jnp.finfo(x.dtype).eps) ** 0.5
    variance = (y * y).mean(-1, keepdims=True) - y.mean(-1, keepdims=True) ** 2
    return x * (1 + jnp.abs(variance))


def _overflowing_norm(x):
    y = x * float(np.sqrt(jnp.finfo(x.dtype).max)) * 4
    return y / jnp.sqrt((y * y).sum(-1, keepdims=True))


def _coarse_angles(x):
    angles = jnp.arange(9000, 9000 + WIDTH).astype("bfloat16") * 0.37
    return x * jnp.cos(angles).astype(x.dtype)


FAULTS = {"cancellation": _one_pass_norm, "overflow": _overflowing_norm, "angles": _coarse_angles}


@dataclass(frozen=True)
class Program:
    stages: tuple[str, ...]
    fault: str | None
    ending: str
    dtype: str
    seed: int

    def __call__(self, x, w):
        for stage in self.stages:
            x = SOUND[stage](x, w)
        if self.fault:
            x = FAULTS[self.fault](_norm(x, w))
        return ENDINGS[self.ending](x)

    def arguments(self):
        rng = np.random.default_rng(self.seed)
        x, w = rng.normal(size=(ROWS, WIDTH)), rng.normal(size=(WIDTH, WIDTH)) / WIDTH**0.5
        return x.astype(jnp.dtype(self.dtype)), w.astype(jnp.dtype(self.dtype))


def programs(faults=(None, *FAULTS)):
    return st.builds(
        Program,
        st.lists(st.sampled_from(list(SOUND)), min_size=1, max_size=4).map(tuple),
        st.sampled_from(faults),
        st.sampled_from(list(ENDINGS)),
        st.sampled_from(["bfloat16", "float16", "float32"]),
        st.integers(0, 2**32 - 1),
    )
