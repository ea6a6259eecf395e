"""Finds the arrays in a result, in the order in which it holds them."""

import dataclasses
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from typing import Any

import jax
import numpy as np
from jax.core import Tracer
from jax.tree_util import DictKey, GetAttrKey, SequenceKey

from jaxops.core.pytorch import is_tensor
from jaxops.tensorfiles import pytorch
from jaxops.tensorfiles.dtypes import is_comparable


def leaves_in_order(tree: Any, above: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """`jax.tree.leaves_with_path`, but it sorts no dict and enters containers that JAX does not."""
    if isinstance(tree, np.ndarray | jax.Array):  # a short cut, for large dicts
        yield above, tree
        return
    for keys, node in jax.tree.leaves_with_path(tree, lambda x: isinstance(x, dict)):
        children = _children(node)
        if children is None:
            yield (*above, *keys), node
        for key, child in children or ():
            yield from leaves_in_order(child, (*above, *keys, key))


def _children(x: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(x, Mapping):
        return [(DictKey(key), value) for key, value in x.items()]
    if hasattr(x, "dtype") or hasattr(x, "__array__") or isinstance(x, type):
        return None
    if dataclasses.is_dataclass(x):
        return [(GetAttrKey(f.name), getattr(x, f.name)) for f in dataclasses.fields(x)]
    # NumPy reads the other sequences. Hugging Face's caches have only a length and an iterator.
    plain = isinstance(x, Sized) and isinstance(x, Iterable) and not isinstance(x, Sequence | Set)
    if plain or isinstance(x, tuple | list):
        return [(SequenceKey(i), value) for i, value in enumerate(x)]
    return None


def as_array(name: str, x: Any) -> Any:
    """A JAX or NumPy array of numbers, or an error that names the leaf."""
    if isinstance(x, Tracer):
        raise TypeError(
            f"compare: {name} is traced, and a report needs values. "
            "Call it outside `jit`, `vmap` and `grad`, or use `isclose`."
        )
    if isinstance(x, jax.Array):
        return jax.random.key_data(x) if jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key) else x
    if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        raise ValueError(
            f"compare: {name} has values masked out, which cannot be judged. "
            "Give `x.filled(value)` or `x.compressed()`."
        )
    try:
        array = pytorch.to_numpy(x) if is_tensor(x) else np.asarray(x)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"compare: the values of {name} cannot be read: {error}") from None
    if array.dtype == jax.dtypes.float0:  # the gradient of an integer
        return np.broadcast_to(False, array.shape)
    if not is_comparable(array.dtype):
        raise TypeError(
            f"compare: {name} is {reprlib.repr(x)}, which NumPy reads as {array.dtype}. "
            "Give numbers in a dtype that JAX has, and filter other leaves out of the tree."
        )
    return array
