"""Tiled TIFFs are decoded without OpenSlide, and must come out exactly as it gives them."""

import io

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from milrel.errors import InputError
from milrel.slides import openslide_file, segments
from milrel.slides.opening import open_slide
from milrel.slides.pixels import whiten_black_areas
from milrel.slides.tiff_pages import PageDecoder
from support.slides import corners_in, noise, read_tiles_at, replace_tile

SIZES = [(803, 601), (401, 300), (100, 75)]
APERIO = {"description": "Aperio Image Library v12\n803x601|MPP = 0.25"}
JPEG = {"compression": "jpeg"}
RGB_JPEG = JPEG | {"compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)}
JPEG_2000 = {"compressionargs": {"level": 25, "codecformat": imagecodecs.JPEG2K.CODEC.J2K}}
KINDS = {
    "jpeg 4:2:0": JPEG,
    "jpeg 4:2:2": JPEG | {"subsampling": (2, 1)},
    "aperio rgb jpeg": APERIO | RGB_JPEG,
    "aperio jpeg 2000": APERIO | JPEG_2000 | {"compression": 33005},
    "uncompressed": {},
    "lzw with a predictor": {"compression": "lzw", "predictor": True},
    "deflate": {"compression": "zlib"},
    "a plane per colour": {"compression": "zlib", "planarconfig": "separate"},
}


def write(path, sizes=SIZES, tile=(48, 64), **options):
    with tifffile.TiffWriter(path) as tiff:
        for level, size in enumerate(sizes):
            pixels = noise(*size, seed=level)
            pixels[:20, :70] = 255
            if options.get("planarconfig") == "separate":
                pixels = pixels.transpose(2, 0, 1)
            tiff.write(
                pixels, photometric="rgb", tile=tile, subfiletype=min(level, 1), metadata=None, **options
            )
    return path


@pytest.fixture
def handed_over(monkeypatch):
    """The regions that milrel has asked OpenSlide for."""
    regions, read = [], openslide_file.read_region
    monkeypatch.setattr(openslide_file, "read_region", lambda *call: regions.append(call[1:]) or read(*call))
    return regions


def assert_as_openslide(path, count=40, longest=150):
    """Seeded regions of every level: on its pixels and between them, across tiles and beyond the edge."""
    random = np.random.default_rng(0)
    with open_slide(path) as ours, openslide.OpenSlide(path) as theirs:
        for number in range(count):
            level = number % theirs.level_count
            corner = tuple(random.integers(0, theirs.dimensions).tolist())
            size = tuple(random.integers(1, longest, 2).tolist())
            premultiplied = np.zeros((size[1], size[0], 4), np.uint8)
            address = np.ctypeslib.as_ctypes(premultiplied.view(np.uint32).ravel())
            openslide.lowlevel._read_region(theirs._osr, address, *corner, level, *size)
            expected = np.minimum(premultiplied[..., 2::-1] + (255 - premultiplied[..., 3:].astype(int)), 255)
            whiten_black_areas(expected := np.ascontiguousarray(expected, np.uint8))
            assert np.array_equal(ours.read(corner, level, size), expected), (corner, level, size)


@pytest.mark.parametrize("kind", KINDS)
def test_pixels_are_openslides(tmp_path, handed_over, kind):
    assert_as_openslide(write(tmp_path / "s.tif", **KINDS[kind]), count=150)
    assert not handed_over


def test_the_slightest_offsets_within_a_pixel_are_openslides(tmp_path, handed_over):
    assert_as_openslide(write(tmp_path / "s.tif", [(20_001, 64), (10_000, 32)]), count=1500, longest=40)
    assert not handed_over


@pytest.mark.parametrize("name", ["cmu-1-small-region.svs", "tcga-cr-7395-01a-01-ts1.svs"])
def test_real_slides_have_openslides_pixels(shared, handed_over, name):
    assert_as_openslide(shared / "data/slides" / name, longest=520)
    assert not handed_over


def test_shared_tables_and_unmarked_rgb_jpegs(tmp_path, handed_over):
    """As Aperio stores them. Decoders take three components called 1, 2 and 3 for YCbCr."""
    whole, tables, tile = io.BytesIO(), io.BytesIO(), io.BytesIO()
    picture = Image.fromarray(noise(64, 64))
    for streamtype, file in enumerate((whole, tables, tile)):
        picture.save(file, "JPEG", keep_rgb=True, streamtype=streamtype)
    bare = b"\xff\xd8" + tile.getvalue()[tile.getvalue().index(b"\xff\xc0") :]
    bare = bare.replace(b"R\x11\0G\x11\0B\x11", b"\1\x11\0\2\x11\0\3\x11", 1).replace(
        b"\3R\0G\0B\0", b"\3\1\0\2\0\3\0", 1
    )
    assert b"\1\x11\0\2" in bare
    tifffile.imwrite(
        tmp_path / "s.svs",
        iter([bare] * 4),
        shape=(128, 128, 3),
        dtype=np.uint8,
        tile=(64, 64),
        jpegtables=tables.getvalue(),
        metadata=None,
        **APERIO | RGB_JPEG,
    )
    with open_slide(tmp_path / "s.svs") as slide:
        assert np.array_equal(slide.read((64, 64), 0, (64, 64)), Image.open(whole))
    assert not handed_over


def test_philips_levels_are_cut_to_the_size_that_their_spacing_gives(tmp_path, handed_over):
    def attribute(name, kind, *objects):
        listed = "".join(f'<DataObject ObjectType="{kind}">{each}</DataObject>' for each in objects)
        return f'<Attribute Name="{name}"><Array>{listed}</Array></Attribute>'

    spacings = [
        f'<Attribute Name="DICOM_PIXEL_SPACING">"{mm}" "{mm}"</Attribute>' for mm in (0.00025, 0.0005, 0.001)
    ]
    scan = '<Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>'
    scan += attribute("PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE", "PixelDataRepresentation", *spacings)
    scans = attribute("PIM_DP_SCANNED_IMAGES", "DPScannedImage", scan)
    description = f'<DataObject ObjectType="DPUfsImport">{scans}</DataObject>'
    sizes = [(576, 320), (320, 192), (192, 128)]
    path = write(
        tmp_path / "s.tif", sizes, tile=(64, 64), software="Philips DP v1.0", description=description, **JPEG
    )
    assert openslide.OpenSlide(path).level_dimensions == ((576, 320), (288, 160), (144, 80))
    assert_as_openslide(path, count=150)
    assert not handed_over


@pytest.mark.parametrize("vendor", [{}, APERIO])
@pytest.mark.parametrize("level", [0, 1])
def test_missing_tiles_are_drawn_by_openslide(tmp_path, handed_over, vendor, level):
    path = write(tmp_path / "s.tif", **vendor, **JPEG)
    replace_tile(path, 31, lambda data: b"", level)
    assert_as_openslide(path, count=150)
    assert 0 < len(handed_over) < 150


@pytest.mark.parametrize(
    "options",
    [
        APERIO | JPEG_2000 | {"compression": 33003},
        {"extratags": [(274, "H", 1, 3, False)]},  # upside down
        JPEG | {"planarconfig": "separate"},
    ],
)
def test_other_cases_are_left_to_openslide(tmp_path, handed_over, options):
    assert_as_openslide(write(tmp_path / "s.tif", **options), count=10)
    assert len(handed_over) == 10


def test_a_jpeg_that_contradicts_aperios_tags_is_left_to_openslide(tmp_path, handed_over):
    path = write(tmp_path / "s.svs", SIZES[2:], **KINDS["aperio rgb jpeg"])
    replace_tile(path, 3, lambda data: imagecodecs.jpeg8_encode(noise(64, 48)))
    assert_as_openslide(path)
    assert handed_over


def test_a_jpeg_too_large_for_its_place_is_not_decoded_even_after_sound_ones(tmp_path):
    path = write(tmp_path / "s.tif", SIZES[2:], **JPEG)
    replace_tile(path, 1, lambda data: imagecodecs.jpeg8_encode(noise(640, 480)))
    with tifffile.TiffFile(path) as tiff:
        decoder = PageDecoder(tiff.pages[0])
        assert decoder.decode(0)[0].shape == (48, 64, 3)
        with pytest.raises(ValueError, match="640 x 480 px is too large"):
            decoder.decode(1)


@pytest.mark.parametrize("kind", ["jpeg 4:2:0", "aperio rgb jpeg", "aperio jpeg 2000", "deflate"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data[:-300] + data[-2:],
    ],
    ids=["cut short", "zeroed", "a piece lost"],
)
def test_a_damaged_tile_is_refused_and_never_filled_in(tmp_path, kind, damage):
    path = write(tmp_path / "s.tif", SIZES[1:2], tile=(128, 128), **KINDS[kind])
    replace_tile(path, 1, damage)
    with open_slide(path) as slide:
        with pytest.raises(InputError, match=r"s\.tif: cannot be read at x=128, y=0, level 0"):
            slide.read((128, 0), 0, (128, 128))
        assert slide.read((0, 0), 0, (128, 128)).std() > 20


@pytest.fixture
def decoded(monkeypatch):
    numbers, decode = [], PageDecoder.decode
    monkeypatch.setattr(
        PageDecoder, "decode", lambda page, n, **how: numbers.append(n) or decode(page, n, **how)
    )
    return numbers


@pytest.mark.parametrize("shape", [(1, 8, 3), (8, 1, 3), (8, 5, 3)])
def test_a_segment_too_small_for_its_place_is_refused(shape):
    picture = segments.Segments((16, 8), (8, 8), lambda number: np.zeros(shape, np.uint8), columns=2)
    with pytest.raises(ValueError, match="smaller than its place"):
        picture.read((0, 0), (16, 8))


def test_threads_decode_each_stored_tile_once(tmp_path, decoded):
    path = write(tmp_path / "s.tif", [(2048, 1024)], tile=(240, 240))
    read_tiles_at(path, sorted(corners_in((0, 0, 2048, 1024), 512)), side=512)
    assert sorted(decoded) == list(range(9 * 5))


def test_stored_tiles_that_are_never_used_up_are_forgotten(tmp_path, monkeypatch, decoded):
    monkeypatch.setattr(segments, "CACHE_BYTES", 0)
    with open_slide(write(tmp_path / "s.tif", [(4096, 512)], tile=(512, 16))) as slide:
        for x in (0, 0, *range(16, 4096, 16), 0):
            slide.read((x, 0), 0, (1, 1))
    assert decoded == [*range(256), 0]
