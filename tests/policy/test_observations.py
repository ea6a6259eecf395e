"""The tables against what people saw on real chips."""

import pytest

from scripts.observations import cases

CASES = list(cases())


def name(case):
    return f"{case.soc}-{case.op}-{case.dtype}"


@pytest.mark.parametrize("case", CASES, ids=name)
def test_a_case_agrees_unless_the_manual_says_why_not(case):
    assert case.agrees() == (not case.differs), f"{case.url} saw {case.outcome}: {case.ours()}"


def test_nothing_that_failed_on_ascend310b_is_plainly_supported():
    failed = [c.ours() for c in CASES if (c.soc, c.outcome) == ("ascend310b", "refused")]
    assert {route.undocumented for route in failed if route.supported} == {True}


def test_the_share_that_agrees():
    assert len(CASES) == 75
    assert sum(case.agrees() for case in CASES) >= 64
