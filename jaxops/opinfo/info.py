"""What the tests, `jaxops check`, the benchmark and the manual know of an op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np

from jaxops.core.registry import OPS, Op
from jaxops.opinfo.inputs import ONE, Input

Example = Callable[..., Any]
TIES = "the order of equal elements"


def same(dtype: np.dtype) -> np.dtype:
    return dtype


def boolean(_: np.dtype) -> np.dtype:
    return np.dtype(bool)


def directly(function: Callable[..., Any], *operands: Any) -> Any:
    return function(*operands)


@dataclass(frozen=True)
class Ulp:
    """The error of each element in units in the last place. Without a bound it must be exact."""

    scale: Callable[..., Any] | None = None
    """Where a result can cancel: from the operands, the magnitude at which ULPs are measured."""
    unit: ClassVar[str] = "ULP"


@dataclass(frozen=True)
class Residual:
    """For a result that is not unique or not well conditioned, such as a factorisation."""

    relative: Callable[..., Any]
    """`relative(result, *operands)`, all at their widest: how far it misses its definition."""
    unit: ClassVar[str] = "epsilon"


@dataclass(frozen=True, eq=False)
class OpInfo:
    name: str
    """That of an op in the registry."""
    _: KW_ONLY
    reference: Callable[..., Any]
    """The op in NumPy, SciPy or plain Python."""
    exact: Callable[..., Any] | None = None
    """For a result that is rounded, the op on mpmath's numbers: `exact(mp, *operands)`."""
    derivatives: Callable[..., Sequence[Any]] | None = None
    """Likewise its derivative by each operand, in closed form."""
    measure: Ulp | Residual = Ulp()
    bounds: Mapping[str, float] = field(default_factory=dict)
    """The error bound on the CPU for each result dtype, in the measure's unit."""
    flushes: bool = False
    """Whether this is plain arithmetic, which flushes subnormals where the backend does."""
    result: Callable[[np.dtype], np.dtype] = same
    """The result's dtype, from the operands', with x64 on."""
    inputs: tuple[Input, ...] = ONE
    hard_inputs: Sequence[float] = ()
    """Magnitudes where a kernel changes its formula, or its result leaves the range or is zero."""
    examples: tuple[Example, ...] = (directly,)
    """Ways to call the op, or its reference, on sample operands: `lambda f, x: f(x, axis=0)`.

    Each gives one array. The first is the one that is timed, and that `result` describes.
    """
    elementwise: bool = True
    """Whether operands broadcast, and each result depends on its own position alone."""
    freedom: str = ""
    """What another right implementation may choose otherwise, such as the order of ties."""
    group: str = ""
    """Its group in the manual's bounds and timings: "core", "special" or "distribution"."""
    peers: Mapping[str, str] = field(default_factory=dict)
    """Its name in "jax", "numpy" or "torch", where that is not one of ours. Empty for none."""
    departures: Mapping[str, str] = field(default_factory=dict)
    """For each kind of dtype in which its JAX counterpart is wrong for normal numbers, how.

    In the other kinds it lowers to the counterpart's ops, except on the CPU and CUDA.
    """

    @property
    def op(self) -> Op:
        return OPS[self.name]

    @property
    def function(self) -> Callable[..., Any]:
        return self.op.function

    @property
    def takes(self) -> tuple[str, ...]:
        return self.op.takes

    @property
    def arity(self) -> int:
        return len(self.inputs)

    @property
    def counterpart(self) -> Callable[..., Any] | None:
        """JAX's own function for it, if there is one."""
        return self.peer("jax", jnp, jax.scipy.special, jax.nn, jax.scipy, jax.lax)

    def peer(self, library: str, *modules: Any) -> Callable[..., Any] | None:
        names = [self.peers[library]] if library in self.peers else [self.name, *self.op.aliases]
        for name in names:
            for found in modules:
                for attribute in name.split("."):
                    found = getattr(found, attribute, None)
                if callable(found):
                    return found
        return None

    def bound(self, dtype: Any) -> float:
        """The error that the op promises for a result of this dtype."""
        return self.bounds.get(np.dtype(dtype).name, 0)

    def is_exact(self, dtype: Any) -> bool:
        """Whether a result of this dtype has just one right value."""
        return not (self.bound(dtype) or self.flushes)

    def sample(self, *operands: Any) -> Any:
        """The result of the first example."""
        return self.examples[0](self.function, *operands)
