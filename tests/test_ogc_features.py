"""OGC API Features, as read by GDAL and by a plain client."""

import pyogrio
import pytest
import shapely
from ground import DRAWN, Ground, changes, load, roads, save_geojson

from roadstream.db.filters import Filters
from roadstream.optimizer.network.review import Verdict
from roadstream.tileserver.reviewing import review_roads

GROUND = Ground()


@pytest.fixture
def county(store, tmp_path):
    """Changeset 1 imports, 2 locks road 2, and 3 rejects road 1."""
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    review_roads(store, Verdict.LOCK, [2], Filters())
    review_roads(store, Verdict.REJECT, [1], Filters())


def by_gdal(web, layer, query="", **options):
    _, table = pyogrio.read_arrow(f"OAPIF:{web.base_url}{query}", layer, return_fids=True, PAGE_SIZE=5, **options)
    return {row["OGC_FID"]: row for row in table.to_pylist()}


def test_gdal_reads_every_road_and_change(web, store, county):
    assert list(pyogrio.list_layers(f"OAPIF:{web.base_url}")[:, 0]) == ["roads", "changes"]
    for layer, features, field in (("roads", roads(store), "name"), ("changes", changes(store), "kind")):
        read = by_gdal(web, layer)
        assert len(read) == len(features) > 10
        for feature in features:
            assert read[feature["id"]][field] == feature["properties"][field]
            assert shapely.from_wkb(read[feature["id"]]["wkb_geometry"]) == shapely.geometry.shape(feature["geometry"])
    assert list(by_gdal(web, "roads", bbox=(*GROUND.lonlat(200, 240), *GROUND.lonlat(210, 260)))) == [
        road["id"] for road in web.get("/roads", params={"bbox": GROUND.bbox(200, 240, 210, 260)}).json()["features"]
    ]


def test_a_bbox_may_cross_the_antimeridian(web, store, tmp_path):
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    far = {road["id"] for road in roads(store)}
    either_side = [[(-300, 0), (-10, 0)], [(10, 0), (300, 0)]]
    load(store, save_geojson(tmp_path / "b.geojson", Ground(180, -16.8), either_side), "Taveuni")
    near = [road for road in roads(store) if road["id"] not in far]
    assert {road["geometry"]["coordinates"][0][0] > 0 for road in near} == {True, False}
    for bbox in ("179,-17,-179,-16", "179,-17,0,-179,-16,100"):
        assert web.get("/collections/roads/items", params={"bbox": bbox}).json()["features"] == near
    assert list(by_gdal(web, "roads", "?bbox=179,-17,-179,-16")) == [road["id"] for road in near]


def test_links_lead_from_the_landing_page_to_each_feature(web, store, county):
    def follow(document, rel):
        links = [link["href"] for link in document["links"] if link["rel"] == rel]
        return links and web.get(links[0]).raise_for_status().json()

    for accept in ("*/*", "text/html,application/json;q=0.9"):
        assert web.get("/", headers={"accept": accept}).headers["content-type"].startswith("text/html")
    landing = web.get("/", headers={"accept": "application/json"}).json()
    assert "http://www.opengis.net/spec/ogcapi-features-1/1.0/conf/core" in follow(landing, "conformance")["conformsTo"]
    assert "/collections/{collection}/items" in follow(landing, "service-desc")["paths"]
    for collection, features in zip(follow(landing, "data")["collections"], (roads, changes), strict=True):
        assert follow(collection, "self") == collection
        pages = [web.get(f"/collections/{collection['id']}/items?limit=4").json()]
        while page := follow(pages[-1], "next"):
            pages.append(page)
        assert [feature for page in pages for feature in page["features"]] == features(store)
        assert pages[0]["numberMatched"] == sum(page["numberReturned"] for page in pages)
        assert pages[-1]["features"]
        last = pages[-1]["features"][-1]
        one = web.get(f"/collections/{collection['id']}/items/{last['id']}").json()
        assert follow(one, "collection") == collection
        assert one == last | {"links": one["links"]}


def test_datetime_is_when_a_road_stood_or_a_change_was_made(web, store, county):
    def found(name, period):
        return web.get(f"/collections/{name}/items", params={"datetime": period}).raise_for_status().json()["features"]

    first, second, third = (changeset["time"] for changeset in web.get("/changesets").json()["changesets"])
    assert found("changes", second) == found("changes", f"{second}/{second}") == changes(store, since=1, until=2)
    assert found("changes", f"{second}/..") == found("changes", f"{second}/") == changes(store, since=1)
    assert found("changes", f"../{first}") == changes(store, until=1)
    assert found("roads", first) == roads(store, 1)
    assert found("roads", f"../{second}") == roads(store, 2)
    assert found("roads", "2999-01-01T00:00:00Z") == roads(store)
    assert found("roads", "../2000-01-01T00:00:00Z") == []
    assert found("roads", f"{first}/{third}") == [roads(store, 2)[0], *roads(store)]  # each once, the rejected too


def test_bad_requests_name_the_cause(web):
    periods = ("datetime=../..", "datetime=7", "datetime=2026-01-02/2025-01-01")
    for query in (*periods, "bbox=1,2,3,4,5", "colour=red", "limit=0", "limit=all", "f=xml"):
        response = web.get(f"/collections/roads/items?{query}")
        assert (response.status_code, response.json()["detail"].split(":")[0]) == (400, query.split("=")[0])
    for path in ("rivers", "rivers/items", "roads/items/1", "roads/items/one", "changes/items/1"):
        assert web.get(f"/collections/{path}").status_code == 404
    assert web.get("/collections/roads/items?limit=99999999").json()["features"] == []
