"""Whatever differs between the JAX versions that we support."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.core
import jax.extend.core
from jax.api_util import debug_info
from jax.experimental.compute_on import compute_on
from jax.experimental.layout import Format
from jax.extend import linear_util

_trace_state = getattr(jax.extend.core, "get_opaque_trace_state", None) or getattr(  # noqa: B009
    jax.core, "get_opaque_trace_state"
)
with jax.core.eval_context():
    _EAGER = _trace_state()

_compute_on: Any = compute_on
_WRAPS_A_FUNCTION = "out_memory_spaces" in inspect.signature(compute_on).parameters

# Of a large array on the CPU. It is scalar code in JAX 0.8.1, and loses NaNs in 0.10.2.
MAX_IS_FAST_AND_KEEPS_NAN = jax.__version_info__ >= (0, 12, 2)
# Before this, XLA drops an `optimization_barrier` and then fuses across it.
BARRIER_ENDS_A_FUSION = jax.__version_info__ >= (0, 12)
# The `inline` with which a `jit` leaves no equation in an outer trace. In 0.12, `True` leaves one.
INLINE: Any = getattr(getattr(jax, "Inline", None), "JAX_EARLY", True)


def tracing() -> bool:
    """Whether a transformation such as `jit`, `vmap` or `grad` is tracing this thread."""
    return not _trace_state() == _EAGER  # noqa: SIM201 (the class defines `==` alone)


def on_host(function: Callable[[], Any]) -> Any:
    """Trace `function` as a computation that is offloaded to the host."""
    if _WRAPS_A_FUNCTION:
        device = jax.memory.Space.Device
        return _compute_on(function, compute_type="device_host", out_memory_spaces=device)()
    with _compute_on("device_host"):
        return function()


def as_weak(x: jax.Array, dtype: Any) -> jax.Array:
    """`x` as a weakly typed `dtype`, for which JAX has no public function."""
    if x.dtype == dtype and x.weak_type:
        return x
    return jax.lax.convert_element_type_p.bind(x, new_dtype=dtype, weak_type=True, sharding=None)


def bind(primitive: Any, operands: Sequence[Any], params: Mapping[str, Any]) -> list[Any]:
    """The results of a primitive, from the parameters that an equation would have."""
    prepared = primitive.get_bind_params(dict(params))
    functions, keywords = prepared if isinstance(prepared, tuple) else ((), prepared)
    results = primitive.bind(*functions, *operands, **keywords)
    return list(results) if primitive.multiple_results else [results]


def scan_counts(params: Mapping[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many are carried."""
    if "num_carry" in params:
        return params["num_consts"], params["num_carry"]
    constants, carried, _ = params["ft_in"].unpack()
    return len(constants), len(carried)


Jitted: Any = type(jax.jit(abs))


def jit_settings(function: Any) -> dict[str, Any]:
    """The keywords that a function was jitted with, but `inline`. Empty if it was not.

    JAX has no public way to them, so they are also empty if it has moved them.
    """
    if not isinstance(function, Jitted):
        return {}
    names = ("static_argnums", "static_argnames", "donate_argnums", "donate_argnames")
    try:
        info = function._jit_info
        found = {name: getattr(info, name) for name in (*names, "device", "backend", "keep_unused")}
        for side in ("in", "out"):
            leaves = (getattr(info, f"{side}_{x}_leaves") for x in ("layouts", "shardings"))
            tree = getattr(info, f"{side}_shardings_treedef")
            found[f"{side}_shardings"] = tree.unflatten(map(placement, *leaves))
        return found | {"compiler_options": dict(info.compiler_options_kvs)}
    except AttributeError:
        return {}


def placement(layout: Any, sharding: Any) -> Any:
    """What `jit` takes for a layout and a sharding that it has stored apart."""
    sharding = sharding if isinstance(sharding, jax.sharding.Sharding) else None
    return sharding if layout is None else Format(layout, sharding)


_token = linear_util.cache(lambda _: object())
_NO_RESULTS = debug_info("trace_context", tracing, (), {})._replace(result_paths=())
_NOTHING = linear_util.wrap_init(tracing, debug_info=_NO_RESULTS)


def trace_context() -> object:
    """One object for each state of the options that `jit` traces again for, such as x64."""
    return _token(_NOTHING)
