"""The update rules, through PostGIS."""

import networkx
import numpy as np
import pytest
import shapely
from ground import (
    GRID,
    STREET,
    Ground,
    assert_matches,
    cells,
    changes,
    degrees,
    draw,
    ingest,
    kinds,
    network,
    queue,
    roads,
    run,
)

from roadstream.optimizer.evidence import Capture, Evidence
from roadstream.optimizer.grid import Bounds, Grid
from roadstream.optimizer.update import alignment
from roadstream.optimizer.update.rules import Rules
from roadstream.optimizer.update.surroundings import Surroundings
from roadstream.optimizer.update.warm_start import update
from roadstream.tileserver.ingest.cell_update import CellUpdater

GROUND, CORNER = Ground(), Ground(corner=True)


@pytest.fixture
def mapped(store, tmp_path):
    ingest(store, GROUND.mask(tmp_path / "first.tif", GRID), captured="2024-05-01")
    return roads(store)


def test_a_cold_start_maps_the_roads(store, mapped):
    assert_matches(GROUND.lines(mapped), GRID)
    assert degrees(mapped) == {1: 10, 4: 6}
    assert max(line.length for line in GROUND.lines(mapped)) <= 250
    assert ("added", "unmapped") in kinds(changes(store)) <= {("added", "unmapped"), ("split", "junction")}


@pytest.mark.parametrize(("lon", "lat"), [(-78.5, -0.002), (18.9, 69.6), (-0.003, 51.5)])
def test_metres_mean_the_same_everywhere(store, tmp_path, lon, lat):
    ground = Ground(lon, lat)
    ingest(store, ground.mask(tmp_path / "a.tif", GRID))
    assert_matches(ground.lines(roads(store)), GRID)
    assert {road["properties"]["width_m"] for road in roads(store)} == {None}  # a mask shows no paving


def test_roads_stop_at_the_antimeridian_and_go_on_beyond_it(store, tmp_path):
    ground = Ground(179.9977, -16.8)
    ingest(store, ground.mask(tmp_path / "a.tif", GRID))
    assert_matches(ground.lines(roads(store)), GRID)
    assert all(np.ptp(np.array(road["geometry"]["coordinates"])[:, 0]) < 1 for road in roads(store))


def test_the_same_file_again_changes_nothing_and_says_so(store, mapped, tmp_path):
    job = ingest(store, (tmp_path / "first.tif").rename(tmp_path / "renamed.tif"))
    assert (job.status, job.changesets, job.notes) == (
        "done",
        [],
        ["renamed.tif: already ingested, so it changes nothing"],
    )


@pytest.mark.parametrize("shift", [(0, 0), (3, -3), (-9, 8)])
def test_unchanged_ground_writes_no_change_even_when_misplaced(store, mapped, tmp_path, shift):
    job = ingest(store, GROUND.mask(tmp_path / "b.tif", GRID, seed=1, shift=shift), captured="2025-05-01")
    assert (job.status, job.changesets) == ("done", [])
    assert roads(store) == mapped


@pytest.mark.parametrize("shift", [(0, 0), (8, 6)])
def test_a_new_street_is_added_and_joined_and_the_rest_keeps_its_ids(store, mapped, tmp_path, shift):
    before = changes(store)[-1]["properties"]["changeset"]
    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET], shift=shift), captured="2025-05-01")
    news, after = changes(store, since=before), roads(store)
    assert kinds(news) - {("split", "junction")} == {("added", "new")}
    assert_matches(GROUND.lines(c for c in news if c["properties"]["kind"] == "added"), [STREET])
    assert degrees(after) == {1: 10, 3: 2, 4: 6}
    splits = {c["properties"]["road"]: c["properties"]["parts"] for c in news if c["properties"]["kind"] == "split"}
    assert [road for road in mapped if road["id"] not in splits] == [road for road in after if road in mapped]
    for old in (road for road in mapped if road["id"] in splits):
        parts = [road for road in after if road["id"] in splits[old["id"]]]
        assert [part["properties"]["parents"] for part in parts] == [[old["id"]]] * 2
        assert shapely.MultiLineString(GROUND.lines(parts)).hausdorff_distance(GROUND.lines([old])[0]) < 0.1
    assert roads(store, at=before) == mapped


def test_a_faint_track_that_grows_a_little_clearer_is_no_news(store, tmp_path):
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET], level=[0.95] * 5 + [0.25]))
    assert ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET], level=[0.95] * 5 + [0.6])).changesets == []


def test_a_road_that_moved_is_reshaped_under_its_id(store, tmp_path):
    bowed = bowed_street()
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, [(250, 100), (250, 250)]]))
    before, last = roads(store), changes(store)[-1]["properties"]["changeset"]
    ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, bowed]))
    (change,) = changes(store, since=last)
    assert change["properties"]["kind"] == "reshaped"
    assert_matches(GROUND.lines([change]), [bowed], within_m=1.5)
    old = next(road for road in before if road["id"] == change["properties"]["road"])
    assert change["properties"]["before"] == old["geometry"]
    assert [road["id"] for road in roads(store)] == [road["id"] for road in before]


def bowed_street():
    t = np.linspace(0, 1, 30)
    return np.column_stack([250 + 26 * t * (1 - t), 100 + 150 * t])


def test_an_older_or_much_coarser_capture_changes_nothing(store, mapped, tmp_path):
    assert ingest(store, GROUND.mask(tmp_path / "old.tif", [*GRID, STREET]), captured="2020-01-01").changesets == []
    coarse = GROUND.mask(tmp_path / "coarse.tif", [*GRID, STREET], step=4)
    assert ingest(store, coarse, captured="2026-01-01").changesets == []


def test_another_explicit_date_replaces_the_capture(store, mapped, tmp_path):
    path = GROUND.mask(tmp_path / "b.tif", [*GRID, STREET])
    assert ingest(store, path, captured="2015-01-01").changesets == []
    assert ingest(store, path, captured="2025-01-01").changesets
    assert_matches(GROUND.lines(roads(store)), [*GRID, STREET])


def random_streets(seed):
    """A bent and rotated grid, whose roads meet the borders of cells and files at all angles."""
    rng = np.random.default_rng(seed)
    along, angle = np.linspace(-210, 210, 60), rng.uniform(0, np.pi)
    lines = [
        np.column_stack([along, offset + rng.uniform(-20, 20) + 12 * np.sin(along / 90 + rng.uniform(0, 6))])[:, order]
        for order in ([0, 1], [1, 0])
        for offset in (-100, 0, 100)
    ]
    return [line @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + 250 for line in lines]


def assert_seamless(store, ground, truth):
    found = roads(store)
    assert_matches(ground.lines(found), truth, within_m=4)
    assert networkx.is_connected(network(found))
    assert degrees(found)[1] == 12


@pytest.mark.parametrize("seed", range(4))
def test_cells_join_without_seams_in_any_order(store, tmp_path, seed):
    truth = random_streets(seed)
    job = queue(store, CORNER.mask(tmp_path / "a.tif", truth))
    assert len(cells(store, job)) == 4
    for index in np.random.default_rng(seed).permutation(4):
        CellUpdater(store)(job, cells(store, job)[index])
    assert_seamless(store, CORNER, truth)


@pytest.mark.parametrize("seed", range(4))
def test_files_sent_one_by_one_join_without_seams(store, tmp_path, seed):
    truth = random_streets(seed)
    for index, box in enumerate([(0, 0, 230, 280), (230, 280, 500, 500), (230, 0, 500, 280), (0, 280, 230, 500)]):
        ingest(store, GROUND.mask(tmp_path / f"{index}.tif", truth, box))
    assert_seamless(store, GROUND, truth)


def test_a_new_street_across_cells_is_added_whole(store, tmp_path):
    street = [(100, 235), (270, 235), (270, 400)]
    grid = [line for line in GRID if line[0][1] != 250]
    ingest(store, CORNER.mask(tmp_path / "a.tif", grid))
    ingest(store, CORNER.mask(tmp_path / "b.tif", [*grid, street]))
    assert_matches(CORNER.lines(roads(store)), [*grid, street], within_m=3)
    assert degrees(roads(store)) == {1: 8, 3: 2, 4: 4}


def test_a_job_that_runs_twice_applies_once(store, tmp_path):
    path = GROUND.mask(tmp_path / "a.tif", GRID)
    first, second = queue(store, path), queue(store, path)
    made = run(store, first).changesets
    assert made
    assert run(store, first).changesets == made
    assert (run(store, second).status, run(store, second).changesets) == ("done", [])


def test_roads_end_where_the_imagery_does(store, tmp_path):
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID, box=(50, 50, 450, 450)))
    assert shapely.total_bounds(GROUND.lines(roads(store))) == pytest.approx([51, 51, 449, 449], abs=2.5)


@pytest.mark.parametrize("across_m", [0, 6])
def test_a_capture_never_slides_along_its_one_straight_road(across_m):
    """The road is faint where it enters the picture, so sliding would fit it a little better."""
    probability = draw([[(0, 250), (70, 250)], [(70, 250), (500, 250)]], level=[0.1, 0.95])
    probability[:, :4] = np.nan
    piece = Evidence(Capture(1), Grid(0, 500, 1, probability.shape), probability.astype("float32"))
    stored = np.column_stack([along := np.arange(4, 440, alignment.SPACING_M), np.full(len(along), 250 + across_m)])
    (moved,), (aligned,) = alignment.align([piece], stored, Rules())
    assert aligned and (moved.grid.left, moved.grid.top) == pytest.approx((0, 500 + across_m), abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_glance_that_skips_tracing_misses_no_addition(seed, monkeypatch):
    """Streets of lengths and strengths on both sides of the thresholds, new or overlooked."""
    rng, grid, cell = np.random.default_rng(seed), Grid(0, 500, 1, (500, 500)), Bounds(0, 0, 500, 500)

    def capture(number, lines, level=0.95):
        return Evidence(Capture(number), grid, draw(lines, level=level, seed=number).astype("float32"))

    def additions():
        return len(update(Surroundings(stored, [earlier]), [later], grid, cell, Rules()).revision.changes)

    stored, counts = update(Surroundings(), [capture(1, GRID)], grid, cell, Rules()).revision.roads, []
    for _ in range(8):
        x, length = rng.uniform(130, 200), rng.choice([30, 50, 70, 170])
        lines = [*GRID, [(x, 250), (x + 0.9 * length, 250 + 0.44 * length)]]
        earlier = capture(1, lines, [0.95] * 5 + [rng.choice([0, 0, 0.2, 0.95])])
        later = capture(2, lines, [0.95] * 5 + [rng.choice([0.8, 0.87, 0.95])])
        counts.append(additions())
        with monkeypatch.context() as patch:
            patch.setattr("roadstream.optimizer.update.additions.has_leads", lambda *_: True)
            assert additions() == counts[-1]
    assert 0 in counts and any(counts)
