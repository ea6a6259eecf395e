"""Small inputs that are like each model's own. Each function gives all the batches."""

from typing import Any

import numpy as np
from scipy.signal import chirp
from transformers import AutoTokenizer, WhisperFeatureExtractor

LENGTH = 48
VOCABULARY = 4096
TEXTS = (
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, and wrote the state "
    "of the sea in a ledger that nobody on the mainland would ever ask to read. In forty years he "
    "missed two nights, once for a wedding and once for a storm that took the door off its hinges.",
    "To make the bread, stir the yeast into warm water and leave it until it foams. Add the flour "
    "and salt, knead for ten minutes, and let the dough rise under a damp cloth. Bake it in a very "
    "hot oven until the crust is dark and the loaf sounds hollow when you tap it underneath.",
    "The council voted on Tuesday to close the old bridge for repairs, after engineers found "
    "cracks in three of its seven arches. Buses will take the ring road until March, and shops on "
    "the east bank, which expect to lose a third of their trade, have asked for a cut in rates.",
)


def tokens(golden: Any, name: str) -> np.ndarray:
    """A batch of one text for each of `TEXTS`, with one token more than `LENGTH`.

    It cuts the golden's vocabulary down to the tokens of the texts and the first of the others.
    """
    tokenizer = AutoTokenizer.from_pretrained(name)
    ids = np.array([tokenizer.encode(text)[: LENGTH + 1] for text in TEXTS])
    others = np.setdiff1d(np.arange(VOCABULARY), ids)[: VOCABULARY - len(np.unique(ids))]
    rows = np.union1d(ids, others)
    table = golden.get_input_embeddings().weight
    table.data = table.data[rows]
    return np.searchsorted(rows, ids).astype(np.int32)[:, None]


def images(count: int, size: int) -> np.ndarray:
    """Coloured squares with some grain, channels first."""
    rng = np.random.default_rng(0)
    squares = rng.normal(size=(len(TEXTS), count, 3, size // 8 + 1, size // 8 + 1))
    pictures = squares.repeat(8, -1).repeat(8, -2)[..., :size, :size]
    return (pictures + 0.3 * rng.normal(size=pictures.shape)).astype(np.float32)


def spectrograms(frames: int) -> list[np.ndarray]:
    """Whisper's features of a gliding tone with harmonics, in a little noise."""
    rng, extractor = np.random.default_rng(0), WhisperFeatureExtractor()
    rate = extractor.sampling_rate
    time = np.arange(frames * extractor.hop_length) / rate
    batches = []
    for start, end in rng.uniform(100, 300, (len(TEXTS), 2)):
        voice = sum(chirp(time, n * start, time[-1], n * end) / n for n in range(1, 12))
        sound = 0.1 * voice * np.sin(9 * time) ** 2 + 0.002 * rng.normal(size=time.shape)
        features = extractor(sound, sampling_rate=rate, padding="longest", return_tensors="np")
        batches.append(features["input_features"])
    return batches
