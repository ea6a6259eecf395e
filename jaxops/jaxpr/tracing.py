"""Traces a function whose arguments and results may hold more than arrays."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.extend.core import jaxpr_as_fun

from jaxops.core.pytorch import is_module, is_tensor
from jaxops.jaxpr import modules, variables
from jaxops.jaxpr.arguments import Skeleton, partition
from jaxops.jaxpr.marks import marking
from jaxops.jaxpr.watching import Watcher


def trace(
    function: Callable[..., Any], arguments: Skeleton, arrays: Sequence[Any]
) -> tuple[Any, Skeleton]:
    """The closed jaxpr from the arrays of `(args, kwargs)` to those of the result, and the rest."""
    rest = []

    def flat(*tracers: Any) -> list[Any]:
        args, kwargs = arguments.fill(tracers)
        results, skeleton = partition(function(*args, **kwargs))
        rest.append(skeleton)
        return results

    return jax.make_jaxpr(flat)(*arrays), rest[0]


def with_updates(function: Callable[..., Any]) -> Callable[..., tuple[Any, dict[int, Any]]]:
    """`function`, which now returns also the variables of its arguments that it has assigned."""

    def pure(*args: Any, **kwargs: Any) -> tuple[Any, dict[int, Any]]:
        assigned = variables.watched((args, kwargs))
        return function(*args, **kwargs), assigned()

    return pure


def call_rewritten(
    function: Callable[..., Any], args: Sequence[Any], rewrite: Callable[[Any], Any]
) -> Any:
    """`function(*args)`, by way of `rewrite` of its jaxpr."""
    arrays, arguments = partition((args, {}))
    closed, result = trace(function, arguments, arrays)
    return result.fill(jaxpr_as_fun(rewrite(closed))(*arrays))


class Application:
    """A function and its arguments. Leaves that are not arrays stay as they are."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.function = function
        self.arrays, self._arguments = partition((args, kwargs))
        self.result = partition(None)[1]
        """Once it is traced, what `with_updates` returns besides arrays."""
        self.changes_itself = False
        """Once it is traced, whether the function is a model that assigns its own variables."""
        self.results: list[str] = []
        """Once it is traced, where each array of the result lies, as in `result['loss']`."""

    def name(self, index: int) -> str:
        return self.names[index]

    @cached_property
    def names(self) -> list[str]:
        """Where each of the arrays lies, as in `args[0]['weight']`."""
        return list(map(_argument_name, self._arguments.paths()))

    def filled(self, arrays: Sequence[Any]) -> Any:
        """`args` and `kwargs`, with other arrays."""
        return self._arguments.fill(arrays)

    def concrete(self, tool: str) -> list[Any]:
        """The arrays, for a tool that runs the function."""
        for index, x in enumerate(self.arrays):
            if isinstance(x, jax.ShapeDtypeStruct | Tracer):
                raise TypeError(
                    f"{tool}: {self.name(index)} has no values. Pass real arrays, and put `jit`, "
                    "`grad` and `vmap` inside the function that it is given."
                )
            if _overflows_32_bits(x):
                raise ValueError(
                    f"{tool}: {self.name(index)} has {x.dtype} values that JAX would wrap to 32 "
                    "bits. Turn on x64, or subtract an offset first."
                )
        return [x if isinstance(x, jax.Ref) else jnp.asarray(x) for x in self.arrays]

    def trace(self, *watchers: Watcher, arrays: Sequence[Any] | None = None) -> Any:
        """The closed jaxpr from the arrays, or others, to those of the result and of any updates.

        Its ops and modules are marked.
        """

        def computed(*args: Any, **kwargs: Any) -> list[Any]:
            function = modules.detached(self.function)
            own = variables.watched((function, getattr(function, "args", None)))
            with modules.naming((function, args, kwargs), *watchers):
                result, updates = with_updates(function)(*args, **kwargs)
            if any(map(is_tensor, jax.tree.leaves(result))):
                raise TypeError(
                    "the function returns a PyTorch tensor, which JAX cannot trace. Pass the "
                    "`torch.nn.Module` itself, and its tensors afterwards."
                )
            self.changes_itself = bool(own())
            paths = variables.paths((args, kwargs)) if updates else []
            named = [
                ("result", result),
                *((_argument_name(paths[i]), x) for i, x in updates.items()),
            ]
            self.results = [
                name + jax.tree_util.keystr(path)
                for name, part in named
                for path, x in jax.tree.leaves_with_path(part)
                if isinstance(x, jax.Array)
            ]
            results, self.result = partition((result, updates), lambda x: isinstance(x, jax.Array))
            return results

        with marking():
            return trace(computed, self._arguments, self.arrays if arrays is None else arrays)[0]


def _overflows_32_bits(x: Any) -> bool:
    if not (isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "iu"):
        return False
    return not np.array_equal(x.astype(jax.dtypes.canonicalize_dtype(x.dtype)), x)


def _argument_name(path: Any) -> str:
    return ("args", "kwargs")[path[0].idx] + jax.tree_util.keystr(path[1:])


def require_callable(name: str, function: Any) -> None:
    if is_module(function):
        raise TypeError(
            f"{name}: takes a JAX function, and {type(function).__name__} is a PyTorch module. "
            "Export it with `torch.onnx.export`, and pass `jaxops.from_onnx(path)`."
        )
    if not callable(function):
        raise TypeError(
            f"{name}: takes a function, not a {type(function).__name__}. "
            f"Pass the arguments afterwards, as in `{name}(f)(x)`."
        )
