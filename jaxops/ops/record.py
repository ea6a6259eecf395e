"""The record of an op, which feeds dispatch, the tests, the benchmark and the manual."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np

from jaxops import dtypes
from jaxops.ops.dispatch import Routed, dispatcher
from jaxops.policy import names

F = TypeVar("F", bound=Callable[..., Any])
Interval = tuple[float, float]
Example = Callable[..., Any]

OPS: dict[str, "Op"] = {}


def same(dtype: np.dtype) -> np.dtype:
    return dtype


def inexact(dtype: np.dtype) -> np.dtype:
    """The float that `jax.numpy` makes of an integer, with x64 on."""
    if dtypes.kind(dtype) in ("floating", "complex"):
        return dtype
    return np.dtype(jnp.float64 if dtype.itemsize == 8 else jnp.float32)


def boolean(_: np.dtype) -> np.dtype:
    return np.dtype(bool)


def directly(function: Callable[..., Any], *operands: Any) -> Any:
    return function(*operands)


@dataclass(kw_only=True, eq=False)
class Op:
    """A decorator that enrols a function as an op."""

    cann: str
    """The op's folder in CANN's ops-math."""
    reference: Callable[..., Any]
    """The op in NumPy, SciPy or plain Python."""
    exact: Callable[..., Any] | None = None
    """For a result that is rounded, the op on mpmath's numbers: `exact(mp, *operands)`."""
    ulp: Mapping[str, float] = field(default_factory=dict)
    """The error bound on the CPU for each result dtype. Without one the result is exact."""
    scale: Callable[..., Any] | None = None
    """Where a result can cancel: from the operands, the least size whose last place counts."""
    flushes: bool = False
    """Whether this is plain arithmetic, which flushes subnormals where the backend does."""
    takes: tuple[str, ...] = dtypes.ALL
    """The dtypes that make sense, whatever the chip."""
    result: Callable[[np.dtype], np.dtype] = same
    """The result's dtype, from the operands'."""
    domain: tuple[Interval, ...] = ((-10.0, 10.0),)
    """The ordinary range of each operand, for samples and timings."""
    examples: tuple[Example, ...] = (directly,)
    """Ways to call the op, or its reference, on sample operands: `lambda f, x: f(x, axis=0)`.

    Each gives one array. The first is the one that is timed, and that `result` describes.
    """
    operands: Callable[..., Iterable[Any]] | None = None
    """Picks the operands that decide the route from a call's arguments, unless they lead it."""
    routed: Routed | None = None
    """The dtype and rank that a target judges, where they are not simply the operands'.

    It gets those of the operands, and the arguments that were given, by name.
    """
    aliases: tuple[str, ...] = ()
    elementwise: bool = True
    """Whether operands broadcast, and each result depends on its own position alone."""
    verdict: bool = False
    """Whether concrete 64-bit operands are judged at full width, even with x64 off."""

    name: str = field(init=False)
    function: Callable[..., Any] = field(init=False)

    @property
    def arity(self) -> int:
        return len(self.domain)

    def sample(self, *operands: Any) -> Any:
        """The result of the first example."""
        return self.examples[0](self.function, *operands)

    def __call__(self, body: F) -> F:
        self.name = body.__name__
        self.function = dispatcher(
            body, self.arity, self.operands, self.routed, self.takes, self.verdict
        )
        OPS[self.name] = self
        names.enrol(self.name, self.aliases, self.cann)
        return self.function  # type: ignore[return-value]
