"""ONNX's ops, a file for each family. Importing this fills the table."""

from jaxops.frontends.onnx.ops import (  # noqa: F401
    activations,
    casts,
    constants,
    control,
    defined,
    elementwise,
    indexing,
    layout,
    normalization,
    pooling,
    products,
    quantization,
    random,
    recurrent,
    reductions,
    resize,
    sampling,
    sequences,
    spectral,
)
