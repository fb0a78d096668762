"""The study as it was when the run began. Jobs read this, so editing the config disturbs no run."""

from pathlib import Path

from pydantic import BaseModel

from milrel.storage.atomic import write_text
from milrel.study.cohort import Study
from milrel.workflow.jobs import Job, Needs


class Snapshot(BaseModel):
    study: Study
    needs: dict[str, Needs]
    forced: frozenset[str] = frozenset()  # rules and single jobs that must recompute, even what is current

    def is_forced(self, job: Job) -> bool:
        return not self.forced.isdisjoint((job.rule, job.name))

    def write(self) -> None:
        write_text(self.study.layout.snapshot, self.model_dump_json())


def read_snapshot(path: Path) -> Snapshot:
    return Snapshot.model_validate_json(path.read_bytes())
