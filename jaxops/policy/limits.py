"""What an entry point takes of a call's rank, window, stride and dilation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

Attributes = tuple[tuple[str, int | None], ...]
"""Those of one call, by name. A symbolic one is None."""

ATTRIBUTES = {
    "rank": "{} axes",
    "spatial_axes": "{} spatial axes",
    "window": "a window of {}",
    "stride": "a stride of {}",
    "dilation": "a dilation of {}",
    "padding": "a padding of {}",
    "depth_window": "a window of {} in depth",
    "depth_dilation": "a dilation of {} in depth",
    "input_dilation": "an input dilated by {}",
    "transposed": "",
    "global": "",
}
"""How a sentence gives the value of each, unless it is a flag. See `docs/reference/formats.md`."""


@dataclass(frozen=True)
class Limit:
    """The range of one attribute, in the calls that have the values `when`."""

    attribute: str
    least: int = 0
    most: int | None = None
    when: Attributes = ()
    falls_back: bool = False
    """Whether a call outside the range goes to the AI CPU. It is refused otherwise."""

    def admits(self, value: int) -> bool:
        return self.least <= value and (self.most is None or value <= self.most)

    def allowed(self) -> str:
        """As in `a stride of at most 63`."""
        if not (phrase := ATTRIBUTES[self.attribute]):
            return f"{'only' if self.least else 'no'} {self.attribute} calls"
        if self.most is None:
            return phrase.format(f"at least {self.least}")
        if self.least == self.most:
            return phrase.format(self.most)
        return phrase.format(
            f"{self.least} to {self.most}" if self.least else f"at most {self.most}"
        )

    def found(self, value: int) -> str:
        """As in `a stride of 64`."""
        if self.attribute == "rank":
            return f"rank {value}"
        if (self.attribute, value) == ("spatial_axes", 1):
            return "1 spatial axis"
        return ATTRIBUTES[self.attribute].format(value) or "this call"


def exceeded(limits: Iterable[Limit], attributes: Attributes) -> tuple[Limit, int | None] | None:
    """The gravest limit that a call breaks, and its value. A symbolic one, None, may break any."""
    given: Mapping[str, int | None] = dict(attributes)
    broken = [
        (limit, value)
        for limit in limits
        if limit.attribute in given and all(given.get(name) == x for name, x in limit.when)
        if (value := given[limit.attribute]) is None or not limit.admits(value)
    ]
    return min(broken, key=lambda pair: (pair[0].falls_back, pair[1] is None), default=None)
