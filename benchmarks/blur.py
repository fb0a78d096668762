"""The share of real tiles that are called blurred, once they are blurred and compressed again."""

import argparse
import zipfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import simplejpeg

from milrel.areas.blur import is_blurred
from milrel.slides.opening import open_slide
from milrel.slides.pixels import resample

DEVIATIONS = (0, 1, 1.5, 2, 3, 5, 12)  # microns
_SIDE = 256  # of a slide's tile, at 0.5 um/px


def archive_tiles(file: Path) -> Iterator[np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        yield from (simplejpeg.decode_jpeg(archive.read(name)) for name in archive.namelist())


def stained_tiles(file: Path) -> Iterator[np.ndarray]:
    with open_slide(file) as slide:
        for column, row in np.ndindex(*(length // _SIDE for length in slide.size)):
            tile = slide.read((column * _SIDE, row * _SIDE), 0, (_SIDE, _SIDE))
            if (tile[..., 1] < 200).mean() > 0.25:
                yield tile


def called_blurred(tile: np.ndarray, mpp: float, microns: float) -> bool:
    if microns:
        tile = simplejpeg.decode_jpeg(
            simplejpeg.encode_jpeg(cv2.GaussianBlur(tile, (0, 0), microns / mpp), 80)
        )
    side = round(len(tile) * mpp)
    return is_blurred(resample(tile, (side, side)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="+", type=Path, help="slides at 0.5 um/px, or zips of JPEGs at 1 um/px"
    )
    shares = {}
    for file in parser.parse_args().files:
        tiles, mpp = ([*archive_tiles(file)], 1) if file.suffix == ".zip" else ([*stained_tiles(file)], 0.5)
        shares[f"{file.name} ({len(tiles):,})"] = [
            np.mean([called_blurred(tile, mpp, microns) for tile in tiles]) for microns in DEVIATIONS
        ]
    print(pd.DataFrame(shares, DEVIATIONS).T.to_string(float_format="{:.0%}".format))


if __name__ == "__main__":
    main()
