"""The tools that take a PyTorch module by way of its export."""

import numpy as np
import pytest
import torch

import jaxops


class Norm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.up, self.drop = torch.nn.Linear(16, 16), torch.nn.Dropout()

    def forward(self, x, *, gain):
        h = self.drop(self.up(x) * gain)
        return h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)


X = torch.tensor(np.random.default_rng(0).standard_normal((4, 16), np.float32))


def error(actual, expected):
    expected = expected.detach().numpy()
    return float(abs(actual - expected).max() / abs(expected).max())


def test_drift_names_the_line_that_overflows():
    (fault,) = jaxops.drift(Norm().eval(), precision_mode="force_fp16")(X, gain=1e3).faults
    assert fault.op == "pow"
    assert fault.source.startswith("test_exports.py:")
    assert "h.pow(2)" in fault.code


def test_adapt_changes_the_product_that_a_310p_refuses():
    layer = Norm().up
    plan = jaxops.adapt(layer, "310P")(X)
    assert (len(plan.changes), plan.ok) == (1, True)
    assert error(plan.function(X.numpy()), layer(X)) < 0.002


def test_adapt_onnx_writes_a_file_that_agrees_with_the_module(tmp_path):
    model = Norm().eval()
    plan = jaxops.adapt_onnx(model, "310P")(X, gain=torch.tensor(1e3))
    assert plan.ok
    plan.save(tmp_path / "mixed.onnx")
    actual = jaxops.from_onnx(tmp_path / "mixed.onnx")(X.flip(1).numpy(), np.float32(2e3))
    assert error(actual, model(X.flip(1), gain=2e3)) < 0.003


def test_a_module_in_training_mode_is_refused():
    with pytest.raises(ValueError, match=r"training mode is on in drop"):
        jaxops.drift(Norm())(X, gain=1.0)


def test_what_cannot_take_a_module_refuses_it_by_name(tmp_path):
    with pytest.raises(TypeError, match="Norm is a PyTorch module"):
        jaxops.accelerate(Norm())(X)
    with pytest.raises(TypeError, match="Norm is a PyTorch module"):
        jaxops.golden(Norm(), tmp_path)(X)
