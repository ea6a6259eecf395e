"""The ground truth, which owes nothing to jaxops, and what a tool made of a case."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import jax
import numpy as np

SOUND = "sound"
"""The name of the case with no fault."""

Verdict = Literal["quiet", "FALSE ALARM", "too small", "found", "MISSED"]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    ratio: float = 1.0
    """The case's error over the sound program's."""
    placed: bool | None = None
    """Whether the right line or layer was named, if the fault has one and had to be found."""
    named: str = ""
    """What the tool named."""


def in_float64(tree: Any) -> list[np.ndarray]:
    return [np.asarray(leaf, np.float64) for leaf in jax.tree.leaves(tree)]


def relative_error(actual: Any, exact: Any) -> float:
    """In the L2 norm, pooled over the leaves. It is infinite if `actual` is not finite."""
    pairs = list(zip(in_float64(actual), in_float64(exact), strict=True))
    error = sum(np.square(a - b).sum() for a, b in pairs)
    size = sum(np.square(b).sum() for _, b in pairs)
    return math.sqrt(error / size) if np.isfinite(error) else math.inf
