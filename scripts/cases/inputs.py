"""Reads a file of cases, and draws the arrays that they describe."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from charset_normalizer import from_bytes
from pydantic import BaseModel, NonNegativeInt, ValidationError

from jaxops import dtypes
from jaxops.verify.samples import spread

MAX_ELEMENTS = 4096


class Normal(BaseModel):
    mean: list[float]
    std: list[float]


class Input(BaseModel):
    dtype: str
    shape: list[NonNegativeInt] | None
    """None is a host scalar."""
    range: list[int | float] | Normal | None
    """Two bounds, and then values that must appear."""


class Case(BaseModel):
    op: str
    api: str
    inputs: list[Input]
    attrs: dict[str, Any]


def read(path: Path) -> Iterator[tuple[int, Case]]:
    """Each case with its line number."""
    text = from_bytes(path.read_bytes()).best()
    if text is None:
        raise ValueError(f"{path}: this is not a text file")
    for number, line in enumerate(str(text).splitlines(), 1):
        try:
            if line.strip():
                yield number, Case.model_validate_json(line)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise ValueError(f"{path}:{number}: {place or 'the line'}: {problem['msg']}") from None


def shrink(shapes: list[list[int]]) -> list[tuple[int, ...]]:
    """The shapes with long axes cut to one length, so that equal axes stay equal."""
    cap = min(max((n for shape in shapes for n in shape), default=1), MAX_ELEMENTS)
    while cap > 2 and any(math.prod(min(n, cap) for n in s) > MAX_ELEMENTS for s in shapes):
        cap = cap * 3 // 4
    return [tuple(min(n, cap) for n in shape) for shape in shapes]


def draw(spec: Input, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    dtype, count = jnp.dtype(spec.dtype), math.prod(shape)
    if dtype.kind == "c":
        part = spec.model_copy(update={"dtype": jnp.finfo(dtype).dtype.name})
        values = np.empty(shape, dtype)
        values.real, values.imag = draw(part, shape, rng), draw(part, shape, rng)
        return values
    with np.errstate(all="ignore"):
        if isinstance(spec.range, Normal):
            mean, std = (rng.uniform(min(v), max(v)) for v in (spec.range.mean, spec.range.std))
            return _fit(rng.normal(mean, abs(std), count), dtype).reshape(shape)
        bounds = np.array(spec.range or [-10, 10], float)
        values = _between(bounds[0], bounds[:2][-1], dtype, count, rng)
        fixed = _fit(np.roll(bounds, -2), dtype)[:count]
        values[rng.permutation(count)[: fixed.size]] = fixed
    return values.reshape(shape)


def _between(low: float, high: float, dtype: np.dtype, count: int, rng: Any) -> np.ndarray:
    if not low < high:
        return _fit(np.full(count, low), dtype)
    if (low, high) == (-math.inf, math.inf):
        return spread(dtype, count, rng).copy()
    limit = float(jnp.finfo(dtype).max) if dtypes.kind(dtype) == "floating" else 2.0**64
    share = rng.random(count)
    return _fit(max(low, -limit) * (1 - share) + min(high, limit) * share, dtype)


def _fit(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtypes.kind(dtype) == "floating":
        return values.astype(dtype)
    if dtype.kind == "b":
        return np.rint(values) > 0
    info = jnp.iinfo(dtype)
    highest = np.nextafter(float(info.max) + 1, 0)
    return np.clip(np.rint(np.nan_to_num(values)), info.min, highest).astype(dtype)
