"""milrel's own feature files, from another study."""

import json
from dataclasses import replace
from pathlib import Path

import h5py

from milrel.storage.provenance import require_known_format
from milrel.storage.tiles import Tiles, get_tiles

FEATURES = "features"


def recognises(file: h5py.File) -> bool:
    return "format_version" in file.attrs and "provenance" in file.attrs


def encoder(file: h5py.File) -> str | None:
    card = json.loads(file.attrs["provenance"])["recipe"].get("method", {}).get("encoder")
    return f"{card['source']} (weights {card['weights'][:12]})" if card else None


def tiles(file: h5py.File, tile_size: int | None, mpp: float | None) -> Tiles:
    require_known_format(Path(file.filename), file.attrs["format_version"])
    stored = get_tiles(file)
    return replace(stored, mpp=mpp or stored.mpp)
