import pytest

from support.annotations import OUTLINE_FORMATS


@pytest.fixture(params=OUTLINE_FORMATS)
def draw(request, tmp_path):
    """Saves a drawing in each outline format in turn, and gives the file."""
    suffix, write = OUTLINE_FORMATS[request.param]
    return lambda *drawing: write(tmp_path / f"drawing{suffix}", drawing)
