"""Files, and what is refused at load."""

import sys
import zipfile

import numpy as np
import onnx
import pytest

import jaxops
from tests.frontends.onnx.support import parse

W = np.arange(6, dtype=np.float32)


def scale():
    model = parse("g (float[6] x) => (float[6] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    return model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def data(path):
    onnx.save(scale(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    return path.with_name("w.bin")


def test_external_data(path, data):
    assert jaxops.from_onnx(str(path))(W).tolist() == (W * W).tolist()
    with pytest.raises(ValueError, match=r"'w' is in a file of external data.* path"):
        jaxops.from_onnx(onnx.load(path, load_external_data=False))


def test_external_data_that_is_short_or_missing(path, data):
    data.write_bytes(W[:5].tobytes())
    with pytest.raises(ValueError, match=r"'w'|w\.bin"):
        jaxops.from_onnx(path)
    data.unlink()
    with pytest.raises(ValueError, match=r"keeps its weights in .*w\.bin"):
        jaxops.from_onnx(path)


def test_external_data_that_is_a_git_lfs_pointer(path, data):
    """It is long enough to pass for a small tensor."""
    data.write_bytes(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 24\n")
    with pytest.raises(ValueError, match=r"w\.bin.* Git LFS pointer"):
        jaxops.from_onnx(path)


def test_every_truncation_is_refused(path):
    model = scale()
    del model.opset_import[1]
    whole = model.SerializeToString()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"model\.onnx is .*damaged"):
            jaxops.from_onnx(path)


def test_a_changed_byte_loads_or_is_explained(path):
    whole, rng = scale().SerializeToString(), np.random.default_rng(0)
    messages = []
    for place in rng.integers(len(whole), size=600):
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            jaxops.from_onnx(path)
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 100
    assert [x for x in messages if "damaged" not in x and "cannot be run" not in x] == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"\x08\0\0\0\0\0\0\0" + b'{"a":{}}', "safetensors"),
        (b'{"architectures": ["BertModel"]}', "not an ONNX model"),
        (onnx.numpy_helper.from_array(W).SerializeToString(), "not an ONNX model"),
    ],
)
def test_another_kind_of_file(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        jaxops.from_onnx(path)


def test_what_is_no_model(path):
    with pytest.raises(FileNotFoundError, match=r"model\.onnx"):
        jaxops.from_onnx(path)
    with pytest.raises(TypeError, match="not a GraphProto"):
        jaxops.from_onnx(scale().graph)
    zipfile.ZipFile(path, "w").writestr("archive/data.pkl", "")
    with pytest.raises(ValueError, match=r"torch\.onnx\.export"):
        jaxops.from_onnx(path)


def test_a_missing_onnx_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"pip install 'jaxops\[onnx\]'"):
        jaxops.from_onnx("model.onnx")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, z)", "reads 'z', which nothing computes"),
        ("z = Neg(x)", "no node computes its output 'y'"),
        ("y = Neg(x) y = Abs(x)", "computes 'y' twice"),
        ("y = Neg(z) z = Neg(y)", "depends on itself"),
        ("y = Add(x)", "cannot have the inputs"),
        ("y = Concat(x, x)", "needs the attribute axis"),
        (
            "y = If(x) <then_branch = a () => (p, q) { p = Neg(x) q = Neg(x) },"
            " else_branch = b () => (r) { r = Neg(x) }>",
            "then_branch .* does not fit",
        ),
        ('y = Loop("", "", x) <body = b (i, c) => (d, k) { d = Not(c) k = Neg(x) }>', "not fit"),
    ],
)
def test_a_damaged_graph(nodes, message):
    with pytest.raises(ValueError, match=f"damaged: .*{message}"):
        jaxops.from_onnx(parse(f"g (float[2] x) => (float[2] y) {{ {nodes} }}"))


def test_everything_is_refused_at_once():
    model = parse(
        """g (float[2] x, bool c, string[1] s) => (float[2] y) {
            [a] p = com.microsoft.FastGelu(x)
            [b] q = Pad<mode="mirror">(p, p)
            [c] r = Relu<slope=2.0>(q)
            [d] t = Cast<to=14>(r)
            [e] u = Attention<q_num_heads=1, kv_num_heads=1, softmax_precision=7>(x, x, x)
            [f] v = RNN<activations=["Gelu"]>(x, x, x)
            [g] w = local.inner(x)
            y = If(c) <then_branch = t () => (k) { [h] k = MaxRoiPool<pooled_shape=[1,1]>(x, x) },
                       else_branch = e () => (m) { [i] m = MaxRoiPool<pooled_shape=[1,1]>(x, x) }> }
        <domain: "local", opset_import: ["": 23]>
        inner (x) => (y) { [j] y = Frobnicate(x) }""",
        23,
    )
    with pytest.raises(NotImplementedError) as caught:
        jaxops.from_onnx(model)
    lines = str(caught.value).splitlines()[1:]
    assert [(line.split()[0], line.rpartition(": ")[2]) for line in lines] == [
        ("the", "'s'"),
        ("FastGelu", "'a'"),
        ("Pad", "'b'"),
        ("Relu", "'c'"),
        ("Cast", "'d'"),
        ("Attention", "'e'"),
        ("RNN", "'f'"),
        ("Frobnicate", "'j'"),
        ("MaxRoiPool", "'h', 'i'"),
    ]


@pytest.mark.parametrize("opset", [6, 99])
def test_an_opset_with_other_meanings_is_refused(opset):
    with pytest.raises(NotImplementedError, match=f"Add is not implemented for opset {opset}"):
        jaxops.from_onnx(parse("g (float[2] x) => (float[2] y) { y = Add(x, x) }", opset))
