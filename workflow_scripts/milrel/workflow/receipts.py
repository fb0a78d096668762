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
    after: dict[str, str]  # the id of the receipt of each job that it waited for
    sources: dict[str, str]  # the content id of each of the user's files that it read
    files: dict[str, int]  # the size of each file that it made, by its path under the results folder
    failures: dict[str, str]  # why a slide could not be done, by its id
    # Tells later jobs that this one ran again. Dates cannot, since copying a study resets them.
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
