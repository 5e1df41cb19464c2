"""Each format, through `specfind.read`."""

import fitsio
import pytest
from samples import SIZES

import specfind
from specfind.batch.workers import plan_tasks, run_tasks
from specfind.core.progress import unreported
from specfind.io.inputs import expand

FORMATS = {
    "plate": lambda samples, rows: [samples.plate_file(rows)],
    "plate_gzipped": lambda samples, rows: [samples.plate_file(rows, gzipped=True)],
    "spec": lambda samples, rows: [samples.spec_files(rows)],
    "spspec": lambda samples, rows: [samples.spspec_files(rows)],
    "desi": lambda samples, rows: samples.desi(rows)[:1],
    "weave": lambda samples, rows: samples.weave(rows),
}


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("name", FORMATS)
def test_read(measure, samples, name, rows):
    paths = FORMATS[name](samples, rows)
    assert measure(lambda: len(specfind.read(*paths)), rows) == rows


def test_read_desi_and_squeze(measure, samples):
    path, stage = samples.desi(500)[0], specfind.stage("squeze", threads=1)
    assert measure(lambda: stage.run(specfind.read(path)), 500)["IS_QSO"].sum() > 100


def test_read_spec_files_with_plain_fitsio(measure, samples):
    paths = sorted(samples.spec_files(1000).iterdir())[:50]
    assert len(measure(lambda: [fitsio.read(path, 1) for path in paths], 50, reference=True)) == 50


def counted(batches, inputs, one_file):
    return sum(map(len, batches))


@pytest.mark.parametrize("cores", [1, 2])
def test_read_spec_files_on_cores(measure, samples, cores):
    directory = str(samples.spec_files(1000))

    def read():
        results = run_tasks(plan_tasks(expand(directory)), counted, True, cores, unreported)
        return sum(count for result in results for _, count in result.made)

    assert measure(read, 1000) == 1000


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("name", ["text", "text_without_errors", "image"])
def test_read_plain_files(measure, samples, name, count):
    directory = samples.plain_files(name, count)
    assert measure(lambda: len(specfind.read(directory)), count) == count
