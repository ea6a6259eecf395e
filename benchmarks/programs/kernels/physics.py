"""Mechanics, geodesy and colour."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.programs import Program

__all__ = ["colour", "orbits", "pendulum", "projection"]


def orbits() -> Program:
    """Radial velocities of 2,000 Keplerian orbits at 100 times"""

    def velocities(times: Array, period: Array, e: Array, omega: Array, amplitude: Array) -> Array:
        mean = jnp.mod(2 * jnp.pi * times / period, 2 * jnp.pi)

        def newton(_: int, anomaly: Array) -> Array:
            return anomaly - (anomaly - e * jnp.sin(anomaly) - mean) / (1 - e * jnp.cos(anomaly))

        half = lax.fori_loop(0, 5, newton, mean + e * jnp.sin(mean)) / 2
        true = 2 * jnp.arctan2(jnp.sqrt(1 + e) * jnp.sin(half), jnp.sqrt(1 - e) * jnp.cos(half))
        return amplitude * (jnp.cos(true + omega) + e * jnp.cos(omega))

    rng = np.random.default_rng(0)
    ranges = (2, 400), (0, 0.7), (0, 2 * np.pi), (1, 100)
    elements = (rng.uniform(a, b, (2000, 1)) for a, b in ranges)
    return velocities, rng.uniform(0, 3000, 100), *elements


def projection() -> Program:
    """500,000 points from Web Mercator to Lambert's conformal conic, on the ellipsoid"""
    radius, e = 6_378_137.0, 0.0818191908426

    def m(latitude: Array) -> Array:
        return jnp.cos(latitude) / jnp.sqrt(1 - (e * jnp.sin(latitude)) ** 2)

    def t(latitude: Array) -> Array:
        s = e * jnp.sin(latitude)
        return jnp.tan(jnp.pi / 4 - latitude / 2) / ((1 - s) / (1 + s)) ** (e / 2)

    def reproject(x: Array, y: Array) -> tuple[Array, Array]:
        longitude, latitude = x / radius, jnp.arctan(jnp.sinh(y / radius))
        south, north, origin, meridian = jnp.radians(jnp.array([33.0, 45.0, 39.0, -96.0]))
        n = jnp.log(m(south) / m(north)) / jnp.log(t(south) / t(north))
        scale = radius * m(south) / (n * t(south) ** n)
        rho, theta = scale * t(latitude) ** n, n * (longitude - meridian)
        return rho * jnp.sin(theta), scale * t(origin) ** n - rho * jnp.cos(theta)

    rng = np.random.default_rng(0)
    return reproject, rng.uniform(-1.39e7, -7.4e6, 500_000), rng.uniform(2.8e6, 6.3e6, 500_000)


def colour() -> Program:
    """A 1280 x 720 image from sRGB to CIE lightness, chroma and hue"""
    to_xyz = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    )

    def to_lch(image: Array) -> Array:
        linear = jnp.where(image > 0.04045, ((image + 0.055) / 1.055) ** 2.4, image / 12.92)
        xyz = linear @ to_xyz.T / to_xyz.sum(axis=1)
        f = jnp.where(xyz > 0.008856, jnp.cbrt(xyz), 7.787 * xyz + 16 / 116)
        a, b = 500 * (f[..., 0] - f[..., 1]), 200 * (f[..., 1] - f[..., 2])
        hue = jnp.degrees(jnp.arctan2(b, a)) % 360
        return jnp.stack([116 * f[..., 1] - 16, jnp.hypot(a, b), hue], axis=-1)

    return to_lch, np.random.default_rng(0).random((720, 1280, 3), np.float32)


def pendulum() -> Program:
    """A scalar ODE: 50,000 Runge-Kutta steps of a driven, overdamped pendulum"""

    def rate(angle: Array, time: Array) -> Array:
        return 0.8 * jnp.cos(0.7 * time) - jnp.sin(angle)

    def solve(start: Array, dt: float = 0.01) -> Array:
        def step(y: Array, time: Array) -> tuple[Array, Array]:
            k1 = rate(y, time)
            k2 = rate(y + dt / 2 * k1, time + dt / 2)
            k3 = rate(y + dt / 2 * k2, time + dt / 2)
            k4 = rate(y + dt * k3, time + dt)
            return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), y

        return lax.scan(step, start, dt * jnp.arange(50_000))[1]

    return solve, np.float64(1.0)
