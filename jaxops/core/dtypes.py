"""The fifteen dtypes that CANN and JAX share, and how they relate."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
REALS = ("bool", *INTEGERS, *FLOATS)
NUMBERS = INTEGERS + FLOATS + COMPLEX
ALL = REALS + COMPLEX


def kind(dtype: DTypeLike) -> str | None:
    """Bool, integer, floating or complex, also for types such as float8; else None."""
    kinds = {
        "bool": jnp.bool_,
        "integer": jnp.integer,
        "floating": jnp.floating,
        "complex": jnp.complexfloating,
    }
    return next((name for name, parent in kinds.items() if jnp.issubdtype(dtype, parent)), None)


def is_opaque(dtype: DTypeLike) -> bool:
    """Whether it is one of JAX's dtypes that hold no numbers: a PRNG key's, or float0."""
    return jnp.issubdtype(dtype, jax.dtypes.extended) or dtype == jax.dtypes.float0


def numeric(dtype: np.dtype) -> np.dtype:
    """The type in which `jax.numpy` does arithmetic on bools."""
    return np.dtype(np.int32) if dtype == np.bool_ else dtype


def inexact(dtype: np.dtype) -> np.dtype:
    """The float that `jax.numpy` makes of an integer."""
    if kind(dtype) in ("floating", "complex"):
        return dtype
    return np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)


def real_part(dtype: np.dtype) -> np.dtype:
    return np.dtype(jnp.finfo(dtype).dtype) if dtype.kind == "c" else dtype


def holds(wide: DTypeLike, narrow: DTypeLike) -> bool:
    """Whether every value of `narrow` is a value of `wide`."""
    if kind(narrow) == "bool" or kind(wide) == "bool":
        return kind(narrow) == "bool"
    if kind(narrow) == "integer":
        have = jnp.iinfo(narrow)
        if kind(wide) == "integer":
            return jnp.iinfo(wide).min <= have.min and jnp.iinfo(wide).max >= have.max
        return have.max <= 2 ** int(jnp.finfo(wide).nmant + 1)
    if kind(wide) == "integer" or (kind(narrow), kind(wide)) == ("complex", "floating"):
        return False
    room, need = jnp.finfo(wide), jnp.finfo(narrow)
    return bool(room.nmant >= need.nmant and room.maxexp >= need.maxexp)


def nearest(dtype: DTypeLike, choices: list[str]) -> str | None:
    """The best stand-in for `dtype`: the smallest that loses nothing, or else the largest.

    It may lose range or precision, but never signs, fractions or imaginary parts.
    """
    choices = [choice for choice in choices if _generality(choice) >= _generality(dtype)]

    def cost(choice: str) -> tuple[bool, bool, bool, int]:
        size, lossless = jnp.dtype(choice).itemsize, holds(choice, dtype)
        loses_kind = not lossless and kind(choice) != kind(dtype)
        detour = kind(choice) == "complex" and kind(dtype) != "complex"
        return detour, not lossless, loses_kind, size if lossless else -size

    # On a tie, the dtype's own kind comes first, and then floats.
    ordered = sorted(choices, key=lambda c: (kind(c) != kind(dtype), kind(c) != "floating"))
    return min(ordered, key=cost, default=None)


def _generality(dtype: DTypeLike) -> int:
    is_unsigned = kind(dtype) == "integer" and jnp.iinfo(dtype).min == 0
    order = ("bool", "unsigned", "integer", "floating", "complex")
    return order.index("unsigned" if is_unsigned else kind(dtype))


def is_half(dtype: DTypeLike) -> bool:
    return dtype in (jnp.float16, jnp.bfloat16)


def is_wide(dtype: DTypeLike) -> bool:
    """Whether JAX narrows `dtype` when x64 is off."""
    return np.dtype(dtype).name in ("int64", "uint64", "float64", "complex128")
