"""XYZ folders, MBTiles and PMTiles."""

import numpy as np
import pytest
import rasterio
from ground import GRID, draw, roads, run
from pmtiles.tile import TileType
from servers import as_file, serving
from tile_files import cut_up, save_folder, save_mbtiles, save_pmtiles

from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.file_extraction import extract_files, segment_file
from roadstream.optimizer.grid import Bounds, Grid
from roadstream.optimizer.imagery.finding import all_sources
from roadstream.optimizer.imagery.inspection import inspect
from roadstream.optimizer.imagery.mosaic import mosaic
from roadstream.optimizer.imagery.scene import Source
from roadstream.tileserver.ingest.files import deliver
from roadstream.tileserver.ingest.submit import submit

RGB = np.random.default_rng(0).integers(20, 230, (16, 16, 3), "uint8").repeat(32, 0).repeat(32, 1)
X, Y = 67359, 43200  # at zoom 17, the last column of a cell
TILES = cut_up(RGB, 17, X, Y)
WHOLE = Grid.over(Bounds.around([Bounds.of_tile(*tile) for tile in TILES]), 512)


def read(location):
    image, owner = mosaic(list(map(inspect, all_sources([str(location)]))), WHOLE)
    return np.moveaxis(image, 0, -1)[16::32, 16::32] * 255, owner[16::32, 16::32] >= 0


@pytest.mark.parametrize(
    "save",
    [
        lambda path: save_folder(path / "my tiles", TILES),
        lambda path: save_folder(path, TILES) / "17",
        lambda path: save_folder(path, TILES, from_south=True),
        lambda path: save_folder(path, cut_up(RGB, 17, X, Y, "JPEG"), "@2x.JPG"),
        lambda path: save_mbtiles(path / "où? #1.MBTILES", cut_up(RGB, 17, X, Y, "WEBP")),
        lambda path: save_pmtiles(path / "a.pmtiles", TILES),
        lambda path: save_pmtiles(path / "a.pmtiles", cut_up(RGB.repeat(2, 0).repeat(2, 1), 17, X, Y, side=512)),
        lambda path: save_mbtiles(path / "a.mbtiles", cut_up(RGB.repeat(4, 0).repeat(4, 1), 19, 4 * X, 4 * Y, "JPEG")),
    ],
)
def test_every_way_to_keep_tiles_reads_the_same(tmp_path, save):
    image, seen = read(save(tmp_path))
    assert seen.all()
    np.testing.assert_allclose(image, RGB[16::32, 16::32], atol=5)


def test_an_archive_lies_where_gdal_puts_it(tmp_path):
    bounds = rasterio.warp.transform_bounds("EPSG:3857", "EPSG:4326", *WHOLE.bounds)
    path = save_mbtiles(tmp_path / "a.mbtiles", TILES, bounds=",".join(map(str, bounds)))
    by_gdal, _ = mosaic([inspect(Source(str(path), ""))], WHOLE)
    np.testing.assert_allclose(np.moveaxis(by_gdal, 0, -1)[16::32, 16::32] * 255, read(path)[0], atol=1)


def test_pmtiles_with_leaf_directories_are_read_over_http(tmp_path):
    noise = np.random.default_rng(0)
    others = {(19, *noise.integers(0, 2**19, 2).tolist()): noise.bytes(noise.integers(1, 99)) for _ in range(9000)}
    data = save_pmtiles(tmp_path / "a.pmtiles", TILES | others).read_bytes()
    assert int.from_bytes(data[48:56], "little")  # the header's length of leaves
    with serving(lambda request: as_file(request, data)) as server:
        np.testing.assert_allclose(read(f"{server.url}/a.pmtiles?key=1")[0], RGB[16::32, 16::32], atol=1)


def test_the_lowest_zoom_that_is_fine_enough_is_read_and_gaps_are_not_seen(tmp_path):
    pyramid = TILES | cut_up(RGB[::2, ::2], 16, X // 2, Y // 2) | cut_up(0 * RGB, 18, 2 * X, 2 * Y)
    del pyramid[17, X, Y]
    pyramid |= cut_up(np.zeros((256, 256, 4), "uint8"), 17, X + 1, Y + 1)
    for path in (save_folder(tmp_path / "a", pyramid), save_pmtiles(tmp_path / "a.pmtiles", pyramid)):
        assert {source.patch.z for source in all_sources([str(path)])} == {17}
        assert read(path)[1][4::8, 4::8].tolist() == [[False, True], [True, False]]


def test_unusable_tile_sets_are_refused_with_the_cause(tmp_path):
    whole = save_pmtiles(tmp_path / "whole.pmtiles", TILES).read_bytes()
    for name, data in {"cut.pmtiles": whole[:-500], "short.pmtiles": whole[:140], "empty.pmtiles": b""}.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "text.mbtiles").write_text("hello " * 100)
    (tmp_path / "text.pmtiles").write_text("hello " * 100)
    (save_folder(tmp_path / "geodetic", TILES) / "tilemapresource.xml").write_text('<TileSets profile="geodetic"/>')
    for path, cause in [
        *((tmp_path / name, "cut off") for name in ("cut.pmtiles", "short.pmtiles", "empty.pmtiles", "text.mbtiles")),
        (tmp_path / "text.pmtiles", "not a PMTiles file"),
        (tmp_path / "geodetic", "not in Web Mercator"),
        (save_mbtiles(tmp_path / "none.mbtiles", {}), "no tiles"),
        (save_mbtiles(tmp_path / "roads.mbtiles", TILES, format="pbf"), "vector tiles"),
        (save_pmtiles(tmp_path / "roads.pmtiles", TILES, TileType.MVT), "vector tiles"),
        (save_folder(tmp_path / "coarse", cut_up(RGB, 12, 2100, 1350)), "too coarse"),
        (save_folder(tmp_path / "html", TILES | {(17, X, Y + 1): b"<html>"}), f"tile 17/{X}/{Y + 1} is not a PNG"),
    ]:
        with pytest.raises(BadInput, match=f"{path.name}: .*{cause}"):
            read(path)


def test_a_changed_archive_is_mapped_again_only_where_it_changed(store, tmp_path):
    tiles = cut_up((draw(GRID, (0, 0, 512, 512)) * 255).astype("uint8"), 17, X, Y)

    def ingest(path):
        masks = (Source(**vars(source) | {"is_mask": True}) for source in all_sources([str(path)]))
        return run(store, submit(store, list(map(deliver, masks)), None, None))

    first = ingest(save_mbtiles(tmp_path / "a.mbtiles", tiles, acquisition_date="2024-05-01"))
    assert first.notes == ["Captured 2024-05-01, from the file's tag acquisition_date."]
    graph = extract_files(tmp_path / "a.mbtiles", mask=True)
    assert sum(road["properties"]["length_m"] for road in roads(store)) == pytest.approx(2300 * 0.735, rel=0.05)
    assert len(graph.ends) >= 17
    assert "already ingested" in ingest(save_pmtiles(tmp_path / "a.pmtiles", tiles)).notes[0]
    tiles |= cut_up(np.zeros((256, 256), "uint8"), 17, X, Y)
    assert ingest(save_folder(tmp_path / "a", tiles)).area_km2 == pytest.approx(first.area_km2 / 2, abs=0.002)


def test_a_tile_set_is_segmented_as_one_raster(tmp_path):
    segment_file(save_folder(tmp_path / "a", TILES), tmp_path / "mask.tif")
    with rasterio.open(tmp_path / "mask.tif") as file:
        assert (file.shape, tuple(file.bounds)) == ((512, 512), pytest.approx(WHOLE.bounds))
        assert file.read_masks(1).all()
