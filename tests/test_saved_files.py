"""Vector files, side-cars and values as people save and type them: the clean one's result, or the cause."""

import json
import zipfile
from datetime import date

import numpy as np
import pyarrow.parquet
import pyogrio
import pyogrio.raw
import pyproj
import pytest
import rasterio
import shapely
from PIL import Image

from roadstream.optimizer import bezier
from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.graph import BezierGraph
from roadstream.optimizer.grid import to_mercator
from roadstream.optimizer.imagery.finding import all_sources
from roadstream.optimizer.imagery.inspection import locate
from roadstream.optimizer.importing.reading import read_network
from roadstream.optimizer.importing.tables import VectorFile, read_table
from roadstream.optimizer.metrics.evaluation import evaluate
from roadstream.tileserver import parsing
from roadstream.tileserver.exporting import graphs, tables
from roadstream.tileserver.exporting.rows import SUFFIXES, Row

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")  # GDAL's, of these files

LINE, NAME = [[-71.1, 42.3], [-71.101, 42.3005]], "Rue de l'Été"
FEET = np.column_stack(pyproj.Transformer.from_crs(4326, 2249, always_xy=True).transform(*np.array(LINE).T))


def line(coordinates=LINE, kind="LineString"):
    return {"type": kind, "coordinates": coordinates}


def geojson(path, *geometries, encoding="utf-8", **members):
    features = [{"type": "Feature", "properties": {"name": NAME}, "geometry": each} for each in geometries]
    path.write_text(
        json.dumps({"type": "FeatureCollection", **members, "features": features}, ensure_ascii=False), encoding
    )
    return path


def shapefile(path, count=1, **options):
    shapes, names = [shapely.LineString(FEET).wkb] * count, np.array([NAME] * count, object)
    pyogrio.raw.write(
        path, np.array(shapes, object), [names], ["name"], geometry_type="LineString", crs="EPSG:2249", **options
    )
    return path


def of_wkt(path, wkt, driver="GPKG", geometry_type="Unknown"):
    """By way of GDAL's own parser, since Shapely has no arcs."""
    (text := path.with_suffix(".csv")).write_text(f'WKT,name\n"{wkt}",{NAME}\n', "utf-8")
    table = pyogrio.read_arrow(text, columns=["name"])[1]
    pyogrio.write_arrow(
        table, path, driver=driver, geometry_name="wkb_geometry", geometry_type=geometry_type, crs="EPSG:4326"
    )
    return path


def shouted(path):
    for file in list(path.parent.iterdir()):
        file.rename(file.with_name(file.name.upper()))
    return path.with_name(path.name.upper())


def zipped(path):
    with zipfile.ZipFile(zip_path := path.parent.with_suffix(".ZIP"), "w") as archive:
        for file in path.parent.rglob("*"):
            archive.write(file, file.relative_to(path.parent.parent))
    return zip_path


def cut(path, suffix):
    (part := path.with_suffix(suffix)).write_bytes(part.read_bytes()[:-100])
    return path


def osm(path, nodes, refs):
    tags = f'<tag k="highway" v="residential"/><tag k="name" v="{NAME}"/>'
    path.write_text(f'<osm version="0.6">{nodes}<way id="1">{refs}{tags}</way></osm>', "utf-8-sig")
    return path


PLACES = [f'"{id}" lon="{lon}" lat="{lat}"/>' for id, (lon, lat) in enumerate(LINE, 1)]
OLD_CRS = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::2249"}}
WKT = "-71.1 42.3 {0},-71.101 42.3005 {0}"
FORMS = {
    "byte-order mark": lambda at: geojson(at / "A 1.GEOJSON", line(), encoding="utf-8-sig"),
    "old crs": lambda at: geojson(at / "a.json", line(FEET.tolist()), crs=OLD_CRS),
    "heights and measures": lambda at: geojson(at / "a.geojson", line([[*xy, 9, None] for xy in LINE])),
    "no lines": lambda at: geojson(at / "a.geojson", None, line([]), line(LINE[:1]), line(LINE[0], "Point"), line()),
    "multi": lambda at: geojson(at / "a.geojson", line([LINE], "MultiLineString")),
    "collection": lambda at: geojson(
        at / "a.geojson", {"type": "GeometryCollection", "geometries": [line(LINE[0], "Point"), line()]}
    ),
    "zipped GeoJSON": lambda at: zipped(geojson(at / "a.geojson", line())),
    "upper case": lambda at: shouted(shapefile(at / "a.shp")),
    "upper case, zipped": lambda at: zipped(shouted(shapefile(at / "a.shp"))),
    "code page": lambda at: shapefile(at / "a.shp", encoding="cp1252"),
    "measures": lambda at: of_wkt(at / "a.gpkg", f"LINESTRING M({WKT.format(7)})"),
    "curve": lambda at: of_wkt(at / "a.gpkg", f"COMPOUNDCURVE(({WKT.format('')}))"),
    "OpenStreetMap": lambda at: osm(
        at / "A.OSM", "".join(f"<node id={p}" for p in PLACES), '<nd ref="1"/><nd ref="2"/>'
    ),
    "Overpass's out geom": lambda at: osm(at / "a.osm", "", "".join(f"<nd ref={place}" for place in PLACES)),
}


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "año 2026").mkdir()
    return path


@pytest.mark.parametrize("form", FORMS)
def test_a_line_file_gives_the_clean_files_road(folder, form):
    (feature,) = read_network(VectorFile(FORMS[form](folder))).features
    np.testing.assert_allclose(shapely.get_coordinates(shapely.from_wkb(feature.wkb)), LINE, rtol=0, atol=1e-7)
    assert feature.name == NAME


@pytest.mark.parametrize("where", [None, "name <> ''"])
def test_a_geodatabases_arc_becomes_a_line_along_it(folder, where):
    path = of_wkt(folder / "a.gdb", "CIRCULARSTRING(5 52,5.001 52.001,5.002 52)", "OpenFileGDB", "MultiLineString")
    (feature,) = read_network(VectorFile(path, where=where)).features
    assert shapely.from_wkb(feature.wkb).length == pytest.approx(np.pi * 0.001, rel=0.001)


@pytest.mark.parametrize(
    "broken",
    [
        line(kind="Linestrng"),
        line([["-71.1", "42.3"], ["-71.2", "42.3"]]),
        line([None, *LINE]),
        line([LINE]),
        line(LINE, "MultiLineString"),
        line([LINE, [[5], [6]]], "MultiLineString"),
        line([LINE, LINE[:1]], "MultiLineString"),
        {"type": "LineString"},
        "LINESTRING (5 52, 6 52)",
    ],
)
def test_a_malformed_geometry_is_named(folder, broken):
    with pytest.raises(BadInput, match=r"a\.geojson: .*feature 2 has a malformed geometry"):
        read_network(VectorFile(geojson(folder / "a.geojson", line(), broken)))


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda at: cut(shapefile(at / "a.shp", 5), ".shp"), "cut off"),
        (lambda at: zipped(cut(shapefile(at / "a.shp", 5), ".shp")), "cut off"),
        (lambda at: cut(shapefile(at / "a.shp", 5), ".dbf"), "DBF"),
        (lambda at: geojson(at / "a.geojson", line(), encoding="latin-1"), "not in UTF-8"),
        (lambda at: geojson(at / "new!.geojson", line()), "allows no !"),
        (lambda at: osm(at / "a.osm", '<node id="1" lon="5,1" lat="52"/>', ""), "coordinate"),
    ],
)
def test_a_damaged_file_gives_the_cause(folder, save, cause):
    with pytest.raises(BadInput, match=cause):
        read_network(VectorFile(save(folder)))


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"OWNER_NAME": "Smith", "RD_NAME": "Main"}, "Main"),
        ({"CITY_NAME": "Agawam"}, None),
        ({"names": {"primary": "Main"}}, "Main"),
    ],
)
def test_a_roads_name_is_found_and_no_other(folder, fields, name):
    (path := folder / "a.geojson").write_text(json.dumps({"type": "Feature", "properties": fields, "geometry": line()}))
    assert read_network(VectorFile(path)).features[0].name == name


def test_an_area_may_have_heights_and_an_open_ring(folder):
    ring = [[5, 52, 1], [5.1, 52, 1], [5.1, 52.1, 1], [5, 52.1, 1]]
    path = geojson(folder / "a.geojson", None, line([[ring]], "MultiPolygon"), encoding="utf-8-sig")
    area = parsing.polygon("area", read_table(VectorFile(path, flag=None), "Polygon")[0])
    assert area.area == pytest.approx(parsing.bbox(" 5, 52, 5.1, 52.1 ").area)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_output_has_the_name_that_was_typed_and_reads_back(folder, suffix):
    xy = to_mercator(np.array(LINE))
    graph = BezierGraph(xy, np.array([[0, 1]]), bezier.straight(*xy)[None, 1:3], np.array([np.nan]))
    graphs.write(out := folder / f"Été 1{suffix.upper()}", BezierGraph())
    graphs.write(str(out), graph, "epsg:2249")
    (feature,) = read_network(VectorFile(out, crs="EPSG:2249" if suffix == ".csv" else None)).features
    np.testing.assert_allclose(shapely.get_coordinates(shapely.from_wkb(feature.wkb)), LINE, rtol=0, atol=1e-7)
    assert all(file.suffix.isupper() for file in folder.iterdir())


def test_a_shapefile_that_is_replaced_loses_its_old_index(folder):
    shapefile(folder / "a.shp", layer_options={"SPATIAL_INDEX": "YES"})
    assert (folder / "a.qix").exists()
    graphs.write(folder / "a.shp", BezierGraph())
    assert not (folder / "a.qix").exists()


def test_an_output_that_cannot_be_right_is_refused(folder):
    far = Row(1, [[[92, 0], [93, 0]]], False, {})
    with pytest.raises(BadInput, match="outside the area of"):
        tables.write(folder / "a.geojson", [far], {}, parsing.crs("EPSG:32631"))
    with pytest.raises(BadInput, match="not a system of places"):
        graphs.write(folder / "a.gpkg", BezierGraph(), "EPSG:5703")
    with pytest.raises(BadInput, match="follows the extension"):
        graphs.write(folder / "a.kml", BezierGraph())


def test_a_tag_may_share_its_name_with_a_column_of_dates(folder):
    rows = [Row(1, [LINE], False, {"start_date": text}) for text in ("1990-05-01", "1990s")]
    tables.write(folder / "a.parquet", rows, {"start_date": "date"}, None)
    assert pyarrow.parquet.read_table(folder / "a.parquet", columns=["start_date", "other_tags"]).to_pydict() == {
        "start_date": [date(1990, 5, 1), None],
        "other_tags": [None, '{"start_date": "1990s"}'],
    }


def picture(path, top=2_900_000, prj=True, encoding="ascii", decimal="."):
    pixels = np.zeros((100, 100), "uint8")
    pixels[20:30] = 255
    Image.fromarray(pixels).save(path)
    world = f"1.5\r\n0\r\n0\r\n-1.5\r\n700000.75\r\n{top - 0.75}\r\n".replace(".", decimal)
    path.with_suffix(".pgw").write_text(world, encoding)
    if prj:
        path.with_suffix(".prj").write_text(rasterio.CRS.from_epsg(2249).to_wkt(version="WKT1_ESRI"), encoding)
    return path


@pytest.mark.parametrize(
    "save",
    [
        lambda path: shouted(picture(path)),
        lambda path: picture(path, encoding="utf-8-sig"),
        lambda path: picture(path, decimal=","),
    ],
)
def test_side_cars_place_an_image_as_the_clean_ones_do(folder, tmp_path, save):
    save(folder / "a.png")
    clean, saved = all_sources([str(picture(tmp_path / "b.png")), str(folder)])
    assert locate(saved).boxes == locate(clean).boxes


@pytest.mark.parametrize("prj", [True, False])
def test_masks_are_scored_where_their_world_files_put_them(folder, prj):
    masks = picture(folder / "a.png", prj=prj), picture(folder / "b.png", 2_900_000 - 7.5, prj)
    assert evaluate(*masks).scores["iou"] == pytest.approx(100 / 3)


def test_values_as_people_type_them():
    assert parsing.sides("[ -72.6, 42.0 ,-72.5  42.1 ]") == parsing.sides("-72.6,42,-72.5,42.1")
    assert parsing.filters(kind="Added, removed,", status=" ALL") == parsing.filters(kind="added,removed", status="all")
    assert parsing.ids("captures", "1, 2") == [1, 2]
    with pytest.raises(BadInput, match="write 2026-05-31 or 020260531"):
        parsing.moment("since", "20260531")
    assert parsing.moment("since", "020260531") == 20260531
