"""The jobs of a study, by rule and wildcards, and where each one's records lie."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from milrel.storage.layout import RECEIPTS
from milrel.study.cohort import Slide, Study
from milrel.study.config import FLOOR, YARDSTICK
from milrel.training.candidates import Candidate, candidates
from milrel.workflow.shards import part_of, shard_cohort

WILDCARDS = {
    "verify_inputs": ("batch",),
    "draw_slides": ("dataset", "shard"),
    "tile_slides": ("dataset", "shard"),
    "gather_tiles": ("dataset", "part"),
    "fetch_encoder": ("encoder",),
    "encode_tiles": ("dataset", "encoder", "shard"),
    "import_features": ("dataset", "encoder", "shard"),
    "gather_features": ("dataset", "encoder", "part"),
    "label_tiles": ("dataset", "shard"),
    "gather_labels": ("dataset", "part"),
    "train_model": Candidate._fields,
    "score_model": ("dataset", "encoder", "model"),
    "score_baseline": ("dataset", "encoder", "model"),
    "rate_model": ("dataset", "encoder", "model"),
    "write_tables": (),
    "write_paper": (),
    "write_report": (),
}
BASELINES = (FLOOR, YARDSTICK)


class Job(NamedTuple):
    rule: str
    values: tuple[str, ...] = ()  # of the rule's wildcards

    @classmethod
    def of(cls, rule: str, wildcards: Mapping[str, object]) -> "Job":
        return cls(rule, tuple(str(wildcards[name]) for name in WILDCARDS[rule]))

    @classmethod
    def of_receipt(cls, path: str) -> "Job":
        rule, *values = path.rpartition(f"{RECEIPTS}/")[2].removesuffix(".json").split("/")
        return cls(rule, tuple(values))

    @property
    def name(self) -> str:
        return "/".join((self.rule, *self.values))

    @property
    def wildcards(self) -> dict[str, str]:
        return dict(zip(WILDCARDS[self.rule], self.values, strict=True))

    def get(self, wildcard: str) -> str:
        return self.wildcards[wildcard]


class Needs(NamedTuple):
    """What a rule's jobs wait for."""

    rules: tuple[str, ...]
    fixed: dict[str, str]  # wildcards that those jobs must have


def candidate_of(job: Job) -> Candidate:
    dataset, encoder, model, seed, weight_decay, fold = job.values
    return Candidate(dataset, encoder, model, int(seed), float(weight_decay), int(fold))


class Jobs:
    def __init__(self, study: Study, needs: dict[str, Needs]) -> None:
        self.study = study
        self.needs = needs  # by rule, as the rules' `input` declares them

    @cached_property
    def shards(self) -> dict[str, dict[str, tuple[Slide, ...]]]:
        most = self.study.config.slides_per_job
        return {name: shard_cohort(cohort, most) for name, cohort in self.study.cohorts.items()}

    def slides(self, job: Job) -> tuple[Slide, ...]:
        return self.shards[job.get("dataset")][job.get("shard")]

    def receipt(self, job: Job) -> Path:
        return self.study.layout.root / RECEIPTS / f"{job.name}.json"

    def before(self, job: Job) -> list[Job]:
        rules, fixed = self.needs.get(job.rule, Needs((), {}))
        return [each for rule in rules for each in self.select(rule, job.wildcards | fixed)]

    def select(self, rule: str, where: Mapping[str, str] | None = None) -> list[Job]:
        """The rule's jobs that agree with `where` on the wildcards that they have."""
        where = where or {}
        datasets = [where["dataset"]] if "dataset" in where else list(self.study.cohorts)
        found = (
            Job.of(rule, wildcards)
            for dataset in datasets
            for encoder in self.study.encoders(dataset)
            if self._applies(rule, dataset) and where.get("encoder", encoder) == encoder
            for wildcards in self._wildcards(rule, dataset, encoder, where)
        )
        return list(dict.fromkeys(found))

    def _applies(self, rule: str, dataset: str) -> bool:
        cohort = self.study.cohorts[dataset]
        if rule == "draw_slides":
            return cohort.settings.synthetic is not None
        if rule in ("fetch_encoder", "encode_tiles", "import_features"):
            return cohort.is_imported == (rule == "import_features")
        return True

    def _wildcards(self, rule: str, dataset: str, encoder: str, where: Mapping[str, str]) -> list[dict]:
        known = {"dataset": dataset, "encoder": encoder}
        if "model" not in WILDCARDS[rule]:
            shards = [{"shard": shard, "part": part_of(shard)} for shard in self.shards[dataset]]
            return [known | each for each in shards if all(where.get(k, v) == v for k, v in each.items())]
        models = tuple(entry.name for entry in self.study.config.models)
        names = {"score_baseline": BASELINES, "rate_model": models + BASELINES}.get(rule, models)
        chosen = [name for name in names if where.get("model", name) == name]
        if rule == "train_model":
            return [
                each._asdict() for name in chosen for each in candidates(self.study, dataset, encoder, name)
            ]
        return [known | {"model": name} for name in chosen]
