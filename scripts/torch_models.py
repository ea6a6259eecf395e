"""How much of real PyTorch models `explain` can judge: `python -m scripts.torch_models GROUP`.

The models come from `transformers`, and are made on the meta device, so nothing is downloaded.
The front end was written for those of `targets`. Those of `held-out` were chosen before any ran.
"""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import jaxops

CHIPS = ["ascend910b", "ascend310p"]
IDS = torch.arange(3, 35).reshape(2, 16)
TEXT = {"input_ids": IDS, "attention_mask": (IDS < 30).long()}
LONG = IDS.repeat(1, 128)
IMAGE = {"pixel_values": torch.ones(2, 3, 224, 224)}
LABELS, CLASSES = {"labels": IDS}, {"labels": torch.tensor([0, 1])}


def _layers(width: int, depth: int, heads: int, inner: int) -> dict[str, Any]:
    keys = "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"
    return dict(zip(keys, (width, depth, heads, inner), strict=True))


# The class, what differs from its default configuration, and its inputs.
GROUPS: dict[str, dict[str, tuple[str, dict[str, Any], dict[str, Any]]]] = {
    "targets": {
        "MiniLM": ("BertForMaskedLM", _layers(384, 6, 12, 1536), TEXT | LABELS),
        "ResNet-18": (
            "ResNetForImageClassification",
            {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]},
            IMAGE | CLASSES,
        ),
        "T5-small": ("T5ForConditionalGeneration", {"decoder_start_token_id": 0}, TEXT | LABELS),
        "Whisper-tiny": (
            "WhisperForConditionalGeneration",
            {},
            {"input_features": torch.ones(2, 80, 3000)} | LABELS,
        ),
        "SmolLM2-135M": (
            "LlamaForCausalLM",
            _layers(576, 30, 9, 1536) | {"num_key_value_heads": 3, "vocab_size": 49152},
            TEXT | LABELS,
        ),
    },
    "held-out": {
        "ViT": ("ViTForImageClassification", {}, IMAGE | CLASSES),
        "Swin": ("SwinForImageClassification", {}, IMAGE | CLASSES),
        "ConvNeXt": ("ConvNextForImageClassification", {}, IMAGE | CLASSES),
        "MobileNetV2": ("MobileNetV2ForImageClassification", {}, IMAGE | CLASSES),
        "SegFormer": (
            "SegformerForSemanticSegmentation",
            {},
            IMAGE | {"labels": torch.ones(2, 224, 224, dtype=torch.int64)},
        ),
        "CLIP": ("CLIPModel", {}, TEXT | IMAGE | {"return_loss": True}),
        "GPT-2": ("GPT2LMHeadModel", {}, TEXT | LABELS),
        "BART": ("BartForConditionalGeneration", {}, TEXT | LABELS),
        "DeBERTa-v2": ("DebertaV2ForMaskedLM", {"num_hidden_layers": 4}, TEXT | LABELS),
        "Mixtral": ("MixtralForCausalLM", {"num_hidden_layers": 2}, TEXT | LABELS),
    },
    "large": {"Llama-7B": ("LlamaForCausalLM", {}, dict.fromkeys(("input_ids", "labels"), LONG))},
}


def built(kind: str, settings: dict[str, Any]) -> Any:
    cls = getattr(transformers, kind)
    with torch.device("meta"):
        return cls(cls.config_class(**settings))


def inference(model: Any) -> Callable[..., Any]:
    return torch.no_grad()(model.eval())


def training(model: Any) -> Callable[..., Any]:
    optimizer = torch.optim.AdamW(model.train().parameters())

    def step(**inputs: Any) -> None:
        model(**inputs).loss.backward()
        optimizer.step()

    return step


def main(group: str) -> None:
    for name, (kind, settings, inputs) in GROUPS[group].items():
        model = built(kind, settings)
        for mode in (inference, training):
            start = time.process_time()
            report = jaxops.explain(mode(model), CHIPS)(**inputs)
            seconds = time.process_time() - start
            print(f"{name}, {mode.__name__}: {len(report.rows)} rows in {seconds:.1f} s of CPU")
            findings = (row for row in report.rows if row.engine != "ai_core")
            for found in sorted(
                {(r.engine.value, r.soc, r.op, r.dtype, r.source) for r in findings}
            ):
                print("   ", *found)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in GROUPS:
        sys.exit(f"Name one of {', '.join(GROUPS)}.")
    main(sys.argv[1])
