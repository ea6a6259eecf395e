"""The names in users' error messages, and the rows of the layers of models."""

import pytest
from typer.testing import CliRunner

from jaxops import capabilities, route
from jaxops.cli import app
from jaxops.policy import spellings, tables

SPELLINGS = {
    "rms_norm": "aclnnRmsNorm aclnnRmsNormGetWorkspaceSize RmsNorm RMSNormalization",
    "layer_norm": "LayerNorm LayerNormV3 LayerNormalization aten::native_layer_norm aclnnLayerNorm",
    "gelu": "gelu aten::gelu aten.gelu.default torch.ops.aten.gelu_ aclnnGeluV2 onnx::Gelu",
    "gelu_grad": "GeluGrad aclnnGeluBackwardV2GetWorkspaceSize aten::gelu_backward.grad_input",
    "softmax_v2": "softmax aclnnSoftmax aten::_softmax SoftmaxV2 ai.onnx::13::Softmax",
    "relu": "aclnnInplaceRelu aclnnInplaceReluGetWorkspaceSize aten::relu_ Relu",
    "convolution_forward": "Conv Conv2D conv2d aclnnConvolution",
    "matmul": "onnx::Gemm MatMulV2 aclnnAddmm linear aten::mm.out",
    "masked_fill": "aclnnInplaceMaskedFillScalar aten::masked_fill_.Tensor",
    # One word means several ops, and the prefix or the case says which.
    "equal": "equal onnx::Equal aten::eq.Scalar aclnnEqTensor",
    "array_equal": "aten::equal aclnnEqual TensorEqual",
    "gather_v2": "Gather aclnnGatherV2 aclnnGatherV3",
    "gather_elements": "gather aclnnGather GatherElements",
    "max": "max aten::max.default aclnnMax ReduceMax",
    "maximum": "onnx::Max aten::max.other",
    "arg_max_with_value": "aten::max.dim aclnnMaxDim",
}


@pytest.mark.parametrize(("op", "names"), SPELLINGS.items())
def test_spellings(op, names):
    found = {name: route(name, "float16", "A2").op for name in names.split()}
    assert found == dict.fromkeys(names.split(), op)


@pytest.mark.parametrize("vocabulary", ["aten", "aclnn", "cann", "onnx"])
def test_every_name_leads_to_rows(vocabulary):
    launched = {op for ops in spellings.names(vocabulary).values() for op in ops}
    assert set(map(tables.row_key, launched)) <= set(tables.load("A2").rows)


def test_a_name_that_launches_several_ops():
    # The log-softmax of float64 falls back, and the loss refuses it.
    assert route("aten::cross_entropy_loss", "float64", "A2").op == "nll_loss"
    assert {r.op for r in capabilities("cross_entropy_loss", "A2")} == {"log_softmax", "nll_loss"}


def test_attributes_choose_the_op():
    assert spellings.of_onnx("Pad", {"mode": b"reflect"}) == ("mirror_pad",)
    assert spellings.of_onnx("Pad", {"mode": "constant", "pads": [1, 1]}) == ("pad",)
    assert spellings.of_aten("div.Tensor_mode", {"rounding_mode": "floor"}) == ("floor_divide",)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("aclnnRmsNrom", "the nearest are rms_norm$"),
        ("onnx::Gem", "the nearest are Gemm$"),
        ("aclnnMoeInitRouting", "unknown op 'aclnnMoeInitRouting'$"),
        ("aten::linalg_eig", "decomposes it or runs it on the host"),
        ("aten::view", "launches no op"),
        ("aclnn", "unknown op"),
        ("", "unknown op"),
    ],
)
def test_a_name_without_a_route(name, message):
    with pytest.raises(ValueError, match=message):
        route(name, "float16", "A2")


# Read from each entry point and its launcher: op, dtype, chip, engine, the dtype computed in.
EXPECTED = """
gelu                 bfloat16   310p  refused  -
gelu                 bfloat16   910b  ai_core  bfloat16
rms_norm             float32    310p  ai_core  float32
rms_norm             float16    310b  refused  -
layer_norm           float64    950   refused  -
layer_norm_grad      bfloat16   310p  unknown  bfloat16
leaky_relu           float64    910b  ai_cpu   float64
embedding            complex64  910b  ai_cpu   complex64
embedding            complex64  950   ai_core  complex64
index_add            int64      910b  ai_cpu   int64
index_add            int32      310p  ai_cpu   int32
nll_loss             float16    910b  ai_core  float32
nll_loss             float16    950   ai_core  float16
group_norm           float16    910   ai_core  float32
max_pool_with_mask   float16    310p  refused  -
adaptive_avg_pool2d  float16    910   ai_cpu   float16
adaptive_avg_pool2d  float16    310p  ai_core  float16
upsample_nearest     uint8      910b  ai_cpu   uint8
instance_norm        float32    910b  refused  -
"""


@pytest.mark.parametrize("line", EXPECTED.strip().splitlines())
def test_route(line):
    op, dtype, chip, *expected = line.split()
    found = route(op, dtype, f"ascend{chip}")
    assert [found.engine, found.compute_dtype or "-"] == expected


def test_the_command_takes_every_spelling():
    result = CliRunner().invoke(app, ["table", "--soc", "A2", "aclnnRmsNorm", "aten::silu", "Conv"])
    assert result.exit_code == 0
    assert all(op in result.output for op in ("rms_norm", "swish", "convolution_forward"))
