"""`explain` on PyTorch modules and functions."""

import copy
import functools
import random
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils.checkpoint import checkpoint
from typer.testing import CliRunner

import jaxops
from jaxops.cli import app
from scripts import observations, torch_models

X = torch.linspace(-1, 1, 16).reshape(4, 4)
WIDE = X.double()


def rows(function, *args, soc="A2"):
    return jaxops.explain(function, soc)(*args).rows


def ops(function, *args, soc="A2"):
    return {row.op for row in rows(function, *args, soc=soc)}


def findings(function, *args, soc="A2"):
    found = rows(function, *args, soc=soc)
    return {(row.op, row.dtype, row.engine.value) for row in found if row.engine != "ai_core"}


class Ranks(nn.Module):
    def forward(self, x):
        return x * x.long().argsort()


def network():
    return nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.BatchNorm1d(4), Ranks()), nn.Dropout())


def step_of(model, optimizer):
    def step(x):
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return f"{loss.item() / 2:.3f}"

    return step


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_training_step_names_modules_and_lines(device):
    model = network().to(device)
    report = jaxops.explain(step_of(model, torch.optim.AdamW(model.parameters())), "A2")(
        X.to(device)
    )
    (row,) = report.fallbacks
    assert (row.op, row.dtype, row.module, row.elements) == ("argsort", "int64", "1.1", 16)
    assert row.code == "return x * x.long().argsort()"
    found = {(row.op, row.module, row.backward) for row in report.rows}
    assert found >= {
        ("mul", "1.1", True),
        ("native_batch_norm_backward", "1.0", True),
        ("native_dropout", "2", False),
        ("addcdiv_", "AdamW", False),
    }
    assert {r.code for r in report.rows if r.module == "1.1"} == {row.code}
    assert not report.unknown


@pytest.mark.parametrize("context", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: F.scaled_dot_product_attention(x, x, x), "scaled_dot_product_attention"),
        (lambda x: F.layer_norm(x, (4,)), "native_layer_norm"),
        (lambda x: F.conv2d(x, x), "convolution"),
        (lambda x: F.dropout(x), "native_dropout"),
        (lambda x: F.adaptive_avg_pool2d(x, 1), "adaptive_avg_pool2d"),
        (lambda x: F.interpolate(x, scale_factor=2), "upsample_nearest2d"),
        (lambda x: x @ x, "matmul"),
        (torch.isfinite, "isfinite"),
        (torch.linalg.cholesky, "linalg_cholesky"),
        (F.gelu, "gelu"),
    ],
)
def test_ops_arrive_as_they_would_at_torch_npu(function, expected, context):
    with context():
        assert ops(function, X[None, None]) == {expected}


def test_attention_is_fused_by_chip_and_mask():
    attention = nn.MultiheadAttention(8, 2)

    def step(x, mask=None):
        attention(x, x, x, need_weights=False, attn_mask=mask)[0].sum().backward()

    report = jaxops.explain(step, ["A2", "310P"])(torch.ones(4, 1, 8))
    newer, older = ({row.op for row in report.on(soc).rows} for soc in ("A2", "310P"))
    fused = {"scaled_dot_product_attention", "scaled_dot_product_attention_backward"}
    assert fused <= newer - older
    assert {"_softmax", "_softmax_backward_data"} <= older - newer
    assert not fused & ops(step, torch.ones(4, 1, 8), X)


def test_an_op_without_a_kernel_is_its_own_finding(tmp_path):
    report = jaxops.explain(lambda x: torch.linalg.eig(x.lgamma()), "A2")(X)
    assert {(r.op, r.engine) for r in report.fallbacks} == {
        ("lgamma", "host"),
        ("linalg_eig", "host"),
    }
    assert str(report).startswith("ascend910b: 0 refused, 2 with no NPU kernel")
    with pytest.raises(jaxops.UnsupportedError, match="torch_npu has no kernel"):
        report.check()
    report.save(tmp_path / "report.json")
    assert jaxops.Explanation.load(tmp_path / "report.json") == report


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_the_fast_path_of_an_encoder_layer_has_no_kernel(device):
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True, device=device).eval()
    x = X[None].to(device)
    assert not findings(layer, x)
    with torch.no_grad():
        assert findings(layer, x) == {("_transformer_encoder_layer_fwd", "float32", "host")}


def test_older_chips_multiply_float32_in_float16(tmp_path):
    (table := tmp_path / "mine.toml").write_text('format = 2\nextends = "310P"')
    for soc in ("310P", table):
        report = jaxops.explain(nn.Linear(4, 4), soc)(X)
        assert not report.refused
        assert "replaces float32 with float16 in addmm" in report.recommendation
    assert not jaxops.explain(nn.Linear(4, 4), "A2")(X).recommendation
    assert findings(nn.Linear(4, 4), X, soc="310B") == {("addmm", "float32", "refused")}


def test_a_cast_to_float64_gives_float32():
    report = jaxops.explain(lambda x: x.double() @ x.double(), "A2")(X)
    assert [row.dtype for row in report.rows if row.op == "matmul"] == ["float32"]
    assert "replaces float64 with float32" in report.recommendation


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x.short() * 2, ("mul", "int16", "ai_cpu")),
        (lambda x: x.short() * 2.5, None),
        (lambda x: x.short() * x, None),
        (lambda x: (x > 0).cumsum(0), ("cumsum", "int64", "ai_cpu")),
        (lambda x: F.linear(x, WIDE), ("matmul", "float32", "ai_cpu")),
        (lambda x: WIDE @ WIDE, ("matmul", "float64", "refused")),
        (lambda x: F.ctc_loss(x[:, None], x.long()[:1, :1], *[torch.tensor([1])] * 2), None),
        (lambda x: x.tensor_split(torch.tensor([1, 2]) + 1), None),
        (lambda x: torch.vmap(torch.func.grad(lambda v: (v @ v).sin()))(x), None),
        (lambda x: x.view(torch.bits8).clone(), ("clone", "bits8", "unknown")),
        (lambda x: x.view(4, 4, *[1] * 7).exp(), ("exp", "float32", "refused")),
        (lambda x: torch._foreach_neg([x, x.short()]), ("_foreach_neg", "int16", "refused")),
        (lambda x: x.scatter_reduce(0, x.long(), x, "amax"), ("scatter_reduce", "float32", "host")),
        (
            lambda x: F.conv3d(x[None, None, None], x[None, None, None], stride=64),
            ("convolution", "float32", "refused"),
        ),
    ],
)
def test_dtypes_and_attributes_decide(function, expected):
    assert findings(function, X) == ({expected} if expected else set())


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_work_on_the_host_is_not_judged(device):
    def ranks(**where):
        return torch.arange(4, **where).argsort()

    x, fallback = X.to(device), {("argsort", "int64", "ai_cpu")}
    assert not findings(lambda x: x + ranks().to(x.device), x)
    assert not findings(lambda x: x.cpu().double().lgamma().float().to("npu") + x, x)
    assert findings(lambda x: x + ranks(device=x.device), x) == fallback
    assert findings(lambda x: x.cuda() + ranks(device="npu:0"), x) == fallback
    assert findings(lambda x: x + ranks(), x) == fallback  # it has yet to be given a device


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("name", ["npu", "cuda", "cpu"])
def test_autocast_follows_torch_npu(name, device):
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)).to(device)

    def function(x):
        with torch.autocast(name, torch.bfloat16):
            return model(x)

    dtypes = {row.op: row.dtype for row in rows(function, X.to(device))}
    assert (dtypes["addmm"], dtypes["native_layer_norm"]) == ("bfloat16", "float32")
    assert ("addmm", "bfloat16", "refused") in findings(function, X.to(device), soc="310P")


CHANGES = {
    "add_": lambda x, y: x.add_(y),
    "row": lambda x, y: x[1].mul_(y[2]) is x or x,
    "t_": lambda x, y: x.t_(),
    "out": lambda x, y: torch.add(x, y, out=x.new_empty(0)),
    "mask": lambda x, y: x.masked_fill_(y > 0, 2),
    "select": lambda x, y: x + y[y > 0].sum(),
    "sort": lambda x, y: x.sort(0).values.T,
    "view": lambda x, y: y.T[:],
    "set": lambda x, y: x.__setitem__((0, slice(2)), y[3, 2:]) or x,
    "data": lambda x, y: setattr(x, "data", x.data - y) or x,
    "matmul": lambda x, y: x @ y,
    "conj": lambda x, y: torch.complex(x, y).conj().imag.clone(),
}


@settings(max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(sorted(CHANGES)), max_size=6))
def test_python_sees_the_values_of_a_run_and_the_inputs_stay(names):
    seen = []

    def function(x, y):
        for name in names:
            x, y = y, CHANGES[name](x, y.clone())
        seen.append((x.tolist(), y.tolist()))

    inputs = X.clone(), X.cos()
    function(*copy.deepcopy(inputs))
    rows(function, *inputs)
    np.testing.assert_allclose(seen[1], seen[0], rtol=1e-5)
    assert torch.equal(inputs[0], X)
    assert torch.equal(inputs[1], X.cos())


def test_a_branch_follows_known_values_and_names_unknown_ones():
    def function(x):
        return x.lgamma() if x.max() > 0 else x.exp()

    assert findings(function, X) == {("lgamma", "float32", "host")}
    assert not findings(function, X - 2)
    (row,) = jaxops.explain(function, "A2")(X.to("meta")).unknown
    assert "x.max() > 0" in row.code
    model = nn.Linear(4, 4, device="meta")
    assert not findings(lambda x: model(x) if x.max() > 0 else x.lgamma(), X)


def spin(x):
    while not x.sum() > 0:
        x = x + 1


@pytest.mark.parametrize(
    "function",
    [
        spin,
        lambda x: x[x > 0],
        lambda x: x.tolist(),
        lambda x: x.exp() if 2 * x.sum().item() > 1 else x,
        lambda x: [][int(x.argmax())],
        lambda x: x.to_sparse(),
        lambda x: torch._pad_packed_sequence(x, torch.tensor([2, 2]), False, 0, 2),
    ],
)
def test_what_cannot_be_followed_fails_the_check(function):
    report = jaxops.explain(function, "A2")(X.to("meta"))
    assert report.unknown
    with pytest.raises(jaxops.UnsupportedError):
        report.check()


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("warm", [False, True])
def test_training_goes_on_as_if_nothing_had_happened(warm, fails):
    def trained(explains):
        torch.manual_seed(0), random.seed(0)
        model, x = network(), X.clone()
        optimizer = torch.optim.Adam(model.parameters())
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        step = step_of(model, optimizer)

        def meddle(x):
            step(x.mul_(2)), schedule.step(), torch.manual_seed(1), random.random()
            model.half().eval().requires_grad_(False)
            model.cache = x + 1
            assert not fails, "the user's own"

        warm and step(x)
        pending = model(x).sum()
        if explains and fails:
            with pytest.raises(AssertionError, match="the user's own"):
                rows(meddle, x)
        elif explains:
            rows(meddle, x)
        pending.backward()
        grads = [p.grad.clone() for p in model.parameters()]
        step(x), schedule.step()
        assert not hasattr(model, "cache")
        state = model.state_dict(), optimizer.state_dict()["state"]
        return grads, state, schedule.get_last_lr(), random.random()

    torch.testing.assert_close(trained(True), trained(False), rtol=0, atol=0)


def test_an_argument_is_put_back_but_an_iterator_goes_on():
    class Cache:
        def __init__(self):
            self.keys = []

    cache, batches = Cache(), iter(torch.utils.data.DataLoader(X, batch_size=2))
    assert ops(lambda cache: cache.keys.append(next(batches).exp()), cache) == {"stack", "exp"}
    assert cache.keys == []
    assert torch.equal(next(batches), X[2:])


def test_a_tensor_that_outlives_the_trace_has_its_value():
    table = functools.cache(lambda: torch.arange(4.0).cos())
    rows(lambda x: x + table(), X)
    assert torch.equal(X + table(), X + torch.arange(4.0).cos())


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints_and_custom_gradients(reentrant):
    class Odd(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.exp()

        @staticmethod
        def backward(context, gradient):
            return gradient.digamma()

    def step(x):
        checkpoint(Odd.apply, x, use_reentrant=reentrant).sum().backward()

    (row,) = jaxops.explain(step, "A2")(X.clone().requires_grad_()).fallbacks
    assert (row.backward, row.code) == (True, "return gradient.digamma()")


def test_other_threads_compute_as_usual():
    seen = []

    def function(x):
        thread = threading.Thread(target=lambda: seen.append(X @ X))
        thread.start(), thread.join()

    assert not rows(function, X)
    assert type(seen[0]) is torch.Tensor


def test_bad_input():
    with pytest.raises(RuntimeError, match="same reduction dim"):
        rows(nn.Linear(3, 3), X)
    with pytest.raises(ValueError, match="lazy module"):
        rows(nn.LazyLinear(3), X)


def test_a_jax_function_stays_one_beside_pytorch():
    abstract = jax.ShapeDtypeStruct((4,), "float32")
    assert jaxops.explain(lambda x: jnp.sin(x), "A2")(abstract).front_end == "jax"
    assert jaxops.explain(lambda x: x + 1, "A2")(abstract).front_end == "jax"
    assert jaxops.explain(lambda x: torch.sin(x), "A2")(abstract).front_end == "torch"


@pytest.mark.parametrize(
    "name", ["MiniLM", "ResNet-18", "T5-small", "Whisper-tiny", "SmolLM2-135M"]
)
def test_real_models_have_no_unknown_row(name):
    kind, configuration, inputs = torch_models.GROUPS["targets"][name]
    depths = ("num_hidden_layers", "num_layers", "encoder_layers", "decoder_layers")
    model = torch_models.built(kind, configuration | dict.fromkeys(depths, 1))
    for mode in (torch_models.inference, torch_models.training):
        report = jaxops.explain(mode(model), ["A2", "310P"])(**inputs)
        assert not report.unknown
        assert any(row.source.startswith("modeling_") and row.module for row in report.rows)


def test_reports_from_real_chips_fare_as_their_routes_do():
    cases = observations.cases()
    differing = [case.op for case in cases if case.agrees(case.in_pytorch()) != case.agrees()]
    assert differing == ["square"]  # PyTorch launches pow for it


def test_the_command(tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\n"
        "model = torch.nn.Embedding(8, 4)\n"
        "def ranks(ids): return ids.argsort() if ids.any() else ids\n"
        "def example(): return torch.arange(4)\n"
    )

    def run(name, *options):
        return CliRunner().invoke(app, ["explain", f"{tmp_path}/net.py:{name}", *options])

    assert run("model", "--arg", "int64[2,3]").exit_code == 0
    result = run("ranks", "--inputs", f"{tmp_path}/net.py:example")
    assert result.exit_code == 1
    assert "net.py:3: argsort in int64" in result.stdout
    assert run("model").exit_code == 2
