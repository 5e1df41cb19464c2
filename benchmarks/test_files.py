import subprocess
import sys

import fitsio
import pytest

import specfind
from specfind.io.inputs import expand
from specfind.pipeline.workers import plan_tasks, run_tasks
from specfind.progress import unreported


def command(*words, cwd):
    line = [sys.executable, "-m", "specfind", *map(str, words)]
    return lambda: subprocess.run(line, cwd=cwd, capture_output=True).returncode


def test_read_plate(measure, plate_file):
    assert len(measure(lambda: specfind.read(plate_file), 1000)) == 1000


def test_read_spec_files_with_plain_fitsio(measure, spec_files):
    paths = sorted(spec_files.iterdir())[:100]
    assert len(measure(lambda: [fitsio.read(path, 1) for path in paths], 100, rounds=3)) == 100


@pytest.mark.parametrize("cores", [1, 2])
def test_read_spec_files_cores(measure, spec_files, cores):
    def read():
        tasks = plan_tasks(expand(str(spec_files)), cores)
        outcomes = run_tasks(tasks, len, True, cores, unreported)
        return sum(sum(piece.outputs) for outcome in outcomes for piece in outcome.pieces)

    assert measure(read, 2100, rounds=5) == 2100


def test_command_help(measure, tmp_path):
    assert measure(command("--help", cwd=tmp_path), 0) == 0


def test_command_run_plate(measure, plate_file, tmp_path):
    assert measure(command("run", plate_file, "--overwrite", cwd=tmp_path), 1000) == 0


def test_command_run_one_spec_file(measure, spec_files, tmp_path):
    assert (
        measure(command("run", spec_files / "spec-0000.fits", "--overwrite", cwd=tmp_path), 1) == 0
    )


def test_command_run_spec_files(measure, spec_files, tmp_path):
    assert measure(command("run", spec_files, "--overwrite", cwd=tmp_path), 2100, rounds=5) == 0
