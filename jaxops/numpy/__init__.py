"""`jax.numpy` with our op for each name that has one: `import jaxops.numpy as jnp`.

The other functions are JAX's own. A `jaxops.target` judges them too.

On the CPU these are ours too, in that they and their gradients do not overflow or underflow before
the result does: `linalg.norm`, `vector_norm`, `matrix_norm` and `cond`, `average`, `cov`,
`corrcoef`, `nanmean`, `nanvar`, `nanstd`, `nanprod`, `nancumprod` and `nancumsum`. The gradient of
a vector norm or a Frobenius norm at zero is zero, where JAX's is NaN.

Operators and methods, such as `a @ b` and `x.sum()`, belong to JAX's array and stay JAX's. So do
the calls inside JAX's own functions, which `jaxops.accelerate` can reach. `convolve`, `correlate`,
`interp`, `digitize`, `fft.fft`, `fft.fft2` and `fft.fftn` are JAX's under `accelerate`. A ufunc
keeps its methods, and `outer` and the commonest `reduce` and `accumulate` are our ops.

A target judges one of JAX's functions by the primitives that `jaxops.explain` finds in the call,
which costs one more trace for each set of argument types. A function whose shape depends on values,
such as `unique`, is judged as with `size=1`. Operators, methods, indexing and backward passes are
not judged. An op of ours is judged as CANN's operator, which can be stricter than JAX's primitives:
the A2 refuses `ceil` of integers, for which JAX launches nothing.
"""

from typing import TYPE_CHECKING

from jaxops.numpy import fft as fft
from jaxops.numpy import linalg as linalg
from jaxops.numpy._names import fill as _fill

if TYPE_CHECKING:  # our ops have the signatures of JAX's
    from jax.numpy import *  # type: ignore[no-redef]  # noqa: F403
    from jax.numpy import __array_api_version__ as __array_api_version__
    from jax.numpy import __array_namespace_info__ as __array_namespace_info__

_fill(globals())
