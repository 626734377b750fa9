"""Widths measured on drawn roads."""

import numpy as np
import pytest
from drawn_roads import drawn_road

from roadstream.optimizer import bezier
from roadstream.optimizer.width import measure_sides, measure_widths

ASPHALT, GRASS = np.array([0.42, 0.42, 0.44]), np.array([0.26, 0.4, 0.2])
EASTWARD = bezier.straight(np.array([[10.0, 40.0]]), np.array([[110.0, 40.0]]))


def banded(*bands):
    """Grass, under (top, bottom, colour) bands that run east."""
    column, rows = np.tile(GRASS, (80, 1)), np.arange(80)
    for top, bottom, colour in bands:
        column += (np.minimum(rows + 1, bottom) - np.maximum(rows, top)).clip(0)[:, None] * (colour - column)
    return np.repeat(column.T[..., None], 120, 2).astype("float32")


def test_cluttered_roads_get_their_width_or_none():
    random, widths_m = np.random.default_rng(0), np.geomspace(3, 30, 24)
    errors_m = np.array([measure_widths(*drawn_road(random, width_m))[0] for width_m in widths_m]) - widths_m
    assert (np.isfinite(errors_m).reshape(3, -1).mean(1) >= 0.4).all()
    assert np.nanmean(abs(errors_m)) < 0.4
    assert not (abs(errors_m) > np.maximum(1, widths_m / 10)).any()


@pytest.mark.parametrize("seed", range(20))
def test_both_sides_are_found_within_a_fraction_of_a_pixel(seed):
    random = np.random.default_rng(seed)
    half_m, off_m = random.uniform(1.7, 15), random.uniform(-1.5, 1.5)
    rgb = banded((40 + off_m - half_m, 40 + off_m + half_m, ASPHALT))
    assert measure_sides(rgb, EASTWARD)[0] == pytest.approx([half_m - off_m, half_m + off_m], abs=0.2)
    assert measure_sides(rgb, EASTWARD[:, ::-1])[0] == pytest.approx([half_m + off_m, half_m - off_m], abs=0.2)


def test_a_bright_centre_line_is_not_a_side():
    rgb = banded((35, 45, ASPHALT), (39.5, 41, np.array([0.9, 0.85, 0.4])))
    assert measure_widths(rgb, EASTWARD) == pytest.approx([10], abs=0.2)


@pytest.mark.parametrize(
    "bands",
    [
        pytest.param([], id="no road"),
        pytest.param([(0, 80, ASPHALT)], id="all paved"),
        pytest.param([(36, 80, ASPHALT)], id="a car park on one side"),
        pytest.param([(34, 46, ASPHALT), (42, 55, ASPHALT * (0.35, 0.38, 0.45))], id="a shadow over one side"),
        pytest.param([(20, 60, ASPHALT + 0.25), (37, 43, ASPHALT / 2)], id="a wall's shadow on concrete"),
        pytest.param([(34, 46, ASPHALT), (43, 80, np.zeros(3))], id="one side unseen"),
    ],
)
def test_no_width_without_two_clear_sides(bands):
    assert np.isnan(measure_widths(banded(*bands), EASTWARD)).all()


def test_no_width_when_the_stretches_disagree():
    rgb = np.concatenate([banded((40 - half, 40 + half, ASPHALT))[..., :24] for half in (3, 6, 9, 12, 15)], 2)
    assert np.isnan(measure_widths(rgb, EASTWARD)).all()


def test_only_what_is_seen_is_measured():
    rgb = banded((36, 44, ASPHALT))
    rgb[..., :20], rgb[..., 95:] = np.nan, 0
    outside, point, stub = EASTWARD + 500, np.full((1, 4, 2), 40.0), bezier.section(EASTWARD[0], 0.4, 0.5)[None]
    widths_m = measure_widths(rgb, np.concatenate([outside, EASTWARD, point, stub]))
    assert widths_m == pytest.approx([np.nan, 8, np.nan, np.nan], abs=0.1, nan_ok=True)
    assert measure_widths(rgb, np.empty((0, 4, 2))).shape == (0,)
