"""`adapt` on real weights."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import jaxops
from notebooks import t5
from tests.pretrained import gpt2, resnet


def error(actual, expected):
    actual, expected = np.float64(actual), np.float64(expected)
    return abs(actual - expected).max() / abs(expected).max()


def confirmed(fn, soc, *args, **options):
    assert jaxops.explain(fn, soc)(*args).refused
    plan = jaxops.adapt(fn, soc, **options)(*args)
    jaxops.explain(plan.function, soc)(*args).check()
    assert plan.ok, plan
    return plan


def sample(model, tokens, key):
    """The next token, from the 40 likeliest that make up nine tenths of the probability."""
    logits = model(tokens)[:, -1] / 0.8
    order = jnp.argsort(-logits)
    ranked = jnp.take_along_axis(logits, order, -1)
    before = jnp.cumsum(jax.nn.softmax(ranked), -1) - jax.nn.softmax(ranked)
    kept = (before < 0.9) & (ranked >= jax.lax.top_k(logits, 40)[0][:, -1:])
    choice = jax.random.categorical(key, jnp.where(kept, ranked, -jnp.inf))
    return jnp.take_along_axis(order, choice[:, None], -1), logits


def test_distilgpt2_samples_on_ascend310p():
    model, tokens = gpt2.load("float32"), gpt2.tokens()
    plan = confirmed(sample, "ascend310p", model, tokens, jax.random.key(0))
    other = model, tokens[:, :20], jax.random.key(1)
    (token, logits), (expected_token, expected) = plan.function(*other), sample(*other)
    assert (token == expected_token, logits.dtype) == (True, "float32")
    assert error(logits, expected) < 0.005


def encoded(question, answer):
    tokenizer = Tokenizer.from_file(hf_hub_download(t5.NAME, "tokenizer.json"))
    return np.int32(tokenizer.encode(question).ids), np.int32([0, *tokenizer.encode(answer).ids])


def run(model, tokens, answer):
    return model(tokens, answer)


def test_t5_is_finite_on_ascend310p(tmp_path):
    half, full = t5.load("float16"), t5.load("float32")
    given = encoded("Translate to German: The keeper climbed the stairs.", "Der Wärter stieg.")
    assert np.isnan(half(*given)).all()
    plan = jaxops.adapt(run, "ascend310p")(half, *given)
    assert plan.ok, plan
    assert {row.module.partition(".")[0] for row in plan.changes if not row.exact} >= {"encoder"}
    plan.save(tmp_path / "plan.json")
    again = jaxops.Plan.load(tmp_path / "plan.json", run)
    for text in (given, encoded("Answer: what colour is the sky at noon in June?", "It is blue")):
        jaxops.explain(again.function, "ascend310p")(half, *text).check()
        assert error(again.function(half, *text), full(*text)) < 0.01


def train_step(model, optimizer, inputs, labels):
    def loss(model):
        return optax.softmax_cross_entropy_with_integer_labels(model(inputs), labels).mean()

    value, grads = nnx.value_and_grad(loss)(model)
    optimizer.update(model, grads)
    return value


def of_resnet():
    images = jnp.asarray(resnet.images().transpose(0, 2, 3, 1), "bfloat16")
    return resnet.ResNet(resnet.golden(), "bfloat16"), images, np.int32([1, 2])


def of_distilgpt2():
    tokens = gpt2.tokens()
    return gpt2.load("bfloat16"), tokens[:, :-1], tokens[:, 1:]


@pytest.mark.parametrize("load", [of_resnet, of_distilgpt2])
def test_an_optax_step_runs_on_ascend910b_but_needs_master_weights(load):
    model, *batch = load()
    optimizer = nnx.Optimizer(model, optax.adamw(1e-4), wrt=nnx.Param)
    plan = jaxops.adapt(train_step, "ascend910b")(model, optimizer, *batch)
    jaxops.explain(plan.function, "ascend910b")(model, optimizer, *batch).check()
    # bfloat16 weights near 1 cannot take a step of 1e-4.
    assert (plan.ok, plan.remaining, "The update is lost" in repr(plan)) == (False, [], True)
    losses = [plan.function(model, optimizer, *batch) for _ in range(3)]
    assert (optimizer.step[...], losses[0].dtype) == (3, "bfloat16")
    assert losses[2] < losses[0]
