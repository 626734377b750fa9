"""TileJSON, the style, OGC API Tiles and archives."""

import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace

import mercantile
import morecantile
import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from ground import DRAWN, Ground, roads, save_geojson
from pmtiles.reader import MemorySource, Reader, all_tiles
from test_storage import add_road
from tiling import add_lines, features, ids, on_the_ground

from roadstream.db.filters import Filters
from roadstream.db.tiles import rendering
from roadstream.optimizer.errors import BadInput
from roadstream.optimizer.grid import to_mercator
from roadstream.optimizer.importing.reading import read_network
from roadstream.optimizer.importing.tables import VectorFile
from roadstream.optimizer.network.review import Verdict
from roadstream.optimizer.revision import Status
from roadstream.tileserver import parsing
from roadstream.tileserver.exporting.map_files import export
from roadstream.tileserver.importing import import_network
from roadstream.tileserver.reviewing import review_roads

TILES = "/collections/roads/tiles"
PLACES = {
    "CanadianNAD83_LCC": [(-75.7, 45.4)],
    "EuropeanETRS89_LAEAQuad": [(4.4, 51.9)],
    "LINZAntarticaMapTilegrid": [(166.7, -77.8)],
    "NZTM2000Quad": [(174.8, -41.3), (-176.5, -43.9)],  # the Chathams lie across the antimeridian
    "UPSAntarcticWGS84Quad": [(166.7, -77.8)],
    "UPSArcticWGS84Quad": [(18.9, 69.6), (179.97, 68.9)],
    "UTM31WGS84Quad": [(4.4, 51.9)],
    "WGS1984Quad": [(-75.7, 45.4)],
    "WebMercatorQuad": [(174.8, -41.3)],
    "WorldCRS84Quad": [(18.9, 69.6), (179.97, 68.9)],
    "WorldMercatorWGS84Quad": [(4.4, 51.9)],
}


def link(document, rel):
    (found,) = (each["href"] for each in document["links"] if each["rel"].endswith(rel))
    return found


def load_credited(store, folder, attribution):
    network = read_network(VectorFile(save_geojson(folder / "a.geojson", Ground(corner=True), DRAWN)))
    import_network(store, replace(network, attribution=attribution), "county")


def test_tilejson_and_the_style_lead_to_the_tiles_and_credit_the_sources(web, store, tmp_path):
    assert "bounds" not in web.get("/tiles.json").json()
    load_credited(store, tmp_path, "Roads <b>& Co")
    style = web.get("/style.json?theme=light&names=true").json()
    described = web.get(style["sources"]["roadstream"]["url"]).json()
    assert (described["tilejson"], described["minzoom"], described["maxzoom"]) == ("3.0.0", 0, 22)
    assert described["attribution"] == "Roads &lt;b&gt;&amp; Co"
    layers = {layer["id"]: layer["fields"] for layer in described["vector_layers"]}
    assert {layer["source-layer"] for layer in style["layers"][1:]} == set(layers) == {"roads", "proposed"}
    response = web.get(described["tiles"][0].format(**mercantile.tile(*described["center"])._asdict()))
    assert features(response)[0]["properties"].keys() <= layers["roads"].keys()
    assert response.headers["access-control-allow-origin"] == "*"


def test_the_style_opens_on_the_last_survey_and_can_show_the_past(web, store, tmp_path):
    load_credited(store, tmp_path, None)
    before, first = web.get("/tiles.json").json(), web.get("/changesets/1").json()["time"]
    review_roads(store, Verdict.REJECT, [1], Filters())
    assert web.get("/tiles.json").json() == before
    for at, shown in ((None, False), (1, True), (first, True)):
        style = web.get("/style.json", params={"at": at}).json()
        (template,) = web.get(style["sources"]["roadstream"]["url"]).json()["tiles"]
        assert (1 in ids(web.get(template.format(**mercantile.tile(*style["center"], 10)._asdict())))) == shown


@pytest.mark.parametrize("few_roads", [4000, 0])
def test_every_tile_matrix_set_draws_a_road_where_morecantile_puts_it(web, store, monkeypatch, few_roads):
    monkeypatch.setattr(rendering, "FEW_ROADS", few_roads)
    way = np.linspace((-2000, -1000), (2000, 1000), 21)
    add_lines(store, [(to_mercator(np.array(place)) + way).tolist() for place in set().union(*PLACES.values())])
    tilesets = [web.get(link(brief, "self")).json() for brief in web.get(TILES).json()["tilesets"]]
    grids = [morecantile.TileMatrixSet(**web.get(link(tileset, "tiling-scheme")).json()) for tileset in tilesets]
    listed = [each["id"] for each in web.get("/tileMatrixSets").json()["tileMatrixSets"]]
    assert sorted(listed) == sorted(PLACES)
    for name, tileset, grid in zip(listed, tilesets, grids, strict=True):
        project = pyproj.Transformer.from_crs(3857, grid.crs.to_wkt(), always_xy=True).transform
        for place in PLACES[name]:
            line = shapely.LineString(np.transpose(project(*(to_mercator(np.array(place)) + way).T)))
            for zoom in (0, 2, 5, 8, 11, 13, 15, 19):
                if not grid.minzoom <= zoom <= grid.maxzoom:
                    continue
                tile = grid._tile(*line.coords[10], zoom)
                url = link(tileset, "item").format(tileMatrix=zoom, tileRow=tile.y, tileCol=tile.x)
                found, bounds = features(web.get(url)), grid.xy_bounds(tile)
                pixel, inside = (bounds.right - bounds.left) / 256, line & shapely.box(*bounds)
                if inside.length > 3 * pixel:
                    assert found and on_the_ground(found, bounds).buffer(pixel).covers(inside), (name, zoom)
                    assert line.buffer(pixel).covers(on_the_ground(found, bounds)), (name, zoom)


def test_ogc_tiles_go_by_row_then_column_and_are_never_stale(web, store):
    mercator, degrees = f"{TILES}/WebMercatorQuad/16/32767/32768", f"{TILES}/WorldCRS84Quad/{{}}"
    paths = [mercator, degrees.format("15/16383/32768"), degrees.format("8/127/256")]
    for count in (1, 2):
        add_road(store, (100 * count, 100), (300, 200))
        assert [len(ids(web.get(path))) for path in paths] == [count] * 3
    assert web.get(mercator).content == web.get("/tiles/16/32768/32767.mvt").content
    assert ids(web.get(f"{paths[1]}?at=1")) == [1]
    assert web.get(degrees.format("6/0/0")).status_code == 204  # beyond the edge of the map
    for path in ("WorldCRS84Quad/0/1/0", "WorldCRS84Quad/0/0/-1", "WebMercatorQuad/23/0/0", "Mars/0/0/0", "Mars"):
        response = web.get(f"{TILES}/{path}")
        assert response.status_code == 404 and path.split("/")[0] in response.text


def read_pmtiles(path):
    source = MemorySource(path.read_bytes())
    assert Reader(source).header()["clustered"]
    return dict(all_tiles(source)), Reader(source).metadata()


def read_mbtiles(path):
    with closing(sqlite3.connect(path)) as archive:
        tiles = {(z, x, 2**z - 1 - row): data for z, x, row, data in archive.execute("SELECT * FROM tiles")}
        return tiles, dict(archive.execute("SELECT * FROM metadata"))


@pytest.mark.parametrize(("suffix", "read"), [("pmtiles", read_pmtiles), ("mbtiles", read_mbtiles)])
def test_an_archive_holds_the_tiles_that_the_server_sends(web, store, tmp_path, suffix, read):
    out = tmp_path / f"map.{suffix}"
    with pytest.raises(BadInput, match="no roads"):
        export(store, out, Filters())
    load_credited(store, tmp_path, "The county")
    imported = {road["id"] for road in roads(store)}
    add_lines(store, [[(100, 100), (200, 200)]], status=Status.PROPOSED)

    done = export(store, out, Filters(statuses=tuple(Status)))
    tiles, metadata = read(out)
    names = [name for id in (1, 2) for name in web.get(f"/changesets/{id}/tiles?maxzoom=14").json()["tiles"]]
    served = {tuple(map(int, name.split("/"))): web.get(f"/tiles/{name}.mvt").content for name in names}
    assert {zxy: gzip.decompress(data) for zxy, data in tiles.items()} == {k: v for k, v in served.items() if v}
    assert (done.count, metadata["attribution"]) == (len(tiles), "The county")

    for options in ({}, {"filters": Filters(statuses=tuple(Status)), "at": 1}):
        export(store, out, **{"filters": Filters()} | options, max_zoom=15)
        assert (
            max(read(out)[0])[0] == 15
            and pyogrio.read_info(out, layer="proposed", force_feature_count=True)["features"] == 0
        )
        assert set(pyogrio.read_arrow(out, layer="roads")[1]["mvt_id"].to_pylist()) == imported

    export(store, out, parsing.filters("0.001,0.001,0.002,0.002", status="all"))
    assert [zxy for zxy in read(out)[0] if zxy[0] == 14] == [(14, 8192, 8191)]
    with pytest.raises(BadInput, match="only --bbox"):
        export(store, out, parsing.filters(kind="added"))
    with pytest.raises(BadInput, match="--crs"):
        export(store, out, Filters(), crs="EPSG:4326")


def test_the_export_command_writes_tiles(cli, store):
    add_road(store, (100, 100), (200, 200))
    assert cli.here("export", "map.pmtiles", "--max-zoom", 16).stdout.strip().endswith(" tiles")
    assert max(read_pmtiles(cli.folder / "map.pmtiles")[0]) == (16, 32768, 32767)
