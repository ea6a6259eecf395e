"""The math operators of CANN as JAX functions, with the device policy of the Ascend chips."""

# One name to a line would make this file 400 lines long.
# fmt: off
# isort: off
from jaxops import testing
from jaxops.analysis.drift import drift
from jaxops.analysis.drift_report import Drift
from jaxops.analysis.explain import explain
from jaxops.analysis.explanation import Explanation
from jaxops.comparison.report import Comparison
from jaxops.comparison.trees import compare
from jaxops.ops.arithmetic import (
    add, addcdiv, addcmul, div_no_nan, divide, lerp, mul_no_nan, multiply, reciprocal, square,
    squared_difference, subtract, xdivy,
)
from jaxops.ops.casts import astype
from jaxops.ops.closeness import CompareStatus, isclose, precision_compare
from jaxops.ops.comparisons import (
    equal, greater, greater_equal, isfinite, isinf, isnan, isneginf, isposinf, less, less_equal,
    not_equal, signbit, where,
)
from jaxops.ops.complex_numbers import angle, complex, conj, polar, real
from jaxops.ops.counting import bincount, histogram
from jaxops.ops.creation import arange, eye, full_like, linspace, one_hot, ones_like, zeros_like
from jaxops.ops.exponential import exp, expm1, log, log10, log1p, log2, logaddexp, pow, rsqrt, sqrt
from jaxops.ops.extremes import argmax, argmin, max, min
from jaxops.ops.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from jaxops.ops.layout import (
    broadcast_to, concatenate, pad, roll, split, stack, tile, transpose, tril, triu,
)
from jaxops.ops.limits import abs, clip, maximum, minimum, nan_to_num, negative, sign
from jaxops.ops.logic import (
    bitwise_and, bitwise_count, bitwise_or, bitwise_xor, invert, left_shift, logical_and,
    logical_not, logical_or, right_shift,
)
from jaxops.ops.moments import logsumexp, mean, std, var
from jaxops.ops.reductions import all, any, nansum, prod, sum
from jaxops.ops.remainders import floor_divide, fmod, gcd, remainder
from jaxops.ops.rounding import ceil, floor, rint, round, trunc
from jaxops.ops.scans import cummax, cummin, cumprod, cumsum, logcumsumexp
from jaxops.ops.sorting import argsort, searchsorted, sort, top_k
from jaxops.ops.special import digamma, erf, erfc, i0e, i1e, lgamma, ndtri, xlog1py, xlogy
from jaxops.ops.trigonometric import acos, asin, atan, atan2, cos, sin, sinc, tan
from jaxops.ops.verdicts import approximate_equal, array_equal, data_compare, non_finite_check
from jaxops.policy.listing import capabilities
from jaxops.policy.routes import Engine, Route, UnsupportedError
from jaxops.policy.targets import FallbackWarning, route, target

# Second names, from NumPy, SciPy or the array API standard.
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
    "CompareStatus",
    "Comparison",
    "Drift",
    "Engine",
    "Explanation",
    "FallbackWarning",
    "Route",
    "UnsupportedError",
    "abs",
    "absolute",
    "acos",
    "acosh",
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
    "ceil",
    "clip",
    "compare",
    "complex",
    "concat",
    "concatenate",
    "conj",
    "conjugate",
    "cos",
    "cosh",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "data_compare",
    "digamma",
    "div_no_nan",
    "divide",
    "drift",
    "equal",
    "erf",
    "erfc",
    "exp",
    "explain",
    "expm1",
    "eye",
    "floor",
    "floor_divide",
    "fmod",
    "full_like",
    "gammaln",
    "gcd",
    "greater",
    "greater_equal",
    "histogram",
    "i0e",
    "i1e",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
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
    "logcumsumexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logsumexp",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mod",
    "mul_no_nan",
    "multiply",
    "nan_to_num",
    "nansum",
    "ndtri",
    "negative",
    "non_finite_check",
    "not_equal",
    "one_hot",
    "ones_like",
    "pad",
    "permute_dims",
    "polar",
    "pow",
    "power",
    "precision_compare",
    "prod",
    "real",
    "reciprocal",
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
    "split",
    "sqrt",
    "square",
    "squared_difference",
    "stack",
    "std",
    "subtract",
    "sum",
    "tan",
    "tanh",
    "target",
    "testing",
    "tile",
    "top_k",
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
]
