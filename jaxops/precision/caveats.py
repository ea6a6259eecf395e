"""What an assessment has not judged: its doubts, and the decisions that it took for ties."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jaxops.precision.assessment import Assessment
from jaxops.precision.decisions import Flip
from jaxops.precision.errors import SWAMPED
from jaxops.precision.floats import is_inexact
from jaxops.precision.subject import Doubt
from jaxops.reports.display import listed, located


@dataclass(frozen=True, kw_only=True)
class Tie:
    """A decision that is judged by its operands, and not by how it came out."""

    op: str
    module: str
    source: str
    is_draw: bool
    """Whether it is a random draw, such as a sampler's token."""
    changed: int
    """How many of its results rounding has changed."""
    count: int


def sentences(found: Sequence[Tie]) -> Iterator[str]:
    """One for the draws, and one for the other near ties."""
    if draws := [x for x in found if x.is_draw]:
        changed, count = sum(x.changed for x in draws), sum(x.count for x in draws)
        text = f"The draws of {_places(draws)} are not judged, only their logits."
        yield text + f" Near ties changed {changed:,} of the {count:,}." * bool(changed)
    if others := [x for x in found if not x.is_draw]:
        ops, places = listed(x.op for x in others), _places(others)
        yield f"Rounding broke near ties of {ops} the other way, which is no fault: {places}."


def _places(found: Sequence[Tie]) -> str:
    return listed((located(x.module, x.source) for x in found), 2)


def ties(assessment: Assessment) -> list[Tie]:
    """The draws, and the near ties that changed anything but the side of a kink."""
    alike: dict[tuple[str, str, str, bool], list[Flip]] = defaultdict(list)
    for key, flip in assessment.decisions.flips.items():
        if key not in assessment.changed and (flip.is_draw or not assessment.is_kink(flip)):
            place = flip.place
            alike[place.steps[-1].op, place.module, str(place.source), flip.is_draw].append(flip)
    return [
        Tie(
            op=op,
            module=module,
            source=source,
            is_draw=is_draw,
            changed=sum(int(flip.changed.sum()) for flip in flips),
            count=sum(flip.changed.size for flip in flips),
        )
        for (op, module, source, is_draw), flips in alike.items()
    ]


def doubts(assessment: Assessment) -> list[Doubt]:
    """All that could not be judged, in the runs or in their results."""
    subject, results, verdicts = assessment.subject, assessment.results, assessment.verdicts
    given = [x for x in subject.arguments if is_inexact(x) and x.size]
    if not results:
        subject.doubt("result", "it holds no array with an element")
    elif given and not any(np.asarray(x).any() for x in given) and not assessment.failing:
        subject.doubt("arguments", "they are all zeros, which checks nothing")
    elif assessment.judge.vanishing.keys() == results.keys():
        subject.doubt("result", "it is zero in theory, and was held to the arguments' size")
    elif all(is_inexact(x.exact) and not x.exact.any() for x in results.values()):
        subject.doubt("result", "it is all zeros, which checks nothing")
    swamped = {i: verdicts[i] for i in results if verdicts[i].is_swamped}
    for i, verdict in swamped.items():
        # A gradient has leaves that all but vanish, as that of an attention key's bias does.
        if not results[i].standard.may_vanish or len(swamped) == len(results):
            reason = (
                f"its error is {verdict.part_error:.2g}, but it is so ill-conditioned that "
                f"rounding the inputs makes {verdict.part_floor:.2g}"
            )
            subject.doubt(verdict.part, reason)
    for i, x in results.items() if not assessment.failing else ():
        if x.narrow_dtype is not None and verdicts[i].harm > SWAMPED and i not in swamped:
            reason = (
                f"its error is {verdicts[i].harm:.2g}, which storing it in {x.narrow_dtype} "
                "explains. Keep the updated values in float32"
            )
            subject.doubt(x.name, reason)
    return list(subject.doubts.values())
