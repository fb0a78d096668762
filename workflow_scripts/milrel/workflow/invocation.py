"""What the user asked of Snakemake: the only module that reads its settings."""

import shlex
import sys
from pathlib import Path
from typing import Any

from snakemake.settings.enums import RerunTrigger
from snakemake.settings.types import DAGSettings, DeploymentMethod

from milrel.errors import InputError

# Forcing a named target forces the rule that does its work.
_RULES_OF_TARGET = {
    "tiles": {"tile_slides"},
    "features": {"encode_tiles", "import_features"},
    "labels": {"label_tiles"},
    "train": {"train_model"},
    "metrics": {"score_baseline", "rate_model"},
    "paper": {"write_paper"},
    "report": {"write_report"},
}


class Invocation:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def _dag(self) -> DAGSettings:
        """Snakemake sets this after reading the Snakefile, so only input functions and hooks can use it."""
        return self._workflow.dag_settings

    def leave_staleness_to_receipts(self) -> None:
        # Snakemake's other triggers would redo a study for a comment in an environment file,
        # or for a run without --use-conda.
        self._dag.rerun_triggers = frozenset({RerunTrigger.MTIME})
        self._dag.force_incomplete = True

    @property
    def is_main(self) -> bool:
        """False in the Snakemake that a cluster starts around each job."""
        return self._workflow.is_main_process

    @property
    def config_file(self) -> Path:
        """Read by milrel and not by Snakemake, which would merge it into the demo's."""
        files = self._workflow.config_settings.configfiles
        if len(files) > 1:
            raise InputError(f"{', '.join(map(str, files))}: give one config file, not {len(files)}")
        return Path(files[0] if files else "config.yaml")

    @property
    def overrides(self) -> dict[str, Any]:
        return dict(self._workflow.config_settings.config or {})

    @property
    def targets(self) -> set[str]:
        return {str(target) for target in self._dag.targets} or {"all"}

    @property
    def stops_early(self) -> bool:
        return bool(self._dag.until or self._dag.omit_from)

    @property
    def forces_everything(self) -> bool:
        return self._dag.forceall

    @property
    def forced(self) -> set[str]:
        """Rules, and paths of receipts."""
        named = {str(each) for each in self._dag.forcerun} | (
            self.targets if self._dag.forcetargets else set()
        )
        return named.union(*(_RULES_OF_TARGET.get(name, ()) for name in named))

    @property
    def is_on_cluster(self) -> bool:
        """A node knows at once. The submitting process knows only once the Snakefile has been read."""
        return self._workflow.remote_exec or self._workflow.non_local_exec

    @property
    def python(self) -> str:
        """The shell words that start a job's interpreter. Outside conda it is this one."""
        if DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method:
            # Not by the PATH, where a venv can come first. -I hides the user's own packages.
            return '"$CONDA_PREFIX/bin/python" -I'
        return shlex.join([sys.executable, "-P"])
