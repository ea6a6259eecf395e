"""Hypothesis strategies for the dtypes and operands that an op takes on a chip.

The chip is `soc`, or else the target that is active when a value is drawn. With neither, every
dtype that the op takes is drawn. Arrays are NumPy's, so JAX has narrowed and flushed nothing.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jaxops.core.dtypes import ALL, is_wide, kind
from jaxops.core.registry import OPS, name_of
from jaxops.opinfo import ranges, samples, tiling
from jaxops.opinfo.database import info_of
from jaxops.policy.listing import OpName
from jaxops.policy.routes import MAX_RANK, RUNS, Engine
from jaxops.policy.tables import Soc
from jaxops.policy.targets import active, op_key, route
from jaxops.tensorfiles.dtypes import spelt_out

try:
    from hypothesis import strategies as st
    from hypothesis.extra import numpy as hnp
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "strategies need Hypothesis: pip install 'jaxops[hypothesis]'"
    ) from None

__all__ = ["arrays", "dtypes", "elements", "operands"]

Shape = int | Sequence[int] | Literal["tiling"]


@st.composite
def dtypes(
    draw: st.DrawFn,
    op: OpName,
    soc: Soc | None = None,
    *,
    engine: Engine | str | None = None,
    x64: bool | None = None,
) -> np.dtype:
    """The dtypes in which a chip runs an op.

    Args:
        op: A jaxops function, its name or CANN's.
        soc: A chip's name or the path of a TOML table.
        engine: Only those with this route: "ai_core", "ai_cpu", "refused" or "unknown".
        x64: Whether to draw 64-bit dtypes. By default, only if JAX would not narrow them.

    Returns:
        A strategy for NumPy dtypes, which shrinks towards float32 if that is among them.

    >>> from hypothesis import find
    >>> find(dtypes("ceil", "ascend310p", engine="ai_cpu", x64=True), lambda dtype: True)
    dtype('float64')
    """
    name, policy = op_key(op), active()
    wide = jax.enable_x64.value if x64 is None else x64
    names = [d for d in (OPS[name].takes if name in OPS else ALL) if wide or not is_wide(d)]
    if soc is not None or policy is not None:
        engines = RUNS if engine is None else (Engine(engine),)
        names = [d for d in names if route(name, d, soc).engine in engines]
        if not names:
            raise ValueError(
                f"dtypes: {route(name, bool, soc).soc} routes no dtype of {name} to "
                f"{' or '.join(engines)}{'' if wide else ' with x64 off'}. Leave the chip out, "
                f"as `each_soc(op={name!r})` does for one that never runs it."
            )
    elif engine is not None:
        raise ValueError("dtypes: an engine needs a chip. Name one, as in soc='ascend910b'.")
    # Hypothesis shrinks towards the first, and a failure reads best in float32.
    return jnp.dtype(draw(st.sampled_from(sorted(names, key=lambda d: d != "float32"))))


def elements(
    dtype: DTypeLike,
    *,
    finite: bool = False,
    min_value: float | None = None,
    max_value: float | None = None,
) -> st.SearchStrategy[Any]:
    """Scalars: special values, values of every exponent, and small ordinary ones.

    The special ones are both zeros, subnormals, the extremes and, unless `finite`, the infinities
    and NaN. A complex number has them in either part.

    Args:
        dtype: The dtype of the scalars.
        finite: Whether to leave out the infinities and NaN.
        min_value: The least value, of either part of a complex number. A limit leaves out NaN.
        max_value: The greatest value.

    Returns:
        A strategy for NumPy scalars.

    >>> from hypothesis import find
    >>> find(elements("float16"), lambda x: x == 0 and np.signbit(x))
    np.float16(-0.0)
    """
    dtype = _dtype(dtype)
    if kind(dtype) is None:
        raise ValueError(f"elements: {dtype} is not a dtype of numbers")
    if min_value is None and max_value is None:
        return _elements(dtype, finite)
    return _between(dtype, *_held(dtype, finite, min_value, max_value))


def _dtype(given: Any) -> np.dtype:
    return jnp.dtype(spelt_out(given) if isinstance(given, str) else given)


def _held(dtype: np.dtype, finite: bool, low: float | None, high: float | None) -> tuple[Any, Any]:
    most = math.inf
    if kind(dtype) in ("floating", "complex") and (finite or not np.isinf(dtype.type(most))):
        most = float(jnp.finfo(dtype).max)
    low, high = (x.item() if isinstance(x, np.generic | jax.Array) else x for x in (low, high))
    low, high = -most if low is None else max(low, -most), most if high is None else min(high, most)
    return ranges.held(dtype, low, high, "elements")


@functools.lru_cache(maxsize=64)
def _between(dtype: np.dtype, low: Any, high: Any) -> st.SearchStrategy[Any]:
    """The limits are values of the dtype. Nothing is filtered, so a narrow range costs no more."""
    if kind(dtype) == "complex":
        part = _between(jnp.finfo(dtype).dtype, low, high)
        return st.builds(complex, part, part).map(dtype.type)
    special = [x for x in samples.special_values(dtype).tolist() if low <= x <= high]
    edges = st.sampled_from(sorted([*special, low, high], key=abs))
    if kind(dtype) != "floating":
        return (edges | st.integers(low, high)).map(dtype.type)
    word, sign = np.dtype(f"u{dtype.itemsize}"), 1 << jnp.finfo(dtype).bits - 1

    def ordinal(x: float) -> int:
        return int(np.array(abs(x), dtype).view(word)) * (-1 if x < 0 else 1)

    def value(n: int) -> Any:
        return np.array(abs(n) | sign * (n < 0), word).view(dtype)[()]

    spread = st.integers(ordinal(low), ordinal(high)).map(value)
    small = st.floats(max(low, -10), min(high, 10)) if low < 10 and high > -10 else st.nothing()
    return (edges | spread | small).map(dtype.type)


@functools.lru_cache(maxsize=64)
def _elements(dtype: np.dtype, finite: bool) -> st.SearchStrategy[Any]:
    if kind(dtype) == "bool":
        return st.booleans().map(np.bool_)
    if kind(dtype) == "complex":
        part = _elements(jnp.finfo(dtype).dtype, finite)
        return st.builds(complex, part, part).map(dtype.type)
    if kind(dtype) == "integer":
        low, high = int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max)
        edges = st.sampled_from([0, 1, max(low, -1), high - 1, high, low + 1, low])
        small = st.integers(max(low, -100), min(high, 100))
        return (edges | st.integers(low, high) | small).map(dtype.type)
    special = st.sampled_from([x for x in samples.special_values(dtype) if _fits(x, finite)])
    patterns = st.binary(min_size=dtype.itemsize, max_size=dtype.itemsize)
    spread = patterns.map(lambda raw: np.frombuffer(raw, dtype)[0])
    return special | (spread | st.floats(-10, 10).map(dtype.type)).filter(_fits)


def _fits(x: Any, finite: bool = True) -> bool:
    with np.errstate(invalid="ignore"):
        return not finite or bool(np.isfinite(x))


@st.composite
def arrays(
    draw: st.DrawFn,
    dtype: DTypeLike | st.SearchStrategy[Any],
    shape: Shape | st.SearchStrategy[Any],
    *,
    finite: bool = False,
    min_value: float | None = None,
    max_value: float | None = None,
) -> np.ndarray:
    """Arrays of `elements`. Up to 16 are drawn and then repeated, so any size shrinks quickly.

    Args:
        dtype: The dtype of the arrays, or a strategy for it.
        shape: Their shape, a strategy for it, or "tiling" for the shapes that break tiling.
        finite: Whether to leave out the infinities and NaN.
        min_value: The least value. A limit leaves out NaN.
        max_value: The greatest value.

    Returns:
        A strategy for NumPy arrays.

    >>> from hypothesis import find
    >>> find(arrays("float32", 3), lambda x: np.isnan(x).any())
    array([nan, nan, nan], dtype=float32)
    """
    dtype = _dtype(_drawn(draw, dtype))
    (shape,) = _given_shapes(draw, shape, dtype)
    most = min(max(int(np.prod(shape)), 1), 16)
    scalars = elements(dtype, finite=finite, min_value=min_value, max_value=max_value)
    values = draw(st.lists(scalars, min_size=1, max_size=most))
    return np.resize(np.array(values, dtype), shape)


@st.composite
def operands(
    draw: st.DrawFn,
    op: OpName,
    soc: Soc | None = None,
    *,
    dtype: DTypeLike | st.SearchStrategy[Any] | None = None,
    shape: Shape | st.SearchStrategy[Any] | None = None,
    finite: bool = False,
    min_value: float | None = None,
    max_value: float | None = None,
) -> tuple[np.ndarray, ...]:
    """An array for each operand of an op, all in one of the `dtypes` that a chip runs it in.

    Without a `shape`, ranks go from 0 to 8, some arrays are empty and those of an elementwise op
    broadcast. Each new shape is compiled afresh, so a fixed one makes a test many times quicker.

    Args:
        op: A jaxops function, its name or CANN's.
        soc: A chip's name or the path of a TOML table. The active target, if left out.
        dtype: The dtype of the operands, or a strategy for it, in place of the chip's `dtypes`.
        shape: The shape of every operand, a strategy for it, or "tiling" for the shapes that
            break tiling, which broadcast too.
        finite: Whether to leave out the infinities and NaN.
        min_value: The least value of every operand. A limit leaves out NaN.
        max_value: The greatest value.

    Returns:
        A strategy for tuples of NumPy arrays, one for each operand.

    >>> from hypothesis import given
    >>> @given(operands("maximum", "ascend910b", dtype="float16", shape=4, finite=True))
    ... def test_maximum_commutes(pair):
    ...     assert jaxops.array_equal(jaxops.maximum(*pair), jaxops.maximum(*pair[::-1]))
    >>> test_maximum_commutes()
    """
    info = info_of(name_of(op))
    dtype = draw(dtypes(op, soc)) if dtype is None else _dtype(_drawn(draw, dtype))
    if shape is None:
        shapes = draw(_shapes(info.arity, info.elementwise))
    else:
        shapes = _given_shapes(draw, shape, dtype, info.arity, info.elementwise)
    drawn = []
    for wanted, each in zip(info.inputs, shapes, strict=True):
        if wanted.special or min_value is not None or max_value is not None:
            limits = {"min_value": min_value, "max_value": max_value}
            values = draw(arrays(dtype, each, finite=finite, **limits))
        else:
            rng = np.random.default_rng(draw(st.integers(0, 2**32)))
            values = samples.ordinary(wanted, dtype, int(np.prod(each)), rng).reshape(each)
        drawn.append(wanted.prepare(values))
    return tuple(drawn)


@st.composite
def _shapes(draw: st.DrawFn, count: int, broadcast: bool) -> Sequence[tuple[int, ...]]:
    least = draw(st.sampled_from([1, 1, 1, 0]))
    sides: dict[str, Any] = {"min_side": least, "max_side": 3, "min_dims": 0, "max_dims": MAX_RANK}
    if broadcast and count:
        return draw(hnp.mutually_broadcastable_shapes(num_shapes=count, **sides)).input_shapes
    return [draw(hnp.array_shapes(**sides).filter(lambda shape: math.prod(shape) <= 128))] * count


def _given_shapes(
    draw: st.DrawFn, shape: Any, dtype: Any, count: int = 1, broadcast: bool = False
) -> Sequence[Any]:
    if not isinstance(shape := _drawn(draw, shape), str):
        return [shape] * count
    if shape != "tiling":
        raise ValueError(f'the shape is {shape!r}. Give whole numbers, a strategy or "tiling".')
    return draw(st.sampled_from(tiling.shapes(dtype, count, broadcast)))


def _drawn(draw: st.DrawFn, value: Any) -> Any:
    return draw(value) if isinstance(value, st.SearchStrategy) else value
