import io
from html.parser import HTMLParser

import jax.numpy as jnp
import pytest
from rich.console import Console

import jaxops
from jaxops.reports.display import Finding, Mark, Report, Tone

TEXT = "<b>[red]x[/red]</b>&amp;" + ".long" * 40
REPORT = Report(
    TEXT,
    Tone.BAD,
    [Finding(Mark("FAULT", Tone.BAD), TEXT, TEXT, [TEXT])],
    ["name"],
    [[TEXT]],
    [TEXT],
)


def test_a_users_text_stays_whole_in_a_terminal():
    console = Console(file=io.StringIO(), width=40)
    console.print(REPORT, soft_wrap=True)
    assert console.file.getvalue() == f"{REPORT}\n"
    assert str(REPORT).count(TEXT) == 6


def test_a_users_text_stays_text_in_html():
    pieces = []
    parser = HTMLParser()
    parser.handle_data = pieces.append
    parser.feed(REPORT.html())
    assert "".join(pieces).count(TEXT) == 6


X = jnp.float16([300, 1])
REPORTS = {
    "explain": lambda: jaxops.explain(jnp.sort, "A2")(jnp.arange(3)),
    "compare": lambda: jaxops.compare(X, -X),
    "drift": lambda: jaxops.drift(jnp.square)(X),
    "diverge": lambda: jaxops.diverge(jnp.sin, jnp.cos)(X),
}


@pytest.mark.parametrize("make", REPORTS.values(), ids=REPORTS)
def test_a_report_gives_its_verdict_first_and_once(make):
    report = make()
    verdict, blank, finding, *_ = str(report).splitlines()
    assert (verdict[-1], blank, finding.split()[0].isupper()) == (".", "", True)
    assert str(report).count(verdict) == report._repr_html_().count(verdict) == 1
