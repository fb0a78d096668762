"""Steps that close a stage. They fail if any slide did, so that none drops out unseen."""

from pathlib import Path

from milrel.errors import InputError
from milrel.study.cohort import Slide
from milrel.workflow.context import Context


def gather_tiles(context: Context) -> list[Path]:
    _require_every_slide(context)
    return []


def gather_labels(context: Context) -> list[Path]:
    from milrel.labels.region import require_one_class

    _require_every_slide(context)
    require_one_class(context.cohort)
    return []


def gather_features(context: Context) -> list[Path]:
    _require_every_slide(context)
    if context.cohort.is_imported:
        _require_one_encoder(context)
    _require_no_copy_across_splits(context)
    return []


def _require_every_slide(context: Context) -> None:
    if failures := context.earlier_failures:
        lines = [f"slide {slide} of {context.cohort.name}: {why}" for slide, why in sorted(failures.items())]
        advice = "Mend these slides, or give a reason in the manifest's `exclude` column, and run again."
        raise InputError("\n".join([*lines, advice]))


def _require_one_encoder(context: Context) -> None:
    from milrel.features.imported import mixed_features
    from milrel.features.importers import feature_signature

    files = [slide.features for slide in context.cohort.slides if slide.features]
    if problems := list(mixed_features({file: feature_signature(file) for file in files})):
        raise InputError("\n".join(problems))


def _require_no_copy_across_splits(context: Context) -> None:
    """The manifest cannot show that two files are copies. Tiling has read them all, so here it is known."""
    first_with: dict[str, Slide] = {}
    for slide in context.cohort.slides:
        file = slide.features or slide.image
        if file and (content := context.contents.recall(file)):
            first = first_with.setdefault(content, slide)
            if (first.split, first.fold) != (slide.split, slide.fold):
                raise InputError(
                    f"{file} (slide {slide.id}) is a copy of {first.features or first.image} "
                    f"(slide {first.id}), which is in another split; exclude one of them"
                )
