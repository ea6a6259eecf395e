"""The Philox generators of CANN, with the streams that its source fixes.

These functions draw what CANN's operators draw for the same seed and offset, so a chip's dropout
mask or initial weights can be made again on a CPU. **No stream was compared with a chip**, or with
PyTorch on a GPU. There are three streams:

- "tensorflow" is the ascend950's default. Its first block is `counter + offset * 2**64`, so a
  longer draw starts with a shorter one, and any other offset gives a fresh draw. It matches
  TensorFlow 2.22 bit for bit for integers and for uniform floats from 0 to 1. Normals are within
  2.4e-6, because CANN uses a float32 pi.
- "pytorch" is the ascend950's after `aclnnSetPytorchRandom(1)`. Its first block is `offset / 4`.
  Words are dealt to the threads of a GPU with 78 processors, so they depend on the size. For a
  fresh draw, add to the offset the last size, rounded up to a multiple of 4, and 8. It was checked
  only against a second model of CANN's source, so a misreading could be in both.
- "dsa" is the hardware generator of the A2 and A3, which has no counter. Its design is not
  published, so we follow the goldens of CANN's system tests.

Dropout masks match CANN's goldens bit for bit in every stream.

Where an operator takes a `key`, pass it as `seed`. Where it takes `seed`, `seed2` and an offset
that it advances by 256 for each element, pass them as `seed`, `offset` and `counter`. CANN replaces
two zero seeds by random ones, and jaxops does not. All three may be traced. With x64 off a traced
integer has 32 bits, so pass a wider one as uint32 words.

Sharding changes no value, and only `permutation` and `multinomial` communicate. Inside `shard_map`,
give each device its own offset.

Limits:
    - A chip's last places can differ. The errors of its logarithm, sine and cosine are unknown, and
      so are the order of its sums and whether it fuses a scale and a shift. That can also move a
      draw of `multinomial` or `truncated_normal` across a boundary. Chips without the hardware
      generator can round "dsa" integers differently if `low` is not 0.
    - There are no float64 draws, since CANN widens float32 ones or leaves them to the AI CPU.
    - A draw has fewer than 2^32 elements. CANN splits one of over 2 GiB into several launches. The
      PyTorch stream follows that unless the shape is symbolic, and `truncated_normal` does not.
"""

from jaxops.ops.random.blocks import philox

# isort: split
# `python -m scripts.exports` writes the rest.
from jaxops.ops.random.distributions import (
    bernoulli,
    exponential,
    integers,
    normal,
    truncated_normal,
    uniform,
)
from jaxops.ops.random.dropout import dropout
from jaxops.ops.random.sampling import multinomial, permutation

__all__ = [
    "bernoulli",
    "dropout",
    "exponential",
    "integers",
    "multinomial",
    "normal",
    "permutation",
    "philox",
    "truncated_normal",
    "uniform",
]
