"""What happens between a user's call and an op's body: checks, widening and the target."""

import functools
import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer

from jaxops.core import compat, dtypes, registry
from jaxops.ops.arguments import RENAMED_ERRORS, ArgumentError
from jaxops.policy.conventions import check_convention
from jaxops.policy.targets import active

F = TypeVar("F", bound=Callable[..., Any])
Routed = Callable[[Any, int, Mapping[str, Any]], tuple[Any, int]]
Operands = tuple[str, ...] | Callable[..., Iterable[Any]]

_SCALARS = (bool, int, float, complex)


def op(
    *,
    cann: str = "",
    aliases: tuple[str, ...] = (),
    namespace: str = "",
    takes: tuple[str, ...] = dtypes.ALL,
    also_takes: tuple[str, ...] = (),
    operands: Operands | None = None,
    routed: Routed | None = None,
    rows: Mapping[str, str] | None = None,
    judged_as: Callable[[Mapping[str, Any]], str] | None = None,
    verdict: bool = False,
    conventions: registry.Conventions | None = None,
) -> Callable[[F], F]:
    """A decorator that registers a function as an op. `registry.Op` explains the other keywords.

    Args:
        namespace: The module of `jaxops` that exports it, such as `linalg`.
        operands: The arguments whose common dtype decides the route, unless they are None. By
            default, all that are required. A function may pick them from a call's arguments.
        routed: The dtype and rank that a target judges, where they are not the operands'. It gets
            those of the operands, and the arguments that were given, by name.
        rows: For an argument that is not promoted with the operands, the row of the tables that
            judges each of its dtypes.
        judged_as: From the arguments by name, the op whose row judges the call, where that varies.
    """

    def register(body: F) -> F:
        name, *others = (f"{namespace}.{n}".lstrip(".") for n in (body.__name__, *aliases))
        taken = takes + also_takes
        function = _dispatcher(
            name, body, taken, operands, routed, rows or {}, judged_as, verdict, conventions
        )
        function.__module__ = f"jaxops.{namespace}".rstrip(".")
        registry.register(
            registry.Op(
                name=name,
                function=function,
                cann=cann,
                aliases=tuple(others),
                takes=takes,
                also_takes=also_takes,
                verdict=verdict,
                conventions=conventions,
            )
        )
        return function  # type: ignore[return-value]

    return register


class _Plan(NamedTuple):
    """What follows from the operands' types."""

    dtype: Any
    """The one that a target judges, or None if there is no operand."""
    narrowed: bool = False
    """Whether JAX would narrow what a verdict has to see."""
    opaque: bool = False
    """Whether an operand holds no numbers, as a PRNG key does."""


def _dispatcher(
    name: str,
    body: Callable[..., Any],
    takes: tuple[str, ...],
    operands: Operands | None,
    routed: Routed | None,
    rows: Mapping[str, str],
    judged_as: Callable[[Mapping[str, Any]], str] | None,
    verdict: bool,
    conventions: registry.Conventions | None,
) -> Callable[..., Any]:
    """The public function for `body`. It adds a few microseconds, so decisions are cached."""
    signature = inspect.signature(body)
    parameters = signature.parameters
    required = tuple(key for key, p in parameters.items() if p.default is p.empty)
    operands = required if operands is None else operands
    # How many arguments lead the call, if those are all the operands.
    leading = len(operands) if not callable(operands) and operands == required else None
    kinds_taken = dict.fromkeys(map(dtypes.kind, takes))
    counterpart = getattr(jnp, name, None)
    if "dtype" in parameters and not routed:  # the op computes in it
        rows = {"dtype": name, **rows}

    @functools.lru_cache(maxsize=256)
    def plan(x64: bool, *kinds: Any) -> _Plan:
        if counterpart and any(map(dtypes.is_opaque, kinds)):
            return _Plan(None, opaque=True)
        # A Python integer takes the type of a float beside it.
        promoted = int if "floating" in map(dtypes.kind, kinds) else None
        for kind in (kind for kind in kinds if kind is not promoted):
            if dtypes.kind(kind) not in kinds_taken or not np.dtype(kind).isnative:
                raise ArgumentError(
                    f"{name}: cannot take {getattr(kind, '__name__', kind)} operands. Convert "
                    f"them with `astype` to a native {' or '.join(map(str, kinds_taken))} dtype."
                )
        return _plan(kinds, x64, verdict) if kinds else _Plan(None)

    def bind(args: Any, kwargs: Any) -> Mapping[str, Any]:
        try:
            return signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None

    def by_name(args: Any, kwargs: Any) -> Mapping[str, Any]:
        given = dict(zip(parameters, args, strict=False), **kwargs)  # far quicker than `bind`
        fits = len(given) == len(args) + len(kwargs) and all(map(given.__contains__, required))
        return given if fits else bind(args, kwargs)

    def operands_of(args: Any, kwargs: Any) -> Sequence[Any]:
        if not callable(operands):
            given = by_name(args, kwargs)
            return [given[key] for key in operands if key in required or given.get(key) is not None]
        try:
            return list(operands(*args, **kwargs))
        except TypeError:
            bind(args, kwargs)  # which says what is wrong with the call in the op's own terms
            raise

    @functools.wraps(body, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
            # An op is one step, like those of `lax`: `debug_nans` must not see a masked branch.
            with jax.disable_jit(False):
                return call(*args, **kwargs)
        alone = len(args) == leading and not kwargs
        arrays = args if alone else operands_of(args, kwargs)
        try:
            kinds = [_KIND_OF[type(x)](x) for x in arrays]
        except KeyError:
            if any(map(_wraps_an_array, arrays)):
                args, kwargs = _unwrapped((args, kwargs), arrays)
                return call(*args, **kwargs)
            kinds = [_learn_kind(name, x) for x in arrays]
        dtype, narrowed, opaque = plan(jax.enable_x64.value, *kinds)
        if opaque:  # there is nothing to compute, and no chip's table speaks of it
            return counterpart(*args, **kwargs)  # type: ignore[misc]
        if narrowed:
            if not any(isinstance(x, Tracer) for x in jax.tree.leaves((args, kwargs))):
                return _at_full_width(lambda: judged(dtype, alone, args, kwargs))
            dtype = jax.dtypes.canonicalize_dtype(dtype)
        return judged(dtype, alone, args, kwargs)

    def judged(dtype: Any, alone: bool, args: Any, kwargs: Any) -> Any:
        policy = active()
        try:
            if policy is None:
                return body(*args, **kwargs)
            rank = _rank(args if alone else jax.tree.leaves((args, kwargs)))
            if routed:
                dtype, rank = routed(dtype, rank, by_name(args, kwargs))
            for key, row in rows.items():
                for other in _dtypes_in(by_name(args, kwargs).get(key)):
                    if row != name or other != dtype:
                        policy.admit(row, other)
            if dtype is None:  # there is no operand, and that is the body's to refuse
                return body(*args, **kwargs)
            judge = judged_as(by_name(args, kwargs)) if judged_as else name
            if conventions and policy.judges:
                policy.admit(judge, dtype)
                check_convention(policy.table, name, by_name(args, kwargs))
            return policy.run(judge, dtype, rank, body, args, kwargs)
        except RENAMED_ERRORS as error:
            # Neither the shared checks nor `jax.numpy` know which op they serve.
            if type(error) in RENAMED_ERRORS and not str(error).startswith(f"{name}: "):
                error.args = (f"{name}: {error}",)
            elif type(error) is np.exceptions.AxisError and error.axis is not None:
                raise np.exceptions.AxisError(error.axis, error.ndim, name) from None  # type: ignore[arg-type]
            raise

    return call


def _plan(kinds: Sequence[Any], x64: bool, verdict: bool) -> _Plan:
    arrays = [kind for kind in kinds if isinstance(kind, np.dtype)]
    scalars = [kind for kind in kinds if not isinstance(kind, np.dtype)]
    wide = verdict and not x64 and any(map(dtypes.is_wide, arrays))
    # Whether they may be promoted is for the body to say: not every op promotes.
    with jax.enable_x64(x64 or wide), jax.numpy_dtype_promotion("standard"):
        arrays = list(map(jax.dtypes.canonicalize_dtype, arrays))
        try:
            dtype = jnp.result_type(*arrays, *scalars)
        except ValueError:  # such as float8 beside float32
            dtype = max(arrays, key=lambda dtype: (dtypes.kind(dtype) != "integer", dtype.itemsize))
    # A Python scalar takes the type of a float array, but beside an integer it has 64 bits.
    wide_scalar = bool(scalars) and all(dtype.kind in "biu" for dtype in arrays)
    return _Plan(dtype, wide or (verdict and not x64 and wide_scalar))


def _dtypes_in(argument: Any) -> Iterable[np.dtype]:
    """Those of the arrays in a pytree, or the one that the argument names."""
    leaves = (x for x in jax.tree.leaves(argument) if not isinstance(x, _SCALARS))
    return dict.fromkeys(map(jnp.result_type, leaves))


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


def _unwrapped(tree: Any, operands: Sequence[Any]) -> Any:
    """A symbolic size wraps an array too, so one that is no operand is left as it is."""

    def unwrap(x: Any) -> Any:
        is_size = jax.export.is_symbolic_dim(x) and not any(x is y for y in operands)
        return jnp.asarray(x) if _wraps_an_array(x) and not is_size else x

    return jax.tree.map(unwrap, tree, is_leaf=_wraps_an_array)


def _learn_kind(name: str, x: Any) -> Any:
    """The kind of `x`, whose type `_KIND_OF` then knows. `isinstance` on every call is slow."""
    if isinstance(x, jax.Array):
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
