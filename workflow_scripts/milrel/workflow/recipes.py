"""What each job's result depends on, besides the jobs before it. A job is redone when its recipe changes.

No recipe holds a folder's name, so a study can be moved.
"""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from milrel.features.encoders.presets import find_preset
from milrel.storage.provenance import Recipe
from milrel.study.cohort import Cohort, Slide, Study
from milrel.study.config import EncoderConfig
from milrel.training.candidates import Candidate, Design, model_design
from milrel.workflow.code_digest import PACKAGE, asset_digest, code_digest, users_code_digest
from milrel.workflow.jobs import Job, Jobs, candidate_of
from milrel.workflow.shards import part_for


def recipe(jobs: Jobs, job: Job) -> Recipe:
    study = jobs.study
    if job.rule == "verify_inputs":
        return {}
    if job.rule == "fetch_encoder":
        source = encoder_config(study, job.get("encoder")).source
        settings = {"preset": asdict(find_preset(source)), "tile_size": study.config.tiles.size}
        return {"source": source, **settings, "code": _code("features/fetch")}
    if job.rule in ("write_tables", "write_paper", "write_report"):
        return _summary_recipe(study, job.rule.removeprefix("write_"))
    cohort = study.cohorts[job.get("dataset")]
    match job.rule:
        case "gather_tiles" | "gather_labels":
            return {}
        case "gather_features":  # it looks for copies of one slide in two splits
            own = (slide for slide in cohort.slides if part_for(slide) == job.get("part"))
            return {slide.id: [slide.split, slide.fold] for slide in own}
        case "train_model":
            return training_recipe(study, candidate_of(job))
        case "score_model":
            tuning = {"seeds": sorted(study.config.seeds), "grid": sorted(study.config.training.weight_decay)}
            return scoring_recipe(study, cohort, job.get("model")) | tuning
        case "score_baseline" | "rate_model":
            module = "metrics/baselines" if job.rule == "score_baseline" else "metrics/step"
            return {"cohort": _portable(cohort), "seeds": sorted(study.config.seeds), "code": _code(module)}
    return {slide.id: slide_recipe(study, cohort, job.rule, slide) for slide in jobs.slides(job)}


def sources(jobs: Jobs, job: Job) -> dict[str, Path]:
    """The user's files that this job is the first to read."""
    if job.rule == "fetch_encoder":
        weights = encoder_config(jobs.study, job.get("encoder")).weights
        return {"weights": weights} if weights else {}
    roles = {"tile_slides": ("image", "features"), "label_tiles": ("annotation",)}.get(job.rule)
    if roles is None:
        return {}
    files = {f"{slide.id}/{role}": getattr(slide, role) for slide in jobs.slides(job) for role in roles}
    return {name: path for name, path in files.items() if path}


def slide_recipe(study: Study, cohort: Cohort, rule: str, slide: Slide) -> Recipe:
    config, settings = study.config, cohort.settings
    match rule:
        case "draw_slides":
            drawn = settings.model_dump(
                include={"synthetic": {"side"}, "classes": True, "negative_class": True}
            )
            return {**drawn, "label": slide.label, "code": _code("demo/slides")}
        case "tile_slides" if cohort.is_imported:
            code = _code("tiles/step", "features/imported")
            return {"mpp": slide.mpp, "tile_size": settings.imported_tile_size, "code": code}
        case "tile_slides":
            return {"mpp": slide.mpp, "tiles": config.tiles.model_dump(), "code": _code("tiles/step")}
        case "encode_tiles":
            return {
                "precision": config.precision,
                "tiles": config.tiles.model_dump(),
                "code": _code("features/extract"),
            }
        case "import_features":
            return {"tile_size": settings.imported_tile_size, "code": _code("features/importers/__init__")}
    return {
        "negative": cohort.is_negative(slide),
        "file_name": _file_name(slide.image or slide.features),  # one COCO file serves many slides, by name
        "regions": settings.regions and settings.regions.model_dump(),
        "labels": config.labels.model_dump(),
        "code": _code("labels/step"),
    }


def training_recipe(study: Study, candidate: Candidate) -> Recipe:
    cohort, training = study.cohorts[candidate.dataset], study.config.training
    fold = cohort.fold(candidate.fold)
    return {
        **_model_recipe(cohort, candidate.design(study), "training/step"),
        "train": {slide.id: slide.label for slide in fold.train},
        "val": {slide.id: slide.label for slide in fold.val},
        "seed": candidate.seed,
        "weight_decay": candidate.weight_decay,
        "epochs": training.epochs,
        "learning_rate": training.learning_rate,
        "precision": study.config.precision,
    }


def scoring_recipe(study: Study, cohort: Cohort, model: str) -> Recipe:
    return {
        **_model_recipe(cohort, model_design(study, cohort.name, model), "scores/step", "training/tuning"),
        "test": {slide.id: [slide.label, slide.fold] for slide in cohort.test_slides},
    }


def encoder_config(study: Study, name: str) -> EncoderConfig:
    return next(encoder for encoder in study.config.encoders if encoder.name == name)


def _model_recipe(cohort: Cohort, design: Design, *modules: str) -> Recipe:
    return {
        "architecture": design.architecture.name,
        "options": design.options,
        "own_code": users_code_digest(design.architecture.file),
        "model_code": code_digest(design.architecture.file),
        "code": _code(*modules),
        "classes": cohort.settings.classes,
        "subtyping": cohort.settings.negative_class is None,
    }


def _summary_recipe(study: Study, stage: str) -> Recipe:
    config = study.config
    return {
        "cohorts": [_portable(cohort) for cohort in study.cohorts.values()],
        "encoders": [encoder.name for encoder in config.encoders],
        "models": [model.name for model in config.models],
        "seeds": sorted(config.seeds),
        "code": _code(f"{stage}/step"),
        "assets": asset_digest(PACKAGE / stage),
    }


def _portable(cohort: Cohort) -> dict[str, Any]:
    slides = [
        (
            each.id,
            each.label,
            each.patient,
            each.split,
            each.fold,
            bool(each.annotation),
            each.partly_annotated,
        )
        for each in cohort.slides
    ]
    settings = cohort.settings.model_dump(include={"classes", "negative_class", "folds"})
    return {"name": cohort.name, **settings, "slides": slides, "excluded": cohort.excluded}


def _file_name(path: Path | None) -> str | None:
    return path.name if path else None


@cache
def _code(*modules: str) -> str:
    return code_digest(*(PACKAGE / f"{module}.py" for module in modules))
