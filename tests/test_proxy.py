"""URLs behind a proxy, and under a path prefix."""

import re

import httpx
import pytest
from conftest import TOKEN
from ground import DRAWN, GRID, Ground, load, roads, save_geojson
from proxy import reverse_proxy

from roadstream.optimizer.errors import BadInput
from roadstream.tileserver.settings import load_settings

GROUND = Ground()


@pytest.mark.parametrize(
    ("prefix", "strip", "announce"),
    [
        ("/gis/map", True, False),
        ("/gis/map", False, False),
        ("/gis", True, True),
        ("/roads", True, False),  # also the name of a route
        ("/roads", False, False),
    ],
)
def test_every_url_leads_back_through_the_proxy(serve, store, tmp_path, prefix, strip, announce):
    load(store, save_geojson(tmp_path / "a.geojson", GROUND, DRAWN))
    web = serve(store.settings.model_copy(update={"root_path": "" if announce else prefix}))
    with reverse_proxy(web.base_url, prefix, strip, announce) as public, httpx.Client(timeout=60) as client:

        def get(url):
            assert url.startswith(public)
            return client.get(url).raise_for_status()

        assert "<title>Roadstream" in get(public).text
        assert get(f"{public}viewer/viewer.mjs").headers["cache-control"] == "no-cache"
        assert get(f"{public}roads/1").json()["id"] == 1
        assert get(get(f"{public}roads?limit=2").json()["next"]).json()["features"] == roads(store)[2:4]

        body, token = GROUND.mask(tmp_path / "a.tif", GRID).read_bytes(), {"authorization": f"Bearer {TOKEN}"}
        accepted = client.post(f"{public}imagery?mask=true", content=body, headers=token)
        assert get(accepted.headers["location"]).json()["status"] == "queued"

        docs = get(f"{public}docs").text
        assert len([get(url) for url in re.findall(r'(?:src|href)="([^"]+)"', docs)]) == 3
        assert f"url: '{prefix}/openapi.json'" in docs
        assert get(f"{public}openapi.json").json()["servers"] == [{"url": prefix}]

        links = get(f"{public}?f=json").json()["links"] + get(f"{public}collections/roads").json()["links"]
        for link in links + get(f"{public}collections/roads/items?limit=1").json()["links"]:
            get(link["href"])

        tilejson = get(get(f"{public}style.json").json()["sources"]["roadstream"]["url"]).json()
        assert get(tilejson["tiles"][0].format(z=14, x=8419, y=5411)).content


def test_forwarded_headers_count_only_from_a_trusted_address(serve, store):
    def origin(web, headers):
        return web.get("/collections", headers=headers).json()["links"][0]["href"].removesuffix("collections")

    web = serve(store.settings)
    usual = {"x-forwarded-proto": "https", "x-forwarded-host": "maps.example, inner.example"}
    assert origin(web, usual) == origin(web, usual | {"x-forwarded-port": "443"}) == "https://maps.example/"
    assert origin(web, usual | {"x-forwarded-port": "8443"}) == "https://maps.example:8443/"
    assert origin(web, {"forwarded": 'for=192.0.2.1;proto=https;host="a.example:444"'}) == "https://a.example:444/"
    assert origin(web, {"x-forwarded-proto": "https", "host": "b.example"}) == "https://b.example/"
    assert origin(web, {"x-forwarded-prefix": "/a'<b>"}) == web.base_url.join("/")
    wary = serve(store.settings.model_copy(update={"trusted_proxies": "192.0.2.0/24"}))
    assert origin(wary, usual | {"x-forwarded-prefix": "/a"}) == wary.base_url.join("/")


def test_uvicorns_variable_names_the_proxies_unless_ours_does(monkeypatch):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", "192.0.2.1")
    assert load_settings().trusted_proxies == "192.0.2.1"
    monkeypatch.setenv("ROADSTREAM_TRUSTED_PROXIES", "192.0.2.2")
    assert load_settings().trusted_proxies == "192.0.2.2"


def test_the_prefix_setting_is_checked(monkeypatch):
    monkeypatch.setenv("ROADSTREAM_ROOT_PATH", "/maps/")
    assert load_settings().root_path == "/maps"
    monkeypatch.setenv("ROADSTREAM_ROOT_PATH", "https://maps.example/maps")
    with pytest.raises(BadInput, match=r"ROADSTREAM_ROOT_PATH.*not a path"):
        load_settings()
