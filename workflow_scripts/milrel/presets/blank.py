"""A study to fill in."""

from milrel.presets.download import Download, ManifestRow

MANIFEST = "slides.csv"
COLUMNS = ("slide_id", "label", "patient", "slide", "annotation")

# A mask may be a TIFF too, so the list is a start for the user to prune.
_SLIDE_PATTERNS = ("*.svs", "*.tif", "*.tiff", "*.ndpi", "*.mrxs", "*.scn", "*.bif", "*.vms", "*.czi")

CONFIG = f"""\
# Fill in {MANIFEST} and the classes below. Then `milrel check` checks the study, and `milrel run` runs it.
# Paths are relative to the file that states them.
datasets:
  mycohort:
    # One row a slide. It needs slide_id, label, and slide (or features, for files made elsewhere).
    # Optional: patient, annotation, split, mpp, partly_annotated, exclude.
    # Without a split column, milrel splits the patients 70/10/20.
    manifest: {MANIFEST}
    classes: [normal, tumor]
    negative_class: normal  # a class with no region to find; delete the line if there is none
    # regions: {{include: [Tumor], exclude: [Necrosis]}}  # needed if annotations hold several classes
    # folds: 5  # cross-validate, in place of one split

encoders: [resnet50]
models: [abmil, clam, mean_pool_ins]  # delete the line to run all twelve
seeds: [1, 2, 3, 4, 5]
training: {{epochs: 50, learning_rate: 1.0e-4, weight_decay: [1.0e-5, 1.0e-3]}}
"""


def list_slides(download: Download) -> list[ManifestRow]:
    slides = download.matching(*_SLIDE_PATTERNS)
    if not slides:
        raise download.lacks(f"a slide file ({', '.join(_SLIDE_PATTERNS)})")
    return [{"slide_id": path.stem, "slide": path} for path in slides]
