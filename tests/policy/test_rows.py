"""Routes beyond the first five ops, each worked out by hand from CANN's source."""

import pytest

from jaxops import capabilities, route
from jaxops.core import dtypes
from jaxops.core.registry import OPS
from jaxops.policy import tables
from jaxops.testing import each_soc
from tests.support import SOCS

# op, dtype, chip, engine, stage, the dtype that is computed in
EXPECTED = """
sin            int64      910b     ai_core  launcher  float32
sqrt           int64      910b     ai_cpu   launcher  float64
sqrt           bfloat16   310p     refused  kernel    -
sqrt           bfloat16   910      refused  entry     -
exp            int32      910b     refused  entry     -
log            int32      910b     ai_cpu   launcher  int32
tanh           float64    950      refused  entry     -
sinc           int8       910      ai_core  launcher  float32
sinc           float64    910b     ai_cpu   launcher  float64
xlog1py        float32    910b     refused  entry     -
i0e            float32    910b     unknown  launcher  float32
add            complex64  910      ai_cpu   launcher  complex64
add            complex64  910_93   ai_core  launcher  complex64
add            int16      910b     ai_cpu   launcher  int16
divide         bool       910      ai_core  launcher  bool
divide         int32      910      ai_core  launcher  float32
divide         int32      910b     ai_core  launcher  int32
divide         float64    910b     ai_cpu   launcher  float64
abs            uint8      310p     ai_core  launcher  uint8
abs            complex64  910b     ai_core  launcher  complex64
maximum        bool       910b     ai_core  launcher  bool
square         float32    910b     refused  entry     -
square         float32    950      ai_core  launcher  float32
polar          float32    910      ai_cpu   launcher  float32
polar          float32    910b     ai_core  launcher  float32
signbit        int16      910b     ai_cpu   launcher  int16
isfinite       int64      910      ai_core  launcher  int64
isfinite       float32    910      ai_cpu   launcher  float32
isnan          float32    950      unknown  launcher  float32
bitwise_xor    bool       910b     ai_core  launcher  bool
invert         int32      910b     ai_cpu   launcher  int32
nansum         int16      910b     ai_cpu   launcher  int16
logsumexp      bfloat16   910b     ai_core  launcher  float32
cumprod        float32    910b     ai_cpu   launcher  float32
sort           int32      910b     ai_cpu   launcher  int32
sort           int64      910b     ai_cpu   launcher  int64
sort           float32    910b     ai_core  launcher  float32
sort           int32      950      ai_core  launcher  int32
top_k          bfloat16   910      refused  kernel    -
linspace       float64    910b     ai_cpu   launcher  float64
split          bfloat16   910      ai_cpu   launcher  bfloat16
split          complex64  910b     ai_cpu   launcher  complex64
roll           float32    610lite  ai_cpu   launcher  float32
pad            bool       910b     ai_core  launcher  int8
mat_mul_v3     float32    310p     refused  entry     -
mat_mul_v3     bfloat16   910b     ai_core  launcher  bfloat16
index          float64    910b     ai_cpu   launcher  float64
scatter_nd_add bfloat16   910b     ai_core  launcher  float32
cholesky       float16    910b     ai_core  launcher  float32
argsort        bool       910b     ai_cpu   launcher  uint8
argsort        bool       950      ai_core  launcher  uint8
quant_batch_matmul_v3       int8           910b  ai_core  launcher  int8
quant_batch_matmul_v3       int8           310p  refused  entry     -
quant_batch_matmul_v3       float8_e5m2    910b  refused  entry     -
quant_batch_matmul_v3       float8_e5m2    950   ai_core  launcher  float8_e5m2
convolution_backward        bfloat16       910b  ai_core  launcher  bfloat16
convolution_backward        float32        310p  refused  entry     -
max_pool3d_grad_with_argmax bfloat16       910b  ai_core  launcher  bfloat16
max_pool3d_grad_with_argmax float32        910   ai_core  launcher  float16
max_pool3d_grad_with_argmax float16        310p  refused  entry     -
scatter_elements_max        int64          910b  refused  launcher  -
scatter_elements_mul        float32        310p  ai_cpu   launcher  float32
add                         float8_e4m3fn  950   refused  entry     -
view_copy                   float8_e4m3fn  910b  refused  kernel    -
view_copy                   float8_e4m3fn  950   ai_core  launcher  float8_e4m3fn
concatenate                 float8_e8m0fnu 950   ai_core  launcher  float8_e8m0fnu
tile                        float8_e8m0fnu 950   refused  entry     -
gather_v2                   float8_e5m2    950   refused  entry     -
isnan                       float8_e5m2    950   unknown  launcher  float8_e5m2
"""


@pytest.mark.parametrize("line", EXPECTED.strip().splitlines(), ids=lambda s: "-".join(s.split()))
def test_route(line):
    op, dtype, chip, *expected = line.split()
    found = route(op, dtype, f"ascend{chip}")
    assert [found.engine, found.stage, found.compute_dtype or "-"] == expected


@each_soc()
def test_every_op_has_a_row_on_every_chip(soc):
    rows = tables.load(soc).rows
    assert set(map(tables.row_key, OPS)) <= set(rows)
    assert set(rows) == set(tables.load("ascend910").rows)


def test_every_op_is_found_by_the_name_that_cann_gives_it():
    for op in (op for op in OPS.values() if op.cann):
        camel = op.cann.title().replace("_", "")
        found = route(camel, "float32", "A2").op
        assert found == op.cann or OPS[found].cann == op.cann


def test_ascend910_93_routes_as_ascend910b():
    a2, a3 = tables.load("A2").rows, tables.load("A3").rows
    assert [op for op in a2 if a2[op] != a3[op]] == ["add_lora"]


@pytest.mark.parametrize(
    ("source", "to", "soc", "engine"),
    [
        ("int64", "float32", "910", "ai_cpu"),
        ("int64", "float16", "910", "ai_core"),
        ("int64", "float32", "A2", "ai_core"),
        ("int16", "float32", "310P", "ai_core"),
        ("int16", "float32", "310B", "ai_cpu"),
        ("float32", "bool", "Ascend610Lite", "ai_cpu"),
        ("float32", "bfloat16", "310P", "refused"),
        ("bfloat16", "float32", "310P", "refused"),
        ("float64", "float32", "A2", "ai_cpu"),
        ("float64", "float32", "A5", "ai_core"),
        ("float32", "float64", "A5", "ai_cpu"),
        ("float64", "float64", "A2", "ai_core"),
        ("float32", "float8_e5m2", "A5", "ai_core"),
        ("float8_e4m3fn", "bfloat16", "A5", "ai_core"),
        ("float8_e4m3fn", "float8_e5m2", "A5", "refused"),
        ("int32", "float8_e5m2", "A5", "refused"),
        ("int32", "int4", "A5", "ai_core"),
        ("float32", "float8_e4m3fnuz", "A5", "refused"),
        ("float32", "float8_e5m2", "A2", "refused"),
    ],
)
def test_a_cast_is_routed_by_its_pair(source, to, soc, engine):
    found = route("astype", source, soc, to=to)
    assert (found.engine, found.dtype, found.to) == (engine, source, to)


def test_the_destination_has_a_default_and_belongs_to_casts():
    destinations = {r.dtype: r.to for r in capabilities("astype", "A2")}
    assert destinations == dict.fromkeys(dtypes.ALL, "float32") | {"float32": "float16"}
    assert "launches nothing" in route("astype", "int8", "A2", to="int8").reason
    with pytest.raises(ValueError, match="Only astype takes `to`"):
        route("ceil", "float32", "A2", to="int8")


def test_reasons():
    assert route("divide", "int8", "A2").reason == (
        "the entry point converts int8 to float32 and launches real_div instead, and the launcher "
        "sends float32 to the AI Core"
    )
    assert "varies with shape or attributes: a last axis" in route("sort", "float32", "A2").reason
    assert "varies" not in route("top_k", "float32", "A2").reason
    assert "no launcher" in route("xdivy", "float32", "A5").reason


def test_undocumented_chips():
    flagged = {soc for soc in SOCS if route("cumprod", "float32", soc).undocumented}
    assert flagged >= {"ascend910", "ascend610lite"}
    assert "ascend910b" not in flagged
    assert route("add", "float32", "310P").undocumented
    assert not route("add", "float32", "910").undocumented
    flagged = {soc for soc in SOCS if route("transpose", "float8_e5m2", soc).undocumented}
    assert flagged == set(SOCS) - {"ascend950"}
