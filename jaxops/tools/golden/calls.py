"""One call of a function, as a map from named arrays to named arrays."""

import inspect
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.jaxpr.arguments import is_array, partition
from jaxops.opinfo.info import OpInfo
from jaxops.reports.stored import plain
from jaxops.tensorfiles.dtypes import is_inexact
from jaxops.tools.golden import values

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class KernelCall:
    function: Callable[..., Any]
    """From the inputs, in order, to a pytree of arrays."""
    inputs: Mapping[str, np.ndarray]
    attributes: Mapping[str, Any]
    """The arguments that are not arrays."""
    ranges: Mapping[str, tuple[float, float]]
    info: OpInfo | None = None
    reference: Callable[..., Any] | None = None
    """Like `function`, in NumPy."""
    peer: Callable[..., Any] | None = None
    """Like `function`, with JAX's own function in place of our op."""
    is_backward: bool = False
    _types: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        drawn: Iterable[values.Drawn],
        **more: Any,
    ) -> "KernelCall":
        arrays, skeleton = partition((args, kwargs))

        def flat(function: Callable[..., Any], *given: Any) -> Any:
            args, kwargs = skeleton.fill(list(map(_like, arrays, given)))
            results = jax.tree.map(_numbers, function(*args, **kwargs))
            return jax.tree.map(lambda x: x if is_array(x) else None, results)

        # In the order of the leaves, for which JAX sorts keywords.
        named = [*zip(parameters(function, len(args)), args, strict=True), *sorted(kwargs.items())]
        paths = [
            f"{name}_{_words(path)}"
            for name, argument in named
            for path, leaf in jax.tree.leaves_with_path(argument)
            if is_array(leaf)
        ]
        names, ends = distinct(paths), {id(x.array): x.range for x in drawn}
        if counterpart := more.get("info") and more["info"].counterpart:
            more["peer"] = partial(flat, counterpart)
        return cls(
            partial(flat, function),
            {name: np.asarray(_numbers(x)) for name, x in zip(names, arrays, strict=True)},
            {name: _attribute(x) for name, x in named if not partition(x)[0]},
            {name: ends[id(x)] for name, x in zip(names, arrays, strict=True) if id(x) in ends},
            **more,
        )

    def types(self) -> dict[str, Any]:
        """The dtype and shape of each result. A lone one has the name ""."""
        if not self._types:
            results = jax.eval_shape(self.function, *self.inputs.values())
            leaves = jax.tree.leaves_with_path(results)
            names = distinct(_words(path) for path, _ in leaves)
            self._types.update(zip(names, (x for _, x in leaves), strict=True))
        return self._types

    def backward(self, results: Mapping[str, np.ndarray], seed: int) -> "KernelCall | None":
        """From the inputs, the results and their cotangents to the gradient of each input."""
        floats = [name for name, x in self.inputs.items() if is_inexact(x.dtype)]
        kept = [i for i, x in enumerate(results.values()) if is_inexact(x.dtype)]
        if not floats or not kept:
            return None
        saved = [list(results.items())[i] for i in kept]
        drawn = [values.cotangent(x, i, seed) for i, (_, x) in enumerate(saved)]
        labels = [f"{prefix}_{name}" for prefix in ("result", "grad_result") for name, _ in saved]
        names = distinct([*self.inputs, *labels])
        arrays = [*self.inputs.values(), *(x for _, x in saved), *(x.array for x in drawn)]

        def gradients(function: Callable[..., Any], *given: Any) -> Any:
            primals = dict(zip(self.inputs, given, strict=False))

            def forward(*varied: Any) -> list[Any]:
                operands = primals | dict(zip(floats, varied, strict=True))
                leaves = jax.tree.leaves(function(*operands.values()))
                return [leaves[i] for i in kept]

            _, pull_back = jax.vjp(forward, *(primals[name] for name in floats))
            found = pull_back(list(given[-len(kept) :]))
            return OrderedDict(zip((f"grad_{name}" for name in floats), found, strict=True))

        ranges = dict(zip(names[-len(kept) :], (x.range for x in drawn), strict=True))
        inputs = dict(zip(names, arrays, strict=True))
        peer = partial(gradients, self.peer) if self.peer else None
        ranges = {**self.ranges, **ranges}
        return KernelCall(
            partial(gradients, self.function),
            inputs,
            self.attributes,
            ranges,
            peer=peer,
            is_backward=True,
        )


def positional(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p for p in found if p.kind in _POSITIONAL]


def parameters(function: Callable[..., Any], count: int) -> list[str]:
    """The names of the first `count` arguments."""
    names = [p.name for p in positional(function)]
    return [names[i] if i < len(names) else f"arg{i}" for i in range(count)]


def distinct(texts: Iterable[str]) -> list[str]:
    """Names that are safe in a file's name, and differ even where letter case does not count."""
    names: dict[str, str] = {}
    for text in texts:
        name = stem = re.sub(r"\W+", "_", text).strip("_")[:60]
        while name.casefold() in names:
            name = f"{stem}_{len(names)}" if name == stem else f"{name}_"
        names[name.casefold()] = name
    return list(names.values())


def _words(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="_")


def is_working(dtype: np.dtype) -> bool:
    """Whether it is a float type that kernels compute in, and not one that they quantize to."""
    return is_inexact(dtype) and dtype.itemsize > 1


def is_exact(info: OpInfo | None, operands: Iterable[Any], dtype: np.dtype) -> bool:
    """Whether an op has one right result. The bound of `abs` is for complex operands."""
    if info and info.name == "abs":
        return not any(np.iscomplexobj(x) for x in operands)
    return bool(info and info.is_exact(dtype))


def is_key(x: Any) -> bool:
    return is_array(x) and jnp.issubdtype(x.dtype, jax.dtypes.prng_key)


def _numbers(x: Any) -> Any:
    """A file holds a PRNG key as its words."""
    return jax.random.key_data(x) if is_key(x) else x


def _like(original: Any, x: Any) -> Any:
    if not is_key(original):
        return x
    return jax.random.wrap_key_data(x, impl=jax.random.key_impl(original))


def _attribute(x: Any) -> Any:
    match x:
        case None | bool() | int() | float() | complex() | str():
            return plain(x)
        case list() | tuple():
            return list(map(_attribute, x))
        case dict():
            return {str(key): _attribute(value) for key, value in x.items()}
        case np.dtype():
            return x.name
    return getattr(x, "__name__", type(x).__name__)  # its `repr` may hold an address
