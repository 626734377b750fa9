import itertools
import json
import shutil
import zipfile

import mapbox_vector_tile
import numpy as np
import pyogrio
import pytest
import shapely
from ground import (
    DRAWN,
    GRID,
    STREET,
    Ground,
    assert_matches,
    changes,
    degrees,
    exported,
    having,
    head,
    ingest,
    kinds,
    load,
    roads,
    save_geojson,
    shapes,
)

from roadstream.db.commit import Header, Proposal, commit
from roadstream.db.filters import Filters
from roadstream.optimizer import bezier
from roadstream.optimizer.errors import BadInput, Refused
from roadstream.optimizer.grid import WORLD, to_mercator
from roadstream.optimizer.network.review import Verdict
from roadstream.optimizer.revision import Change, Kind, Revision, Road, Status
from roadstream.tileserver.reverting import revert_changeset, revert_survey
from roadstream.tileserver.reviewing import review_roads

GROUND = Ground(lon=5.003)


@pytest.fixture
def county(store, tmp_path):
    load(store, path := save_geojson(tmp_path / "county.geojson", GROUND, DRAWN))
    return path


def assert_gives_back(features, path):
    source = json.loads(path.read_text())["features"]
    assert sorted(str(f["geometry"]) for f in features) == sorted(str(f["geometry"]) for f in source)
    assert all(having(features, **feature["properties"]) for feature in source)


def test_lines_join_at_shared_vertices_and_come_back_whole(store, county, tmp_path):
    assert degrees(roads(store)) == {1: 10, 4: 6}
    assert kinds(changes(store)) == {("added", "import")}
    assert_gives_back(exported(store, tmp_path / "out.geojson"), county)
    assert load(store, county).changeset is None


def test_lines_that_only_cross_stay_unjoined(store, tmp_path):
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, GRID))
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID))
    assert degrees(roads(store)) == {1: 10}


@pytest.mark.parametrize("seed", range(3))
def test_any_tangle_of_lines_comes_back_vertex_for_vertex(store, tmp_path, seed):
    """Loops, hairpins, repeated vertices and long segments, on a lattice so that many vertices are shared."""
    rng = np.random.default_rng(seed)
    lines = [
        np.cumsum(rng.integers(-1, 2, (rng.integers(3, 30), 2)) * rng.choice([10, 10, 50, 600]), axis=0)
        for _ in range(40)
    ]
    load(
        store,
        path := save_geojson(tmp_path / "a.geojson", GROUND, [line for line in lines if np.ptp(line, axis=0).any()]),
    )
    assert_gives_back(exported(store, tmp_path / "out.geojson"), path)
    assert max(line.length for line in GROUND.lines(roads(store))) <= 250
    assert sum(road["properties"]["length_m"] for road in roads(store)) == pytest.approx(
        shapely.length([shapely.LineString(line) for line in lines]).sum(), rel=1e-4
    )


@pytest.mark.filterwarnings("ignore:Field ID of type Integer64")
@pytest.mark.parametrize("form", ["gpkg", "shp", "zip", "gdb", "fgb", "parquet", "geojson"])
def test_every_format_in_another_crs_gives_the_same_map(store, new_store, county, tmp_path, form):
    (folder := tmp_path / "año 2026").mkdir()
    path = folder / f"roads.{form}"
    if form in ("zip", "gdb"):
        exported(store, folder / "roads.shp", crs="EPSG:28992")
        meta, table = pyogrio.read_arrow(folder / "roads.shp", columns=["name", "ID"])
        pyogrio.write_arrow(
            table,
            folder / "roads.gdb",
            driver="OpenFileGDB",
            geometry_name="wkb_geometry",
            geometry_type="LineString",
            crs=meta["crs"],
        )
        shutil.move(folder / "roads.gdb", tmp_path / "roads.gdb")
        path = tmp_path / f"roads.{form}"
        shutil.make_archive(tmp_path / "roads", "zip", tmp_path, folder.name)
    else:
        exported(store, path, crs="EPSG:28992")
    load(other := new_store(), path)
    assert_matches(GROUND.lines(roads(other)), DRAWN, within_m=0.02)
    assert degrees(roads(other)) == {1: 10, 4: 6}
    assert {(road["properties"]["name"], road["properties"]["ID"]) for road in roads(other)} == {
        (f"Street {n}", n) for n in range(5)
    }


def test_files_as_people_save_them(store, tmp_path):
    fields = {
        "status": "open",
        "built": "2020/01/02",
        "lanes": 2,
        "speed": 30.0,
        "note": None,
        "tags": {"a": [1]},
        "name": "Rue de l'Été",
    }
    parts = [[[5.0, 52.0, 3.5], [5.001, 52.0, 4.0]], [[5.002, 52.0, 4.0], [5.003, 52.001, 5.0]]]
    geometries = [{"type": "MultiLineString", "coordinates": parts}, None, {"type": "Point", "coordinates": [5, 52]}]
    text = json.dumps(
        {
            "type": "FeatureCollection",
            "features": [{"type": "Feature", "geometry": g, "properties": fields} for g in geometries],
        }
    )
    (path := tmp_path / "My Roads.GEOJSON").write_text(text, encoding="utf-8-sig")
    load(store, path)
    (feature,) = exported(store, tmp_path / "out.geojson")
    assert feature["geometry"] == geometries[0]
    assert having([feature], **fields | {"status": "present", "import_status": "open"})


def test_bad_files_and_options_say_why(store, county, tmp_path):
    (tmp_path / "notes.gpkg").write_text("hello")
    (tmp_path / "cut.osm.pbf").write_bytes(b"\0\0\0\x0d\n\tOSMHeader")
    (tmp_path / "feet.geojson").write_text(
        json.dumps({"type": "LineString", "coordinates": [[7e5, 3e6], [7.1e5, 3e6]]})
    )
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    exported(store, tmp_path / "bare.shp")
    (tmp_path / "bare.prj").unlink()
    twice = save_geojson(tmp_path / "twice.geojson", GROUND, GRID[:2], [{"ID": 1}] * 2)
    for name, options, cause in [
        ("missing.shp", {}, "no such file"),
        ("notes.gpkg", {}, "cannot be read"),
        ("cut.osm.pbf", {}, "not a whole OpenStreetMap file"),
        ("feet.geojson", {}, "--crs"),
        ("empty.zip", {}, "no layer"),
        ("bare.shp", {}, "does not name its coordinate system"),
        (county.name, {"layer": "rails"}, "--layer: county"),
        (county.name, {"where": "ID > 99"}, "no road lines that match --where"),
        (county.name, {"where": "nonsense ("}, "--where"),
        (county.name, {"id_field": "code"}, "no field 'code'; its fields are name, ID"),
        (twice.name, {"id_field": "id"}, "more than one feature"),
    ]:
        with pytest.raises(BadInput, match=f"{name}: .*{cause}"):
            load(store, tmp_path / name, **options)
    with pytest.raises(Refused, match="in the import 'county' already"):
        load(store, county, name="county 2027")
    assert head(store) == 1


@pytest.mark.parametrize("id_field", ["ID", None])
def test_a_newer_file_updates_what_changed_and_can_be_reverted(store, tmp_path, id_field):
    lines, fields = (
        [*DRAWN, [(100, 480), (130, 490), (160, 480)]],
        [{"ID": index, "name": f"Street {index}"} for index in range(6)],
    )
    load(store, first := save_geojson(tmp_path / "a.geojson", GROUND, lines, fields), id_field=id_field)
    before = roads(store)
    lines[0], fields[1] = [(20, 90), *lines[0][1:]], {"ID": 1, "name": "Renamed"}
    lines, fields = (
        [*lines[:2], *lines[3:], [(130, 490), (130, 520)]],
        [*fields[:2], *fields[3:], {"ID": 9, "name": "New"}],
    )
    report = load(store, second := save_geojson(tmp_path / "b.geojson", GROUND, lines, fields), id_field=id_field)
    assert (report.new, report.changed, report.gone) == ((1, 2, 1) if id_field else (2, 1, 2))
    assert_gives_back(exported(store, tmp_path / "out.geojson"), second)
    assert having(roads(store), ID=3) == having(before, ID=3)
    assert {kind for kind, _ in kinds(changes(store, since=1))} == {
        "added",
        "removed",
        "edited",
        "split",
        *["reshaped"] * bool(id_field),
    }
    assert degrees(roads(store)) == {1: 9, 3: 1, 4: 4}
    revert_changeset(store, 2)
    assert shapes(roads(store)) == shapes(before)
    assert load(store, first, id_field=id_field).changeset is None


def test_a_missing_street_is_proposed_then_confirmed_then_superseded(store, county, tmp_path):
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET], shift=(6, -5)))
    proposed = having(roads(store), status="proposed")
    assert_matches(GROUND.lines(proposed), [STREET])
    assert kinds(changes(store, since=1)) == {("added", "unmapped"), ("split", "junction")}
    assert_gives_back(exported(store, tmp_path / "out.geojson"), county)

    review_roads(store, Verdict.CONFIRM, [], Filters(min_confidence=0.5))
    features = exported(store, tmp_path / "out.geojson")
    on_imports = [at for feature in having(features, origin="import") for at in feature["geometry"]["coordinates"]]
    assert len(on_imports) == sum(map(len, DRAWN)) + 2
    assert (
        sum(
            f["geometry"]["coordinates"][end] in on_imports
            for f in having(features, origin="imagery")
            for end in (0, -1)
        )
        == 2
    )

    load(store, fuller := save_geojson(tmp_path / "b.geojson", GROUND, [*DRAWN, STREET]))
    assert_gives_back(exported(store, tmp_path / "out.geojson", tuple(Status)), fuller)
    assert ("removed", "superseded") in kinds(changes(store, since=head(store) - 1))


def test_auto_accept_skips_review(store, county, tmp_path):
    trusting = type(store)(store.settings.model_copy(update={"auto_accept": True}), store.conninfo, store.engine)
    ingest(trusting, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET]))
    assert_matches(GROUND.lines(having(roads(store), origin="imagery", status="present")), [STREET])


def test_an_import_takes_over_an_extracted_map_and_its_junctions(store, tmp_path):
    ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET], shift=(5, 8)))
    before = shapes(roads(store))
    report = load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    assert_matches(GROUND.lines(having(roads(store), origin="imagery")), [STREET], within_m=10)
    assert degrees(roads(store)) == {1: 10, 3: 2, 4: 6}
    assert ingest(store, GROUND.mask(tmp_path / "b.tif", [*GRID, STREET], shift=(5, 8), seed=1)).changesets == []
    revert_changeset(store, report.changeset)
    assert shapes(roads(store)) == before


def test_an_import_leaves_no_scrap_from_imagery_lying_on_it(store, tmp_path):
    """Two side streets, 11 m apart, on a stretch that swerves too much to match the imported line."""
    main = [(20, 250), (243, 250), (249, 259), (480, 259)]
    sides = [[(243, 250), (243, 100)], [(249, 259), (249, 400)]]
    pieces = [*itertools.pairwise(main), *sides]
    nodes = {at: -1 - index for index, at in enumerate({at for piece in pieces for at in piece})}
    drawn = [
        Road(
            -1 - index,
            *map(nodes.get, piece),
            bezier.straight(*to_mercator(np.array([GROUND.lonlat(*at) for at in piece]))),
            7,
            1,
        )
        for index, piece in enumerate(pieces)
    ]
    revision = Revision(drawn, [], [Change(road.id, Kind.ADDED, "unmapped") for road in drawn])
    commit(store.engine, lambda _: Proposal(Header("ingest"), revision, WORLD))
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, [[(20, 245), (480, 245)]]))
    assert [line.length > 100 for line in GROUND.lines(having(roads(store), origin="imagery"))] == [True, True]
    assert degrees(roads(store)) == {1: 4, 3: 2}
    assert len(having(exported(store, tmp_path / "new.geojson", changes=True), kind="added", width_m=7)) == 2


@pytest.mark.parametrize("id_field", ["ID", None])
def test_a_refresh_loses_no_road_to_a_feature_that_has_lost_its_line(store, tmp_path, id_field):
    load(store, path := save_geojson(tmp_path / "a.geojson", GROUND, DRAWN), id_field=id_field)
    content = json.loads(path.read_text())
    for geometry in (None, {"type": "LineString", "coordinates": [[5, 52]]}):
        content["features"][1]["geometry"] = geometry
        path.write_text(json.dumps(content))
        with pytest.raises(BadInput, match="the feature 1 has lost its line"):
            load(store, path, id_field=id_field)
    assert head(store) == 1
    content["features"][1]["properties"] = {"name": "Planned", "ID": 99}
    path.write_text(json.dumps(content))
    assert load(store, path, id_field=id_field).gone == 1


def test_imagery_at_most_doubts_an_imported_road_and_gives_it_no_twin(store, county, tmp_path):
    off_line = [*GRID[:2], [(20, 411), (480, 411)], *GRID[3:]]
    assert ingest(store, GROUND.mask(tmp_path / "a.tif", off_line), captured="2020-01-01").changesets == []
    for year in (2021, 2022):
        ingest(store, GROUND.mask(tmp_path / f"{year}.tif", off_line[1:], seed=year), captured=f"{year}-01-01")
    assert {road["properties"]["ID"] for road in having(roads(store), status="doubtful")} == {0}
    assert_gives_back(exported(store, tmp_path / "out.geojson"), county)


def test_tiles_hold_only_the_name_and_class_unless_told_otherwise(serve, store, tmp_path):
    load(
        store,
        save_geojson(
            tmp_path / "a.geojson",
            GROUND,
            GRID[:1],
            [{"FULLNAME": "Main", "class": "local", "owner": "Smith", "lanes": 2}],
        ),
    )
    for setting, expected in (
        ("", {"name": "Main", "class": "local"}),
        ("lanes", {"name": "Main", "class": "local", "lanes": 2}),
    ):
        tile = serve(store.settings.model_copy(update={"tile_fields": setting})).get("/tiles/10/526/338.mvt").content
        properties = mapbox_vector_tile.decode(tile)["roads"]["features"][0]["properties"]
        assert {
            name: properties[name] for name in properties.keys() & {"name", "class", "owner", "lanes", "FULLNAME"}
        } == expected


def test_a_real_openstreetmap_extract(data, store, tmp_path):
    load(store, data / "osm/monaco.osm.pbf")
    features = exported(store, tmp_path / "out.geojson")
    assert len(features) > 500
    assert not having(features, highway="footway")
    assert load(store, data / "osm/monaco.osm.pbf").changeset is None
    assert pyogrio.read_info(exported(store, tmp_path / "out.gpkg"))["features"] == len(features)


@pytest.mark.parametrize("id_field", ["ID", None])
def test_a_refresh_neither_doubles_a_locked_road_nor_brings_back_a_rejected_one(store, tmp_path, id_field):
    lines = [[(0, y), (100, y)] for y in (0, 50, 100)]
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, lines), id_field="ID")
    review_roads(store, Verdict.LOCK, [1], Filters())
    review_roads(store, Verdict.REJECT, [2], Filters())
    redrawn = save_geojson(tmp_path / "b.geojson", GROUND, [np.add(lines[0], 1), np.add(lines[1], 0.1), lines[2]])
    assert load(store, redrawn, id_field=id_field).held_back == 1
    assert [road["id"] for road in roads(store)] == [1, 3]
    review_roads(store, Verdict.UNLOCK, [1], Filters())
    load(store, redrawn, id_field=id_field)
    assert_matches(GROUND.lines(roads(store)), [np.add(lines[0], 1), lines[2]], within_m=0.1)


def test_reverts_among_editions_never_double_or_lose_a_feature(store, tmp_path):
    both, one = (save_geojson(tmp_path / f"{count}.geojson", GROUND, GRID[:count]) for count in (2, 1))
    for path in (both, both, one, both):
        load(store, path)
    with pytest.raises(Refused, match="depend on it: 3"):
        revert_changeset(store, 2)
    revert_changeset(store, 3)
    revert_changeset(store, revert_survey(store, "county"))
    assert load(store, both).new == 1
    assert_gives_back(exported(store, tmp_path / "out.geojson"), both)


def test_a_reverted_import_leaves_no_extent_behind(store, county, tmp_path):
    load(store, county)
    revert_changeset(store, 1)
    ingest(store, GROUND.mask(tmp_path / "a.tif", GRID))
    assert_matches(GROUND.lines(having(roads(store), status="present")), GRID)


def test_feature_ids_clashing_names_and_nan_survive(store, tmp_path):
    fields = {"status": "a", "import_status": "b", "widths": [1.5, float("nan")]}
    feature = {
        "type": "Feature",
        "id": 77,
        "properties": fields,
        "geometry": {"type": "LineString", "coordinates": [[5, 52], [5.001, 52]]},
    }
    (path := tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    load(store, path)
    assert having(roads(store), source_id="77", import_import_status="a", import_status="b", widths=[1.5, None])


def test_an_editors_unsaved_nodes_and_a_tag_that_is_a_number_elsewhere(store, tmp_path):
    nodes = "".join(f'<node id="{id}" lon="5.00{at}" lat="52.1"/>' for at, id in enumerate((1, -1, 2)))
    tags = '<tag k="highway" v="service"/><tag k="width" v="5 m"/>'
    way = f'<way id="-5"><nd ref="1"/><nd ref="-1"/><nd ref="2"/>{tags}</way>'
    (path := tmp_path / "edit.osm").write_text(f'<osm version="0.6">{nodes}{way}</osm>')
    load(store, path, "osm")
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, GRID[:1], [{"width": 6.5}]))
    assert len(roads(store)[0]["geometry"]["coordinates"]) == 3
    table = pyogrio.read_arrow(exported(store, tmp_path / "out.gpkg"))[1]
    assert table.select(["width", "other_tags"]).to_pydict() == {
        "width": [None, 6.5],
        "other_tags": ['{"width": "5 m"}', None],
    }


def test_a_proposal_changes_no_id_in_the_routers_file(store, county, tmp_path):
    before = exported(store, tmp_path / "a.pbf", purpose="router").read_bytes()
    assert ingest(store, GROUND.mask(tmp_path / "a.tif", [*GRID, STREET, [(50, 100), (50, 250)]])).changesets
    assert exported(store, tmp_path / "b.pbf", purpose="router").read_bytes() == before


def test_the_same_fields_in_another_order_are_no_change(store, tmp_path):
    fields = [{"name": f"Street {index}", "lanes": index} for index in range(5)]
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN, fields))
    reordered = [dict(reversed(each.items())) for each in fields]
    reordered[0]["lanes"] = 9
    assert load(store, save_geojson(tmp_path / "b.geojson", GROUND, DRAWN, reordered)).changed == 1
