"""`accelerate`: a JAX function, with its slow ops rewritten for the CPU."""

from __future__ import annotations

import difflib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from jaxops.core import compat
from jaxops.core.accuracy import Accuracy, checked, requested
from jaxops.core.registry import NAMES, name_of
from jaxops.jaxpr.deferred import deferred
from jaxops.jaxpr.tracing import require_callable
from jaxops.jaxpr.transformation import Transformation
from jaxops.tools.accelerate import compiler
from jaxops.tools.accelerate.derivatives import with_our_kernels
from jaxops.tools.accelerate.optimiser import Options
from jaxops.tools.accelerate.report import Changes
from jaxops.tools.accelerate.rules import RULES
from jaxops.tools.accelerate.survey import survey

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
Op = str | Callable[..., Any]

# Ops that JAX builds on primitives of other names.
_BUILT_ON = {
    **dict.fromkeys(("argsort", "median", "quantile"), ("sort",)),
    **dict.fromkeys(("remainder", "floor_divide"), ("rem",)),
    **dict.fromkeys(("solve", "inv", "det", "slogdet"), ("lu", "triangular_solve")),
    "gammaln": ("lgamma",),
    "log10": ("log",),
}


class Accelerated(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def changes(self, *args: Any, **kwargs: Any) -> Changes: ...


def accelerate(
    fn: Callable[P, R], *, max_ulp: float | None = None, only: Op | Iterable[Op] | None = None
) -> Accelerated[P, R]:
    """Compile `fn` for the CPU, with faster forms of the ops that XLA runs slowly there.

    It rewrites convolutions, short reductions, pooling, sorts, searches, samplers, small matrices
    and more, also in gradients. Integers and random bits stay JAX's, and floats are no less
    accurate. On another backend nothing changes.

    Args:
        fn: Any function that JAX can trace. Its arguments and results may hold more than arrays.
        max_ulp: An error bound, in units in the last place, for each elementwise primitive. Those
            that miss it in JAX are replaced even if that is slower, and `grad` of the result takes
            our derivatives.
        only: The ops to consider, as names or functions. If left out, all are.

    Returns:
        A function like `fn`. Its `changes(*args)` reports what is replaced and what is left.

    >>> fast = jaxops.accelerate(lambda x: jnp.sort(x)[-2:])
    >>> x = jnp.arange(2**20, dtype=jnp.float32)
    >>> fast(-x)
    Array([-1., -0.], dtype=float32)
    >>> [row.op for row in fast.changes(x).replaced]
    ['sort']

    These are the rewrites, by their names in the report and in `only`. All were tuned on JAX 0.12,
    and those marked † need it.

    - `convolution`: Depthwise, grouped, few-channel and transposed convolutions, from 2^16 products
      (2^13 in a loop), with at most 16 pairs of channels in a group. Kernels of 1,200 taps or more
      use an FFT, unless they are float64. Also dense convolutions that XLA runs as scalar loops,
      and the gradients of grouped or 1 x 1 kernels.
    - `reduce`: Reductions of up to 8 terms or over up to 4 columns, from 2^12 elements. Also long
      ones in a loop or under a mask†, which are fused with the ops before them.
    - `argmax`: `argmax` and `argmin`, from 2^12 elements.
    - `pool`: Sum and max pooling with windows of up to 32, and the gradient of max pooling, from
      2^11 floats.
    - `stencil`: `u.at[1:-1, 1:-1].set(...)` of slices of `u`, from 2^12 elements, and slices of a
      `jnp.pad`†, from 2^16.
    - `searchsorted`†: From 2^12 queries into fewer than 2^18 values. This also serves `interp` and
      `histogram`.
    - `top_k`, `sort`: `top_k`, and sorts of which only one end is read, for keys of up to 32 bits
      and a `k` of up to 16 (48 in long rows).
    - `fft`: The FFT of real data, from 2^16 elements.
    - `scatter`: A gather that feeds a scatter, as in a graph network, from 2 MB of updates.
    - `log1p`: The core of `logaddexp`, `softplus` and `log_sigmoid`, from 2^10 elements.
    - `cholesky`, `lu`, `solve_triangular`: Batches of 256 matrices, or fewer in a loop, of up to 16
      rows† (otherwise 4). `jaxops.linalg` describes these kernels.
    - `matmul`, `transpose`: Products of up to 12 terms†, or with 9 to 32 columns.
    - `threefry`, `normal`: Random bits, `split` and `fold_in`, from 1,024 results or in a loop.
    - `gamma`, `gamma_grad`†, `poisson`†: These samplers and those built on them, for Threefry keys.
    - `simulation`: A `lax.map` of 16 or more small random draws, such as NumPyro's `Predictive`.
    - `scan`: A residual of 2^10 elements or more that is the same at every step.

    Our kernels also replace transcendental primitives, `pow`, `rem`, sorts and cumulative ops, and
    `qr`, `eigh` and `svd` up to 4 x 4. Measurements that ship with the package decide: ours must be
    no less accurate and at least 1.25 times as fast, and the array must have 2^14 elements (2^10 in
    a loop) or 1,024 matrices (256 in a loop). JAX 0.8.1, 0.10.2 and 0.12.2 were measured on x86,
    and a patch release counts as its series. On another series a kernel must have gained 3 times.

    Arrays, keys, refs and Flax NNX variables are traced. So is a Python float that is itself an
    argument, unless `fn` needs its value. Every other argument is static, and a change anywhere
    inside it traces `fn` again. To trace those too, use `accelerate(jax.jit(fn))`. A jitted `fn`
    keeps its options, static and donated arguments, and shardings. As under `jit`, a change to a
    global or a closure goes unnoticed. The overhead of a call is about twice that of `jit`.

    Limits:
        - Nothing changes with a symbolic size, under `checkify`, or on several devices outside a
          `shard_map` over the whole mesh. Callbacks, Pallas kernels and exported functions are not
          entered, and the report names them.
        - An infinity or NaN may reach fewer outputs of a convolution than in XLA, which multiplies
          the padding too. Our elementwise and cumulative kernels do not flush subnormals, and
          `zeta` is `inf` at every pole.
        - An eigenvector or singular vector may get the other sign. LU pivots above 8e37 in float32
          differ from LAPACK's, which flushes their reciprocals.
        - `max_ulp` bounds each primitive, and not the result. `jnp.log10` is a `log` and a product,
          and stays 2 ULP off, so call `jaxops.log10`. The report's `beyond_bound` names the ops
          that may miss the bound, but not those that only flush subnormals.
        - `grad(accelerate(f, max_ulp=1))` takes our derivatives, whereas
          `accelerate(grad(f), max_ulp=1)` keeps JAX's formulas and replaces the ops in them.
    """
    require_callable("accelerate", fn)
    options = Options(checked("accelerate", max_ulp), None if only is None else _primitives(only))

    def rewritten(closed: Any, outermost: bool) -> Any:
        return deferred(with_our_kernels(closed, options), options, checked=not outermost)

    for_compiler = compiler.options_for if only is None else None
    transformation = Transformation(fn, rewritten, compiler_options=for_compiler)

    # `checkify` cannot see into a deferred call, and `grad` drops the copy that is made for it.
    visible = Transformation(fn, lambda closed, _: with_our_kernels(closed, options, values=True))

    @functools.wraps(fn, updated=())
    def accelerated(*args: Any, **kwargs: Any) -> Any:
        call = visible if compat.under_checkify() else transformation
        if options.max_ulp is None:  # even an empty context would add a tenth to a small call
            return call(args, kwargs)
        with _bounded(options.max_ulp):
            return call(args, kwargs)

    def changes(*args: Any, **kwargs: Any) -> Changes:
        """What a call with these arguments replaces and leaves. Shapes and dtypes are enough."""
        with _bounded(options.max_ulp):
            return survey(fn, options, *transformation.trace(args, kwargs))

    vars(accelerated)["changes"] = changes
    return cast(Accelerated[P, R], accelerated)


def _bounded(max_ulp: float | None) -> AbstractContextManager[Any]:
    """For the jaxops calls in the function. The tighter bound holds."""
    return nullcontext() if max_ulp is None else Accuracy(min(max_ulp, requested() or max_ulp))


def _primitives(only: Op | Iterable[Op]) -> frozenset[str]:
    ops = [only] if isinstance(only, str) or not isinstance(only, Iterable) else only
    known: dict[str, set[str]] = defaultdict(set)
    for rule in RULES:
        known[rule.op].update(rule.matches)
        for name in rule.matches:
            known[name].add(name)
    known["log2"] |= known["log"]  # before JAX had a primitive for it
    known |= {op: set().union(*map(known.__getitem__, names)) for op, names in _BUILT_ON.items()}
    names = [NAMES.get(name, name).removeprefix("linalg.") for name in map(name_of, ops)]
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1, cutoff=0.66)
            hint = f"Did you mean {near[0]!r}? " if near and name not in NAMES else ""
            raise ValueError(
                f"accelerate: `only` names {name!r}, which is not an op that it replaces. {hint}"
                f"Choose from {', '.join(sorted({rule.op for rule in RULES}))}."
            )
    return frozenset(p for name in names for p in known[name])
