"""Routes and runs an op in one dtype, and holds the result against its reference."""

from contextlib import nullcontext
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxops.opinfo import samples
from jaxops.opinfo.errors import errors
from jaxops.opinfo.info import OpInfo
from jaxops.policy.routes import Engine, UnsupportedError
from jaxops.policy.targets import route, target


@dataclass(frozen=True)
class Outcome:
    op: str
    dtype: str
    engine: Engine
    backend: str | None
    passed: bool
    max_ulp: float | None = None
    """In the unit of the op's measure, or None where nothing ran."""
    bound: float | None = None


def check(info: OpInfo, dtype: str, count: int) -> Outcome:
    """Under the active target. A refused dtype passes if the call does raise."""
    found = route(info.name, dtype)
    batches = samples.batches(info, dtype, count)
    # A sample may have another chip's convention, which the target would refuse.
    any_chip = info.op.conventions and found.engine is not Engine.REFUSED
    with jax.enable_x64(True), target(None) if any_chip else nullcontext():
        try:
            results = [info.sample(*operands) for operands in batches]
        except UnsupportedError:
            return Outcome(info.name, dtype, found.engine, None, found.engine is Engine.REFUSED)
        worst = max(float(errors(info, *pair).max()) for pair in zip(batches, results, strict=True))
    limit = info.bound(results[0].dtype)
    right = worst <= limit and results[0].dtype == info.result(jnp.dtype(dtype))
    passed = right and found.engine is not Engine.REFUSED
    return Outcome(info.name, dtype, found.engine, str(found.backend), passed, worst, limit)
