"""Routes of `jaxops.cann` and `jaxops.random`, each worked out from CANN's source."""

import pytest

from jaxops import Engine, route
from jaxops.core import dtypes
from jaxops.core.registry import OPS
from jaxops.policy import tables
from jaxops.testing import each_soc

CHIPS = ("310p", "310b", "610lite", "910", "910b", "910_93", "950")
ENGINES = {"C": "ai_core", "U": "ai_cpu", "-": "refused", "?": "unknown"}
# op, dtype, and the engine on each of the chips
EXPECTED = """
masked_scale                  float32    - - - - - - C
add_n                         float32    - - - - C C C
add_n                         float64    - - - - - - -
im2col                        int32      - - - - - - C
im2col                        complex128 - - - - - - -
segsum                        float64    - - - - - - -
stateless_sample_multinomial  float32    U U U U U U C
stateless_sample_multinomial  bfloat16   - - - - U U C
stateless_sample_multinomial  float64    U U U U U U U
sign_bits_pack                float16    C - - - C C C
sign_bits_pack                bfloat16   - - - - - - -
sign_bits_unpack              uint8      C - - - C C C
scale                         float32    C - - - C C C
scale                         bfloat16   - - - - C C C
addr                          float64    U U U U U U U
addr                          int16      U U U U U U U
addr                          bfloat16   - - - - C C C
addr                          uint16     - - - - - - -
sinkhorn                      bfloat16   - - - - C C C
affine_grid                   float32    U U U U U U U
affine_grid                   float64    - - - - - - -
logdet                        complex64  U U U U U U U
logdet                        float16    - - - - - - -
masked_select_v3              float32    U U U U C C C
masked_select_v3              uint32     - - - - - - C
masked_fill                   int64      U U U U U U C
strided_slice                 float32    - - - - - - C
strided_slice                 float64    - - - - - - -
as_strided                    bfloat16   U U U U C C C
confusion_transpose_d         bool       - - - - - - -
chunk_cat                     float16    - - - - C C C
unfold_grad                   float64    - - - - - - -
grouped_bias_add_grad         float64    - - - - - - -
silent_check                  bfloat16   U U U U U U U
silent_check_v2               float64    - - - - - - -
reduce_std_with_mean          bfloat16   - - - - C C C
reduce_std_v2_update          float64    - - - - - - -
reduce_log_sum                bfloat16   - - - - - - C
truncate_div                  float64    C C C C C C U
truncate_div                  uint32     - - - - - - -
drop_out_do_mask              float64    - - - - - - -
stateless_drop_out_gen_mask   float32    U U U U U U C
dsa_gen_bit_mask              float32    U U U U C C C
stateless_random_normal_v2    float32    U U U U U U C
stateless_random_normal_v2    int32      - - - - - - -
stateless_bernoulli           float32    - - - U U U C
random.uniform                float32    U U U U C C C
random.uniform                bfloat16   - - - - C C C
random.normal                 float64    U U U U C C U
random.integers               int64      U U U U C C C
random.integers               uint32     - - - - - - -
random.bernoulli              float32    - - - U C C C
random.dropout                float16    U U U U C C C
random.permutation            int32      U U U U U U C
random.permutation            uint16     - - - - - - -
random.exponential            float32    - - - - C C C
random.truncated_normal       float32    ? ? ? ? ? ? C
add_lora                      float16    C - - - C - -
add_lora                      float32    - - - - - - -
amp_update_scale              bfloat16   - - - - C C C
transform_bias_rescale_qkv    float64    - - - - - - -
coalesce_sparse               int32      - - - - C C C
coalesce_sparse               bfloat16   - - - - - - -
stack_ball_query              float16    ? ? ? C C C ?
mul_addn                      bfloat16   ? ? ? ? C C C
space_to_depth                float32    ? ? ? ? ? ? C
fused_mul_add                 bfloat16   ? ? ? ? ? ? ?
sort_with_index               int8       ? ? ? ? ? ? C
adjacent_difference           float64    ? ? ? ? ? ? ?
histogram_fixed_width         int64      ? ? ? ? ? ? C
sqrt_grad                     float64    ? ? ? ? U U U
compare_and_bit_pack          float32    U U U U U U U
compare_and_bit_pack          uint8      - - - - - - -
case_condition                uint64     U U U U U U U
cann.matrix_diag_part         bfloat16   - - - - - - -
"""
OURS = [name for name in OPS if name.startswith(("cann.", "random."))]


@pytest.mark.parametrize(
    "line", EXPECTED.strip().splitlines(), ids=lambda line: "-".join(line.split()[:2])
)
def test_route(line):
    op, dtype, *engines = line.split()
    found = [route(op, dtype, f"ascend{chip}").engine for chip in CHIPS]
    assert found == [ENGINES[letter] for letter in engines]


@each_soc()
def test_no_op_reaches_the_ai_core_in_every_dtype(soc):
    """No kernel has them all, so such a row has skipped the entry point."""
    for op in OURS:
        assert {route(op, dtype, soc).engine for dtype in dtypes.ALL} != {Engine.AI_CORE}, op


def test_every_op_is_known_to_run_on_some_chip():
    for op in OURS:
        routes = (route(op, d, chip.name) for chip in tables.builtin() for d in OPS[op].takes)
        assert any(found.supported for found in routes), op


def test_an_operator_has_one_route_in_each_of_its_spellings():
    found = route("StatelessRandomUniformV2", "float32", "A2")
    assert found == route("stateless_random_uniform_v2", "float32", "A2")
    assert found.engine is Engine.AI_CPU
    assert "hardware generator" in route("random.uniform", "float32", "A2").reason
