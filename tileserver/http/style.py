"""The layers of the MapLibre style."""

from typing import Any, Literal, NamedTuple

from ...db.tiles.importance import CLASSES

SOURCE = "roadstream"
Theme = Literal["light", "dark"]


class Palette(NamedTuple):
    ground: str
    far: tuple[str, ...]  # by rank, while a road is a hairline
    near: tuple[str, ...]  # and once it has a casing
    casing: tuple[str, ...]
    doubtful: str
    proposed: str
    text: str


PALETTES = {
    "light": Palette(
        "#f3f0e9",
        ("#d9783f", "#dd9a45", "#c9a95a", "#a39c8e", "#b5afa2", "#c9c4b8"),
        ("#f5a871", "#fbcf8a", "#fdeab0", "#ffffff", "#ffffff", "#fdfcfa"),
        ("#c4703c", "#cf9a4a", "#c9b26b", "#b3ac9e", "#c4beb1", "#d3cec3"),
        "#e0452b",
        "#1583d8",
        "#45413a",
    ),
    "dark": Palette(
        "#171c22",
        ("#ffb454", "#f2c669", "#cdbb85", "#9aa5ad", "#6f7b87", "#4d5863"),
        ("#e69a3d", "#d1a850", "#a3966b", "#75818c", "#586470", "#414b56"),
        ("#0d1014",) * 6,
        "#ff6b57",
        "#59c7ff",
        "#eef1f4",
    ),
}
# For some zooms, the width of each rank in pixels.
WIDTHS_PX = {
    5: (0.9, 0.6, 0.5, 0.4, 0.35, 0.3),
    11: (1.9, 1.5, 1.2, 0.9, 0.6, 0.4),
    14: (5, 4.4, 3.8, 3.2, 2.2, 1.1),
    18: (28, 26, 23, 20, 16, 9),
    22: (420, 390, 340, 300, 240, 140),
}
CASED = (12.5, 14)  # the zooms between which casings fade in

# Only generalised tiles have a rank. In the others, a road without a known class takes the middle.
_OF_CLASS = [item for rank, names in enumerate(CLASSES) for item in (list(names), rank)]
RANK = ["coalesce", ["get", "rank"], ["match", ["downcase", ["to-string", ["get", "class"]]], *_OF_CLASS, 3]]


def _by_rank(values: tuple[Any, ...]) -> list[Any]:
    return ["step", RANK, values[0], *(item for rank, value in enumerate(values) if rank for item in (rank, value))]


def _width(scale: float = 1, extra_px: float = 0) -> list[Any]:
    stops = {zoom: tuple(round(px * scale + extra_px, 2) for px in widths) for zoom, widths in WIDTHS_PX.items()}
    return [
        "interpolate",
        ["exponential", 1.7],
        ["zoom"],
        *(x for zoom in stops for x in (zoom, _by_rank(stops[zoom]))),
    ]


def _fading(far: Any, near: Any) -> list[Any]:
    return ["interpolate", ["linear"], ["zoom"], CASED[0], far, CASED[1], near]


def _line(id: str, layer: str, colour: Any, width: list[Any], **paint: Any) -> dict[str, Any]:
    return {
        "id": id,
        "type": "line",
        "source": SOURCE,
        "source-layer": layer,
        "layout": {"line-cap": "round", "line-join": "round", "line-sort-key": ["-", RANK]},
        "paint": {"line-color": colour, "line-width": width} | {f"line-{name}": paint[name] for name in paint},
    }


def layers(theme: Theme) -> list[dict[str, Any]]:
    colours = PALETTES[theme]
    casing = _line("casing", "roads", _by_rank(colours.casing), _width(extra_px=1.6), opacity=_fading(0, 1))
    doubtful = _line("doubtful", "roads", colours.doubtful, _width(0.4, 0.8), dasharray=[1, 2])
    # A crowded tile leaves out the side streets, which its emptier neighbour holds. This hides the seam.
    faint = ["interpolate", ["linear"], ["zoom"], 10, _by_rank((1, 1, 1, 1, 0.3, 0.15)), 11.5, 1]
    return [
        {"id": "background", "type": "background", "paint": {"background-color": colours.ground}},
        casing | {"minzoom": CASED[0]},
        _line("roads", "roads", _fading(_by_rank(colours.far), _by_rank(colours.near)), _width(), opacity=faint),
        doubtful | {"filter": ["==", ["get", "status"], "doubtful"]},
        _line("proposed", "proposed", colours.proposed, _width(0.4, 0.8), dasharray=[1.5, 2]),
    ]


def names(theme: Theme) -> dict[str, Any]:
    """With no `glyphs` in the style, MapLibre draws the browser's own fonts. Older versions refuse such a style."""
    colours = PALETTES[theme]
    return {
        "id": "names",
        "type": "symbol",
        "source": SOURCE,
        "source-layer": "roads",
        "minzoom": 14,
        "filter": ["has", "name"],
        "layout": {
            "symbol-placement": "line",
            "symbol-sort-key": RANK,
            "text-field": ["get", "name"],
            "text-font": ["sans-serif"],
            "text-size": ["interpolate", ["linear"], ["zoom"], 14, 10, 19, 15],
        },
        "paint": {"text-color": colours.text, "text-halo-color": colours.ground, "text-halo-width": 1.2},
    }
