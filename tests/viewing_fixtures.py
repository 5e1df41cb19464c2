import json
import shutil
from pathlib import Path

import pytest

from specfind import Results
from specfind.cli import main
from specfind.core.identifiers import identifiers_of


@pytest.fixture(scope="session")
def result(plate, tmp_path_factory):
    """Of both stages, on the mock plate."""
    path = tmp_path_factory.mktemp("result") / "result.fits"
    assert main(["run", str(plate[0]), "-o", str(path), "--threads", "1"]) == 0
    return path


@pytest.fixture(scope="session")
def found(result):
    """The rows of each kind of candidate, in the page's order."""
    results = Results(result)
    return {"lens": results.finds("lenses"), "quasar": results.finds("quasars")}


@pytest.fixture(scope="session")
def pipeline(found, tmp_path_factory):
    """A table that calls the best quasar a star, shifts the second, and agrees on the third."""
    rows = found["quasar"][:3]
    answers = zip(rows, ("STAR", "QSO", "QSO"), rows["Z"] * (0, 1, 1) + (0, 0.3, 0), strict=True)
    lines = [",".join([*identifiers_of(row).values(), name, str(z)]) for row, name, z in answers]
    path = tmp_path_factory.mktemp("pipeline") / "pipeline.csv"
    path.write_text("\n".join(["PLATE,MJD,FIBERID,CLASS,Z", *lines]))
    return path


@pytest.fixture
def grade_file(tmp_path):
    """Writes one from (row, grade) or (row, grade, other fields)."""

    def write(grader, kind, *opinions):
        grades = [
            {"kind": kind, "id": identifiers_of(row), "grade": letter, **dict(*fields)}
            for row, letter, *fields in opinions
        ]
        path = Path(tmp_path, f"{grader}.json")
        header = {"format": "specfind-grades", "version": 1, "grader": grader}
        path.write_text(json.dumps({**header, "grades": grades}))
        return path

    return write


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("the grading page is not tested: no browser (apt-get install chromium)")
    api = pytest.importorskip("playwright.sync_api", reason="the grading page needs playwright")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)
