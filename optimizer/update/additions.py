"""Which roads a capture adds, as a skeleton that is tied to the stored roads."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .. import bezier
from ..arrays import Bools, Floats, Ints, sample
from ..doge.draft import Draft
from ..doge.growth import Mapped, Traced
from ..doge.skeleton import Skeleton
from .comparison import Comparison
from .leads import has_leads
from .rules import Rules
from .stretches import stretches
from .windows import highest_near

CROSSING_M = 25.0  # a road may cross a barrier, but not follow it further than this


def find_additions(
    draft: Draft, imported: Bools, cold: Bools, barred: Bools, view: Comparison, rules: Rules
) -> Skeleton:
    """On `cold` pixels, every road. Elsewhere only what is surely there. Nothing that runs along `barred` pixels."""
    if not has_leads(bezier.points_along(draft.curves, 3.0)[0], cold, view, rules):
        return Skeleton(np.empty((0, 2)), np.empty((0, 2), int))
    mapped = Mapped(draft, rules.doge)
    # An imported line that lies off its road must not get a twin.
    is_off_road = sample(view.latest, mapped.xy, np.nan) < rules.doge.road_probability
    mapped.reach_m[imported[mapped.edge] & is_off_road & ~mapped.is_tip] = rules.misdrawn_m
    traced = Traced(view.latest, mapped, rules.doge)
    skeleton, explained, ties = traced.skeleton, traced.explained, traced.ties

    on_barrier, is_cold = sample(barred, skeleton.xy, False) & ~explained, sample(cold, skeleton.xy, False)
    candidates = skeleton.only(~explained & ~stretches(skeleton, on_barrier, on_barrier, CROSSING_M))
    on_import = explained & np.r_[imported[mapped.edge], False][traced.nearest]
    is_guess = ~is_cold & ~(sample(view.latest, skeleton.xy, 0) > rules.guess)
    news = _is_news(skeleton, explained, on_import, view, rules)
    additions = _select(candidates, ties, news, is_cold, is_guess, on_barrier, rules)
    return traced.tied(_without_weak_tails(additions, ties, is_cold | (sample(view.now, skeleton.xy, 0) >= rules.sure)))


def _is_news(skeleton: Skeleton, explained: Bools, on_import: Bools, view: Comparison, rules: Rules) -> Bools:
    """The points on a stretch that is surely road now, and that the map has a reason to lack."""
    xy = skeleton.xy
    now, before = sample(view.now, xy, np.nan), highest_near(view.before, xy, rules.beside_m)
    road, sure = now > rules.doge.road_probability, now >= rules.sure
    first_seen = stretches(
        skeleton, road & np.isnan(before) & ~on_import, now >= _usual(now[on_import], rules), rules.proposed_m
    )
    seen_twice = stretches(skeleton, road & ~explained, sure & (before >= rules.sure), rules.overlooked_m)

    # These count what a neighbouring cell has just mapped, so that the rest of its street follows.
    lacking = road & ((before < rules.present) | (~explained & ~np.isnan(before)))
    clear = sure & lacking & (~explained | (before < rules.doge.road_probability))
    clear[clear] = view.has_context(xy[clear])
    looks_changed, stands_out = np.zeros((2, len(xy)))
    looks_changed[clear] = rules.alike - view.likeness.alike(xy[clear])
    stands_out[clear] = view.likeness.stands_out(xy[clear]) - rules.stands_out
    appeared = stretches(skeleton, road & (before <= rules.absent), clear, rules.stretch_m, looks_changed)
    # Here the pictures decide, so it holds even if the earlier model, perhaps another one, saw a trace of a road.
    return first_seen | seen_twice | appeared | stretches(skeleton, lacking, clear, rules.seen_stretch_m, stands_out)


def _usual(on_import: Floats, rules: Rules) -> float:
    """With no earlier capture to go by, a proposal must read nearly as surely as the owner's own roads do."""
    shown = on_import[on_import >= rules.sure]
    return max(rules.sure, float(np.median(shown)) - rules.proposed_margin) if len(shown) else rules.sure


def _select(
    candidates: Skeleton, ties: Ints, news: Bools, cold: Bools, is_guess: Bools, on_barrier: Bools, rules: Rules
) -> Skeleton:
    """The chains that are news or on new ground, and the short links that bring those to the network."""
    in_gap = stretches(candidates, is_guess, is_guess, rules.guess_m)
    is_gap = in_gap[candidates.links].any(1)
    gaps, shown = (Skeleton(candidates.xy, candidates.links[part]) for part in (is_gap, ~is_gap))
    earned, links, guesses = list[Ints](), list[Ints](), list(gaps.chains)
    for chain in shown.chains:
        if on_barrier[chain].mean() > 0.5:
            continue
        if news[chain].sum() >= min(len(chain) / 2, 10) or cold[chain].sum() >= min(len(chain) / 2, 15):
            earned.append(chain)
        elif (length_m := candidates.length(chain)) <= rules.link_m:
            (links if length_m <= rules.short_link_m else guesses).append(chain)
    links += _needed(guesses, candidates.of_chains(earned + links), ties)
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


def _needed(guesses: list[Ints], kept: Skeleton, ties: Ints) -> list[Ints]:
    """The shortest of these chains that join what would lie apart. The others would only close a loop."""
    part = kept.components()
    part[np.isin(part, part[ties])] = -1  # the network
    chains = sorted(guesses, key=len)
    joined = DisjointSet(part[end] for chain in chains for end in chain[[0, -1]])
    return [chain for chain in chains if joined.merge(*part[chain[[0, -1]]])]


def _without_weak_tails(additions: Skeleton, ties: Ints, firm: Bools) -> Skeleton:
    """A dead end stops where the capture stops being sure: beyond it lies a driveway, as often as not."""
    is_tip = additions.degree == 1
    is_tip[ties] = False
    chains = []
    for chain in additions.chains:
        kept = np.flatnonzero(firm[chain]).tolist() or [len(chain), -1]
        chains.append(chain[kept[0] if is_tip[chain[0]] else 0 : kept[-1] + 1 if is_tip[chain[-1]] else None])
    return additions.of_chains([chain for chain in chains if len(chain) > 1])
