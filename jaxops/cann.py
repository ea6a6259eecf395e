"""The operators of CANN that NumPy has no counterpart for, under their own names.

They keep the names, order and defaults of CANN's arguments, and share these rules:

- A formula is rounded once. It is computed in float64 on the CPU, and in float32 elsewhere.
- Operands are promoted and broadcast as in JAX, even where CANN wants them alike.
- Attributes, and arguments that decide a shape, are static under `jit` even where CANN passes a
  tensor. An empty list of axes means every axis, unless `noop_with_empty_axes` is set.
- An op returns what CANN overwrites. Most backward operators are `jax.vjp` of the op.
- A bad index is an error if it is known, and is dropped if it is traced.

An op's route follows its entry point. With only an operator definition, it runs on the AI Core in
the chips and dtypes that this declares, and is otherwise unknown. Where ops-math has no kernel for
the A2 or A3, the dtypes come from the graph compiler's op library, as copied in the tests of
hicann/ge at `ffdcbc9f7`. The hardware random generator counts as the AI Core.

Of the 60 ops whose golden script in ops-math (`c419332`) runs without a device, 55 agree with it
apart from rounding. In the other five, the script differs from CANN's kernel or from NumPy, and we
follow those: `im2col` in NHWC, an empty `strided_slice`, `truncate_div` of half types, `kl_div_v2`
of an infinite target, and `histogram_fixed_width` up to `inf`.

We do not follow a kernel that departs from the mathematics in these cases:

- `sqrt_grad(0, 0)` is NaN, where the ascend950 gives 0.
- `power` is NumPy's `**`. The kernel takes -0 for 0, gives NaN for `-inf` to any fraction, and
  hides a NaN under a `scale` of 0.
- `reduce_log_sum` of an empty array is `-inf`, where CANN gives 0.
- `stack_ball_query` fills spare places with the first index, which the A2 takes modulo 1,024.
"""

# isort: split
# `python -m scripts.exports` writes the rest.
from jaxops.ops.cann.bits import compare_and_bit_pack, sign_bits_pack, sign_bits_unpack
from jaxops.ops.cann.blocks import (
    batch_to_space,
    depth_to_space,
    im2col,
    space_to_batch,
    space_to_depth,
    trans_data,
)
from jaxops.ops.cann.counts import (
    grouped_bias_add_grad,
    histogram_fixed_width,
    ragged_bin_count,
    sparse_bincount,
)
from jaxops.ops.cann.diagonals import diag_part, matrix_diag, matrix_diag_part, matrix_set_diag
from jaxops.ops.cann.fused import (
    add_mat_mat_elements,
    add_n,
    addr,
    axpy,
    eltwise,
    fused_mul_add,
    fused_mul_add_add,
    fused_mul_add_n,
    masked_scale,
    mul_addn,
    scale,
)
from jaxops.ops.cann.gradients import inv_grad, rsqrt_grad, sqrt_grad, tanh_grad
from jaxops.ops.cann.masks import (
    drop_out_do_mask,
    dsa_gen_bit_mask,
    stateless_drop_out_gen_mask,
    stateless_random_choice_with_mask,
)
from jaxops.ops.cann.networks import (
    ada_cast,
    add_lora,
    affine_grid,
    segsum,
    sinkhorn,
    stride_add,
    transform_bias_rescale_qkv,
)
from jaxops.ops.cann.pointwise import clip_by_norm_no_div_sum, masked_fill, power, truncate_div
from jaxops.ops.cann.queries import (
    ball_query,
    calc_buckets_limit_and_offset,
    case_condition,
    stack_ball_query,
)
from jaxops.ops.cann.reductions import (
    fused_mul_addn_l2loss,
    kl_div_v2,
    logdet,
    reduce_log_sum,
    reduce_mean_with_count,
    reduce_std_v2_update,
    reduce_std_with_mean,
    square_sum_all,
    square_sum_v1,
)
from jaxops.ops.cann.rows import dynamic_partition, dynamic_stitch, feeds_repeat
from jaxops.ops.cann.searches import (
    adjacent_difference,
    arg_max_with_value,
    arg_min_with_value,
    masked_select_v3,
    sort_with_index,
)
from jaxops.ops.cann.sparse import coalesce_sparse, sparse_reshape
from jaxops.ops.cann.training import amp_update_scale, silent_check, silent_check_v2
from jaxops.ops.cann.views import (
    as_strided,
    chunk_cat,
    confusion_transpose_d,
    strided_slice,
    unfold_grad,
)

__all__ = [
    "ada_cast",
    "add_lora",
    "add_mat_mat_elements",
    "add_n",
    "addr",
    "adjacent_difference",
    "affine_grid",
    "amp_update_scale",
    "arg_max_with_value",
    "arg_min_with_value",
    "as_strided",
    "axpy",
    "ball_query",
    "batch_to_space",
    "calc_buckets_limit_and_offset",
    "case_condition",
    "chunk_cat",
    "clip_by_norm_no_div_sum",
    "coalesce_sparse",
    "compare_and_bit_pack",
    "confusion_transpose_d",
    "depth_to_space",
    "diag_part",
    "drop_out_do_mask",
    "dsa_gen_bit_mask",
    "dynamic_partition",
    "dynamic_stitch",
    "eltwise",
    "feeds_repeat",
    "fused_mul_add",
    "fused_mul_add_add",
    "fused_mul_add_n",
    "fused_mul_addn_l2loss",
    "grouped_bias_add_grad",
    "histogram_fixed_width",
    "im2col",
    "inv_grad",
    "kl_div_v2",
    "logdet",
    "masked_fill",
    "masked_scale",
    "masked_select_v3",
    "matrix_diag",
    "matrix_diag_part",
    "matrix_set_diag",
    "mul_addn",
    "power",
    "ragged_bin_count",
    "reduce_log_sum",
    "reduce_mean_with_count",
    "reduce_std_v2_update",
    "reduce_std_with_mean",
    "rsqrt_grad",
    "scale",
    "segsum",
    "sign_bits_pack",
    "sign_bits_unpack",
    "silent_check",
    "silent_check_v2",
    "sinkhorn",
    "sort_with_index",
    "space_to_batch",
    "space_to_depth",
    "sparse_bincount",
    "sparse_reshape",
    "sqrt_grad",
    "square_sum_all",
    "square_sum_v1",
    "stack_ball_query",
    "stateless_drop_out_gen_mask",
    "stateless_random_choice_with_mask",
    "stride_add",
    "strided_slice",
    "tanh_grad",
    "trans_data",
    "transform_bias_rescale_qkv",
    "truncate_div",
    "unfold_grad",
]
