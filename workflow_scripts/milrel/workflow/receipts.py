"""A job's receipt: the one output that Snakemake knows of, listing the files that the job made.

Snakemake deletes the declared outputs of a job that fails or runs again. Results are not declared, so a
job that is cut short loses only the file that it was writing.
"""

import json
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path

from milrel.storage.atomic import write_json


@dataclass(frozen=True)
class Receipt:
    key: str  # the digest of the job's recipe
    sources: dict[str, str]  # the content id of each of the user's files that it read
    files: dict[str, int]  # the size of each file that it made, by its path under the results folder
    failures: dict[str, str]  # why a slide could not be done, by its id
    # Snakemake passes over a newer input whose content is the same.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    def files_are_intact(self, results: Path) -> bool:
        try:
            return all((results / name).stat().st_size == size for name, size in self.files.items())
        except FileNotFoundError:
            return False


def read_receipt(path: Path) -> Receipt | None:
    try:
        return Receipt(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
