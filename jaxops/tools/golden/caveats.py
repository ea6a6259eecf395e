"""Why a wrong kernel could pass a golden, or a right one fail. Each text follows "FILE is"."""

import jax.numpy as jnp
import numpy as np

from jaxops.comparison.criteria import Criteria
from jaxops.comparison.pairs import Pair, Pairing, judge
from jaxops.core import dtypes
from jaxops.opinfo.errors import quietly, widest
from jaxops.tools.golden.calls import KernelCall

ALL_ZERO = "all zero, so a wrong kernel may pass. Try special values, or another range or axis"
CONSTANT = "constant, so a wrong kernel may pass. Try special values, or another range or axis"
NOT_FINITE = (
    "mostly NaN or infinite, so a wrong kernel may pass. Try special values, or another range or "
    "axis"
)
IDLE = (
    "so near to {} that a kernel which writes that passes. Try another range or a tighter standard"
)
ROUNDED = (
    "missed by the function itself in its own dtypes, and so by any kernel that rounds where it "
    "does. `jaxops drift` finds the step. Widen it, or give another standard"
)
TIED = (
    "one of several right results: an extreme is tied, and its gradient is shared equally. A "
    "kernel that gives it all to one element will fail"
)
WRAPPED = (
    "cast from values that the integer type cannot hold. They wrap as in NumPy on x86-64, and a "
    "kernel that saturates will fail. Give a range that fits, and no special values"
)


def too_easy(call: KernelCall, golden: np.ndarray, criteria: Criteria) -> str | None:
    with quietly():
        if not golden.any():
            return ALL_ZERO
        if np.isfinite(golden).mean() < 0.5:
            return NOT_FINITE
        if (golden.size > 1 or golden.dtype == np.bool_) and (golden == golden.flat[0]).all():
            return CONSTANT
    idle = {f"the input {name}": x for name, x in call.inputs.items()}
    for what, x in {"zero": np.zeros_like(golden), **idle}.items():
        alike = (x.dtype, x.shape) == (golden.dtype, golden.shape)
        if alike and _differs(golden, x) and _passes(golden, x, criteria):
            return IDLE.format(what)
    return None


def too_hard(
    call: KernelCall, golden: np.ndarray, criteria: Criteria, own: np.ndarray | None
) -> str | None:
    """`own` is the function's result in its own dtypes."""
    if own is not None and _differs(golden, own) and not _passes(golden, own, criteria):
        return ROUNDED
    if call.info and call.info.name == "astype" and dtypes.kind(golden.dtype) == "integer":
        (x,), limits = call.inputs.values(), jnp.iinfo(golden.dtype)
        if dtypes.kind(x.dtype) in ("floating", "complex"):
            with quietly():
                whole = np.trunc(widest(x).real)
            if not ((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all():
                return WRAPPED
    return None


def _differs(golden: np.ndarray, x: np.ndarray) -> bool:
    with quietly():
        return bool(((golden != x) & ((golden == golden) | (x == x))).any())


def _passes(golden: np.ndarray, x: np.ndarray, criteria: Criteria) -> bool:
    return judge(Pairing({"": Pair(golden, x, criteria)})).passed
