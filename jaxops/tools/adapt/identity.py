"""What a plan keeps of its program, to tell later whether a function is still that program."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from jaxops.jaxpr.arguments import is_array
from jaxops.jaxpr.eager import literal_value
from jaxops.jaxpr.interpreter import Program
from jaxops.jaxpr.walk import bodies
from jaxops.precision.subject import Subject

_CONTAINERS = {"tuple": tuple, "list": list}
_ATOMS = (type(None), bool, int, str)


@dataclass(frozen=True)
class Identity:
    digest: str
    """Of its ops, types and scalar constants. Weights, names and line numbers are left out."""
    arguments: Any = None
    """The types of `(args, kwargs)` as JSON, unless they hold classes of the user's."""

    def example(self) -> Any:
        """`(args, kwargs)` without values."""
        return _example(self.arguments)


def of(subject: Subject) -> Identity:
    application = subject.application
    try:
        arguments = _described(application.filled(application.arrays))
    except TypeError:
        arguments = None
    text = repr(list(_words(subject.walk.top)))
    return Identity(hashlib.sha256(text.encode()).hexdigest(), arguments)


def _words(body: Any) -> Iterator[Any]:
    program = Program.of(body)
    numbers = {id(v): i for i, v in enumerate(program.inputs)}

    def read(atoms: Any) -> list[Any]:
        return [
            literal_value(v).tobytes() if isinstance(v, Literal) else numbers[id(v)] for v in atoms
        ]

    for eqn in program.eqns:
        settings = [(key, x) for key, x in sorted(eqn.params.items()) if _is_numbers(x)]
        types = [
            (getattr(v.aval, "shape", ()), str(getattr(v.aval, "dtype", ""))) for v in eqn.outvars
        ]
        yield eqn.primitive.name, read(eqn.invars), settings, types
        yield from (list(_words(inner)) for inner in bodies(eqn))
        numbers.update({id(v): len(numbers) + i for i, v in enumerate(eqn.outvars)})
    yield read(program.outputs)


def _is_numbers(x: Any) -> bool:
    return all(map(_is_numbers, x)) if isinstance(x, tuple) else isinstance(x, int | float)


def _described(x: Any) -> Any:
    if is_array(x) and not isinstance(x, jax.Ref):
        aval = jax.typeof(x)
        if isinstance(aval.dtype, np.dtype) or aval.dtype == _key_dtype():
            name = aval.dtype.name if isinstance(aval.dtype, np.dtype) else "key"
            return {"array": [name, list(aval.shape), aval.weak_type]}
    if type(x) in _CONTAINERS.values():
        return {type(x).__name__: list(map(_described, x))}
    if type(x) is dict and all(type(key) is str for key in x):
        return {"dict": {key: _described(part) for key, part in x.items()}}
    if type(x) is float:
        return {"float": x.hex()}
    if type(x) in _ATOMS:
        return x
    raise TypeError


def _example(described: Any) -> Any:
    match described:
        case {"array": [str(name), [*shape], bool(weak)]}:
            dtype = _key_dtype() if name == "key" else jnp.dtype(name)
            return jax.ShapeDtypeStruct(tuple(shape), dtype, weak_type=weak)
        case {"dict": dict(parts)}:
            return {key: _example(part) for key, part in parts.items()}
        case {"tuple": [*parts]} | {"list": [*parts]}:
            return _CONTAINERS[next(iter(described))](map(_example, parts))
        case {"float": str(text)}:
            return float.fromhex(text)
    return described


def _key_dtype() -> Any:
    return jax.eval_shape(jax.random.key, 0).dtype
