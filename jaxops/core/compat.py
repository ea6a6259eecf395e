"""Whatever differs between the JAX versions that we support."""

import copy
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from types import CodeType
from typing import Any

import jax
import jax.core
import jax.extend.core
import jax.numpy as jnp
import wrapt
from jax.api_util import debug_info
from jax.experimental.compute_on import compute_on
from jax.experimental.layout import Format
from jax.extend import linear_util
from jax.extend.core import Primitive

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
# XLA reuses one kernel for two that differ only in a float constant, if both flush to zero.
CONFUSES_SUBNORMAL_CONSTANTS = jax.__version_info__ < (0, 12, 2)
# XLA mixes up the elements of a transposed complex constant when it converts a part of it.
MISFOLDS_COMPLEX_CONSTANTS = jax.__version_info__ < (0, 10, 2)
# The `inline` with which a `jit` leaves no equation in an outer trace. In 0.12, `True` leaves one.
INLINE: Any = getattr(getattr(jax, "Inline", None), "JAX_EARLY", True)
# Before this, JAX's own `sin`, `log` and their kin are scalar code, or less accurate.
HAS_VECTOR_MATH = jax.__version_info__ >= (0, 12, 2)
# Whether there is a `lax.fma`. On a CPU without the instruction it is slow, but rounds once too.
HAS_FMA = jax.__version_info__ >= (0, 12, 2)
# Before this, XLA splits a fusion at a division or a root that has two users.
FUSES_A_SHARED_QUOTIENT = jax.__version_info__ >= (0, 12, 2)
# What comparing symbolic sizes raises, if the answer depends on their values.
InconclusiveDimension: Any = getattr(jax.errors, "InconclusiveDimensionOperation", None) or getattr(  # noqa: B009
    jax.core, "InconclusiveDimensionOperation"
)

# The files that `jax.random` is written in, as they show in a traceback.
RANDOM_FILES = tuple(
    os.path.join(os.path.dirname(jax.__file__), "_src", name) for name in ("random", "prng")
)
# A high-level primitive is an object with parameters of its own, in an equation of this name.
HIGH_LEVEL = "call_hi_primitive"
SEARCHSORTED = "SearchSorted"
# Lineax's solve, and what `vmap` makes of it. Each is a JAX function with derivatives of its own.
_LOWERED_BY_IMPL = ("linear_solve", "vprim")
# JAX traces a custom derivative only when it needs it. These parameters give a jaxpr, in a tuple.
DERIVATIVE_THUNKS = ("jvp_jaxpr_fun", "fwd_jaxpr_thunk")
_CHECKIFY = "jax.experimental.checkify"


def tracing() -> bool:
    """Whether a transformation such as `jit`, `vmap` or `grad` is tracing this thread."""
    return not _trace_state() == _EAGER  # noqa: SIM201 (the class defines `==` alone)


def fma(a: Any, b: Any, c: Any) -> jax.Array:
    """`a * b + c` with one rounding, if `HAS_FMA`. The operands broadcast, and may be scalars."""
    # A weakly typed float32 beside Python floats would be promoted to float64.
    dtype = jnp.result_type(*(x.dtype for x in (a, b, c) if isinstance(x, jax.Array)))
    operands = jnp.broadcast_arrays(*(jnp.asarray(x, dtype) for x in (a, b, c)))
    return jax.lax.fma(*operands)  # type: ignore[attr-defined,unused-ignore]


def on_host(function: Callable[[], Any]) -> Any:
    """Trace `function` as a computation that is offloaded to the host."""
    if _WRAPS_A_FUNCTION:
        device = jax.memory.Space.Device
        return _compute_on(function, compute_type="device_host", out_memory_spaces=device)()
    with _compute_on("device_host"):
        return function()


def process_allgather(x: Any) -> Any:
    """The value that each process gives, stacked."""
    from jax.experimental import multihost_utils  # slow to import

    return multihost_utils.process_allgather(x)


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


def manual_axes(params: Mapping[str, Any]) -> Any:
    """The mesh axes that a `shard_map` maps."""
    return params.get("manual_axes") or params["newly_manual_axes"]


def lowers_for_one_device(axis_context: Any) -> bool:
    """The body of a `shard_map` over every axis of its mesh counts as one device's."""
    if hasattr(axis_context, "manual_axes"):
        return set(axis_context.manual_axes) == set(axis_context.mesh.axis_names)
    return getattr(axis_context, "num_devices", None) == 1


def high_level(eqn: Any) -> Any:
    """The high-level primitive that an equation calls, or None."""
    return eqn.params.get("_prim")


def library_function(eqn: Any) -> str | None:
    """The name of the high-level primitive that an equation calls, if it is one of JAX's."""
    cls = type(high_level(eqn))
    is_jaxs = eqn.primitive.name == HIGH_LEVEL and cls.__module__.startswith("jax.")
    return cls.__name__ if is_jaxs else None


def is_custom_root(primitive: Any) -> bool:
    """From JAX 0.12 it is a high-level primitive, whose parameters are its functions."""
    return type(primitive).__name__ == "CustomRoot"


def with_high_level_params(eqn: Any, params: Mapping[str, Any]) -> Any:
    """The equation, with other parameters for the high-level primitive that it calls."""
    new = copy.copy(high_level(eqn))
    vars(new).update(params, params=new.params | params)
    return eqn.replace(params=eqn.params | {"_prim": new})


def lowering_function(eqn: Any) -> Callable[..., Any] | None:
    """The JAX function that a primitive of arrays is lowered by, as `nonzero` is."""
    if eqn.primitive.name in _LOWERED_BY_IMPL:
        return partial(eqn.primitive.impl, **eqn.params)
    atoms = (*eqn.invars, *eqn.outvars) if eqn.primitive.name == HIGH_LEVEL else None
    if atoms is not None and all(isinstance(v.aval, jax.core.ShapedArray) for v in atoms):
        return partial(eqn.primitive.to_lojax, **eqn.params)
    return None


def is_scope(entry: Any) -> bool:
    """Whether an entry of a name stack is a `named_scope`, and not a transformation."""
    return type(entry).__name__ == "Scope"


def is_typed_array(x: Any) -> bool:
    """Whether it is the wrapper in which some versions hold a NumPy constant."""
    return type(x).__name__ == "TypedNdArray"


def begins_a_trace(code: CodeType) -> bool:
    """Whether this function of JAX's is one that traces a nested jaxpr."""
    return code.co_name.startswith("trace_to_")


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


def register_experimental(primitive: Primitive, plain: Callable[..., Any]) -> None:
    """Teach `jet` and `sparsify` a primitive, through its plain form.

    Importing them would take longer than all of jaxops, so this waits until the user does.
    """
    for module, hook in (("jet", _register_jet), ("sparse.transform", _register_sparse)):
        wrapt.register_post_import_hook(
            partial(hook, primitive, plain), f"jax.experimental.{module}"
        )


def checkify_is_imported() -> bool:
    """Whether `checkify` could be applied to what is being traced.

    It reuses the jaxprs in jit's cache. So once this has said no, importing it empties the caches.
    """
    if _CHECKIFY not in sys.modules:
        _clear_caches_on_import(_CHECKIFY)
    return _CHECKIFY in sys.modules


@lru_cache(maxsize=16)
def _clear_caches_on_import(module: str) -> None:
    wrapt.register_post_import_hook(lambda _: jax.clear_caches(), module)


def under_checkify() -> bool:
    """Whether `checkify` is tracing this call. It has no hook, and only the stack shows it."""
    if not (tracing() and (module := sys.modules.get(_CHECKIFY))):
        return False
    file = module.checkify.__code__.co_filename
    return any(frame.f_code.co_filename == file for frame, _ in traceback.walk_stack(None))


def _register_jet(primitive: Primitive, plain: Callable[..., Any], jet: Any) -> None:
    def rule(operands: Any, series: Any, **params: Any) -> tuple[Any, Any]:
        """Our value, with the Taylor coefficients of the plain form."""
        _, terms = jet.jet(partial(plain, **params), operands, series, factorial_scaled=False)
        return primitive.bind(*operands, **params), terms

    jet.jet_rules[primitive] = rule


def _register_sparse(primitive: Primitive, plain: Callable[..., Any], transform: Any) -> None:
    def rule(environment: Any, *operands: Any, **params: Any) -> Sequence[Any]:
        return transform.sparsify_raw(partial(plain, **params))(environment, *operands)[0]

    transform.sparse_rules_bcoo[primitive] = transform.sparse_rules_bcsr[primitive] = rule
