"""`roadstream evaluate`, and the files that it is given."""

import json

import numpy as np
import pyogrio.raw
import pyproj
import pytest
import rasterio
import shapely
from conftest import CommandLine
from PIL import Image, ImageColor
from rasterio import warp
from rasterio.transform import from_origin

from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.metrics import plots
from roadstream.optimizer.metrics.evaluation import evaluate
from roadstream.optimizer.metrics.graphs import score_graphs
from roadstream.optimizer.metrics.options import LineOptions

UTM, CORNER = "EPSG:32619", np.array([330_000, 4_690_000])
LINES = np.array(
    [[(40, 100), (150, 100)], [(150, 100), (300, 100)], [(150, 100), (150, 300)], [(300, 100), (310, 250)]], float
)


def plain_json(path, lines):
    edges = np.arange(2 * len(lines)).reshape(-1, 2)
    path.write_text(json.dumps({"nodes": lines.reshape(-1, 2).tolist(), "edges": edges.tolist()}))
    return path


def line_file(path, lines, crs="EPSG:4326", **options):
    move = pyproj.Transformer.from_crs(UTM, crs, always_xy=True).transform
    shapes = shapely.transform(shapely.linestrings(CORNER + lines), move, interleaved=False)
    pyogrio.raw.write(path, shapely.to_wkb(shapes), [], [], crs=crs, geometry_type="LineString", **options)
    return path


def raster(path, values, crs=UTM, transform=from_origin(*CORNER, 1, 1), **options):  # noqa: B008
    height, width = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, 1, crs, transform, values.dtype, **options) as dataset:
        dataset.write(values, 1)
    return path


def band(first=20, last=30):
    values = np.zeros((100, 100), "uint8")
    values[first:last] = 255
    return values


def picture(path, values, mode="L"):
    Image.fromarray(values).convert(mode, palette=Image.Palette.ADAPTIVE).save(path)
    return path


def colours_in(path):
    """Those of `plots` that appear above the legend."""
    used = np.unique(np.array(Image.open(path))[: -plots.LEGEND_PX].reshape(-1, 3) @ [1, 256, 65536])
    return {name for name in (plots.MISSED, plots.EXTRA) if np.dot(ImageColor.getrgb(name), [1, 256, 65536]) in used}


def test_the_command_scores_folders_without_a_database(tmp_path):
    for folder, tiles in (("true", {"a": LINES, "b": LINES, "c": LINES}), ("found", {"a": LINES, "b": LINES[:0]})):
        (tmp_path / folder).mkdir()
        for name, lines in tiles.items():
            plain_json(tmp_path / folder / f"{name}.json", lines)
    cli = CommandLine(tmp_path, home=tmp_path / "home")
    result = cli("evaluate", "true", "found", "--json", "--plot", "misses.png")
    scores = json.loads(result.stdout)
    assert (scores["apls"], scores["topo_f1"], scores["published"]["apls"]) == (50, 50, 100)
    assert (scores["preset"], scores["files"]["b"]["edges_per_km"]) == ("spacenet", None)
    assert "c.json" in result.stderr
    assert colours_in(tmp_path / "misses-a.png") == set()
    assert colours_in(tmp_path / "misses-b.png") == {plots.MISSED}
    assert not (tmp_path / "home").exists()
    assert "'paris' is not one of" in cli("evaluate", "true", "found", "--preset", "paris", code=1).stderr


def test_format_and_coordinate_system_do_not_change_a_score(tmp_path):
    reference = line_file(tmp_path / "true.geojson", LINES)
    expected = evaluate(reference, line_file(tmp_path / "found.geojson", LINES[:3])).scores
    assert 40 < expected["apls"] < 90
    assert expected["km"] == pytest.approx(0.46, abs=0.001)
    for name, crs in (("feet.shp", "EPSG:2249"), ("web.gpkg", "EPSG:3857")):
        assert evaluate(reference, line_file(tmp_path / name, LINES[:3], crs)).scores == pytest.approx(
            expected, abs=0.1
        )


def test_each_side_has_its_own_layer_and_crs(tmp_path):
    layers = line_file(line_file(tmp_path / "both.gpkg", LINES, layer="roads"), LINES[:1], layer="paths")
    bare = line_file(tmp_path / "bare.shp", LINES, UTM)
    bare.with_suffix(".prj").unlink()
    with pytest.raises(BadInput, match="with --proposal-crs"):
        evaluate(layers, bare, options=LineOptions(layer="roads"))
    assert evaluate(layers, bare, options=LineOptions(layer="roads", proposal_crs=UTM)).scores["apls"] > 99


def test_an_empty_line_file_scores_zero(tmp_path):
    (empty := tmp_path / "empty.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    scores = evaluate(line_file(tmp_path / "true.geojson", LINES), empty).scores
    assert (scores["topo_f1"], scores["apls"], scores["km"]) == (0, 0, 0)
    assert np.isnan(evaluate(empty, empty, plot=tmp_path / "blank.png").scores["apls"])


def test_a_feature_that_is_no_line_is_reported(tmp_path, caplog):
    reference, lacking = line_file(tmp_path / "true.geojson", LINES), tmp_path / "lacking.geojson"
    lacking.write_text(reference.read_text().replace("LineString", "MultiPoint", 1))
    assert evaluate(reference, lacking).scores["topo_recall"] < 90
    assert "lacking.geojson: features that are not lines were left out: 1" in caplog.text


def test_polylines_in_memory_score_as_their_file_does(tmp_path):
    files = plain_json(tmp_path / "true.json", LINES + 5000), plain_json(tmp_path / "found.json", LINES[:3] + 5000)
    assert score_graphs(LINES + 5000, (LINES[:3] + 5000).tolist()) == pytest.approx(evaluate(*files).scores)
    assert score_graphs(LINES, [], "cityscale")["apls"] == 0
    with pytest.raises(BadInput, match="list of x and y"):
        score_graphs(LINES, LINES[0])


def test_a_plain_graph_larger_than_a_tile_is_scored_whole(tmp_path):
    reference = plain_json(tmp_path / "true.json", np.concatenate([LINES, LINES + 5000]))
    result = evaluate(reference, plain_json(tmp_path / "found.json", LINES))
    assert result.preset == "cityscale"
    assert result.scores["apls_to_proposal"] < 30


def test_128_is_ignored_in_labels_but_is_a_probability_in_masks(tmp_path):
    labels, mask = band(), band(20, 50) // 255 * 128
    labels[30:40] = 128
    files = raster(tmp_path / "labels.tif", labels), raster(tmp_path / "mask.tif", mask)
    scores = evaluate(*files, plot=tmp_path / "plot.png").scores
    assert (scores["recall"], scores["precision"], scores["scored"]) == (100, 50, 90)
    assert colours_in(tmp_path / "plot.png") == {plots.EXTRA}
    soft = raster(tmp_path / "soft.tif", np.tile(np.arange(256, dtype="uint8"), (4, 1)))
    assert evaluate(soft, soft).scores["scored"] == 100


def test_masks_as_people_save_them(tmp_path):
    reference, mask = raster(tmp_path / "labels.tif", band()), band(25, 35)
    forms = [picture(tmp_path / f"{mode}.png", mask, mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    forms += [
        picture(tmp_path / "lossy.JPG", mask, "RGB"),
        raster(tmp_path / "ones.tif", mask // 255),
        raster(tmp_path / "floats.tif", mask / np.float32(300)),
        raster(tmp_path / "deep.tif", mask * np.uint16(257)),
        raster(tmp_path / "overlay.tif", mask, nodata=0),
    ]
    for path in forms:
        assert evaluate(reference, path).scores["iou"] == pytest.approx(100 / 3), path.name
        assert evaluate(path, reference).scores["iou"] == pytest.approx(100 / 3), path.name


def test_rasters_on_different_grids_are_scored_where_both_lie(tmp_path):
    reference = raster(tmp_path / "labels.tif", band())
    left_half = band()[:, :50].astype("float32") / 255
    moved, transform = warp.reproject(
        left_half,
        src_crs=UTM,
        src_transform=from_origin(*CORNER, 1, 1),
        dst_crs="EPSG:4326",
        dst_resolution=3e-6,
        dst_nodata=np.nan,
    )
    scores = evaluate(reference, raster(tmp_path / "mask.tif", moved[0], "EPSG:4326", transform)).scores
    assert scores["iou"] > 99
    assert scores["scored"] == pytest.approx(50, abs=1)


def test_bad_input_is_named(tmp_path):
    lines, labels = line_file(tmp_path / "true.geojson", LINES), raster(tmp_path / "labels.tif", band())
    plain = plain_json(tmp_path / "plain.json", LINES)

    def text(name, content):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    colours = np.dstack([band(), band(0, 5), band()])
    for reference, proposal, message in (
        (lines, labels, "labels.tif is a raster and .*true.geojson is not"),
        (lines, tmp_path / "absent.shp", "absent.shp: no such file"),
        (lines, tmp_path, "two files or two folders"),
        (lines, line_file(tmp_path / "far.geojson", LINES + 9000), "far.geojson: does not overlap .* 12 km apart"),
        (lines, plain, "plain.json: has plain x and y"),
        (lines, text("notes.txt", "roads"), "notes.txt: cannot be read"),
        (plain, text("cut.json", '{"nodes": [[0,'), "cut.json: is not JSON"),
        (plain, text("odd.json", '{"nodes": [[0, 0, 0]], "edges": []}'), '"nodes" must be a list of pairs'),
        (plain, text("from1.json", '{"nodes": [[0, 0], [9, 9]], "edges": [[1, 2]]}'), "names node 2"),
        (labels, raster(tmp_path / "far.tif", band(), transform=from_origin(0, 0, 2, 2)), "does not overlap"),
        (labels, picture(tmp_path / "small.png", band()[:50]), "is 100 × 50 pixels and .* is 100 × 100"),
        (labels, picture(tmp_path / "photo.png", colours, "RGB"), "3 bands that differ"),
        (labels, raster(tmp_path / "logits.tif", band() - np.float32(5)), "holds -5 to 250"),
        (raster(tmp_path / "classes.tif", band() // 100), labels, "this holds 0, 2"),
    ):
        with pytest.raises(BadInput, match=message):
            evaluate(reference, proposal)
    for plot, message in ((tmp_path / "plot.svg", "must be .png"), (labels, "would overwrite")):
        with pytest.raises(BadInput, match=message):
            evaluate(labels, labels, plot=plot)
