import fitsio
import pytest

import specfind
from specfind.io.inputs import expand
from specfind.pipeline.workers import plan_tasks, run_tasks
from specfind.progress import unreported


@pytest.mark.parametrize("rows", [1, 1000, 10_000])
def test_read_plate(measure, samples, rows):
    path = samples.plate_file(rows)
    assert len(measure(lambda: specfind.read(path), rows)) == rows


def test_read_plate_gzipped(measure, samples):
    path = samples.plate_file(1000, ".fits.gz")
    assert len(measure(lambda: specfind.read(path), 1000)) == 1000


@pytest.mark.parametrize(("survey", "files", "rows"), [("desi", 1, 500), ("weave", 2, 200)])
def test_read(measure, samples, survey, files, rows):
    paths = samples.survey(survey)[:files]
    assert len(measure(lambda: specfind.read(*paths), rows)) == rows


def test_read_desi_and_squeze(measure, samples):
    path, stage = samples.survey("desi")[0], specfind.stage("squeze", threads=1)
    assert measure(lambda: stage.run(specfind.read(path)), 500)["IS_QSO"].sum() > 100


def test_read_spec_files_with_plain_fitsio(measure, samples):
    paths = sorted(samples.spec_files(1000).iterdir())[:50]
    assert len(measure(lambda: [fitsio.read(path, 1) for path in paths], 50, reference=True)) == 50


@pytest.mark.parametrize("cores", [1, 2])
def test_read_spec_files_on_cores(measure, samples, cores):
    directory = str(samples.spec_files(1000))

    def read():
        outcomes = run_tasks(plan_tasks(expand(directory)), len, True, cores, unreported)
        return sum(sum(piece.outputs) for outcome in outcomes for piece in outcome.pieces)

    assert measure(read, 1000) == 1000
