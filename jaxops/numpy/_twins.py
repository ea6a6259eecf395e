"""Our own bodies for functions of `jax.numpy` that are not ops."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax

from jaxops.kernels.exact.casts import cast


def twin(theirs: Callable[..., Any], *operands: str) -> Callable[[Any], Callable[..., Any]]:
    """A decorator for a body with the parameters of JAX's function, whose others are static.

    JAX's function checks the arguments and gives the results' shapes and dtypes, so those follow
    its version. It also computes the cases for which the body returns None.
    """

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        parameters = inspect.signature(body).parameters

        @functools.partial(jax.jit, static_argnums=1)
        def jitted(arrays: dict[str, Any], static: tuple[tuple[str, Any], ...]) -> Any:
            def call(function: Callable[..., Any], arrays: dict[str, Any]) -> Any:
                others = {name: arrays[name] for name in arrays if name != operands[0]}
                return function(arrays[operands[0]], **others, **dict(static))

            types = jax.eval_shape(functools.partial(call, theirs), arrays)
            results = call(body, arrays)
            if results is None:
                return call(theirs, arrays)
            return jax.tree.map(lambda x, y: cast(x, y.dtype).reshape(y.shape), results, types)

        @functools.wraps(body)
        def function(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(parameters, args, strict=False), **kwargs)
            fits = len(given) == len(args) + len(kwargs) and given.keys() <= parameters.keys()
            if not fits or operands[0] not in given:
                return theirs(*args, **kwargs)  # which raises, unless it has a newer keyword
            arrays = {name: given.pop(name) for name in operands if name in given}
            return jitted(arrays, tuple((name, _hashable(x)) for name, x in given.items()))

        return function

    return decorate


def _hashable(x: Any) -> Any:
    """An axis may be a list, and an order or a count a concrete array."""
    x = x.tolist() if hasattr(x, "tolist") and not isinstance(x, type) else x
    return tuple(map(_hashable, x)) if isinstance(x, list | tuple) else x
