"""The step that trains one candidate: a model, a seed, a weight decay and a fold."""

from dataclasses import asdict
from pathlib import Path

import torch

from milrel.hardware.compute import Compute
from milrel.hardware.device import open_device
from milrel.models.base import Task
from milrel.models.build import build_model, try_model
from milrel.progress import progress_bar
from milrel.storage.features import feature_width
from milrel.storage.provenance import Recipe
from milrel.storage.weights import write_weights
from milrel.study.cohort import Study
from milrel.training.bags import Bags, gpu_bytes_wanted
from milrel.training.candidates import Candidate
from milrel.training.trainer import TrainingSet, train


def train_candidate(study: Study, candidate: Candidate, compute: Compute, recipe: Recipe) -> Path:
    cohort, settings = study.cohorts[candidate.dataset], study.config.training
    fold = cohort.fold(candidate.fold)
    slides = fold.train + fold.val
    files = [study.layout.dataset(cohort.name).features(candidate.encoder, slide.id) for slide in slides]
    task = Task(feature_width(files[0]), len(cohort.settings.classes), cohort.settings.negative_class is None)
    architecture, options = candidate.design(study)
    try_model(architecture, task, options)
    resident = torch.bfloat16 if compute.precision == "auto" else torch.float32
    with (
        open_device(compute, gpu_bytes_wanted(files, resident)) as device,
        progress_bar(str(candidate), settings.epochs * len(fold.train), "bag") as progress,
    ):
        labels = [cohort.class_index(slide) for slide in slides]
        indices = range(len(slides))
        trained = train(
            lambda: build_model(architecture, task, options),
            TrainingSet(Bags(files, device), labels, indices[: len(fold.train)], indices[len(fold.train) :]),
            device,
            seed=candidate.seed,
            epochs=settings.epochs,
            learning_rate=settings.learning_rate,
            weight_decay=candidate.weight_decay,
            on_step=progress.update,
        )
    return write_weights(
        candidate.weights(study),
        {name: value.contiguous().numpy() for name, value in trained.weights.items()},
        recipe,
        task=asdict(task),
        best=trained.best._asdict(),
        curve=trained.curve,
        **device.describe(),
    )
