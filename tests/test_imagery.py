"""Reading rasters as they come."""

import os
from datetime import date

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from ground import GRID, STREET, Ground, ingest, queue, run
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from sqlalchemy import text

from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.grid import Grid
from roadstream.optimizer.imagery.finding import all_sources
from roadstream.optimizer.imagery.inspection import inspect
from roadstream.optimizer.imagery.mosaic import mosaic
from roadstream.optimizer.imagery.scene import Source
from roadstream.tileserver import parsing
from roadstream.tileserver.ingest.files import deliver
from roadstream.tileserver.ingest.submit import submit_by_date

GROUND = Ground()
RGB = np.random.default_rng(0).integers(20, 230, (3, 10, 10), "uint8").repeat(10, 1).repeat(10, 2)


def read(path, **options):
    scene = inspect(Source(str(path), path.name, **options))
    box = scene.footprint.boxes[0]
    image, owner = mosaic([scene], Grid(box.left, box.top, (box.right - box.left) / 100, (100, 100)))
    return image[:, 5::10, 5::10], owner[5::10, 5::10] >= 0


def test_the_same_picture_in_other_forms_reads_the_same(tmp_path):
    infrared = np.vstack([RGB, RGB[:1] // 2])
    named = GROUND.write(tmp_path / "named.tif", np.vstack([RGB[::-1], RGB[:2] // 2]))
    with rasterio.open(named, "r+") as file:
        file.descriptions = ("Blue", "Green", "Red", "Red edge", "NIR")
    plain = GROUND.write(tmp_path / "plain.tif", RGB)
    rasterio.shutil.copy(plain, tmp_path / "a.vrt", driver="VRT")
    rasterio.shutil.copy(plain, tmp_path / "É 1.JP2", driver="JP2OpenJPEG", quality=100, reversible=True)
    forms = {
        "named bands": (named, {}),
        "WorldView": (GROUND.write(tmp_path / "eight.tif", RGB[[0, 2, 1, 1, 0, 2, 2, 2]]), {}),
        "VRT": (tmp_path / "a.vrt", {}),
        "JPEG 2000": (tmp_path / "É 1.JP2", {}),
        "plain": (plain, {}),
        "bytes in 16 bits": (GROUND.write(tmp_path / "wide.tif", RGB.astype("uint16")), {}),
        "infrared as alpha": (GROUND.write(tmp_path / "naip.tif", infrared, photometric="rgb", alpha="yes"), {}),
        "blue first": (GROUND.write(tmp_path / "bgr.tif", RGB[::-1]), {"bands": (3, 2, 1)}),
        "fine": (GROUND.write(tmp_path / "fine.tif", RGB.repeat(4, 1).repeat(4, 2), step=0.25), {}),
    }
    for name, (path, options) in forms.items():
        image, seen = read(path, **options)
        assert seen.all(), name
        np.testing.assert_allclose(image, RGB[:, 5::10, 5::10] / 255, atol=0.01, err_msg=name)


@pytest.mark.parametrize("form", ["black", "white", "nodata", "nan", "alpha"])
def test_missing_imagery_is_not_seen(tmp_path, form):
    pixels, profile = RGB.astype("float32" if form == "nan" else "uint8"), {"nodata": 7} if form == "nodata" else {}
    if form == "alpha":
        pixels, profile = np.vstack([RGB, np.full_like(RGB[:1], 255)]), {"photometric": "rgb", "alpha": "yes"}
        pixels[3, :30] = 0
    else:
        pixels[:, :30] = {"black": 0, "white": 255, "nodata": 7, "nan": np.nan}[form]
    pixels[:3, 73:78, 73:78] = 0  # a deep shadow
    _, seen = read(GROUND.write(tmp_path / "a.tif", pixels, **profile))
    assert not seen[:3].any()
    assert seen[3:].all()


@pytest.mark.parametrize(("dtype", "fill"), [("uint8", 2), ("uint16", 65535), ("float32", -9999), ("float32", -3.4e38)])
def test_an_unmarked_collar_of_any_value_is_not_seen_and_sets_no_tones(tmp_path, dtype, fill):
    pixels = RGB.astype(dtype) * (1 if dtype == "uint8" else 8)
    expected, _ = read(GROUND.write(tmp_path / "a.tif", pixels))
    collared = np.concatenate([np.full_like(pixels, fill), pixels], 1)
    scene = inspect(Source(str(GROUND.write(tmp_path / "b.tif", collared)), "b.tif"))
    box = scene.footprint.boxes[0]
    image, owner = mosaic([scene], Grid(box.left, box.top, (box.right - box.left) / 100, (200, 100)))
    assert (owner[:98] < 0).all()
    np.testing.assert_allclose(image[:, 105::10, 5::10], expected, atol=0.02)


@pytest.mark.parametrize("bands", [3, 4])
def test_a_small_hole_in_the_alpha_band_is_not_seen(tmp_path, bands):
    pixels = np.vstack([RGB, RGB[: bands - 3], np.full_like(RGB[:1], 255)])
    pixels[-1, 40:50, 40:50] = 0
    with rasterio.open(path := GROUND.write(tmp_path / "a.tif", pixels), "r+") as file:
        file.colorinterp = [*file.colorinterp[:3], *[ColorInterp.undefined] * (bands - 3), ColorInterp.alpha]
    assert np.argwhere(~read(path)[1]).tolist() == [[4, 4]]


@pytest.mark.parametrize(("driver", "name", "world"), [("PNG", "a.png", "a.pgw"), ("JPEG", "A.JPG", "A.JGW")])
def test_a_world_file_takes_its_crs_from_a_prj_or_the_user(tmp_path, driver, name, world):
    plain, path = GROUND.write(tmp_path / "plain.tif", RGB), tmp_path / name
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        rasterio.shutil.copy(plain, path, driver=driver)
    (tmp_path / world).write_text("1\r\n0\r\n0\r\n-1\r\n0.5\r\n499.5\r\n")

    def place(**options):
        return inspect(Source(str(path), name, **options)).footprint.boxes[0]

    with pytest.raises(BadInput, match=r"no coordinate system.*--crs"):
        place()
    expected = pytest.approx(inspect(Source(str(plain), "")).footprint.boxes[0], abs=0.01)
    assert place(**parsing.reading(None, GROUND.crs)) == expected
    path.with_suffix(".prj").write_text(rasterio.CRS.from_string(GROUND.crs).to_wkt(version="WKT1_ESRI"), "utf-8-sig")
    assert place() == place(crs=GROUND.crs) == expected
    with pytest.raises(BadInput, match="--crs contradicts"):
        place(crs="EPSG:2249")


def test_a_palette_gives_its_colours(tmp_path):
    path = GROUND.write(tmp_path / "a.tif", np.ones((100, 100), "uint8"), photometric="palette")
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {1: (51, 102, 204, 255)})
        assert file.colorinterp == (ColorInterp.palette,)
    np.testing.assert_allclose(read(path)[0][:, 5, 5], [0.2, 0.4, 0.8], atol=0.01)


@pytest.mark.parametrize(("dtype", "road", "nodata"), [("uint8", 255, None), ("uint8", 1, 0), ("float32", 1.0, None)])
def test_masks_in_their_usual_scales(tmp_path, dtype, road, nodata):
    pixels = np.zeros((100, 100), dtype)
    pixels[50:] = road
    image, seen = read(GROUND.write(tmp_path / "a.tif", pixels, nodata=nodata), is_mask=True)
    assert seen.all()
    np.testing.assert_allclose(image[0, :, 0], [0] * 5 + [1] * 5, atol=0.01)


def test_a_masks_scale_is_that_of_its_rarest_pixel(tmp_path):
    pixels = np.ones((2000, 2000), "uint8")
    pixels[1001, 1001] = 255
    assert read(GROUND.write(tmp_path / "a.tif", pixels), is_mask=True)[0].max() < 0.01


def empty_file(path, side, **profile):
    place = {"crs": GROUND.crs, "transform": rasterio.Affine.scale(0.5, -0.5)} | profile
    rasterio.open(path, "w", "GTiff", side, side, 1, dtype="uint8", sparse_ok=True, **place).close()
    return path


def test_unusable_rasters_are_refused_with_the_cause(tmp_path):
    (tmp_path / "county.SID").write_bytes(b"msid" + bytes(500))
    (tmp_path / "renamed.tif").write_bytes(b"e\x02" + bytes(500))
    points = [GroundControlPoint(row, column, column, -row) for row, column in ((0, 0), (9, 0), (0, 9))]
    one_block = {"tiled": True, "blockxsize": 32768, "blockysize": 32768, "compress": "deflate"}
    for path, options, cause in [
        (empty_file(tmp_path / "huge.tif", 200_000), {}, "over the limit"),
        (empty_file(tmp_path / "hollow.tif", 90_000, tiled=True), {}, "claims 90,000 × 90,000 pixels in only"),
        (empty_file(tmp_path / "block.tif", 30_000, **one_block), {}, "blocks too large"),
        (empty_file(tmp_path / "raw.tif", 10, transform=None, gcps=points), {}, "control points"),
        (empty_file(tmp_path / "local.tif", 10, crs='LOCAL_CS["site",UNIT["metre",1]]'), {}, "--crs"),
        (tmp_path / "county.SID", {}, "MrSID .* gdal_translate"),
        (tmp_path / "renamed.tif", {}, "ECW .* gdal_translate"),
        (GROUND.write(tmp_path / "coarse.tif", RGB, step=30), {}, "30 m per pixel is too coarse"),
        (GROUND.write(tmp_path / "rgb.tif", RGB), {"is_mask": True}, "a mask has one band"),
        (GROUND.write(tmp_path / "logits.tif", RGB[0] - 99.0), {"is_mask": True}, "a mask holds 0 to 1"),
        (tmp_path / "rgb.tif", {"bands": (5, 3, 2)}, "has bands 1 to 3"),
    ]:
        with pytest.raises(BadInput, match=f"{path.name}: .*{cause}"):
            read(path, **options)


def test_every_real_form_reads_as_a_picture(data):
    for path in sorted((data / "forms").glob("*.tif")):
        image, seen = read(path)
        assert seen.mean() > 0.3, path.name
        assert 0.1 < image[:, seen].mean() < 0.9, path.name


def test_a_folder_gives_its_images_and_a_message_for_each_that_cannot_be_read(tmp_path):
    for name in ("b/Été 1.TIF", "a.ecw", "notes.txt", "._b.tif", ".trash/c.tif", "12/3/4.png", "12/3/4.pgw"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = {source.name.removeprefix(f"{tmp_path}/"): source.patch for source in all_sources([str(tmp_path)])}
    assert found == dict.fromkeys(["a.ecw", "12/3/4.png", "b/Été 1.TIF"])
    (tmp_path / os.fsdecode(b"\xe9t\xe9.tif")).touch()
    with pytest.raises(BadInput, match="not in UTF-8"):
        all_sources([str(tmp_path)])


def test_an_upload_reads_no_side_car_and_its_crs_can_name_no_file(tmp_path):
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        rasterio.shutil.copy(GROUND.write(tmp_path / "plain.tif", RGB), tmp_path / "a.png", "PNG", worldfile="yes")
    assert read(tmp_path / "a.png", crs=GROUND.crs)[1].all()
    with pytest.raises(BadInput, match="no georeference"):
        read(tmp_path / "a.png", crs=GROUND.crs, uploaded=True)
    gridded = f"{GROUND.crs.replace('+datum=WGS84', '+ellps=GRS80')} +nadgrids={tmp_path}/plain.tif"
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_string(gridded).to_wkt(version="WKT2_2019"))
    with pytest.raises(BadInput, match="refers to another file"):
        read(tmp_path / "a.png", polled=True)
    with pytest.raises(BadInput, match="not a code"):
        parsing.crs_code(gridded)
    assert parsing.crs_code(" epsg:2249") == parsing.crs_code("2249") == "EPSG:2249"


@pytest.mark.parametrize(
    "options", [{"driver": "GTiff", "geotiff_keys_flavor": "ESRI_PE"}, {"driver": "JP2OpenJPEG", "codec": "JP2"}]
)
def test_an_uploads_own_crs_may_be_spelt_out_but_opens_no_grid(tmp_path, options):
    def write(crs):
        place = {"crs": crs, "transform": rasterio.Affine(1, 0, 0, 0, -1, 100)}
        with rasterio.open(
            tmp_path / "a", "w", width=100, height=100, count=3, dtype="uint8", **place, **options
        ) as file:
            file.write(RGB)
        return tmp_path / "a"

    for crs in (GROUND.crs, "EPSG:2249", "EPSG:3857", "ESRI:102718"):
        assert inspect(Source(str(write(crs)), "a", uploaded=True)).footprint.area_km2 > 0
    (grid := tmp_path / "private.gsb").write_text("private")
    path = write(f"+proj=tmerc +ellps=GRS80 +nadgrids={grid}")
    os.utime(grid, (0, 0))
    with pytest.raises(BadInput, match="to another file"):
        read(path, uploaded=True)
    assert grid.stat().st_atime == 0


@pytest.mark.parametrize(
    "text",
    ["2026-05-31", " 2026/5/31 ", "20260531", "31.05.2026", "5/31/2026", "May 31, 2026", "31 may 2026", "31-MAY-2026"],
)
def test_dates_in_their_usual_spellings(text):
    assert parsing.day("date", text) == parsing.day("date", "2026:05:31 23:10:00") == date(2026, 5, 31)
    if not text.isdigit():  # which could be a changeset's id
        assert parsing.moment("until", text) == parsing.moment("until", "2026-05-31T23:59:59.999999Z")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2026", "could be 2026-01-02 or 2026-02-01"),
        ("2026", "a month and a day"),
        ("May 2026", "a month and a day"),
        ("31/05/26", "four digits"),
        ("2026-02-30", "not a date"),
        ("2026-31-05", "not a date"),
        ("31 May 2026 10:00 CST", "not a date"),
        ("9" * 30, "not a date"),
    ],
)
def test_a_date_that_is_unclear_is_refused(text, cause):
    with pytest.raises(BadInput, match=cause):
        parsing.day("date", text)


def tagged(path, lines=GRID, **tags):
    with rasterio.open(GROUND.mask(path, lines), "r+") as file:
        file.update_tags(**tags)
    return path


def test_the_date_comes_from_the_flag_or_the_surest_tag_and_the_job_says_which(store, tmp_path):
    path = tagged(tmp_path / "a.tif", TIFFTAG_DATETIME="2024:01:09 10:00:00", acquisition_date="2023/06/05")
    assert ingest(store, path).notes == ["Captured 2023-06-05, from the file's tag acquisition_date."]
    assert ingest(store, path, captured="2022-02-02").notes == ["Captured 2022-02-02, from the captured option."]
    assert ingest(store, path).notes == ["a.tif: already ingested, so it changes nothing"]
    for unset in ("0000:00:00 00:00:00", "1970:01:01 00:00:00", "2999:01:01 00:00:00"):
        assert inspect(Source(str(tagged(tmp_path / "b.tif", TIFFTAG_DATETIME=unset)), "")).dated is None


def test_files_of_several_dates_make_a_job_each_oldest_first_in_one_survey(store, tmp_path):
    paths = [
        tagged(tmp_path / "a.tif", [*GRID, STREET], TIFFTAG_DATETIME="2024:05:01 10:00:00"),
        tagged(tmp_path / "b.tif", TIFFTAG_DATETIME="2020:05:01 10:00:00"),
    ]
    made = submit_by_date(store, [deliver(Source(str(path), path.name, is_mask=True)) for path in paths], None, None)
    first, second = (run(store, job) for job in made)
    assert ("2020-05-01" in first.notes[0], "2024-05-01" in second.notes[0], second.survey) == (
        True,
        True,
        first.survey,
    )
    assert first.changesets and second.changesets


def test_a_capture_that_the_first_release_queued_still_runs(store, tmp_path):
    job = queue(store, GROUND.mask(tmp_path / "a.tif", GRID))
    newer = "#- '{dated}' #- '{tones,fill}' #- '{source,crs}' #- '{source,patch}' #- '{source,polled}'"
    with store.engine.begin() as connection:
        connection.execute(text(f"UPDATE captures SET scene = scene {newer}"))
    assert run(store, job).changesets
