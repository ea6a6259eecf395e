"""How the report of `explain` reads, what `check` lets pass, and which saved reports open."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from rich.console import Console
from typer.testing import CliRunner

import jaxops
from jaxops import Engine, Explanation
from jaxops.cli import app
from jaxops.jaxpr.routes.advice import Move
from jaxops.jaxpr.routes.launches import Launch

STORED = Path(__file__).parents[1] / "stored" / "explanation-v1.json"
RELEASED = STORED.with_name(
    "explanation-v1-released.json"
)  # from `jaxops explain --json` at 559e3de


def layer(x, w):
    y = jnp.tanh(x @ w)
    return jnp.exp(y) + x


def explain(f, dtype, soc, arguments=2):
    return jaxops.explain(f, soc)(*[jax.ShapeDtypeStruct((4, 4), dtype)] * arguments)


def row(**fields):
    what = {"op": "add", "cann_op": "add", "dtype": "float32", "source": "m.py:1", "elements": 8}
    verdict = {"soc": "chip", "engine": Engine.AI_CORE, "reason": "why", "advice": ""}
    return Launch(**what | verdict | fields)


def report_of(*rows, collectives=()):
    return Explanation(("chip",), list(rows), [], list(collectives))


def test_one_recommendation_follows_the_verdict():
    report = explain(layer, "bfloat16", "310p")
    assert {"float32", "float16"} == {r.advice.split()[2].rstrip(",") for r in report.refused}
    moves, _, rest = report.recommendation.partition(". ")
    assert "from bfloat16 to float32, which keeps every value, and only dot_general to " in moves
    assert "jaxops.adapt(fn, soc)(*args)" in rest
    assert str(report).splitlines()[2].split(maxsplit=1) == ["ADVICE", moves + "."]
    with pytest.raises(jaxops.UnsupportedError) as raised:
        report.check()
    for text in (str(report), report._repr_html_(), str(raised.value)):
        assert text.count(moves) == 1
        assert "cast to" not in text
    assert "cast to float16" in str(report.table())


def test_rows_of_one_cause_are_one_finding_with_its_reason():
    text = str(explain(layer, "bfloat16", "310p"))
    assert text.count("\nrefused") == text.count("the entry point refuses bfloat16") == 1
    assert "for the same cause: tanh, exp and add at test_explain_report.py:" in text


def test_findings_and_the_recommendation_do_not_depend_on_wording():
    move = Move("float32", "keeps every value")
    rows = [
        row(engine=Engine.AI_CPU, op=op, reason=op, cause=cause, advice=op, move=move)
        for op, cause in (("add", "one"), ("mul", "one"), ("sin", "two"))
    ]
    report = report_of(*rows)
    assert str(report).count("\nAI CPU") == 2
    assert report.recommendation.startswith("Move add, mul and sin from float32 to float32, which")
    assert "Move" not in str(report_of(row(engine=Engine.AI_CPU, advice="cast to int8, which")))


def test_the_largest_line_leads_a_finding():
    small = [row(engine=Engine.AI_CPU, module=name, elements=5) for name in "ab"]
    text = str(report_of(row(engine=Engine.AI_CPU, op="mul", source="m.py:2"), *small))
    assert "a and b at m.py:1: add in float32, 10 elements" in text
    assert "for the same cause: mul at m.py:2, 8 elements" in text


def test_advice_that_is_no_change_of_dtype_stays_with_its_finding():
    report = jaxops.explain(jnp.sin, "A2")(jnp.zeros((1,) * 9))
    assert "reshape to at most 8 axes" in str(report)
    assert "adapt" in report.recommendation


def test_a_recommendation_names_the_chips_that_it_is_for():
    assert explain(layer, "float32", ["310p", "A2"]).recommendation.startswith("On ascend310p, ")
    both = explain(jnp.sort, "int32", ["310p", "A2"], 1).recommendation
    assert both.startswith("Move sort from int32 to float32")
    assert both.count("sort") == 1


def test_several_chips_get_each_reason_once():
    text = str(explain(layer, "bfloat16", ["310p", "A2"]))
    assert "ascend310p: dot_general, tanh, exp and add" in text
    assert text.count("the entry point refuses bfloat16") == 1


def test_a_dtype_that_the_chip_cannot_cast_is_sent_to_the_host():
    def widen(x):
        return x.astype("float32")

    assert "on the host" in explain(widen, "bfloat16", "310p", 1).recommendation
    assert "on the host" not in explain(jnp.sort, "int32", "310p", 1).recommendation


@pytest.mark.parametrize(
    "field", ["op", "dtype", "soc", "reason", "source", "module", "code", "advice"]
)
@pytest.mark.parametrize("others", [(), ("other",)])
def test_the_users_text_stays_text(field, others):
    hostile = row(engine=Engine.UNKNOWN, **{field: "<img src=x>[/red]\x1b[2J"})
    report = Explanation((hostile.soc, *others), [hostile], [])
    console = Console(record=True, width=500)
    console.print(report, report.table())
    printed, page = console.export_text(), report._repr_html_() + report.table()._repr_html_()
    assert "<img src=x>[/red]" in printed
    assert "&lt;img src=x&gt;[/red]" in page
    assert "<img" not in page
    assert "\x1b" not in printed + page


def test_a_clean_report_recommends_nothing():
    report = explain(layer, "float32", "A2")
    assert report.recommendation == ""
    assert "ADVICE" not in str(report)


def test_a_clean_report_on_float16_is_no_all_clear():
    report = explain(layer, "float16", "A2")
    report.check()
    assert str(report).splitlines()[0].endswith("; overflow of float16 not judged.")
    for words in ("values were not run", "jaxops.drift", "jaxops.adapt"):
        assert words in report.recommendation
        assert words in str(report)


def test_an_undocumented_route_is_flagged_and_passes():
    report = report_of(row(op="where", undocumented=True), row())
    verdict, *lines = str(report).splitlines()
    assert verdict == "chip runs every op on the AI Core (2), with 1 undocumented for the chip."
    assert "undocumented  m.py:1: where in float32, 8 elements" in lines
    assert report.recommendation == "Try where on the chip itself."
    report.check()


def test_undocumented_rows_on_the_ai_core_are_one_finding():
    def mixed(x, w):
        return jnp.tanh(x @ w).astype("float32") / 3

    assert str(explain(mixed, "float16", "ascend610lite")).count("\nundocumented") == 1


def test_an_op_with_two_destinations_is_told_apart():
    def products(x, w):
        scalar = x.ravel() @ w.ravel()
        return scalar, x @ w

    said = explain(products, "bfloat16", "310p").recommendation
    assert said.startswith("Move dot_general as ")
    assert "as dot " in said
    assert "as mat_mul_v3 " in said


def test_an_undocumented_row_is_named_inside_a_finding():
    rows = row(engine=Engine.AI_CPU), row(engine=Engine.AI_CPU, op="sort", undocumented=True)
    assert "undocumented: sort" in str(report_of(*rows))


def test_the_backward_pass_is_named_apart():
    report = report_of(row(engine=Engine.AI_CPU, backward=True), row(engine=Engine.AI_CPU))
    assert "2 on the AI CPU" in str(report)
    assert str(report).count("add (backward)") == str(report.table()).count("(backward)") == 1


def test_collectives_are_listed_apart(tmp_path):
    psum = row(op="psum", engine=Engine.UNKNOWN)
    report = report_of(row(backward=True, undocumented=True), collectives=[psum])
    report.check()
    assert "; 1 collective not judged." in str(report)
    assert "psum (m.py:1)" in str(report)
    report.save(tmp_path / "report.json")
    assert Explanation.load(tmp_path / "report.json") == report.on("chip") == report
    assert str(report_of(collectives=[psum])).startswith("Nothing was judged")


def test_a_line_that_one_chip_lacks_still_prints():
    report = Explanation(
        ("chip", "other"), [row(engine=Engine.AI_CPU), row(soc="other", op="x")], []
    )
    assert "AI CPU" in str(report)
    assert "other: nothing judged" in str(Explanation(("chip", "other"), [row()], []))


def test_check_can_ignore_small_rows():
    report = report_of(row(engine=Engine.REFUSED, elements=1), row(engine=Engine.AI_CPU, op="sort"))
    report.check(min_elements=9)
    with pytest.raises(jaxops.UnsupportedError, match="sort") as raised:
        report.check(min_elements=8)
    assert "add" not in str(raised.value)


@pytest.mark.parametrize("count", [-1, "8", None, float("nan")])
def test_a_bad_count_is_refused(count):
    with pytest.raises(ValueError, match="min_elements"):
        report_of().check(min_elements=count)


@pytest.mark.parametrize(("count", "status"), [("8", 1), ("9", 0), ("-1", 2), ("few", 2)])
def test_the_command_can_ignore_small_rows(count, status):
    line = f"explain jax.numpy:sort --soc A2 --arg int32[8] --min-elements {count}"
    assert CliRunner().invoke(app, line.split()).exit_code == status


DAMAGE = {
    "rows.0.elements: .*integer": lambda d: d["rows"][0].update(elements="8"),
    "rows.1.elements: .*integer": lambda d: d["rows"][1].update(elements=True),
    "rows.0: elements is -1": lambda d: d["rows"][0].update(elements=-1),
    "rows.0.backward: .*boolean": lambda d: d["rows"][0].update(backward="no"),
    "rows.0.op: .*string": lambda d: d["rows"][0].update(op=3),
    "rows.0.engine: .*ai_core": lambda d: d["rows"][0].update(engine="gpu"),
    "rows.0.reason: Field required": lambda d: d["rows"][0].pop("reason"),
    "random: Field required": lambda d: d.pop("random"),
    "rows: .*list": lambda d: d.update(rows={}),
    "collectives.0": lambda d: d.update(collectives=[None]),
    "socs: .*tuple": lambda d: d.update(socs="ascend910b"),
    r"socs is \[\]": lambda d: d.update(socs=[]),
    "each chip once": lambda d: d.update(socs=d["socs"] * 2),
    "sort is about ascend950": lambda d: d["rows"][0].update(soc="ascend950"),
    "normal is about ascend950": lambda d: d["random"][0].update(soc="ascend950"),
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_damaged_report_is_refused(tmp_path, fault):
    document = json.loads(STORED.read_text())
    DAMAGE[fault](document)
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"bad.json: cannot be read .*{fault}"):
        Explanation.load(tmp_path / "bad.json")


def test_a_truncated_report_is_refused(tmp_path):
    text = STORED.read_text().rstrip()
    for length in range(0, len(text), 37):
        (tmp_path / "cut.json").write_text(text[:length])
        with pytest.raises(ValueError, match=r"cut\.json: cannot be read"):
            Explanation.load(tmp_path / "cut.json")


def test_a_report_of_the_release_loads_whole():
    report, stored = Explanation.load(RELEASED), json.loads(RELEASED.read_text())
    assert list(report.socs) == stored["socs"]
    for part in ("rows", "random"):
        pairs = zip(getattr(report, part), stored[part], strict=True)
        assert [{key: getattr(new, key) for key in old} for new, old in pairs] == stored[part]
    assert str(report).startswith("ascend310p: 2 refused, 1 on the AI CPU, 1 unknown, 1 on the")
    assert "for the same cause: add" in str(report.on("310p"))
    assert "On ascend310p, move tanh and add from bfloat16 to float32" in report.recommendation


def test_a_file_name_that_is_not_utf8_survives_saving(tmp_path):
    report = report_of(row(source="caf\udce9.py:1"))
    report.save(tmp_path / "report.json")
    assert Explanation.load(tmp_path / "report.json") == report


def test_the_first_stored_report_prints():
    assert "Move sort from int32 to float32" in str(Explanation.load(STORED))
