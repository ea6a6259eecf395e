"""Routes and runs an op in one dtype, and holds the result against its reference."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxops.ops.record import Op
from jaxops.policy.routes import Engine, UnsupportedError
from jaxops.policy.targets import route
from jaxops.verify import samples
from jaxops.verify.errors import bound, errors


@dataclass(frozen=True)
class Outcome:
    op: str
    dtype: str
    engine: Engine
    backend: str | None
    passed: bool
    max_ulp: float | None = None
    """None where nothing ran."""
    bound: float | None = None


def check(op: Op, dtype: str, count: int) -> Outcome:
    """Under the active target. A refused dtype passes if the call does raise."""
    found = route(op.name, dtype)
    batches = samples.batches(op, dtype, count)
    with jax.enable_x64(True):
        try:
            results = [op.sample(*operands) for operands in batches]
        except UnsupportedError:
            return Outcome(op.name, dtype, found.engine, None, found.engine is Engine.REFUSED)
        worst = max(float(errors(op, *pair).max()) for pair in zip(batches, results, strict=True))
    limit = bound(op, results[0].dtype)
    right = worst <= limit and results[0].dtype == op.result(jnp.dtype(dtype))
    passed = right and found.engine is not Engine.REFUSED
    return Outcome(op.name, dtype, found.engine, str(found.backend), passed, worst, limit)
