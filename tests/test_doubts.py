"""Roads that vanish, and what a person says about them."""

import pytest
from ground import GRID, STREET, Ground, assert_matches, changes, degrees, having, head, ingest, kinds, roads, shapes

from roadstream.db.filters import Filters
from roadstream.optimizer.errors import Refused
from roadstream.optimizer.network.review import Verdict
from roadstream.tileserver.reverting import revert_changeset, revert_survey
from roadstream.tileserver.reviewing import review_roads

GROUND = Ground(lon=5.003)


@pytest.fixture
def send(store, tmp_path):
    """Ingest another capture of these lines, and return its changes."""

    def send(lines, captured, survey=None, **options):
        before, seed = head(store), len(list(tmp_path.glob("*.tif")))
        ingest(
            store, GROUND.mask(tmp_path / f"{seed}.tif", lines, seed=seed, **options), captured=captured, survey=survey
        )
        return changes(store, since=before)

    return send


@pytest.fixture
def street(store, send):
    """The ids of a street that was built in 2021."""
    send(GRID, "2020-01-01")
    return [
        change["properties"]["road"] for change in having(send([*GRID, STREET], "2021-01-01", "built"), kind="added")
    ]


def test_a_vanished_street_is_doubted_then_removed_and_its_junctions_heal(store, send, street):
    assert kinds(send(GRID, "2022-01-01")) == {("doubted", "absent")}
    assert [road["id"] for road in having(roads(store), status="doubtful")] == street
    assert send(GRID, "2022-01-30") == send(GRID, None) == []
    news = send(GRID, "2022-01-31")
    assert kinds(news) == {("removed", "absent"), ("merged", "junction")}
    assert all(change["properties"]["capture"] for change in news)
    assert_matches(GROUND.lines(roads(store)), GRID)
    assert len(roads(store)) == len(roads(store, at=changes(store, survey="built")[0]["properties"]["changeset"] - 1))
    merged = having(news, kind="merged")[0]["properties"]
    assert (
        merged["road"]
        in next(road for road in roads(store) if [road["id"]] == merged["parts"])["properties"]["parents"]
    )
    assert [change["properties"]["kind"] for change in changes(store, road=merged["parts"][0])] == [
        "added",
        "split",
        "merged",
        "merged",
    ]


def test_seeing_a_road_again_clears_the_doubt_and_restarts_the_count(store, send, street):
    send(GRID, "2022-01-01")
    assert kinds(send([*GRID, STREET], "2022-06-01")) == {("confirmed", "seen")}
    assert kinds(send(GRID, "2023-01-01")) == {("doubted", "absent")}


def test_one_capture_under_two_dates_is_not_two_captures(store, send, street, tmp_path):
    send(GRID, "2022-01-01")
    assert ingest(store, tmp_path / "2.tif", captured="2024-01-01").changesets == []


def test_only_the_stretch_that_is_gone_is_doubted(store, send):
    send(GRID, "2020-01-01")
    send([[(20, 100), (150, 100)], [(220, 100), (480, 100)], *GRID[1:]], "2021-01-01")
    assert_matches(GROUND.lines(having(roads(store), status="doubtful")), [[(158, 100), (212, 100)]])
    assert degrees(roads(store)) == {1: 10, 4: 6}


def test_unseen_ground_and_a_scene_too_bare_to_align_doubt_nothing(store, send, street):
    assert send(GRID, "2022-01-01", box=(0, 260, 500, 500)) == []
    assert send([], "2023-01-01") == []


def test_a_rejected_road_stays_away_until_the_rejection_is_reverted(store, send, street):
    before = shapes(roads(store))
    rejection = review_roads(store, Verdict.REJECT, street, Filters()).changeset
    assert (
        send([*GRID, STREET], "2022-01-01")
        == send(GRID, "2023-01-01")
        == send([*GRID, STREET], "2024-01-01", shift=(3, 2))
        == []
    )
    assert_matches(GROUND.lines(roads(store)), GRID)
    revert_changeset(store, rejection)
    assert shapes(roads(store)) == before


def test_a_locked_road_is_neither_doubted_nor_split_nor_rejected(store, send, street):
    review_roads(store, Verdict.LOCK, street, Filters())
    locked = having(roads(store), locked=True)
    send(GRID, "2022-01-01")
    assert having(send([*GRID, STREET, [(236, 140), (400, 140)]], "2023-01-01"), kind="added")
    assert having(roads(store), locked=True) == locked
    with pytest.raises(Refused, match="locked"):
        review_roads(store, Verdict.REJECT, street, Filters())


def test_reverting_a_changeset_rejects_what_it_added(store, send, street):
    built = head(store)
    revert_changeset(store, built)
    assert shapes(roads(store)) == shapes(roads(store, at=built - 1))
    assert kinds(changes(store, since=built)) == {("rejected", "revert"), ("merged", "revert")}
    assert send([*GRID, STREET], "2022-01-01") == []
    with pytest.raises(Refused, match="undone already"):
        revert_changeset(store, built)


def test_reverting_a_survey_bars_nothing_and_lets_its_file_be_sent_again(store, street, tmp_path):
    revert_survey(store, "built")
    assert_matches(GROUND.lines(roads(store)), GRID)
    before = head(store)
    ingest(store, tmp_path / "1.tif", captured="2021-01-01")
    assert ("added", "new") in kinds(changes(store, since=before))


def test_a_revert_that_later_changes_depend_on_names_them(store, send, street):
    built = head(store)
    send([*GRID, STREET, [(236, 140), (400, 140)]], "2022-01-01")
    with pytest.raises(Refused, match=f"depend on it: {built + 1}\\."):
        revert_changeset(store, built)
    revert_changeset(store, built + 1)
    revert_changeset(store, built)
    assert shapes(roads(store)) == shapes(roads(store, at=built - 1))


def test_a_survey_whose_roads_a_later_one_has_seen_is_not_reverted_from_under_it(store, send, street):
    assert send([*GRID, STREET], "2022-01-01", "later") == []
    with pytest.raises(Refused, match="depend on it: 'later'"):
        revert_survey(store, "built")
    assert revert_survey(store, "later") is None
    assert revert_survey(store, "built")


def test_a_demolition_that_one_capture_could_not_judge_is_caught_by_the_next(send, street):
    assert send(GRID, "2022-01-01", box=(190, 110, 320, 240)) == []
    assert kinds(send(GRID, "2023-01-01")) == {("doubted", "absent")}


def test_a_street_that_is_seen_again_keeps_its_stretch_under_trees(store, send):
    parts = [[(250, 100), (250, 160)], [(250, 160), (250, 195)], [(250, 195), (250, 250)]]
    sides = [[(250, 160), (190, 160)], [(250, 195), (310, 195)]]  # they make the hidden stretch a road of its own
    send([*GRID, *parts, *sides], "2020-01-01")
    before = degrees(roads(store))
    assert kinds(send(GRID, "2021-01-01")) == {("doubted", "absent")}
    assert kinds(send([*GRID, parts[0], parts[2], *sides], "2022-01-01")) == {("confirmed", "seen")}
    assert degrees(having(roads(store), status="present")) == before


@pytest.mark.parametrize(("is_back", "kind"), [(True, "confirmed"), (False, "removed")])
def test_a_doubt_close_beside_another_road_is_settled_too(store, send, is_back, kind):
    lane = [(150, 259.7), (350, 259.7)]
    send([*GRID, lane], "2020-01-01")
    assert having(send(GRID, "2021-01-01"), kind="doubted")
    assert having(send([*GRID, *[lane] * is_back], "2022-01-01"), kind=kind)
    assert not having(roads(store), status="doubtful")
