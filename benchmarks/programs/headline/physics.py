"""Rigid bodies and molecules."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.programs import Program

__all__ = ["molecules", "robot"]

_ARM = """
<mujoco>
  <option timestep="0.005"/>
  <default>
    <joint damping="0.5" armature="0.01" range="-120 120"/>
    <geom type="capsule" size="0.04" fromto="0 0 0 0.3 0 0" contype="0" conaffinity="0"/>
    <motor gear="5"/>
  </default>
  <worldbody>
    <body pos="0 0 1">
      <joint name="base" axis="0 0 1"/> <joint name="shoulder" axis="0 1 0"/> <geom/>
      <body pos="0.3 0 0">
        <joint name="elbow" axis="0 1 0"/> <geom/>
        <body pos="0.3 0 0"> <joint name="wrist" axis="0 0 1"/> <geom/> </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="base"/> <motor joint="shoulder"/> <motor joint="elbow"/> <motor joint="wrist"/>
  </actuator>
</mujoco>
"""


def robot() -> Program:
    """20 MJX steps of 512 robot arms, each with four driven joints"""
    import mujoco
    from mujoco import mjx

    model = mjx.put_model(mujoco.MjModel.from_xml_string(_ARM))
    rest = mjx.make_data(model)

    def rollout(angles: Array, controls: Array) -> tuple[Array, Array]:
        def step(data: Any, control: Array) -> tuple[Any, None]:
            return mjx.step(model, data.replace(ctrl=control)), None

        data, _ = lax.scan(step, rest.replace(qpos=angles), controls)
        return data.qpos, data.qvel

    rng = np.random.default_rng(0)
    angles, controls = rng.uniform(-1, 1, (512, 4)), rng.uniform(-1, 1, (512, 20, 4))
    return jax.vmap(rollout), angles.astype(np.float32), controls.astype(np.float32)


def molecules() -> Program:
    """20 velocity Verlet steps of 512 Lennard-Jones atoms in a periodic box, by `jax.grad`"""
    box, dt = 9.2, 0.005

    def energy(positions: Array) -> Array:
        offsets = positions[:, None] - positions[None]
        offsets -= box * jnp.round(offsets / box)
        others = ~jnp.eye(len(positions), dtype=bool)
        squared = jnp.where(others, jnp.sum(offsets**2, axis=-1), 1)
        sixth = squared**-3
        return jnp.where(others & (squared < 2.5**2), 4 * (sixth**2 - sixth), 0).sum() / 2

    def step(state: Any, _: None) -> tuple[Any, None]:
        positions, velocities, slope = state
        velocities -= dt / 2 * slope
        positions += dt * velocities
        slope = jax.grad(energy)(positions)
        return (positions, velocities - dt / 2 * slope, slope), None

    def simulate(positions: Array, velocities: Array) -> tuple[Array, Array, Array]:
        start = positions, velocities, jax.grad(energy)(positions)
        (positions, velocities, _), _ = lax.scan(step, start, length=20)
        return positions, velocities, energy(positions)

    lattice = (np.indices((8, 8, 8)).reshape(3, -1).T * box / 8).astype(np.float32)
    return simulate, lattice, np.random.default_rng(0).standard_normal((512, 3), np.float32)
