"""Runs a call on the JAX backend that stands for its engine."""

from collections.abc import Callable
from typing import Any

import jax

# A platform's name or a device. None is JAX's default backend.
Backend = Any


def checked(keyword: str, place: Backend) -> Backend:
    """`place`, with a platform under the name that its devices report."""
    if place is None or isinstance(place, jax.Device):
        return place
    if not isinstance(place, str):
        raise TypeError(f"target: {keyword} takes a platform name or a device, not {place!r}")
    try:
        return jax.local_devices(backend=place)[0].platform
    except RuntimeError as error:
        raise ValueError(f"target: {keyword}={place!r} is not available: {error}") from None


def platform(place: Backend) -> str:
    return getattr(place, "platform", place) or jax.default_backend()


def _lies_on(x: jax.Array, place: Backend) -> bool:
    if isinstance(place, jax.Device):
        return x.devices() == {place}
    return next(iter(x.devices())).platform == platform(place)


def _device(place: Backend) -> Any:
    return place if isinstance(place, jax.Device) else jax.local_devices(backend=place)[0]


def _move(tree: Any, place: Backend) -> Any:
    """`tree` with its arrays on `place`. Those that are there already stay as they are."""

    def move(x: Any) -> Any:
        astray = isinstance(x, jax.Array) and not _lies_on(x, place)
        return jax.device_put(x, _device(place)) if astray else x

    return jax.tree.map(move, tree)


def run(function: Callable[..., Any], args: Any, kwargs: Any, place: Backend, home: Backend) -> Any:
    """Call `function` eagerly on `place`, and bring its result to `home`."""
    arrays = [x for x in jax.tree.leaves((args, kwargs)) if isinstance(x, jax.Array)]
    moved_args, moved_kwargs = _move((args, kwargs), place)
    with jax.default_device(_device(place)):  # for NumPy operands and uncommitted arrays
        result = function(*moved_args, **moved_kwargs)

    def bring_back(y: jax.Array) -> jax.Array:
        # Where an operand came from is where its neighbours in the next op are.
        for x in arrays:
            if _lies_on(x, home) and (len(x.devices()) == 1 or x.shape == y.shape):
                return jax.device_put(y, x.sharding)
            if _lies_on(x, home) and isinstance(x.sharding, jax.NamedSharding):
                return jax.device_put(y, jax.NamedSharding(x.sharding.mesh, jax.P()))
        return jax.device_put(y, _device(home))

    return result if place == home else jax.tree.map(bring_back, result)
