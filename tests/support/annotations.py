"""Writers of every annotation format. A drawing is a list of (class name, ring of x, y points)."""

import json
from xml.sax.saxutils import quoteattr

import numpy as np
import shapely
from PIL import Image

from milrel.labels.region import slide_region
from milrel.storage.tiles import Tiles
from milrel.study.cohort import Cohort, Slide
from milrel.study.config import DatasetConfig, Regions

SLIDE_SIZE = (4096, 2048)
REGIONS = Regions(include=("tumor",), exclude=("stroma",), ignore=("note",))


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def grid(width, height, side):
    return np.mgrid[0:width:side, 0:height:side].reshape(2, -1).T


def slide_of(annotation, label="tumor", id="s", **fields):
    return Slide(id=id, label=label, patient=id, split="test", annotation=annotation, **fields)


def cohort_of(*slides, regions=REGIONS):
    settings = DatasetConfig(classes=("normal", "tumor"), negative_class="normal", regions=regions)
    return Cohort(name="study", settings=settings, slides=slides)


def region_of(path, regions=REGIONS, size=SLIDE_SIZE, origin=(0, 0), **slide_fields):
    slide = slide_of(path, **slide_fields)
    tiles = Tiles(np.empty((0, 2), np.int64), 256, 256, 0.5, size, origin)
    region = slide_region(cohort_of(slide, regions=regions), slide, tiles)
    assert region.is_valid
    return region


def _write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def write_json(path, value):
    return _write(path, json.dumps(value, indent=1, ensure_ascii=False))


def write_asap(path, drawing, kind="Polygon"):
    lines = ['<?xml version="1.0"?>', "<ASAP_Annotations>", "<Annotations>"]
    for name, ring in drawing:
        lines += [
            f'<Annotation Name="drawn" Type="{kind}" PartOfGroup={quoteattr(name)}><Coordinates>',
            *(f'<Coordinate Order="{order}" X="{x}" Y="{y}"/>' for order, (x, y) in enumerate(ring)),
            "</Coordinates></Annotation>",
        ]
    return _write(path, "\n".join([*lines, "</Annotations>", "</ASAP_Annotations>", ""]))


def imagescope_region(ring, kind=0, negative=0, text=""):
    vertices = "\n".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in ring)
    attributes = f'Id="1" Type="{kind}" Text="{text}" NegativeROA="{negative}"'
    return f"<Region {attributes}><Vertices>\n{vertices}\n</Vertices></Region>"


def write_imagescope_layers(path, layers):
    """`layers` is a list of (name, regions as XML)."""
    body = "".join(
        f'<Annotation Id="{id}" Name={quoteattr(name)}><Regions>{"".join(regions)}</Regions></Annotation>\n'
        for id, (name, regions) in enumerate(layers, 1)
    )
    return _write(path, f"<Annotations>\n{body}</Annotations>\n")


def write_imagescope(path, drawing):
    return write_imagescope_layers(path, [(name, [imagescope_region(ring)]) for name, ring in drawing])


def polygon(*rings):
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]}


def feature(name, geometry, **properties):
    if name:
        properties["classification"] = {"name": name}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write_geojson(path, drawing):
    features = [feature(name, polygon(ring)) for name, ring in drawing]
    return write_json(path, {"type": "FeatureCollection", "features": features})


def coco(drawings, size=SLIDE_SIZE):
    """`drawings` holds a drawing for each file name. Segmentations are flat, as in CATCH."""
    names = sorted({name for drawing in drawings.values() for name, _ in drawing})
    return {
        "images": [
            {"id": id, "file_name": file_name, "width": size[0], "height": size[1]}
            for id, file_name in enumerate(drawings)
        ],
        "categories": [{"id": id, "name": name} for id, name in enumerate(names)],
        "annotations": [
            {"image_id": id, "category_id": names.index(name), "segmentation": np.ravel(ring).tolist()}
            for id, drawing in enumerate(drawings.values())
            for name, ring in drawing
        ],
    }


def write_coco(path, drawing):
    return write_json(path, coco({"other.svs": [("tumor", box(0, 0, 9, 9))], "s.svs": drawing}))


def rasterise(region, downsample, size=SLIDE_SIZE):
    """True where the centre of a pixel lies in `region`."""
    y, x = (np.mgrid[: size[1] // downsample, : size[0] // downsample] + 0.5) * downsample
    return shapely.contains_xy(region, x, y)


def write_png(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


# The suffix and writer of each format that holds outlines.
OUTLINE_FORMATS = {
    "asap": (".xml", write_asap),
    "imagescope": (".xml", write_imagescope),
    "geojson": (".geojson", write_geojson),
    "coco": (".json", write_coco),
}
