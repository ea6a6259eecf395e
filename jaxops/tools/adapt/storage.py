"""Converts arguments of a dtype that a chip lacks, to the dtype that their steps use."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxops.precision.floats import FAINT, FLOAT16, FLOAT32, is_float, limits
from jaxops.precision.subject import Subject
from jaxops.tools.adapt.rows import Conversion
from jaxops.tools.adapt.treatment import Treatments


def conversions(subject: Subject, treatments: Treatments) -> dict[int, Conversion]:
    """By the argument's position. bfloat16 that a chip multiplies in float16 is stored in that."""
    found = {}
    for i, x in enumerate(subject.arguments):
        if is_float(x) and (to := treatments.stored(x.dtype)) != x.dtype:
            uses = subject.lineages.uses[id(x)] if x.dtype.itemsize <= 2 else ()
            forced = (treatments.forced_epsilon(place.steps[-1]) for place in uses)
            if limits(FLOAT16).epsilon in forced and fits_float16(x):
                to = FLOAT16
            found[i] = Conversion(name=subject.application.name(i), dtype=x.dtype.name, to=to.name)
    return found


def fits_float16(x: Any) -> bool:
    """Whether nothing overflows, and no row or column sinks into the subnormals."""
    if isinstance(x, jax.ShapeDtypeStruct) or not x.size:
        return True
    sizes = abs(np.asarray(x, FLOAT32))
    others = ([k for k in range(x.ndim) if k != axis] for axis in range(max(x.ndim, 1)))
    peaks: Sequence[Any] = (
        [sizes.max(tuple(axes)) for axes in others] if x.ndim > 1 else [sizes.max()]
    )
    return all(np.all((p == 0) | ((p >= FAINT) & (p <= limits(FLOAT16).largest))) for p in peaks)


def converted(x: Any, dtype: str) -> Any:
    """On the host. Values that float16 would not hold go to float32, which a plan takes too."""
    dtype = dtype if dtype != FLOAT16.name or fits_float16(x) else FLOAT32.name
    if isinstance(x, jax.ShapeDtypeStruct):
        return x.update(dtype=dtype)
    array = np.asarray(x).astype(dtype)
    if isinstance(x, jax.Array):
        return jax.device_put(array, x.sharding if x.committed else None)
    return array
