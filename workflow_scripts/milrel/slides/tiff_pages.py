"""Decoding the tiles or strips of one page of a TIFF, without the GIL and without a shared file position."""

import os
from functools import lru_cache, partial

import cv2
import numpy as np
import simplejpeg
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffFrame, TiffPage

_START, _START_OF_SCAN = b"\xff\xd8", b"\xff\xda"
# Aperio's JPEGs are RGB, and only the TIFF says so. Adobe's marker tells the decoder: 0 is RGB, 1 is YCbCr.
_ADOBE_MARKER = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0"
_BLOCK, _BLOCKS_KEPT = 2**18, 64


class PageDecoder:
    def __init__(self, page: TiffPage | TiffFrame) -> None:
        layout = page.keyframe
        assert layout is not None
        self._page = layout
        self._file = page.parent.filehandle.fileno()
        # Neighbouring tiles come in one read, as after each a thread may have to wait for the GIL.
        self._block_at = lru_cache(_BLOCKS_KEPT)(partial(os.pread, self._file, _BLOCK))
        self._file_size = page.parent.filehandle.size
        self._offsets, self._lengths = page.dataoffsets, page.databytecounts
        self.size = layout.imagewidth, layout.imagelength
        self.segment_size = (
            (layout.tilewidth, layout.tilelength)
            if layout.is_tiled
            else (layout.imagewidth, min(layout.rowsperstrip, layout.imagelength))
        )
        self.columns = -(-self.size[0] // self.segment_size[0])
        self._count = self.columns * -(-self.size[1] // self.segment_size[1])
        self._planes = layout.samplesperpixel if layout.planarconfig == PLANARCONFIG.SEPARATE else 1
        if not len(self._offsets) == len(self._lengths) == self._count * self._planes:
            raise ValueError("the list of its tiles or strips does not match its size")
        self._is_plain_jpeg = layout.compression == COMPRESSION.JPEG and layout.bitspersample == 8
        self._samples = layout.samplesperpixel // self._planes
        is_ycbcr = layout.photometric == PHOTOMETRIC.YCBCR
        self._tagged_colours = "YCbCr" if is_ycbcr else "RGB"
        self._jpeg_head = _START + _ADOBE_MARKER + bytes([is_ycbcr]) + (page.jpegtables or b"")[2:-2]
        self._approved_header: tuple[bytes, ...] = ()  # the last one that passed every check
        self._decode_other = layout.decode  # made on first use, which threads must not race for

    def decode(self, number: int, as_tagged: bool = False) -> list[np.ndarray]:
        """The (height, width, samples) planes of a segment: none if the file leaves it out.

        A JPEG may know its colours better than the TIFF around it. With `as_tagged` that is an error.
        """
        if 0 in self._lengths[number :: self._count]:
            return []
        return [
            self._decode_plane(index, as_tagged) for index in range(number, len(self._offsets), self._count)
        ]

    def _decode_plane(self, index: int, as_tagged: bool) -> np.ndarray:
        offset, length = self._offsets[index], self._lengths[index]
        if offset + length > self._file_size:
            raise ValueError("the file is cut short")
        if (start := offset % _BLOCK) + length <= _BLOCK:
            data = self._block_at(offset - start)[start : start + length]
        else:
            data = os.pread(self._file, length, offset)
        if self._is_plain_jpeg and self._samples in (1, 3):
            return self._decode_jpeg(data, as_tagged)
        pixels = self._decode_other(data, index, jpegtables=self._page.jpegtables)[0]
        assert pixels is not None
        return pixels[0]

    def _decode_jpeg(self, data: bytes, as_tagged: bool) -> np.ndarray:
        """simplejpeg refuses corrupt data, as OpenSlide does. The other bindings fill it with grey."""
        stream = self._jpeg_head + memoryview(data)[2:]
        # Tiles share a header, so one check serves them all.
        if not data.startswith(self._approved_header):
            self._check_header(data, stream, as_tagged)
        return simplejpeg.decode_jpeg(stream, "RGB" if self._samples == 3 else "GRAY")

    def _check_header(self, data: bytes, stream: bytes, as_tagged: bool) -> None:
        if not data.startswith(_START):
            raise ValueError("not a JPEG")
        height, width, colours, _ = simplejpeg.decode_jpeg_header(stream)
        if width > self.segment_size[0] or height > max(self.segment_size[1], self._page.rowsperstrip):
            raise ValueError(f"a JPEG of {width} x {height} px is too large for its place")
        if colours == self._tagged_colours:
            self._approved_header = (data[: data.rindex(_START_OF_SCAN) + 2],)
        elif as_tagged:
            raise ValueError(f"a JPEG is {colours}, but is tagged {self._tagged_colours}")


def interleave(planes: list[np.ndarray]) -> np.ndarray:
    if len(planes) == 1:
        return planes[0]
    if len({plane.shape for plane in planes}) > 1:
        raise ValueError("its channels differ in size")
    return cv2.merge(planes)
