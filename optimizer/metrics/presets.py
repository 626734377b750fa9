"""The settings under which each benchmark's scores are published."""

from dataclasses import dataclass

from ..errors import BadInput


@dataclass(frozen=True)
class Preset:
    name: str
    tile_m: float  # the side of the benchmark's tiles
    radius_m: float  # how far TOPO walks from a seed
    control_spacing: int  # nodes between APLS's controls on a chain; nodes are about 2 m apart
    control_window_m: tuple[float, float]  # on a tile, controls lie between these on both axes
    claim_hops: int  # a snapped control keeps others this many nodes away
    shortest_path_m: float  # APLS leaves out shorter paths
    drops_failures: bool  # the published mean leaves out tiles where nothing was found


# The window stops at 322 because the official script takes SpaceNet's tiles to be 352 m across.
SPACENET = Preset("spacenet", 400, 166.6665, 10, (30, 322), 3, 30, drops_failures=True)
CITYSCALE = Preset("cityscale", 2048, 333.333, 25, (100, 1948), 4, 100, drops_failures=False)
PRESETS = {preset.name: preset for preset in (SPACENET, CITYSCALE)}


def preset_named(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise BadInput(f"--preset: {name!r} is not one of {', '.join(PRESETS)}")
    return PRESETS[name.lower()]
