"""The six models. Thresholds may be fitted to the tuning set, and never to the held-out set."""

from functools import lru_cache

import torch

from benchmarks.faults.models import dinov2, distilgpt2, minilm, resnet18, smollm2, whisper
from benchmarks.faults.models.model import Model

DEPTH = 3
"""The blocks that are kept by default. Faults of porting are planted in these."""
LOADERS = {
    "distilgpt2": distilgpt2.load,
    "resnet18": resnet18.load,
    "minilm": minilm.load,
    "smollm2": smollm2.load,
    "whisper": whisper.load,
    "dinov2": dinov2.load,
}
SETS = {
    "tuning": ("distilgpt2", "resnet18", "minilm"),
    "held-out": ("smollm2", "whisper", "dinov2"),
}


@lru_cache(maxsize=1)
def load(name: str, depth: int = DEPTH) -> Model:
    # With two threads, one run of distilgpt2's golden was 60 times less accurate than another.
    torch.set_num_threads(1)
    return LOADERS[name](depth)
