"""PyTorch goldens, with random weights."""

import copy
import json
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch import nn
from typer.testing import CliRunner

import jaxops
from jaxops.cli import app

X = np.float32(np.random.default_rng(0).normal(size=(4, 8)))


@pytest.fixture
def golden():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 8), nn.ReLU(inplace=True), nn.Linear(8, 8)).eval()


def ported(golden, activation=jax.nn.relu):
    w, b, v, c = (jnp.asarray(x.detach().float().numpy()) for x in golden.parameters())
    return lambda x: activation(x @ w.T + b) @ v.T + c


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
def test_a_layer_that_works_in_place_is_recorded_before_and_after(golden, dtype, convert):
    golden = golden.to(dtype)
    report = jaxops.diverge(golden, ported(golden))(convert(X))
    assert [(row.name, row.status) for row in report.rows] == [(name, "agrees") for name in "012"]
    assert jaxops.diverge(golden, ported(golden, jnp.abs))(convert(X)).first.name == "1"


def test_tensors_may_be_the_arguments(golden):
    assert jaxops.diverge(golden, ported(golden))(torch.tensor(X)).first is None


def test_a_recording_stands_for_its_module(golden, tmp_path):
    jaxops.record(golden.bfloat16())(X).save(path := tmp_path / "golden.safetensors")
    assert jaxops.diverge(path, ported(golden))(X).first is None
    assert jaxops.diverge(path, ported(golden, jnp.abs))(X).first.name == "1"


def test_training_mode_is_named_and_the_module_left_as_it_was():
    golden = nn.Sequential(nn.BatchNorm1d(8))
    assert "eval()" in jaxops.diverge(golden, jnp.negative)(X).unjudged[0]
    assert not golden[0].running_mean.any()
    assert not golden[0]._forward_hooks


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_two_modules(golden, dtype):
    other = copy.deepcopy(golden).to(dtype)
    assert jaxops.diverge(golden, other)(X).first is None
    other[2].bias.data[3] += 0.1
    assert jaxops.diverge(golden, other)(X).first.module == "2"


def llama_port(golden, epsilon=1e-5, scale=8**-0.5, base=1e4):
    """It keeps its rotary angles as complex numbers, which are like no tensor of the golden."""
    weights = {name: jnp.asarray(x.numpy()) for name, x in golden.state_dict().items()}

    def linear(x, name):
        return x @ weights[f"layers.0.{name}_proj.weight"].T

    def norm(x, name, epsilon=1e-5):
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + epsilon) * weights[name]

    def rotated(x):
        turns = np.exp(1j * np.arange(12)[:, None, None] * base ** -(np.arange(4) / 4))
        z = (x[..., :4] + 1j * x[..., 4:]) * turns
        return jnp.concatenate([z.real, z.imag], -1)

    def port(tokens):
        x = weights["embed_tokens.weight"][tokens]
        h = norm(x, "layers.0.input_layernorm.weight", epsilon)
        q, k, v = (linear(h, f"self_attn.{name}").reshape(-1, 12, 2, 8) for name in "qkv")
        h = jax.nn.dot_product_attention(rotated(q), rotated(k), v, scale=scale, is_causal=True)
        x += linear(h.reshape(x.shape), "self_attn.o")
        h = norm(x, "layers.0.post_attention_layernorm.weight")
        x += linear(jax.nn.silu(linear(h, "mlp.gate")) * linear(h, "mlp.up"), "mlp.down")
        return norm(x, "norm.weight")

    return port


@pytest.mark.parametrize(
    ("fault", "name", "advice"),
    [
        ({}, None, ""),
        ({"epsilon": 1e-6}, "layers.0.input_layernorm", "epsilon"),
        ({"scale": 0.3}, "layers.0.self_attn.o_proj", "scale of the scores"),
        ({"base": 5e4}, "layers.0.self_attn.o_proj", "rotary"),
    ],
)
def test_a_table_that_the_right_port_lacks_too_is_not_blamed(fault, name, advice):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "vocab_size": 50}
    config = transformers.LlamaConfig(
        num_hidden_layers=1, rms_norm_eps=1e-5, initializer_range=0.2, use_cache=False, **sizes
    )
    golden, tokens = transformers.LlamaModel(config).eval(), np.int32([np.arange(3, 15)])
    first = jaxops.diverge(golden, llama_port(golden, **fault))(tokens).first
    assert (first and first.name, advice in (first.advice if first else "")) == (name, True)


VALUES = torch.tensor([[0.5, 0], [6, -1.5]])
TENSORS = {
    "bfloat16": lambda: VALUES.bfloat16().T.contiguous().T,
    "float8": lambda: VALUES.to(torch.float8_e4m3fn),
    "float4": lambda: torch.tensor([[0x01], [0xB7]], dtype=torch.uint8).view(
        torch.float4_e2m1fn_x2
    ),
    "parameter": lambda: nn.Parameter(VALUES.bfloat16()),
    "sparse": VALUES.to_sparse,
    "conjugate": lambda: torch.complex(VALUES, -VALUES).conj().imag,
}


def compared(*paths):
    result = CliRunner().invoke(
        app, ["compare", *map(str, paths), "--json"], catch_exceptions=False
    )
    return json.loads(result.stdout) if result.exit_code < 2 else result.stderr


@pytest.mark.parametrize("make", TENSORS.values(), ids=TENSORS)
def test_compare_reads_tensors_in_memory_and_in_files(make, tmp_path):
    assert jaxops.compare(VALUES.tolist(), make(), max_ulp=0)
    np.save(tmp_path / "g.npy", VALUES.numpy())
    torch.save(make(), tmp_path / "a.pt")
    assert compared(tmp_path / "g.npy", tmp_path / "a.pt")["max_abs_error"] == 0


def test_four_bit_safetensors_as_pytorch_writes_them(tmp_path):
    save_file({"x": TENSORS["float4"]()}, tmp_path / "a.safetensors")
    torch.save(VALUES, tmp_path / "g.pt", _use_new_zipfile_serialization=False)
    assert compared(tmp_path / "g.pt", tmp_path / "a.safetensors")["max_abs_error"] == 0


def test_a_tensor_without_values_is_named():
    with pytest.raises(TypeError, match=r"values of actual\['w'\] cannot be read"):
        jaxops.compare({"w": VALUES}, {"w": VALUES.to("meta")})


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_folders_of_pt_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for side, shift in (("g", 0), ("a", 1)):
        os.mkdir(side)
        torch.save({"z": VALUES, "opt": [VALUES + shift], "note": "hi"}, f"{side}/out.pt")
        torch.save({"w": VALUES}, f"{side}/pytorch_model.bin")
        torch.save(Trap(), f"{side}/args.bin")
    report = compared("g", "a")
    verdicts = [(name, leaf["passed"]) for name, leaf in report["leaves"].items()]
    assert verdicts == [("out/z", True), ("out/opt/0", False), ("pytorch_model/w", True)]
    assert (sorted(report["skipped"]), report["unjudged"]) == (
        ["args.bin", "out.pt/note"],
        ["args.bin"],
    )
    assert "never unpickled" in compared("g/args.bin", "a/args.bin")
    assert not os.path.exists("unpickled")


def test_text_that_differs_and_a_truncated_file_are_no_pass(tmp_path):
    for side in "ga":
        (tmp_path / side).mkdir()
        torch.save({"w": VALUES, "text": side}, tmp_path / side / "out.pt")
        (tmp_path / side / "cut.pt").write_bytes((tmp_path / "g/out.pt").read_bytes()[:200])
    assert jaxops.compare(tmp_path / "g", tmp_path / "a").unjudged == ("cut.pt", "out.pt/text")


def test_a_hugging_face_model(tmp_path):
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=12, n_embd=8, n_head=2, vocab_size=50, n_positions=8)
    model, ids = transformers.GPT2LMHeadModel(config).eval(), torch.arange(6)[None]
    golden = model(ids, output_hidden_states=True, use_cache=True)
    model.save_pretrained(tmp_path / "g")
    model.transformer.h[2].mlp.c_proj.bias.data[5] += 1
    model.save_pretrained(tmp_path / "a", max_shard_size="9KB")
    report = jaxops.compare(golden, model(ids, output_hidden_states=True, use_cache=True))
    missed = [path for path, leaf in report.leaves.items() if not leaf]
    assert missed[0] == "['logits']"
    assert next(path for path in missed if "hidden" in path) == "['hidden_states'][3]"
    assert len(report.leaves) == 1 + 2 * 12 + 13
    leaves = compared(tmp_path / "g", tmp_path / "a")["leaves"]
    missed = [name for name, leaf in leaves.items() if not leaf["passed"]]
    assert missed == ["model/transformer.h.2.mlp.c_proj.bias"]
