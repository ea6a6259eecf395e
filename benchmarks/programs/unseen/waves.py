"""Differential equations, physics and signal processing."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program

__all__ = ["burgers_fronts", "cylinder_flow", "mel_cepstra"]


def burgers_fronts() -> Program:
    """Viscous Burgers' equation on 256 points by diffrax's Tsit5, from 32 initial waves"""
    import diffrax

    rng = np.random.default_rng(0)
    x, dx = np.linspace(0, 2 * np.pi, 256, endpoint=False, retstep=True)
    phases = np.arange(1, 4)[:, None] * x + rng.uniform(0, 2 * np.pi, (32, 3, 1))
    waves = (rng.normal(0, 0.4, (32, 3, 1)) * np.sin(phases)).sum(axis=1).astype(np.float32)

    def field(t: Array, u: Array, viscosity: Array) -> Array:
        left, right = jnp.roll(u, 1), jnp.roll(u, -1)
        return viscosity * (left - 2 * u + right) / dx**2 - (right**2 - left**2) / (4 * dx)

    def solve(wave: Array, viscosity: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Tsit5(),
            t0=0.0,
            t1=2.0,
            dt0=1e-3,
            y0=wave,
            args=viscosity,
            saveat=diffrax.SaveAt(ts=jnp.linspace(0, 2, 21)),
            stepsize_controller=diffrax.PIDController(rtol=1e-5, atol=1e-6),
        ).ys

    return jax.vmap(solve), waves, rng.uniform(0.03, 0.06, 32).astype(np.float32)


def cylinder_flow() -> Program:
    """100 D2Q9 lattice Boltzmann steps of laminar flow past a cylinder, on a 200 x 50 grid"""
    directions = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    lattice = np.array(directions, np.float32)
    weights = np.outer([1, 4, 1], [1, 4, 1]).ravel().astype(np.float32) / 36
    x, y = np.mgrid[:200, :50]
    solid = np.hypot(x - 40, y - 25) < 6
    inflow = np.where(solid[..., None], 0, [0.08, 0]).astype(np.float32)

    def moments(populations: Array) -> tuple[Array, Array]:
        density = populations.sum(axis=-1, keepdims=True)
        return density, populations @ lattice / density

    def equilibrium(density: Array, velocity: Array) -> Array:
        along = velocity @ lattice.T
        square = jnp.sum(velocity**2, axis=-1, keepdims=True)
        return density * weights * (1 + 3 * along + 4.5 * along**2 - 1.5 * square)

    def simulate(velocity: Array, solid: Array) -> tuple[Array, Array]:
        def step(populations: Array, _: None) -> tuple[Array, None]:
            relaxed = populations + 1.5 * (equilibrium(*moments(populations)) - populations)
            bounced = jnp.where(solid[..., None], populations[..., ::-1], relaxed)
            moved = [jnp.roll(bounced[..., i], d, axis=(0, 1)) for i, d in enumerate(directions)]
            return jnp.stack(moved, axis=-1), None

        start = equilibrium(jnp.ones((200, 50, 1)), velocity)
        return moments(jax.lax.scan(step, start, length=100)[0])

    return simulate, inflow, solid


def mel_cepstra() -> Program:
    """13 MFCCs and their deltas from 40 mel bands, for 64 clips of 2 s at 16 kHz"""
    rng = np.random.default_rng(0)
    tones = np.sin(2 * np.pi * rng.uniform(100, 1000, (64, 1)) * np.arange(32000) / 16000)
    clips = (0.3 * tones + rng.normal(0, 0.1, tones.shape)).astype(np.float32)
    edges = 700 * np.expm1(np.linspace(0, np.log1p(8000 / 700), 42))
    hertz = np.fft.rfftfreq(512, 1 / 16000)
    bank = np.stack([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(40)], axis=1)

    def features(clip: Array, bank: Array) -> Array:
        emphasised = jnp.append(clip[0], clip[1:] - 0.97 * clip[:-1])
        starts = jnp.arange(0, clip.size - 399, 160)
        frames = emphasised[starts[:, None] + jnp.arange(400)] * jnp.hamming(400)
        power = jnp.abs(jnp.fft.rfft(frames, n=512)) ** 2
        cepstra = jax.scipy.fft.dct(jnp.log(power @ bank + 1e-6), norm="ortho")[:, :13]
        cepstra = (cepstra - cepstra.mean(axis=0)) / cepstra.std(axis=0)
        return jnp.concatenate([cepstra, jnp.asarray(jnp.gradient(cepstra, axis=0))], axis=1)

    return jax.vmap(features, in_axes=(0, None)), clips, bank.astype(np.float32)
