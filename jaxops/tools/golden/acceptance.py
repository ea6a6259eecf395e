"""The standard that each output is held to."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from jaxops.comparison.criteria import Criteria, default_tolerance
from jaxops.opinfo.errors import widest
from jaxops.opinfo.info import OpInfo
from jaxops.tensorfiles.dtypes import is_inexact

_CANN_DTYPES = ("float16", "bfloat16", "float32", "complex64")


def criteria(golden: np.ndarray, info: OpInfo | None, asked: Criteria) -> Criteria:
    """With every tolerance spelt out, so that a later default does not change a stored standard."""
    chosen = asked.over(_default(golden, info))
    rule = chosen.rule(golden.dtype, golden.dtype)
    if chosen.standard is None and chosen.max_ulp is None:
        chosen = dataclasses.replace(chosen, rtol=rule.rtol, atol=rule.atol)
    return dataclasses.replace(chosen, allow=rule.allow)


def _default(golden: np.ndarray, info: OpInfo | None) -> Criteria:
    dtype = golden.dtype
    if not is_inexact(dtype) or (info and info.is_exact(dtype)):
        return Criteria(rtol=0, atol=0)
    if dtype.name in _CANN_DTYPES:
        usual = Criteria(standard="cann-mixed", allow=0)  # CANN's 1% would excuse a whole tail
    else:
        rtol, atol = default_tolerance(dtype, dtype)
        usual = Criteria(rtol=rtol, atol=atol)
    rule, sizes = usual.rule(dtype, dtype), np.abs(widest(golden))
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    if (
        not sizes.size
        or (typical := float(np.quantile(sizes, 0.75, method="higher"))) > 8 * rule.atol
    ):
        return usual
    # Zeros would pass for values as small as those of a softmax.
    limits = jnp.finfo(dtype)
    floor = float(limits.smallest_subnormal if limits.tiny > 1e-30 else limits.tiny)
    return Criteria(rtol=rule.rtol, atol=max(float(f"{rule.rtol * typical:.1e}"), floor))
