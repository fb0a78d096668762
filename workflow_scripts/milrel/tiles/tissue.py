"""Telling tissue from glass and from pen marks in a small picture of a slide.

Tissue is whatever is more coloured than the slide's own glass, by a fixed margin. A threshold fitted to each
slide, such as Otsu's, would lose pale tissue beside dark tissue and find tissue on a blank slide.
Masks are uint8, 0 or 255.
"""

import cv2
import numpy as np

_MIN_SATURATION = 10  # of 255, once the glass is white
_GAP = 0.2  # in tile sides: narrower gaps are closed
_SPECK = 0.05  # in tile areas: smaller pieces are dropped
_INK_FRINGE = 0.2  # in tile sides
_STROKE = 16  # in tile sides: a coloured area that is wider is a stain, not a pen's stroke
_VESSEL = 4  # in tile sides: the widest red area that the tissue around it marks as blood

# The lowest and highest hue (in half degrees), saturation and value of each colour.
Colours = tuple[tuple[tuple[int, int, int], tuple[int, int, int]], ...]
_GREEN_OR_BLUE_INK: Colours = (
    ((35, 40, 0), (97, 255, 255)),  # green to turquoise
    ((98, 90, 0), (117, 255, 255)),  # blue, stronger than a haematoxylin counterstain
    ((118, 190, 90), (124, 255, 255)),  # deep blue, purer than packed nuclei
)
_BLACK_INK: Colours = (
    ((0, 0, 0), (180, 45, 130)),  # grey to black
    ((30, 0, 0), (125, 255, 50)),  # black with a cool cast; melanin's is warm
)
_RED_INK_OR_BLOOD: Colours = (((173, 115, 90), (180, 255, 255)), ((0, 115, 90), (6, 255, 255)))


def find_tissue(rgb: np.ndarray, tile_side: float) -> np.ndarray:
    """The tissue mask of `rgb`, in which a tile is `tile_side` pixels wide."""
    hsv = cv2.cvtColor(_whiten_glass(rgb), cv2.COLOR_RGB2HSV)
    saturation = cv2.medianBlur(cv2.extractChannel(hsv, 1), 3)
    stained: np.ndarray = cv2.threshold(saturation, _MIN_SATURATION, 255, cv2.THRESH_BINARY)[1]
    stained &= ~_areas(hsv, _BLACK_INK, tile_side)
    stained &= ~_strokes(_areas(hsv, _GREEN_OR_BLUE_INK, tile_side), tile_side)
    red = _strokes(_areas(hsv, _RED_INK_OR_BLOOD, tile_side), tile_side)
    if red.any():
        stained &= ~red | _close(_drop_specks(stained & ~red, tile_side), _VESSEL * tile_side)
    return _drop_specks(_close(stained, _GAP * tile_side), tile_side)


def _whiten_glass(rgb: np.ndarray) -> np.ndarray:
    """Undo the scanner's tint. A slide that shows no glass is left as it is."""
    step = max(1, max(rgb.shape) // 128)
    sample = rgb[::step, ::step].reshape(-1, 3)
    darkest, brightest = sample.min(axis=1), sample.max(axis=1)
    # Stains absorb green most, so a tint of that kind passes for glass only when it is very faint.
    allowed_tint = np.where(sample[:, 1] == darkest, 12, 24)
    scanned = darkest < 255
    glass = sample[scanned & (darkest > 160) & (brightest - darkest <= allowed_tint)]
    if len(glass) <= 0.02 * scanned.sum():
        return rgb
    brightness = glass.sum(axis=1)
    colour = np.median(glass[brightness >= np.quantile(brightness, 0.75)], axis=0)
    return cv2.transform(rgb, np.diag(255 / colour))


def _areas(hsv: np.ndarray, colours: Colours, tile_side: float) -> np.ndarray:
    """The areas in any of `colours`, with the fringe in which they fade into their surroundings."""
    found: np.ndarray = np.zeros(hsv.shape[:2], np.uint8)
    for lowest, highest in colours:
        found |= cv2.inRange(hsv, np.array(lowest), np.array(highest))
    return cv2.dilate(cv2.medianBlur(found, 3), _square(2 * _INK_FRINGE * tile_side))


def _strokes(mask: np.ndarray, tile_side: float) -> np.ndarray:
    """The parts of `mask` that a pen could have drawn."""
    too_wide = _square(_STROKE * tile_side)
    if cv2.countNonZero(mask) < too_wide.size:
        return mask
    cores = cv2.erode(mask, too_wide, borderValue=(0,))
    # Growing back further than the erosion went takes in the rounded edge of a stained piece.
    return cv2.subtract(mask, cv2.dilate(cores, too_wide, iterations=2)) if cores.any() else mask


def _close(mask: np.ndarray, gap: float) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _square(gap))


def _square(side: float) -> np.ndarray:
    odd_side = max(3, int(side) | 1)  # an even kernel would shift the mask
    return np.ones((odd_side, odd_side), np.uint8)


def _drop_specks(mask: np.ndarray, tile_side: float) -> np.ndarray:
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # OpenCV traces pieces and holes in opposite directions, so only pieces have a negative area.
    specks = [line for line in outlines if -_SPECK * tile_side**2 < cv2.contourArea(line, oriented=True) <= 0]
    return cv2.drawContours(mask, specks, -1, (0,), cv2.FILLED)
