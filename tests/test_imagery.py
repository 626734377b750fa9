"""Reading rasters as they come."""

import numpy as np
import pytest
import rasterio
from ground import Ground
from rasterio.enums import ColorInterp

from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.grid import Grid
from roadstream.optimizer.imagery.inspection import inspect
from roadstream.optimizer.imagery.mosaic import mosaic
from roadstream.optimizer.imagery.scene import Source

GROUND = Ground()
RGB = np.random.default_rng(0).integers(20, 230, (3, 10, 10), "uint8").repeat(10, 1).repeat(10, 2)


def read(path, **options):
    scene = inspect(Source(str(path), path.name, **options))
    box = scene.footprint.boxes[0]
    image, owner = mosaic([scene], Grid(box.left, box.top, (box.right - box.left) / 100, (100, 100)))
    return image[:, 5::10, 5::10], owner[5::10, 5::10] >= 0


def test_the_same_picture_in_other_forms_reads_the_same(tmp_path):
    infrared = np.vstack([RGB, RGB[:1] // 2])
    forms = {
        "plain": (GROUND.write(tmp_path / "plain.tif", RGB), {}),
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


def test_unusable_rasters_are_refused_with_the_cause(tmp_path):
    with rasterio.open(
        tmp_path / "huge.tif",
        "w",
        "GTiff",
        200_000,
        200_000,
        1,
        dtype="uint8",
        sparse_ok=True,
        transform=rasterio.Affine.scale(2),
    ):
        pass
    for path, options, cause in [
        (tmp_path / "huge.tif", {}, "over the limit"),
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
