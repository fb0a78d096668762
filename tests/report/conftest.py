import pytest

from milrel.report.step import write_report
from support.reports import build_pictured_study


@pytest.fixture(scope="session")
def pictured(tmp_path_factory):
    """A study, and the files of its report."""
    study = build_pictured_study(tmp_path_factory.mktemp("pictured"))
    return study, write_report(study, 2)
