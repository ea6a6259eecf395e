"""Promotion and broadcasting, by the rules of `jax.numpy`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels.bits import cast
from jaxops.ops.record import Interval, inexact

TWO: tuple[Interval, ...] = ((-10.0, 10.0),) * 2
THREE: tuple[Interval, ...] = ((-10.0, 10.0),) * 3


def promote(*operands: ArrayLike) -> list[Array]:
    """The operands in their common dtype, subnormals intact."""
    dtype, weak = jax.dtypes.result_type(*operands, return_weak_type_flag=True)
    arrays = [jnp.asarray(x) for x in operands]
    if weak:  # no conversion gives a weak type, but promotion against a Python scalar does
        zero = dtype.type(0).item()
        return [x if x.dtype == dtype else jnp.where(True, x, zero) for x in arrays]
    return [cast(x, dtype) for x in arrays]


def promote_numeric(*operands: ArrayLike) -> list[Array]:
    """The operands in their common dtype, or in int32 if that is bool."""
    return [cast(x, numeric(x.dtype)) for x in promote(*operands)]


def numeric(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.int32) if dtype == np.bool_ else dtype


def real_part(dtype: np.dtype) -> np.dtype:
    return np.dtype(jnp.finfo(dtype).dtype) if dtype.kind == "c" else dtype


def promote_inexact(*operands: ArrayLike) -> list[Array]:
    """The operands in their common dtype, or the float that stands for it if it is an integer."""
    arrays = promote(*operands)
    if jnp.issubdtype(arrays[0].dtype, jnp.inexact):
        return arrays
    if all(x.weak_type for x in arrays):
        return [x * 1.0 for x in arrays]  # stays weakly typed
    return [x.astype(inexact(x.dtype)) for x in arrays]


def promote_whole(op: str, *operands: ArrayLike) -> list[Array]:
    """Integers in their common dtype, which has to be an integer too."""
    arrays = promote(*operands)
    if jnp.issubdtype(arrays[0].dtype, jnp.floating):
        raise TypeError(f"{op}: no integer holds uint64 and a signed type. Convert with `astype`.")
    return arrays


def comparable(x: ArrayLike, y: ArrayLike) -> list[Array]:
    """As `promote`, but two integers keep their types: promotion could wrap or round one."""
    whole = all(jnp.result_type(v).kind in "iu" for v in (x, y))
    return [jnp.asarray(x), jnp.asarray(y)] if whole else promote(x, y)


def beside_bools(*operands: Any, **named: Any) -> list[Any]:
    """Picks the operands of an op that takes a bool beside a number, but not bools alone."""
    given = [*operands, *(x for x in named.values() if x is not None)]
    return [x for x in given if getattr(x, "dtype", type(x)) not in (bool, np.bool_)] or given


def check_broadcast(op: str, *operands: ArrayLike) -> None:
    shapes = [jnp.shape(x) for x in operands]
    try:
        jnp.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"{op}: shapes {' and '.join(map(str, shapes))} do not broadcast. "
            "Counted from the last, each axis must match or be 1."
        ) from None


def refuse_keywords(op: str, **keywords: Any) -> None:
    """For NumPy's `out` and `where`, which `jax.numpy` takes only as None."""
    for keyword, value in keywords.items():
        if value is not None:
            raise NotImplementedError(
                f"{op}: `{keyword}` must be None, because JAX arrays are immutable. "
                "Use the result, and choose from it with `jaxops.where`."
            )


def broadcasting(body: Callable[..., Array]) -> Callable[..., Array]:
    """`jax.jit` for an op whose arguments all broadcast, with an error that names it."""

    @functools.wraps(body)
    def checked(*args: Any, **kwargs: Any) -> Array:
        check_broadcast(body.__name__, *jax.tree.leaves((args, kwargs)))
        return body(*args, **kwargs)

    return jax.jit(checked)


def ufunc(body: Callable[..., Array]) -> Callable[..., Array]:
    """`broadcasting`, with the keywords that the ufuncs of `jax.numpy` take."""

    @functools.wraps(body)
    def call(*args: Any, out: None = None, where: None = None) -> Array:
        refuse_keywords(body.__name__, out=out, where=where)
        return body(*args)

    own = inspect.signature(body)
    _, *keywords = inspect.signature(call, follow_wrapped=False).parameters.values()
    extra = [keyword.replace(annotation=None) for keyword in keywords]
    call.__signature__ = own.replace(parameters=[*own.parameters.values(), *extra])  # type: ignore[attr-defined]
    return broadcasting(call)
