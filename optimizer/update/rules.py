"""The thresholds that decide what counts as a change."""

from dataclasses import dataclass, field

from ..doge.settings import DogeSettings


@dataclass(frozen=True)
class Rules:
    doge: DogeSettings = field(default_factory=DogeSettings)

    # Alignment
    max_shift_m: int = 15
    min_aligned_m: float = 400.0  # with less stored road in view, a shift would be a guess
    fit_noise: float = 2.0  # over the root of the roads' metres, the gain in mean probability that chance can give

    # A change needs a sure reading on both dates, along a stretch of road
    sure: float = 0.85
    absent: float = 0.05
    beside_m: int = 5  # "showed none" holds this far to each side
    stretch_m: float = 40.0
    alike: float = 0.27  # along a stretch whose pictures correlate more, the ground is the same
    stands_out: float = 0.55  # where just the road's bed correlates this much less than its flanks, the pictures
    seen_stretch_m: float = 25.0  # themselves show the change: a shorter stretch and a less sure model will do
    dimmed: float = 0.6  # with less than this share of the other capture's contrast, a capture cannot see

    # Additions
    misdrawn_m: float = 15.0  # evidence this near an imported line that has none of its own is that road
    proposed_m: float = 65.0  # the sure stretch that is worth a review, on an import's first capture
    proposed_margin: float = 0.03  # there, sure is within this of the imported roads' median
    overlooked_m: float = 150.0  # the stretch that adds a road which two captures show and the map lacks
    link_m: float = 60.0  # how far weaker evidence may carry a new street to the network
    short_link_m: float = 20.0  # and how far, if the street reaches the network without that
    guess: float = 0.6  # where a street reads under this
    guess_m: float = 10.0  # for this far, it is added only as far as it needs to reach the network
    auto_accept: bool = False  # additions within an import's extent need no review

    # Doubts
    gone: float = 0.1  # looser than `absent`: a demolished road leaves a trace, and a doubt removes nothing
    present: float = 0.5  # enough to clear a doubt
    settling_share: float = 0.6  # of a doubtful road, that must be present to clear it or absent to remove it
    removal_days: int = 30

    # Reshaping
    left_behind: float = 0.3  # the stored line is off the road below this
