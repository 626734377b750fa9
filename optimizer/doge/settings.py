"""The optimizer's thresholds."""

from dataclasses import dataclass

from ..graph import USUAL_WIDTH_M


@dataclass(frozen=True)
class DogeSettings:
    road_probability: float = 0.3  # τ_seg; under 0.5, since the model hedges beneath trees

    # Tracing
    faint_probability: float = 0.15  # fainter roads are traced too, and then weighed
    valley_share: float = 0.6  # a line with less than this share of both its sides' probability parts two roads
    hole_m2: int = 30  # smaller holes in the mask are cars, not traffic islands
    stub_m: float = 4.0  # the shortest road that leaves the imagery
    gap_m: int = 60  # the longest gap that a dead end may cross
    gap_cost: float = 100.0  # summed -log(probability) along the crossing: 22 m of nothing, or 43 m at 0.1
    odds_range: tuple[float, float] = (0.1, 0.9999)  # a tree says no more against a road than a faint reading
    usual_odds: float = 3.0  # the most that a metre of ordinary road counts for, in log odds
    dead_end_m: float = 28.0  # of ordinary road: dead ends with less support are driveways
    detour: float = 3.0  # a link that the evidence is against stays if the way round is this many times as long,
    detour_m: float = 50.0  # and this much more
    fork_cosine: float = 0.6  # arms that part at a narrower angle have their junction moved to where they meet
    inset_m: float = 1.5  # and stay this far inside the road on their way there
    seed_width_m: float = USUAL_WIDTH_M
    seed_error_m: float = 1.5  # above the wobble of a skeleton

    # Warm starts
    explained_m: float = 7.0  # evidence this near a mapped road is that road
    overhang_m: float = 128.0  # how far a block's edges may reach into its margin, whose rim lacks context

    # DiffAlign: the weights of equation 3 are the paper's
    cover_weight: float = 1.0
    overlap_weight: float = 0.3
    g1_weight: float = 0.012
    offset_weight: float = 0.006
    spacing_weight: float = 0.006
    pixels_per_edge: float = 10000.0  # divides the image losses, so that they weigh as a mean over a 512² tile would
    g1_degrees: float = 45.0  # T_G1: sharper turns are corners
    offset_ratio: float = 0.5  # τ_d: a quarter circle needs 0.28
    rate_m: float = 0.6  # Adam's step
    momentum: float = 0.5  # its β1; a round is too short to recover from an overshoot
    max_width_m: float = 30.0

    # The loop
    max_steps: int = 300  # T_max
    steps_per_round: int = 6  # TopoAdapt runs between rounds: geometry needs a few steps to show what to edit
    min_gain: float = 0.2  # stop when a round lowers the loss, and adds to the edges, by less than this share

    # TopoAdapt
    merge_m: float = 4.0  # ε_merge
    crossing_m: float = 7.0  # two junctions within a road's width are one crossing
    collinear_degrees: float = 30.0
    refit_error_m: float = 1.0
    hook_m: float = 11.0  # a shorter edge is mostly where thinning bent a road towards its junction,
    hook_error_m: float = 2.0  # and may be smoothed away by this much
    max_length_m: float = 240.0  # 250 m on the ground, whatever Mercator's distortion within a cell
    min_width_m: float = 1.5
    spur_m: float = 8.0  # shorter dead ends are bulges of the mask
    island_m: float = 30.0  # shorter lone pieces are roofs and car parks
    addition_m: float = 16.0  # L, the length of an added edge
    addition_m2: int = 70  # unexplained road needed within L / 2 of an addition
    addition_probability: float = 0.8  # fainter ground was weighed by the tracing, and found wanting
    verge_m: float = 5.0  # road pixels this near a rendered edge's side are its own
