"""The options of `golden`, checked."""

import math
from numbers import Integral, Real
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from jaxops.comparison.blocked import Choice
from jaxops.reports.stored import validated
from jaxops.tensorfiles.manifest import Dtype, Shape

MOST_ELEMENTS = 1 << 27  # of one array, which takes a GiB in float64
_WIDEST = 8e307  # an end of a range whose width is finite


def _ordered(ends: Any) -> Any:
    numbers = isinstance(ends, list | tuple) and all(isinstance(x, Real) for x in ends)
    if not (numbers and len(ends) == 2 and -_WIDEST <= ends[0] <= ends[1] <= _WIDEST):
        raise ValueError(f"give two finite numbers, the lower first, as in -1,1, not {ends!r}")
    return ends


def _layouts(given: Any) -> Any:
    Choice(given)
    return given


def _several(depth: int) -> BeforeValidator:
    """Takes one value, which is nested this deep, for a list of one."""

    def nesting(x: Any) -> int:
        return 1 + max(map(nesting, x), default=0) if isinstance(x, list | tuple) else 0

    def listed(x: Any) -> Any:
        while x is not None and nesting(x) <= depth:
            x = [x]
        return x or []

    return BeforeValidator(listed)


_Sides = Annotated[Shape, BeforeValidator(lambda x: (x,) if isinstance(x, Integral) else x)]
Range = Annotated[tuple[int | float, int | float], BeforeValidator(_ordered)]


class Request(BaseModel):
    soc: Any
    dtype: Annotated[list[Dtype], _several(0)]
    shape: Annotated[list[_Sides], _several(1)]
    range: Annotated[list[Range], _several(1)]
    layout: Annotated[Any, BeforeValidator(_layouts)]
    suite: bool
    special: bool
    hard: bool
    grad: bool
    seed: Annotated[int, Field(ge=0, lt=2**32)]

    @classmethod
    def checked(cls, **options: Any) -> "Request":
        try:
            return validated(cls, options)
        except ValueError as error:
            raise ValueError(f"golden: {error}") from None

    @property
    def dtypes(self) -> list[np.dtype]:
        return list(map(jnp.dtype, dict.fromkeys(self.dtype)))


def for_each(given: list[Any], count: int, what: str) -> list[Any]:
    """One value for each of `count` inputs."""
    if len(given) not in (1, count):
        raise ValueError(
            f"golden: there are {len(given)} {what}s. Give one, or one for each input that is "
            f"drawn, which is {count}."
        )
    return given * count if len(given) == 1 else given


def require_room(shape: tuple[int, ...]) -> None:
    if math.prod(side or 1 for side in shape) > MOST_ELEMENTS:
        raise ValueError(
            f"golden: an array of shape {list(shape)} is past the limit of 2^27 elements."
        )
