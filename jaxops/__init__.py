"""The math operators of CANN as JAX functions, with the device policy of the Ascend chips."""

# A star import leaves the namespaces out, since it would hide modules of the same names.
from jaxops import cann as cann
from jaxops import fft as fft
from jaxops import linalg as linalg
from jaxops import random as random
from jaxops import scipy as scipy
from jaxops import testing
from jaxops.comparison.report import Comparison
from jaxops.core.accuracy import accuracy
from jaxops.core.version import __version__ as __version__
from jaxops.frontends.onnx.function import from_onnx
from jaxops.ops.verdicts.arrays import CompareStatus
from jaxops.policy.listing import capabilities
from jaxops.policy.routes import Engine, Route, UnsupportedError
from jaxops.policy.targets import FallbackWarning, route, target
from jaxops.tools.accelerate.api import accelerate
from jaxops.tools.accelerate.report import Changes
from jaxops.tools.adapt.api import adapt
from jaxops.tools.adapt.plan import Plan
from jaxops.tools.adapt_onnx.api import adapt_onnx
from jaxops.tools.adapt_onnx.plan import OnnxPlan
from jaxops.tools.compare.api import compare
from jaxops.tools.diverge.api import diverge, record
from jaxops.tools.diverge.recording import Recording
from jaxops.tools.diverge.report import Divergence
from jaxops.tools.drift.api import drift
from jaxops.tools.drift.report import Drift
from jaxops.tools.explain.api import explain
from jaxops.tools.explain.report import Explanation
from jaxops.tools.golden.api import golden
from jaxops.tools.golden.report import GoldenData

# isort: split
# `python -m scripts.exports` writes the rest.
from jaxops.ops.elementwise.arithmetic import (
    add,
    addcdiv,
    addcmul,
    div_no_nan,
    divide,
    lerp,
    mul_no_nan,
    multiply,
    reciprocal,
    square,
    squared_difference,
    subtract,
    xdivy,
)
from jaxops.ops.elementwise.casts import astype
from jaxops.ops.elementwise.clipping import clip, maximum, minimum, nan_to_num
from jaxops.ops.elementwise.comparisons import (
    equal,
    greater,
    greater_equal,
    isfinite,
    isinf,
    isnan,
    isneginf,
    isposinf,
    less,
    less_equal,
    not_equal,
    signbit,
    where,
)
from jaxops.ops.elementwise.complex_numbers import angle, complex, conj, imag, polar, real
from jaxops.ops.elementwise.distributions import betainc, betaln, expit, gammainc, gammaincc
from jaxops.ops.elementwise.exp_log import (
    cbrt,
    exp,
    exp2,
    expm1,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logaddexp2,
    pow,
    rsqrt,
    sqrt,
)
from jaxops.ops.elementwise.floats import copysign, frexp, ldexp, nextafter
from jaxops.ops.elementwise.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from jaxops.ops.elementwise.logic import (
    bitwise_and,
    bitwise_count,
    bitwise_or,
    bitwise_xor,
    invert,
    left_shift,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    right_shift,
)
from jaxops.ops.elementwise.remainders import floor_divide, fmod, gcd, remainder
from jaxops.ops.elementwise.rounding import ceil, floor, rint, round, trunc
from jaxops.ops.elementwise.signs import abs, negative, sign
from jaxops.ops.elementwise.special import (
    dawsn,
    digamma,
    erf,
    erfc,
    erfinv,
    expi,
    fresnel,
    i0e,
    i1e,
    lgamma,
    ndtri,
    spence,
    xlog1py,
    xlogy,
    zeta,
)
from jaxops.ops.elementwise.trig import acos, asin, atan, atan2, cos, hypot, sin, sinc, tan
from jaxops.ops.products.distances import cdist, cosine_similarity, pdist
from jaxops.ops.products.products import cross, dot, matmul, outer, trace
from jaxops.ops.reductions.bins import bincount, histogram
from jaxops.ops.reductions.extrema import argmax, argmin, max, min
from jaxops.ops.reductions.moments import logsumexp, mean, std, var
from jaxops.ops.reductions.order_statistics import (
    kthvalue,
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    partition,
    percentile,
    quantile,
)
from jaxops.ops.reductions.scans import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    logcumsumexp,
)
from jaxops.ops.reductions.sorting import argsort, searchsorted, sort, top_k
from jaxops.ops.reductions.sums import all, any, count_nonzero, nansum, prod, sum
from jaxops.ops.shape.creation import (
    arange,
    eye,
    full_like,
    linspace,
    logspace,
    one_hot,
    ones_like,
    zeros_like,
)
from jaxops.ops.shape.layout import (
    broadcast_to,
    concatenate,
    pad,
    roll,
    split,
    stack,
    tile,
    transpose,
    tril,
    triu,
)
from jaxops.ops.spectral.fourier import stft
from jaxops.ops.verdicts.arrays import (
    array_equal,
    data_compare,
    non_finite_check,
    precision_compare,
)
from jaxops.ops.verdicts.closeness import approximate_equal, isclose

# isort: split
from jaxops import numpy as numpy  # last, since it reads the registry

absolute = abs
amax = max
amin = min
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
around = round
bitwise_invert = invert
bitwise_left_shift = left_shift
bitwise_not = invert
bitwise_right_shift = right_shift
concat = concatenate
conjugate = conj
gammaln = lgamma
mod = remainder
permute_dims = transpose
power = pow
true_divide = divide
__all__ = [
    "Changes",
    "CompareStatus",
    "Comparison",
    "Divergence",
    "Drift",
    "Engine",
    "Explanation",
    "FallbackWarning",
    "GoldenData",
    "OnnxPlan",
    "Plan",
    "Recording",
    "Route",
    "UnsupportedError",
    "abs",
    "absolute",
    "accelerate",
    "accuracy",
    "acos",
    "acosh",
    "adapt",
    "adapt_onnx",
    "add",
    "addcdiv",
    "addcmul",
    "all",
    "amax",
    "amin",
    "angle",
    "any",
    "approximate_equal",
    "arange",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "around",
    "array_equal",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "betainc",
    "betaln",
    "bincount",
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "broadcast_to",
    "capabilities",
    "cbrt",
    "cdist",
    "ceil",
    "clip",
    "compare",
    "complex",
    "concat",
    "concatenate",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "cosine_similarity",
    "count_nonzero",
    "cross",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "data_compare",
    "dawsn",
    "digamma",
    "div_no_nan",
    "diverge",
    "divide",
    "dot",
    "drift",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expi",
    "expit",
    "explain",
    "expm1",
    "eye",
    "floor",
    "floor_divide",
    "fmod",
    "fresnel",
    "frexp",
    "from_onnx",
    "full_like",
    "gammainc",
    "gammaincc",
    "gammaln",
    "gcd",
    "golden",
    "greater",
    "greater_equal",
    "histogram",
    "hypot",
    "i0e",
    "i1e",
    "imag",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "kthvalue",
    "ldexp",
    "left_shift",
    "lerp",
    "less",
    "less_equal",
    "lgamma",
    "linspace",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logcumsumexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logspace",
    "logsumexp",
    "matmul",
    "max",
    "maximum",
    "mean",
    "median",
    "min",
    "minimum",
    "mod",
    "mul_no_nan",
    "multiply",
    "nan_to_num",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "nansum",
    "ndtri",
    "negative",
    "nextafter",
    "non_finite_check",
    "not_equal",
    "one_hot",
    "ones_like",
    "outer",
    "pad",
    "partition",
    "pdist",
    "percentile",
    "permute_dims",
    "polar",
    "pow",
    "power",
    "precision_compare",
    "prod",
    "quantile",
    "real",
    "reciprocal",
    "record",
    "remainder",
    "right_shift",
    "rint",
    "roll",
    "round",
    "route",
    "rsqrt",
    "searchsorted",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinh",
    "sort",
    "spence",
    "split",
    "sqrt",
    "square",
    "squared_difference",
    "stack",
    "std",
    "stft",
    "subtract",
    "sum",
    "tan",
    "tanh",
    "target",
    "testing",
    "tile",
    "top_k",
    "trace",
    "transpose",
    "tril",
    "triu",
    "true_divide",
    "trunc",
    "var",
    "where",
    "xdivy",
    "xlog1py",
    "xlogy",
    "zeros_like",
    "zeta",
]
