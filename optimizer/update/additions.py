"""Which roads a capture adds, as a skeleton that is tied to the stored roads."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from .. import bezier
from ..arrays import Bools, Floats, Ints, sample, stamp
from ..doge.draft import Draft
from ..doge.gaps import bridge_gaps
from ..doge.skeleton import Skeleton, fill_holes
from .comparison import Comparison
from .rules import Rules

TOUCHING_M = 2.5
BORDER_M = 7  # a road that ends this near unseen ground is cut off, and no dead end


class _Network:
    """The stored roads, as points to measure against."""

    def __init__(self, draft: Draft, rules: Rules) -> None:
        self.xy, edge, t = bezier.points_along(draft.curves, 1.0)
        self._tree = KDTree(self.xy)
        # A dead end explains nothing ahead of it, or a short gap between two would never close.
        is_tip = (t % 1 == 0) & (draft.degree()[draft.ends[edge, t.astype(int)]] == 1)
        self._reach = np.r_[np.where(is_tip, TOUCHING_M, rules.explained_m), 0]

    def measure(self, xy: Floats) -> tuple[Floats, Ints, Bools]:
        """The distance to the nearest road point, its row, and whether that road explains the point."""
        distance, nearest = self._tree.query(xy, distance_upper_bound=30)
        return distance, nearest, distance <= self._reach[nearest]


def find_additions(draft: Draft, view: Comparison, rules: Rules) -> Skeleton:
    """On ground that was never seen, every road. Elsewhere, only what is surely there and surely was not."""
    doge, network = rules.doge, _Network(draft, rules)
    # With the stored roads drawn in, a new street finds them even where this capture hides them.
    mask = (view.latest > doge.road_probability) | stamp(view.now.shape, network.xy, 2)
    skeleton = Skeleton.of(fill_holes(mask, doge.hole_m2)).without_spurs(doge.spur_m)
    skeleton = skeleton.without_hooks(_near_unseen(skeleton.xy, view, BORDER_M), BORDER_M)

    wanted = _is_news(skeleton, view, rules) | sample(view.first_sight, skeleton.xy, False)
    wanted &= ~network.measure(skeleton.xy)[2] & (skeleton.degree > 0)
    if not wanted.any():
        return skeleton.of_chains([])
    nearby = KDTree(skeleton.xy[wanted]).query(skeleton.xy, distance_upper_bound=rules.link_m)[0] < np.inf
    skeleton = bridge_gaps(skeleton, view.latest, nearby & ~_near_unseen(skeleton.xy, view, 2 * BORDER_M), doge)

    distance, nearest, explained = network.measure(skeleton.xy)
    leaving = skeleton.links[explained[skeleton.links].sum(1) == 1]
    ties = np.unique(leaving[~explained[leaving]])
    additions = _select(skeleton.only(~explained), ties, _is_news(skeleton, view, rules), view, rules)
    for tie in ties[additions.degree[ties] > 0]:
        # Follow the evidence in, so that a slanting road joins where it really does.
        path = [tie]
        while distance[path[-1]] > TOUCHING_M:
            steps = skeleton.neighbours(path[-1])
            step = steps[np.where(explained[steps], distance[steps], np.inf).argmin()]
            if distance[step] >= distance[path[-1]] and len(path) > 1:
                break
            path.append(step)
        additions = additions.extended(tie, np.vstack([skeleton.xy[path[1:]], network.xy[nearest[path[-1]]]]))
    return additions


def _near_unseen(xy: Floats, view: Comparison, within_m: float) -> Bools:
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ring = within_m * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.isnan(sample(view.latest, xy[:, None] + ring, np.nan)).any(1)


def _is_news(skeleton: Skeleton, view: Comparison, rules: Rules) -> Bools:
    """The points on a stretch that is surely road now, where the earlier capture surely showed none."""
    now, before = sample(view.now, skeleton.xy, np.nan), sample(view.before_beside, skeleton.xy, np.nan)
    appeared = (now > rules.doge.road_probability) & (before <= rules.absent)
    stretches = skeleton.only(appeared)
    part = stretches.components()
    start, end = stretches.links.T
    sure_m = np.bincount(
        part[start], np.hypot(*(skeleton.xy[start] - skeleton.xy[end]).T) * (now[start] >= rules.sure), len(part)
    )
    return appeared & (sure_m[part] >= rules.stretch_m)


def _select(candidates: Skeleton, ties: Ints, news: Bools, view: Comparison, rules: Rules) -> Skeleton:
    """The chains that are news or on new ground, and the short links that bring those to the network."""
    first_sight = sample(view.first_sight, candidates.xy, False)
    earned, links = [], []
    for chain in candidates.chains():
        if news[chain].sum() >= min(len(chain) / 2, 10) or first_sight[chain].sum() >= min(len(chain) / 2, 15):
            earned.append(chain)
        elif candidates.length(chain) <= rules.link_m:
            links.append(chain)
    while True:
        kept = candidates.of_chains(earned + links)
        held = kept.degree > 1
        held[ties] = True
        leading_somewhere = [chain for chain in links if held[chain[[0, -1]]].all()]
        if len(leading_somewhere) == len(links):
            break
        links = leading_somewhere
    part = kept.components()
    return kept.only(np.isin(part, [part[chain[0]] for chain in earned]))


def guide(additions: Skeleton, moved_xy: Floats, view: Comparison, rules: Rules) -> Floats:
    """The optimizer's target: the evidence on new ground and around what is being added or moved, NaN elsewhere."""
    shape, added_xy = view.now.shape, additions.xy[additions.degree > 0]
    around = ndimage.maximum_filter(stamp(shape, np.vstack([added_xy, moved_xy]), 0), 25)
    target = np.where(around | view.first_sight, view.latest, np.nan)
    # A bridged gap has no evidence of its own to hold the road in place.
    bridges = added_xy[~(sample(view.latest, added_xy, np.nan) > rules.doge.road_probability)]
    return np.where(stamp(shape, bridges, 2), np.fmax(target, 2 * rules.doge.road_probability), target)
