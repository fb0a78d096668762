"""Mask images: a PNG or TIFF of the whole slide at any scale, holding 0 and either 1 or 255."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import shapely
import tifffile
from PIL import PngImagePlugin

from milrel.labels import limits
from milrel.labels.limits import BadAnnotation, require_at_most
from milrel.labels.shapes import Shape, scale_to_slide
from milrel.labels.tracing import Block, trace
from milrel.storage.tiles import Tiles
from milrel.study.cohort import Slide

NAME = "mask image"
SUFFIXES = (".png", ".tif", ".tiff")

_PNG, _TIFF = b"\x89PNG", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BAND_PIXELS = 2**22
_BLANKS_REMEMBERED = 8
_AT_ONCE = "bytes to decode at once; save the mask as a tiled TIFF, or at a coarser scale"
# What Pillow, tifffile and the codecs beneath it raise for a damaged file.
_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, LookupError, ZeroDivisionError, RuntimeError)


def recognises(path: Path) -> bool:
    return _signature(path) in (_PNG, *_TIFF)


def read(path: Path, slide: Slide, tiles: Tiles) -> list[Shape]:
    if tiles.slide_size is None:
        raise BadAnnotation(
            "a mask cannot be placed without the slide's size; give the slide file in the manifest's "
            "`slide` column, or annotate with outlines"
        )
    try:
        areas, scale = (_read_png if _signature(path) == _PNG else _read_tiff)(path, tiles.slide_size)
    except _DAMAGE as error:
        raise BadAnnotation(f"the image cannot be decoded ({error})") from error
    return [Shape(None, area) for area in shapely.transform(areas, lambda points: points * scale)]


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _read_png(path: Path, slide_size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    # `Image.open` would apply Pillow's own limit on pixels, which is below ours.
    with PngImagePlugin.PngImageFile(path) as image:
        width, height = image.size
        scale = scale_to_slide(image.size, slide_size, "the mask")
        depth = 1 if image.mode in ("1", "L", "P") else 4
        require_at_most(width * height * depth, limits.MAX_MASK_BLOCK_BYTES, _AT_ONCE)
        by_colour = image.mode == "P" and _palette_is_black_and_white(image)
        bands = ((top, image.crop((0, top, width, bottom))) for top, bottom in _bands(width, height))
        blocks = ((0, top, np.asarray(band.convert("RGBA") if by_colour else band)) for top, band in bands)
        return trace(_binary(blocks)), scale


def _palette_is_black_and_white(image: PngImagePlugin.PngImageFile) -> bool:
    """PNG optimisers number black and white either way round; label images colour 0 and 1 as they like."""
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    used = colours[np.flatnonzero(image.histogram())]
    return all(tuple(colour) in ((0, 0, 0), (255, 255, 255)) for colour in used)


def _read_tiff(path: Path, slide_size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Reads the finest level: the others have lost small lesions, and blurred the values."""
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page = series.keyframe
        planes, depth, height, width, _ = page.shaped
        if series.size != page.size or planes * depth > 1:
            raise BadAnnotation(f"it holds several planes {series.shape}, and a mask has one")
        scale = scale_to_slide((width, height), slide_size, "the mask")
        require_at_most(width * height, limits.MAX_MASK_PIXELS, "pixels in a mask")
        block_bytes = math.prod(page.chunks) * series.dtype.itemsize
        require_at_most(block_bytes, limits.MAX_MASK_BLOCK_BYTES, _AT_ONCE)
        blocks = _tiff_blocks(page)
        if page.compression == tifffile.COMPRESSION.JPEG:
            blocks = ((left, top, _without_ringing(pixels)) for left, top, pixels in blocks)
        return trace(_binary(blocks)), scale


def _tiff_blocks(page: tifffile.TiffPage) -> Iterator[Block]:
    """Most tiles of a mask are blank and so have the same bytes, which are decoded only once."""
    blanks: list[bytes] = []
    handle = page.parent.filehandle
    for index, (offset, length) in enumerate(zip(page.dataoffsets, page.databytecounts, strict=True)):
        if length == 0:
            continue
        if offset + length > handle.size:
            raise BadAnnotation("the image cannot be decoded (the file is cut short)")
        handle.seek(offset)
        encoded = handle.read(length)
        if encoded in blanks:
            continue
        decoded, (_, _, top, left, _), _ = page.decode(encoded, index, jpegtables=page.jpegtables)
        if decoded is None or not decoded.any():
            blanks = [encoded, *blanks[: _BLANKS_REMEMBERED - 1]] if length < _BAND_PIXELS else blanks
            continue
        pixels = decoded[0, : page.imagelength - top, : page.imagewidth - left]
        for start, stop in _bands(pixels.shape[1], pixels.shape[0]):
            yield left, top + start, pixels[start:stop]


def _bands(width: int, height: int) -> Iterator[tuple[int, int]]:
    rows = max(1, _BAND_PIXELS // width)
    return ((top, min(top + rows, height)) for top in range(0, height, rows))


def _without_ringing(pixels: np.ndarray) -> np.ndarray:
    """Undo JPEG's noise around black and white. Middle greys are no noise, and stay to be refused."""
    return np.where(pixels < 100, 0, np.where(pixels > 155, 255, pixels))


def _binary(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks that mark anything, as booleans. One value must do all the marking."""
    mark = None
    for left, top, pixels in blocks:
        values = _grey(pixels)
        marked = values != 0
        if not marked.any():
            continue
        mark = mark or values.max()
        if mark not in (1, 255) or (marked != (values == mark)).any():
            found = ", ".join(f"{value:g}" for value in np.unique(np.append(values, mark))[:6].astype(float))
            raise BadAnnotation(
                f"a mask must hold only 0 and 1, or only 0 and 255, but this one's values include {found}; "
                "save the region's value as 255 and all others as 0"
            )
        yield left, top, marked


def _grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (2, 4):
        pixels = pixels[..., :-1] * (pixels[..., -1:] != 0)
    if pixels.shape[2] > 1 and (pixels != pixels[..., :1]).any():
        raise BadAnnotation("the image is in colour, but a mask holds only 0 and 1, or only 0 and 255")
    return pixels[..., 0]
