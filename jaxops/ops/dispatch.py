"""What happens between a user's call and an op's body: checks, widening and the target."""

import functools
import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer

from jaxops import compat, dtypes
from jaxops.policy.targets import active

_SCALARS = (bool, int, float, complex)
_PLAIN_ERRORS = (TypeError, ValueError, IndexError, OverflowError, NotImplementedError)

Routed = Callable[[Any, int, Mapping[str, Any]], tuple[Any, int]]


def dispatcher(
    body: Callable[..., Any],
    arity: int,
    pick: Callable[..., Iterable[Any]] | None,
    routed: Routed | None,
    takes: tuple[str, ...],
    verdict: bool,
) -> Callable[..., Any]:
    """The public function for `body`. It adds a few microseconds, so decisions are cached."""
    name, signature = body.__name__, inspect.signature(body)
    parameters = signature.parameters
    required = {k for k, p in parameters.items() if p.default is p.empty}
    kinds_taken = dict.fromkeys(map(dtypes.kind, takes))

    @functools.cache
    def plan(x64: bool, *kinds: Any) -> tuple[Any, bool]:
        """The operands' `result_type`, and whether JAX would narrow what a verdict has to see."""
        if not kinds:
            return None, False
        for kind in kinds:
            if dtypes.kind(kind) not in kinds_taken or not np.dtype(kind).isnative:
                raise TypeError(
                    f"{name}: cannot take {np.dtype(kind)} operands. Convert them with `astype` "
                    f"to a native {' or '.join(map(str, kinds_taken))} dtype."
                )
        arrays = [kind for kind in kinds if isinstance(kind, np.dtype)]
        wide = verdict and not x64 and any(map(dtypes.is_wide, arrays))
        with jax.enable_x64(x64 or wide):
            weak = [kind for kind in kinds if not isinstance(kind, np.dtype)]
            dtype = jnp.result_type(*map(jax.dtypes.canonicalize_dtype, arrays), *weak)
        # A Python scalar takes the type of a float array, but beside an integer it has 64 bits.
        scalars = len(arrays) < len(kinds) and all(a.kind in "biu" for a in arrays)
        return dtype, wide or (verdict and not x64 and scalars)

    def operands_of(args: Any, kwargs: Any) -> Any:
        if pick is None:
            return bind(args, kwargs).args[:arity]
        try:
            return list(pick(*args, **kwargs))
        except TypeError:
            bind(args, kwargs)  # which says what is wrong with the call in the op's own terms
            raise

    def bind(args: Any, kwargs: Any) -> inspect.BoundArguments:
        try:
            return signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None

    def by_name(args: Any, kwargs: Any) -> Mapping[str, Any]:
        given = dict(zip(parameters, args, strict=False), **kwargs)  # far quicker than `bind`
        fits = len(given) == len(args) + len(kwargs) and required <= given.keys()
        return given if fits else bind(args, kwargs).arguments

    @functools.wraps(body, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        leading = pick is None and len(args) >= arity
        operands = args[:arity] if leading else operands_of(args, kwargs)
        try:
            kinds = [_KIND_OF[type(x)](x) for x in operands]
        except KeyError:
            if any(map(_wraps_an_array, operands)):
                args, kwargs = _unwrapped((args, kwargs))
                return call(*args, **kwargs)
            kinds = [_learn_kind(name, x) for x in operands]
        dtype, narrowed = plan(jax.enable_x64.value, *kinds)
        if narrowed:
            if not any(isinstance(x, Tracer) for x in jax.tree.leaves((args, kwargs))):
                return _at_full_width(lambda: judged(dtype, operands, args, kwargs))
            dtype = jax.dtypes.canonicalize_dtype(dtype)
        return judged(dtype, operands, args, kwargs)

    def judged(dtype: np.dtype, operands: Any, args: Any, kwargs: Any) -> Any:
        policy = active()
        try:
            if policy is None:
                return body(*args, **kwargs)
            alone = pick is None and len(args) == arity and not kwargs
            rank = _rank(operands if alone else jax.tree.leaves((args, kwargs)))
            if routed:
                dtype, rank = routed(dtype, rank, by_name(args, kwargs))
            if dtype is None:  # there is no operand, and that is the body's to refuse
                return body(*args, **kwargs)
            return policy.run(name, dtype, rank, body, args, kwargs)
        except _PLAIN_ERRORS as error:
            # What `jax.numpy` raises inside the body does not say which of our ops it came from.
            if type(error) in _PLAIN_ERRORS and not str(error).startswith(f"{name}: "):
                error.args = (f"{name}: {error}",)
            raise

    return call


def _rank(arguments: Any) -> int:
    """The highest rank among them. The `ndim` of a class, such as a dtype, is no number."""
    highest = 0
    for x in arguments:  # quicker than `max`, which counts in an eager call
        rank = getattr(x, "ndim", 0)
        if type(rank) is int and rank > highest:
            highest = rank
    return highest


def _at_full_width(call: Callable[[], Any]) -> Any:
    with jax.enable_x64(True):
        if not compat.tracing():
            return call()
        with jax.ensure_compile_time_eval():  # 64-bit values must not enter the caller's jaxpr
            return call()


def _array_kind(x: Any) -> Any:
    """An array's dtype, or if it is weakly typed the Python type that promotes as it does."""
    aval = x.aval
    return _WEAK.get(aval.dtype.kind, float) if aval.weak_type else aval.dtype


_WEAK = {"i": int, "u": int, "c": complex}
_KIND_OF: dict[type, Callable[[Any], Any]] = dict.fromkeys(_SCALARS, type)


def _wraps_an_array(x: Any) -> bool:
    """Whether `x` is something like a Flax variable, which `jax.numpy` takes and `jit` does not."""
    return hasattr(x, "__jax_array__") and not isinstance(x, jax.Array)


def _unwrapped(tree: Any) -> Any:
    return jax.tree.map(
        lambda x: jnp.asarray(x) if _wraps_an_array(x) else x, tree, is_leaf=_wraps_an_array
    )


def _learn_kind(name: str, x: Any) -> Any:
    """The kind of `x`, whose type `_KIND_OF` then knows. `isinstance` on every call is slow."""
    if isinstance(x, jax.Array) and isinstance(x.dtype, np.dtype):
        _KIND_OF[type(x)] = _array_kind
    elif isinstance(x, np.ndarray | np.generic | jax.ShapeDtypeStruct):
        _KIND_OF[type(x)] = lambda x: x.dtype
    elif isinstance(x, _SCALARS):
        scalar = next(parent for parent in _SCALARS if isinstance(x, parent))
        _KIND_OF[type(x)] = lambda _: scalar
    elif type(x) not in _KIND_OF:
        raise TypeError(
            f"{name}: takes arrays and scalars, not the {type(x).__name__} {reprlib.repr(x)}. "
            "Make an array of numbers with `jnp.asarray`."
        )
    return _KIND_OF[type(x)](x)
