"""Unsigned integers, through the bits of the signed type of their size."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.jaxpr.primitives import group
from jaxops.precision import retyping
from jaxops.tools.adapt.exact.rewrite import Rewrite, flipped, is_integer, signed, view

_SIGNLESS = group("moves", "equalities", "wrapping") | {
    "shift_right_logical",
    "shift_right_arithmetic",
}
_INDICES = {"argmax": 0, "argmin": 0, "top_k": 1}  # the result that is an index


def rewrites(eqn: Any) -> Iterator[Rewrite]:
    atoms = [eqn.invars[i] for i in retyping.data_positions(eqn)] or eqn.outvars
    dtype = next((v.aval.dtype for v in atoms if is_integer(v.aval.dtype, "u")), None)
    if dtype is None:
        return
    name, how = eqn.primitive.name, f"through the bits of {signed(dtype)}"
    mixed = name == "dot_general" and len({v.aval.dtype for v in (*atoms, *eqn.outvars)}) > 1
    if (name in _SIGNLESS and not mixed) or name in group("orders"):
        yield Rewrite(how, partial(_by_bits, eqn, dtype))
    elif name in ("div", "rem"):
        yield Rewrite(how, lambda x, y: view(_divmod(x, y)[name == "rem"], dtype))
    elif name == "sign":
        yield Rewrite(how, lambda x: lax.min(x, np.ones((), dtype)))


def _by_bits(eqn: Any, dtype: np.dtype, *operands: Any) -> list[Any]:
    name, twin, data = eqn.primitive.name, signed(dtype), retyping.data_positions(eqn)
    shifted = flipped if name in group("orders") else lambda x: x
    if (fill := eqn.params.get("fill_value")) is not None:
        eqn = eqn.replace(params=eqn.params | {"fill_value": int(np.array(fill, dtype).view(twin))})
    given = [
        shifted(view(x, twin)) if i in data and x.dtype == dtype else x
        for i, x in enumerate(operands)
    ]
    results = zip(retyping.bind(eqn, given, {dtype: twin}), eqn.outvars, strict=True)
    return [
        view(shifted(x), dtype) if v.aval.dtype == dtype and _INDICES.get(name) != i else x
        for i, (x, v) in enumerate(results)
    ]


def _divmod(x: Any, y: Any) -> tuple[Any, Any]:
    """Half the dividend is a positive signed number, and leaves one last bit to decide."""
    twin = signed(x.dtype)
    x, y = view(x, twin), view(y, twin)
    half = lax.shift_right_logical(x, np.ones((), twin))
    quotient = 2 * jnp.where(y > 0, lax.div(half, jnp.where(y > 0, y, 1)), 0)
    quotient = jnp.where(flipped(x - quotient * y) >= flipped(y), quotient + 1, quotient)
    return jnp.where(y == 0, -1, quotient), x - quotient * y
