"""Random ingests, imports, reviews and reverts, and what must hold after any of them."""

import itertools
import re

import numpy as np
import pytest
from ground import DRAWN, GRID, STREET, Ground, changes, head, ingest, load, roads, save_geojson, shapes
from test_storage import assert_every_edge_has_its_nodes

from roadstream.db.filters import Filters
from roadstream.optimizer.errors import Refused
from roadstream.optimizer.network.review import Verdict
from roadstream.tileserver.reverting import revert_changeset, revert_survey
from roadstream.tileserver.reviewing import review_roads

GROUND = Ground(corner=True)
EXTRAS = [
    STREET,
    [(100, 320), (400, 330)],
    [(236, 140), (400, 140)],
    [(180, 400), (170, 470)],
    [(300, 250), (310, 400)],
]


class Owner:
    def __init__(self, store, folder, seed):
        self.store, self.folder, self.rng = store, folder, np.random.default_rng(seed)
        self.surveys = []

    def some(self, lines, share):
        return [line for line in lines if self.rng.random() < share]

    def ingest(self, turn):
        path = GROUND.mask(
            self.folder / f"{turn}.tif", GRID + self.some(EXTRAS, 0.5), seed=turn, shift=self.rng.integers(-3, 4, 2)
        )
        self.surveys.append(ingest(self.store, path, captured=f"{2000 + turn}-01-01").survey)

    def refresh(self, turn):
        chosen = [0, *self.some(range(1, 10), 0.6)]
        lines = [np.add((DRAWN + EXTRAS)[index], (0, 2 * (self.rng.random() < 0.2))) for index in chosen]
        fields = [{"ID": index, "lanes": int(self.rng.random() < 0.2)} for index in chosen]
        load(self.store, save_geojson(self.folder / f"{turn}.geojson", GROUND, lines, fields), id_field="ID")

    def review(self, _):
        unlocked = [road["id"] for road in roads(self.store) if not road["properties"]["locked"]]
        if ids := self.some(unlocked, 0.1):
            review_roads(self.store, Verdict(self.rng.choice(["confirm", "reject", "reject", "lock"])), ids, Filters())

    def revert(self, _):
        last = head(self.store)
        target = max(1, last - int(self.rng.integers(3)))
        now, before, after = (shapes(roads(self.store, at)) for at in (None, target - 1, target))
        try:
            revert_changeset(self.store, target)
        except Refused as refusal:
            named = [int(id) for id in re.findall(r"\d+", str(refusal))[1:]]
            assert "already" in str(refusal) or (named and all(target < id <= last for id in named))
            assert (target < last, head(self.store)) == (True, last)
            return
        touched = {id for id in before.keys() | after.keys() if before.get(id) != after.get(id)}
        expected = {id: shape for id, shape in now.items() if id not in touched} | {
            id: before[id] for id in touched & before.keys()
        }
        assert shapes(roads(self.store)) == expected

    def withdraw(self, _):
        try:
            revert_survey(self.store, self.surveys[-1])
        except Refused as refusal:
            assert "depend on it" in str(refusal)


@pytest.mark.parametrize("seed", range(3))
def test_history_replays_to_every_map_and_reverts_restore(store, tmp_path, seed):
    owner = Owner(store, tmp_path, seed)
    owner.ingest(0)
    actions = [owner.ingest] * 4 + [owner.refresh] * 3 + [owner.review] * 5 + [owner.revert] * 7 + [owner.withdraw]
    for turn, action in enumerate(owner.rng.permutation(actions), 1):
        action(turn)

    replayed = {}
    for changeset, group in itertools.groupby(changes(store), lambda change: change["properties"]["changeset"]):
        then = {road["id"]: road["geometry"] for road in roads(store, at=changeset)}
        for change in group:
            facts = change["properties"]
            if facts["kind"] in ("removed", "rejected", "split", "merged"):
                assert replayed.pop(facts["road"]) == change["geometry"]
                replayed |= {part: then[part] for part in facts["parts"]}
            else:
                assert (facts["road"] in replayed) == (facts["kind"] != "added")
                replayed[facts["road"]] = change["geometry"]
        assert replayed == then
        assert_every_edge_has_its_nodes(store, changeset)
    assert changeset == head(store)
