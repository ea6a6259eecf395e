"""`adapt_onnx` beside other float16 converters: `python -m benchmarks.float16 [MODEL]...`.

It needs `jaxops[pretrained]` and onnxruntime. It also measures onnxconverter-common and NVIDIA's
`nvidia-modelopt[onnx]` where they are installed. Each tool sees the same two examples, and is
judged on four others with every node rounded. The reference is onnxruntime in float32.
"""

import contextlib
import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
import typer

import jaxops
from benchmarks.faults.models.data import images
from jaxops.frontends.onnx.structure import Structure
from scripts.markdown import table

MODELS = {
    "t5-small": ("google-t5/t5-small", transformers.T5EncoderModel),
    "MiniLM": ("sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel),
    "flan-t5-small": ("google/flan-t5-small", transformers.T5EncoderModel),
    # These were chosen before any was run, and nothing was tuned on them.
    "flan-t5-base": ("google/flan-t5-base", transformers.T5EncoderModel),
    "distilgpt2": ("distilbert/distilgpt2", transformers.AutoModel),
    "dinov2-small": ("facebook/dinov2-small", transformers.AutoModel),
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M-Instruct", transformers.AutoModel),
}
TEXTS = [
    "The committee met on Tuesday to discuss the new budget, and could not agree what to spend.",
    "A small boat drifted along the river.",
    "translate English to German: That is good, and the house is wonderful.",
    "summarize: Heavy rain flooded 14 streets in Lyon on 3 May; nobody was hurt!",
    "Why does the kettle sing before it boils, and go quiet when it does?",
    "x = f(y) + 3*z; return [1, 2]",
]

Inputs = dict[str, np.ndarray]


class LastLayer(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, **inputs: Any) -> Any:
        return self.model(**inputs).last_hidden_state


def exported(name: str, path: Path) -> list[Inputs]:
    """Three batches of two. The first is for calibration."""
    hub, kind = MODELS[name]
    model = kind.from_pretrained(hub, attn_implementation="eager", dtype=torch.float32)
    model.config.use_cache = False
    if model.main_input_name == "pixel_values":
        data = {"pixel_values": images(6, 112)[0]}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(hub)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        encoded = tokenizer(TEXTS, padding="max_length", max_length=32, return_tensors="np")
        data = {key: encoded[key] for key in ("input_ids", "attention_mask")}
    batches = [{key: x[i : i + 2] for key, x in data.items()} for i in (0, 2, 4)]
    tensors = {key: torch.tensor(x) for key, x in batches[0].items()}
    options: Any = {"opset_version": 18, "external_data": False, "input_names": list(tensors)}
    torch.onnx.export(LastLayer(model).eval(), (), path, kwargs=tensors, verbose=False, **options)
    return batches


def converters(path: Path, inputs: Inputs) -> Iterator[tuple[str, Callable[[], Any]]]:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    yield "jaxops", lambda: jaxops.adapt_onnx(path, "310P")(**inputs).model
    yield "onnxruntime", lambda: convert_float_to_float16(onnx.load(path), keep_io_types=True)
    if importlib.util.find_spec("onnxconverter_common"):
        from onnxconverter_common.float16 import convert_float_to_float16 as convert

        yield "onnxconverter-common", lambda: convert(onnx.load(path), keep_io_types=True)
    if importlib.util.find_spec("modelopt"):
        from modelopt.onnx.autocast import convert_to_mixed_precision

        np.savez(data := path.with_suffix(".npz"), **inputs)  # type: ignore[arg-type]
        options = {"keep_io_types": True, "calibration_data": str(data)}
        yield "AutoCast", lambda: convert_to_mixed_precision(str(path), **options)


def wide(model: Any) -> str:
    """The nodes with a float32 result, casts apart, and the products among them."""
    structure = Structure(model)
    ops = [
        node.op_type
        for node in structure.nodes
        if node.op_type not in ("Cast", "Constant") and any(map(structure.is_float32, node.output))
    ]
    return f"{len(ops)} ({sum(op in ('MatMul', 'Gemm', 'Conv') for op in ops)})"


def rows(name: str, folder: Path) -> Iterator[list[str]]:
    calibration, *others = exported(name, path := folder / "model.onnx")
    session = onnxruntime.InferenceSession(path)
    expected = np.stack([session.run(None, batch)[0] for batch in others])
    yield [name, "the original", "", wide(onnx.load(path)), ""]
    for tool, convert in converters(path, calibration):
        try:
            start = time.process_time()
            model, seconds = convert(), time.process_time() - start
            function = jaxops.from_onnx(model)
            actual = np.stack([function(**batch) for batch in others])
        except Exception as failure:
            print(f"{name}, {tool}: {failure}", file=sys.stderr)
            yield ["", tool, "no valid file", "", ""]
            continue
        error = abs(actual - expected).max() / abs(expected).max()
        yield ["", tool, f"{error:.2g}", wide(model), f"{seconds:.0f}"]


def main(models: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        found = [row for name in models or MODELS for row in rows(name, Path(folder))]
    print(table(["model", "tool", "error", "float32 nodes (products)", "CPU seconds"], found))


if __name__ == "__main__":
    typer.run(main)
