"""Real models through `from_onnx`, beside onnxruntime: `python -m benchmarks.onnx_models [NAME]`.

It needs `jaxops[pretrained]`. A PyTorch model goes through both exporters with a dynamic batch, and
runs on another batch size than it was exported with. The error is the largest difference, over the
largest element of onnxruntime's result.
"""

import contextlib
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import jaxops
from jaxops.frontends.onnx.values import DataDependentError

_RNG = np.random.default_rng(0)
_IDS = _RNG.integers(1000, 20000, (3, 24))
_MASK = (np.arange(24) < np.array([[24], [17], [9]])).astype(np.int64)
_TEXT = {"input_ids": _IDS, "attention_mask": _MASK}
_IMAGES = {"pixel_values": _RNG.normal(size=(3, 3, 224, 224)).astype(np.float32)}
_SPEECH = {
    "input_features": _RNG.normal(size=(3, 80, 3000)).astype(np.float32),
    "decoder_input_ids": _IDS,
}
EXPORTED: dict[str, dict[str, Any]] = {
    "microsoft/resnet-50": _IMAGES,
    "facebook/dinov2-small": _IMAGES,
    "distilbert/distilgpt2": _TEXT,
    "openai/whisper-tiny": _SPEECH,
}
PUBLISHED: dict[tuple[str, str], dict[str, Any]] = {
    **{
        ("Xenova/all-MiniLM-L6-v2", f"onnx/model{kind}.onnx"): _TEXT | {"token_type_ids": 0 * _IDS}
        for kind in ("", "_quantized")
    },
    ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"): {
        "input": _IDS[:1] % 100,
        "input_lengths": np.array([24]),
        "scales": np.array([0, 1, 0], np.float32),  # which turn its noise off
    },
}


def exports(name: str, inputs: dict[str, Any], folder: Path) -> Iterator[tuple[str, Path]]:
    import torch
    from transformers import AutoModel

    class Hidden(torch.nn.Module):  # type: ignore[misc,unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModel.from_pretrained(name)
            self.model.config.use_cache = False

        def forward(self, *args: Any) -> Any:
            return self.model(**dict(zip(inputs, args, strict=True))).last_hidden_state

    module, example = Hidden().eval(), tuple(torch.tensor(x[:2]) for x in inputs.values())
    exporters: dict[str, dict[str, Any]] = {
        "dynamo": {"dynamic_shapes": (({0: torch.export.Dim.DYNAMIC},) * len(inputs),)},
        "TorchScript": {"dynamo": False, "dynamic_axes": {k: {0: "batch"} for k in inputs}},
    }
    for exporter, options in exporters.items():
        path = folder / f"{exporter}.onnx"
        try:
            with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
                torch.onnx.export(module, example, path, input_names=list(inputs), **options)
        except torch.onnx.errors.UnsupportedOperatorError as error:
            print(f"{name}, {exporter}: PyTorch cannot export it: {error}")
            continue
        yield exporter, path


def measure(label: str, path: Path | str, inputs: dict[str, Any]) -> None:
    expected = onnxruntime.InferenceSession(path).run(None, inputs)[0]
    function, start = jaxops.from_onnx(path, seed=0), time.process_time()
    try:
        how, found = "jit", jax.jit(lambda f, inputs: f(**inputs))(function, inputs)
    except DataDependentError:
        how, found = "eager", function(**inputs)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    error = np.abs(np.asarray(found) - expected).max() / np.abs(expected).max()
    nodes, seconds = len(function.graph.nodes), time.process_time() - start
    print(f"{label}: {nodes} nodes, error {error:.1e}, first {how} call {seconds:.0f} s of CPU")


def main(pattern: str = "") -> None:
    for (repository, file), inputs in PUBLISHED.items():
        if re.search(pattern, label := f"{repository}/{file}"):
            measure(label, hf_hub_download(repository, file), inputs)
    for name, inputs in EXPORTED.items():
        if re.search(pattern, name):
            with tempfile.TemporaryDirectory() as folder:
                for exporter, path in exports(name, inputs, Path(folder)):
                    measure(f"{name}, {exporter}", path, inputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
