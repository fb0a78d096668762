"""Steps that close a stage. They fail if any slide did, so that none drops out unseen."""

from collections import defaultdict
from pathlib import Path

from milrel.errors import InputError
from milrel.workflow.context import Context


def gather_tiles(context: Context) -> list[Path]:
    _require_every_slide(context, "tile_slides")
    return []


def gather_labels(context: Context) -> list[Path]:
    from milrel.labels.region import require_one_class

    _require_every_slide(context, "label_tiles")
    require_one_class(context.cohort)
    return []


def gather_features(context: Context) -> list[Path]:
    _require_every_slide(context, "encode_tiles", "import_features")
    if context.cohort.is_imported:
        _require_one_encoder(context)
    return []


def _require_every_slide(context: Context, *rules: str) -> None:
    if failures := context.failures_of(*rules):
        lines = [f"slide {slide} of {context.cohort.name}: {why}" for slide, why in sorted(failures.items())]
        advice = "Mend these slides, or give a reason in the manifest's `exclude` column, and run again."
        raise InputError("\n".join([*lines, advice]))


def _require_one_encoder(context: Context) -> None:
    from milrel.features.importers import feature_signature

    by_signature = defaultdict(list)
    for slide in context.cohort.slides:
        if slide.features:
            by_signature[feature_signature(slide.features)].append(slide.features)
    if (
        len({each.width for each in by_signature}) > 1
        or len({each.encoder for each in by_signature} - {None}) > 1
    ):
        kinds = [f"{len(files)} like {files[0]} ({signature})" for signature, files in by_signature.items()]
        raise InputError(
            f"the feature files of {context.cohort.name} mix widths or encoders: {'; '.join(kinds)}"
        )
