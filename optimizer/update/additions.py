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
from .stretches import stretches

TOUCHING_M = 2.5
CROSSING_M = 25.0  # a road may cross a barrier, but not follow it further than this
BORDER_M = 7  # a road that ends this near unseen ground is cut off, and no dead end


class _Network:
    """The stored roads, as points to measure against."""

    def __init__(self, draft: Draft, imported: Bools, view: Comparison, rules: Rules) -> None:
        self.xy, edge, t = bezier.points_along(draft.curves, 1.0)
        self._tree, self.imported = KDTree(self.xy), np.r_[imported[edge], False]
        # An imported line that lies off its road must not get a twin.
        misdrawn = imported[edge] & (sample(view.latest, self.xy, np.nan) < rules.doge.road_probability)
        reach = np.where(misdrawn, rules.misdrawn_m, rules.explained_m)
        # A dead end explains nothing ahead of it, or a short gap between two would never close.
        is_tip = (t % 1 == 0) & (draft.degree()[draft.ends[edge, t.astype(int)]] == 1)
        self._reach = np.r_[np.where(is_tip, TOUCHING_M, reach), 0]

    def measure(self, xy: Floats) -> tuple[Floats, Ints, Bools]:
        """The distance to the nearest road point, its row, and whether that road explains the point."""
        distance, nearest = self._tree.query(xy, distance_upper_bound=30)
        return distance, nearest, distance <= self._reach[nearest]


def find_additions(
    draft: Draft, imported: Bools, cold: Bools, barred: Bools, view: Comparison, rules: Rules
) -> Skeleton:
    """On `cold` pixels, every road. Elsewhere only what is surely there. Nothing that runs along `barred` pixels."""
    doge, network = rules.doge, _Network(draft, imported, view, rules)
    # With the stored roads drawn in, a new street finds them even where this capture hides them.
    mask = (view.latest > doge.road_probability) | stamp(view.now.shape, network.xy, 2)
    skeleton = Skeleton.of(fill_holes(mask, doge.hole_m2)).without_spurs(doge.spur_m)
    skeleton = skeleton.without_hooks(view.near_unseen(view.latest, skeleton.xy, BORDER_M), BORDER_M)

    wanted = _is_news(skeleton, network, view, rules) | sample(cold, skeleton.xy, False)
    wanted &= ~network.measure(skeleton.xy)[2] & (skeleton.degree > 0)
    if not wanted.any():
        return skeleton.of_chains([])
    nearby = KDTree(skeleton.xy[wanted]).query(skeleton.xy, distance_upper_bound=rules.link_m)[0] < np.inf
    skeleton = bridge_gaps(
        skeleton, view.latest, nearby & ~view.near_unseen(view.latest, skeleton.xy, 2 * BORDER_M), doge
    )

    distance, nearest, explained = network.measure(skeleton.xy)
    leaving = skeleton.links[explained[skeleton.links].sum(1) == 1]
    ties = np.unique(leaving[~explained[leaving]])
    on_barrier = sample(barred, skeleton.xy, False) & ~explained
    candidates = skeleton.only(~explained & ~stretches(skeleton, on_barrier, on_barrier, CROSSING_M))
    news = _is_news(skeleton, network, view, rules)
    additions = _select(candidates, ties, news, sample(cold, skeleton.xy, False), on_barrier, rules)
    additions = _without_weak_tails(additions, ties, sample(cold | (view.now >= rules.sure), skeleton.xy, False))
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


def _is_news(skeleton: Skeleton, network: _Network, view: Comparison, rules: Rules) -> Bools:
    """The points on a stretch that is surely road now, and that the map has a reason to lack."""
    xy, (_, nearest, explained) = skeleton.xy, network.measure(skeleton.xy)
    now, before = sample(view.now, xy, np.nan), view.beside(view.before, xy, rules.beside_m)
    road, sure = now > rules.doge.road_probability, now >= rules.sure
    # These count what a neighbouring cell has just mapped, so that the rest of its street follows.
    looks_changed = rules.alike - view.likeness.alike(xy)
    appeared = stretches(
        skeleton, road & (before <= rules.absent), sure & view.has_context(xy), rules.stretch_m, looks_changed
    )
    was_faint, stands_out = before < rules.present, view.likeness.stands_out(xy) - rules.stands_out
    clear = sure & (before < rules.doge.road_probability) & view.has_context(xy)
    appeared |= stretches(skeleton, road & was_faint, clear, rules.seen_stretch_m, stands_out)
    first_seen = stretches(
        skeleton, road & np.isnan(before) & ~(explained & network.imported[nearest]), sure, rules.proposed_m
    )
    seen_twice = stretches(skeleton, road & ~explained, sure & (before >= rules.sure), rules.overlooked_m)
    return appeared | first_seen | seen_twice


def _select(candidates: Skeleton, ties: Ints, news: Bools, cold: Bools, on_barrier: Bools, rules: Rules) -> Skeleton:
    """The chains that are news or on new ground, and the short links that bring those to the network."""
    earned, links = [], []
    for chain in candidates.chains():
        if on_barrier[chain].mean() > 0.5:
            continue
        if news[chain].sum() >= min(len(chain) / 2, 10) or cold[chain].sum() >= min(len(chain) / 2, 15):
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


def _without_weak_tails(additions: Skeleton, ties: Ints, firm: Bools) -> Skeleton:
    """A dead end stops where the capture stops being sure: beyond it lies a driveway, as often as not."""
    is_tip = additions.degree == 1
    is_tip[ties] = False
    chains = []
    for chain in additions.chains():
        kept = np.flatnonzero(firm[chain]).tolist() or [len(chain), -1]
        chains.append(chain[kept[0] if is_tip[chain[0]] else 0 : kept[-1] + 1 if is_tip[chain[-1]] else None])
    return additions.of_chains([chain for chain in chains if len(chain) > 1])


def guide(additions: Skeleton, moved_xy: Floats, cold: Bools, view: Comparison, rules: Rules) -> Floats:
    """The optimizer's target: the evidence on new ground and around what is being added or moved, NaN elsewhere."""
    shape, added_xy = view.now.shape, additions.xy[additions.degree > 0]
    around = ndimage.maximum_filter(stamp(shape, np.vstack([added_xy, moved_xy]), 0), 25)
    target = np.where(around | cold, view.latest, np.nan)
    # A bridged gap has no evidence of its own to hold the road in place.
    bridges = added_xy[~(sample(view.latest, added_xy, np.nan) > rules.doge.road_probability)]
    return np.where(stamp(shape, bridges, 2), np.fmax(target, 2 * rules.doge.road_probability), target)
