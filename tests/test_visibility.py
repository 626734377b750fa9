"""Cloud, shade and the pictures' own evidence, on arrays alone."""

from dataclasses import replace

import numpy as np
import pytest
from ground import GRID, STREET, draw
from scipy import ndimage

from roadstream.optimizer.evidence import Capture, Evidence
from roadstream.optimizer.grid import Grid
from roadstream.optimizer.revision import Kind
from roadstream.optimizer.update.rules import Rules
from roadstream.optimizer.update.surroundings import Surroundings
from roadstream.optimizer.update.warm_start import update
from roadstream.optimizer.visibility import obscured

SEEN, FRAME = np.ones((500, 500), bool), Grid(0, 500, 1, (500, 500))
ROWS, COLUMNS = np.indices((500, 500))


def noise(seed, metres):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(500, 500)), metres)
    return (field / field.std()).astype("float32")


def disc(row, column, radius, rim=1):
    return ((radius - np.hypot(ROWS - row, COLUMNS - column)) / rim + 0.5).clip(0, 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_billowing_cloud_and_its_shadow_are_hidden_and_the_rest_is_not(seed):
    ground = np.array([0.35, 0.42, 0.3])[:, None, None] + 0.06 * noise(seed, 2)
    cloud = (disc(130, 130, 80, 30) + 0.2 * noise(seed, 12) * disc(130, 130, 100)).clip(0, 1) ** 0.3 * disc(
        130, 130, 95, 25
    )
    rgb = ground * (1 - 0.6 * disc(360, 360, 70, 15)) * (1 - cloud) + cloud * (0.86 + 0.04 * noise(seed + 9, 15))
    hidden = obscured(rgb, SEEN)
    assert hidden[cloud > 0.8].mean() > 0.98
    assert hidden[disc(360, 360, 60) > 0].mean() > 0.95
    assert hidden[(disc(130, 130, 150) + disc(360, 360, 110)) == 0].mean() < 0.02


def test_sand_white_ground_and_a_roof_are_not_cloud():
    sand = np.array([0.9, 0.84, 0.76])[:, None, None] + np.zeros((500, 500))
    salt_pan = np.stack([0.85 + 0.03 * noise(0, 2)] * 3)
    roof = np.stack([np.where(disc(250, 250, 35) > 0, 0.9, 0.35 + 0.06 * noise(0, 2))] * 3)
    assert [obscured(rgb, SEEN).any() for rgb in (sand, salt_pan, roof)] == [False] * 3


@pytest.mark.parametrize(
    ("cause", "expected"), [("mood", set()), ("haze", set()), ("shade", set()), ("works", {Kind.DOUBTED})]
)
def test_a_road_that_the_model_loses_is_doubted_only_if_the_ground_itself_changed(cause, expected):
    picture, patch = 0.4 + 0.06 * noise(0, 2), disc(325, 248, 95, 10)
    first = Evidence(Capture(1), FRAME, draw([*GRID, STREET]), picture)
    added = update(Surroundings(), [first], FRAME, FRAME.bounds, Rules()).revision.roads
    stored = [replace(road, id=-road.id, from_node=-road.from_node, to_node=-road.to_node) for road in added]
    later = {
        "mood": picture * 1.1,
        "haze": picture + 0.7 * patch * (0.9 - picture),
        "shade": picture * (1 - 0.7 * patch),
        "works": np.where(ndimage.maximum_filter(draw([STREET]) > 0.5, 13), 0.4 + 0.06 * noise(1, 2), picture),
    }[cause]
    outcome = update(
        Surroundings(stored, [first]), [Evidence(Capture(2), FRAME, draw(GRID), later)], FRAME, FRAME.bounds, Rules()
    )
    assert {change.kind for change in outcome.revision.changes} == expected
    assert np.isnan(outcome.evidence[0].probability[325, 248]) == (cause in ("haze", "shade"))
