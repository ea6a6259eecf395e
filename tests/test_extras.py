"""A feature whose library is missing names the extra that installs it."""

import importlib
import sys

import jax.numpy as jnp
import pytest

import jaxops


def test_a_plot_names_its_extra(monkeypatch):
    reports = jaxops.compare(1.0, 1.0), jaxops.diverge(jnp.sin, jnp.sin)(jnp.ones(3))
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    for report in reports:
        with pytest.raises(ImportError, match=r"jaxops\[plot\]"):
            report.plot()


def test_the_strategies_name_their_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "jaxops.testing.strategies", raising=False)
    with monkeypatch.context() as hidden:  # pytest's own hooks import Hypothesis
        hidden.setitem(sys.modules, "hypothesis", None)
        with pytest.raises(ImportError, match=r"jaxops\[hypothesis\]"):
            importlib.import_module("jaxops.testing.strategies")
