"""For users' own test suites. `jaxops.testing.strategies`, which needs Hypothesis, has the rest."""

from jaxops.testing.assertions import assert_close
from jaxops.testing.chips import each_soc

__all__ = ["assert_close", "each_soc"]
