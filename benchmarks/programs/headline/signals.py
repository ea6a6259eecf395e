"""Signal processing."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import signal
from scipy.signal import firwin

from benchmarks.programs import Program

__all__ = ["spectrogram"]


def spectrogram() -> Program:
    """A 101-tap filter, then `jax.scipy.signal`'s STFT and Welch spectrum, of 8 clips of 4 s"""
    rate = 16_000

    def analyse(clip: Array, taps: Array) -> tuple[Array, Array]:
        filtered = jnp.convolve(clip, taps, mode="same")
        *_, frames = signal.stft(filtered, rate, nperseg=512, noverlap=384)
        _, density = signal.welch(filtered, rate, nperseg=1024)
        return 10 * jnp.log10(jnp.abs(frames) ** 2 + 1e-10), density

    rng = np.random.default_rng(0)
    times = np.arange(4 * rate) / rate
    chirps = np.sin(2 * np.pi * rng.uniform(100, 400, (8, 1)) * times**2)
    clips, taps = rng.normal(chirps, 0.3), firwin(101, 4000, fs=rate)
    return jax.vmap(analyse, (0, None)), clips.astype(np.float32), taps.astype(np.float32)
