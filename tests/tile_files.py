"""Made-up XYZ tiles, and the three ways to keep them."""

import io
import sqlite3
from contextlib import closing

import numpy as np
from PIL import Image
from pmtiles.tile import Compression, TileType, zxy_to_tileid
from pmtiles.writer import write

from roadstream.optimizer.grid import Bounds, to_lonlat


def cut_up(pixels, z, left, top, form="PNG", side=256):
    """(H, W) or (H, W, channels) bytes, as encoded tiles by z, x and y."""
    tiles = {}
    for row, column in np.ndindex(pixels.shape[0] // side, pixels.shape[1] // side):
        part, file = pixels[row * side : (row + 1) * side, column * side : (column + 1) * side], io.BytesIO()
        Image.fromarray(part).save(file, form, quality=95)
        tiles[z, left + column, top + row] = file.getvalue()
    return tiles


def bbox_of(tiles):
    box = Bounds.around([Bounds.of_tile(*tile) for tile in tiles])
    return tuple(to_lonlat(np.reshape(box, (2, 2))).ravel().round(7).tolist())


def save_folder(path, tiles, suffix=".png", from_south=False):
    for (z, x, y), data in tiles.items():
        (path / f"{z}/{x}").mkdir(parents=True, exist_ok=True)
        (path / f"{z}/{x}/{2**z - 1 - y if from_south else y}{suffix}").write_bytes(data)
    if from_south:
        (path / "tilemapresource.xml").write_text('<TileMap><TileSets profile="mercator"/></TileMap>')
    return path


def save_mbtiles(path, tiles, **metadata):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE metadata (name text, value text)")
        database.execute("CREATE TABLE tiles (zoom_level int, tile_column int, tile_row int, tile_data blob)")
        database.execute("CREATE UNIQUE INDEX tile_index ON tiles (zoom_level, tile_column, tile_row)")
        database.executemany("INSERT INTO metadata VALUES (?, ?)", ({"format": "png"} | metadata).items())
        rows = [(z, x, 2**z - 1 - y, data) for (z, x, y), data in tiles.items()]
        database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
    return path


def save_pmtiles(path, tiles, kind=TileType.PNG, **metadata):
    with write(path) as writer:
        for id, data in sorted((zxy_to_tileid(*tile), data) for tile, data in tiles.items()):
            writer.write_tile(id, data)
        writer.finalize({"tile_type": kind, "tile_compression": Compression.NONE}, metadata)
    return path
