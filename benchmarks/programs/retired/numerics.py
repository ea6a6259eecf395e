"""Differential equations and signal processing."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program

__all__ = ["morlet_scalogram", "stiff_kinetics"]


def stiff_kinetics() -> Program:
    """Robertson's stiff reactions by diffrax's implicit Kvaerno5, for 32 sets of rates"""
    import diffrax

    def reactions(t: Array, y: Array, rates: Array) -> Array:
        slow, fast, back = rates * jnp.stack([y[0], y[1] ** 2, y[1] * y[2]])
        return jnp.stack([back - slow, slow - fast - back, fast])

    def solve(rates: Array, start: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(reactions),
            diffrax.Kvaerno5(),
            t0=0.0,
            t1=100.0,
            dt0=2e-4,
            y0=start,
            args=rates,
            saveat=diffrax.SaveAt(ts=jnp.array([1e-3, 1e-2, 0.1, 1, 10, 100])),
            stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
        ).ys

    rates = np.random.default_rng(0).lognormal(0, 0.2, (32, 3)) * [0.04, 3e7, 1e4]
    return jax.vmap(solve, (0, None)), rates, np.array([1.0, 0.0, 0.0])


def morlet_scalogram() -> Program:
    """Morlet wavelet power and phase locking at 40 frequencies, for 64 EEG trials, by FFT"""
    rate, samples = 256, 1024

    def analyse(trials: Array, frequencies: Array) -> tuple[Array, Array]:
        spectra = jnp.fft.fft(trials - trials.mean(axis=1, keepdims=True), 2 * samples)
        bins = jnp.fft.fftfreq(2 * samples, 1 / rate)

        def band(frequency: Array) -> tuple[Array, Array]:
            wavelet = jnp.exp(-0.5 * (6 * (bins / frequency - 1)) ** 2)
            coefficients = jnp.fft.ifft(spectra * wavelet)[:, :samples]
            amplitude = jnp.abs(coefficients)
            power = jnp.mean(amplitude**2, axis=0)
            decibels = 10 * jnp.log10(power / power[:rate].mean())
            return decibels, jnp.abs(jnp.mean(coefficients / amplitude, axis=0))

        return jax.vmap(band)(frequencies)

    times = np.arange(samples) / rate
    burst = np.sin(2 * np.pi * 10 * times) * np.exp(-8 * (times - 2) ** 2)
    trials = np.random.default_rng(0).normal(burst, 1, (64, samples))
    return analyse, trials.astype(np.float32), np.geomspace(2, 60, 40, dtype=np.float32)
