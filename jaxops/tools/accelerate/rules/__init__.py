"""The table of rules. Of those that match an op, the first to propose a rewrite wins."""

from jaxops.tools.accelerate.rules import (
    argmax,
    fft,
    folding,
    gamma,
    kernels,
    normal,
    orientation,
    partial_sort,
    poisson,
    pooling,
    reductions,
    scatter,
    searchsorted,
    softplus,
    threefry,
    top_k,
)
from jaxops.tools.accelerate.rules.rule import Rule

RULES: list[Rule] = [
    reductions.over_short_axes,
    reductions.of_few_columns,
    folding.in_a_loop,
    argmax.over_a_short_axis,
    pooling.pool,
    pooling.gradient_of_max_pool,
    searchsorted.searchsorted,
    softplus.of_a_small_exponential,
    top_k.by_insertion,
    partial_sort.of_one_end,
    orientation.of_few_columns,
    fft.of_real_data,
    scatter.in_chunks,
    threefry.threefry,
    normal.normal,
    gamma.gamma,
    gamma.gamma_grad,
    poisson.poisson,
    *kernels.RULES,
    argmax.of_a_stored_operand,
]
