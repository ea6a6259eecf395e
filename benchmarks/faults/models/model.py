"""A golden, its port and its data, and the programs that are made of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch

import jaxops
from benchmarks.faults import training
from benchmarks.faults.port_faults import PortFault
from benchmarks.faults.scopes import Layer, Plant, Scope, Weights, sound
from benchmarks.faults.training import cast

Inputs = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Model:
    golden: Any
    port: Layer
    weights: Weights
    batches: Sequence[Inputs]
    """Keywords of both golden and port. The first is judged. The others warm the optimiser."""
    port_faults: Mapping[str, PortFault]
    optimiser: optax.GradientTransformation
    trained: str
    """The prefix of the parameters that are trained. It is the first block's, so the backward pass
    goes through every block, while the update stays cheap."""
    labels: Sequence[np.ndarray] = ()
    """Each batch's next tokens. A model that has none learns random features."""

    def forward(self, plant: Plant = sound) -> Callable[[Weights, Inputs], jax.Array]:
        return lambda weights, inputs: self.port(Scope(weights, plant), **inputs)

    def forward_args(self, dtype: str) -> tuple[Weights, Inputs]:
        return cast((self.weights, self._inputs(0)), dtype)

    def training_step(self, dtype: str, plant: Plant = sound) -> Callable[..., training.Stepped]:
        loss = training.cross_entropy if self.labels else training.squared_error
        return training.step(self.port, loss, self.optimiser, dtype, plant)

    def training_args(self, dtype: str) -> tuple[Any, ...]:
        """Master weights, the optimiser's state, frozen weights, inputs and targets."""
        master, frozen = self._split()
        return master, self._state, *cast((frozen, self._inputs(0)), dtype), self._targets(0)

    @cached_property
    def recording(self) -> jaxops.Recording:
        return jaxops.record(self.golden)(**self.batches[0])

    @cached_property
    def golden_output(self) -> np.ndarray:
        with torch.no_grad():
            output = self.golden(**{k: torch.tensor(x) for k, x in self.batches[0].items()})
        return (output if torch.is_tensor(output) else output[0]).numpy()

    @cached_property
    def _state(self) -> Any:
        """The optimiser's state in mid-training. From zeros, Adam would step by the signs alone."""
        master, frozen = self._split()
        step, state = self.training_step("float32"), self.optimiser.init(master)
        for i in range(1, len(self.batches)):
            state = step(master, state, frozen, self._inputs(i), self._targets(i)).state
        return state

    def _split(self) -> tuple[dict[str, jax.Array], dict[str, jax.Array]]:
        names = [name for name, _ in self.golden.named_parameters()]
        master = {name: self.weights[name] for name in names if name.startswith(self.trained)}
        return master, {name: w for name, w in self.weights.items() if name not in master}

    def _inputs(self, batch: int) -> dict[str, jax.Array]:
        return {key: jnp.asarray(x) for key, x in self.batches[batch].items()}

    def _targets(self, batch: int) -> jax.Array:
        if self.labels:
            return jnp.asarray(self.labels[batch])
        return jnp.float32(np.random.default_rng(batch).normal(size=self.golden_output.shape))


def pretrained(kind: Any, name: str, depth: int, **options: Any) -> Any:
    """The first blocks of a model from Hugging Face, in float32."""
    from transformers import AutoConfig, logging

    logging.set_verbosity_error()  # or it lists the weights that are left out
    logging.disable_progress_bar()
    config = AutoConfig.from_pretrained(name)
    config.num_hidden_layers = min(depth, config.num_hidden_layers)
    config.use_cache = False
    return kind.from_pretrained(name, config=config, dtype=torch.float32, **options).eval()


def weights_of(golden: Any) -> dict[str, jax.Array]:
    """The parameters, with tied ones once, and the batch norms' statistics."""
    statistics = [(name, x) for name, x in golden.named_buffers() if ".running_" in name]
    return {k: jnp.array(x.detach().numpy()) for k, x in [*golden.named_parameters(), *statistics]}
