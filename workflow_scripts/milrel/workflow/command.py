"""The Snakemake command line behind `milrel run`."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from milrel.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package. In a checkout it is at the top.
WORKFLOW_FOLDER = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
_SETS_CORES = ("--profile", "--executor", "-e", "--jobs", "-j")


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """`--profile NAME` also finds milrel's own profiles, unless the study has a folder of that name."""
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--profile=") else [word])
    ]
    for index, word in enumerate(words[1:], start=1):
        shipped = WORKFLOW_FOLDER / "profiles" / word
        if words[index - 1] == "--profile" and not Path(word).exists() and shipped.is_dir():
            if word == "slurm" and find_spec("snakemake_executor_plugin_slurm") is None:
                raise InputError(
                    "--profile slurm needs a plugin: pip install snakemake-executor-plugin-slurm"
                )
            words[index] = str(shipped)
    # First, so that the user's own --cores wins. A profile or a cluster has its own idea of cores.
    has_cores = "SNAKEMAKE_PROFILE" in os.environ or any(word.startswith(_SETS_CORES) for word in words)
    cores = [] if has_cores else ["--cores", "all"]
    return [
        sys.executable,
        "-P",
        "-m",
        "snakemake",
        *cores,
        "--snakefile",
        str(WORKFLOW_FOLDER / "Snakefile"),
        *words,
    ]
