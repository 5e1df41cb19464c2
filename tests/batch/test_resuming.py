import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import assert_same

from specfind.io.products import read_product

SPECFIND = [sys.executable, "-m", "specfind"]
MPIEXEC = Path(sys.executable).with_name("mpiexec")


@pytest.fixture(scope="module")
def survey(tmp_path_factory, plate, petal):
    """A read-only directory of plates and petals, with a bad file among them."""
    directory = tmp_path_factory.mktemp("survey")
    for number in range(12):
        shutil.copy(petal[0] if number % 7 == 3 else plate[0], directory / f"{number:02}.fits")
    (directory / "15-bad.fits").touch()
    directory.chmod(0o555)
    return directory


def assert_same_products(left, right):
    names = sorted(path.name for path in left.iterdir()) if left.is_dir() else [""]
    assert not left.is_dir() or names == sorted(path.name for path in right.iterdir())
    for name in (name for name in names if not name.startswith("failed-")):
        ours, theirs = read_product(left / name), read_product(right / name)
        assert_same(ours.inputs, theirs.inputs)
        for table in ("SQUEZE", "GASNET"):
            assert_same(ours.tables[table], theirs.tables[table])


@pytest.mark.parametrize("suffix", [".fits", "/"])
def test_a_killed_run_resumes_to_the_same_result(cli, survey, suffix):
    before = sorted(survey.iterdir())
    assert cli("run", survey, "-o", f"whole{suffix}").failed_with(1, "15-bad.fits")
    running = subprocess.Popen(
        [*SPECFIND, "run", survey, "-o", f"broken{suffix}", "--threads", "2"],
        stderr=subprocess.PIPE,
    )
    while len(list(Path().glob("**/.*.parts/*.npz"))) < 3 and running.poll() is None:
        time.sleep(0.002)
    running.kill()
    running.communicate(timeout=20)  # ends only when its workers have gone too
    assert running.returncode == -signal.SIGKILL and not Path("broken.fits").exists()

    done = len(list(Path().glob("**/.*.parts/*.npz")))
    call = cli("run", survey, "-o", f"broken{suffix}", "--threads", 1)
    assert call.status == 1 and f"resuming: {done} inputs are done" in call.err
    for leftover in Path().glob("broken/.specfind-*.tmp"):  # if the kill came during a write
        leftover.unlink()
    assert_same_products(Path(f"whole{suffix}"), Path(f"broken{suffix}"))
    assert not list(Path().glob("**/.*.parts")) and sorted(survey.iterdir()) == before


def test_changed_settings_or_files_are_done_again(cli, plate, monkeypatch):
    for name in ("a.fits", "b.fits"):
        Path(name).write_bytes(plate[0].read_bytes())

    def interrupted(*options):
        with monkeypatch.context() as patch:
            patch.setattr(
                "specfind.batch.publishing.write_fits",
                lambda *_: signal.default_int_handler(signal.SIGINT, None),
            )
            call = cli("run", "a.fits", "b.fits", *options)
        assert call.status == 130
        return call.err

    assert interrupted() == interrupted("--threshold", 0.9) == ""
    assert "2 inputs are done" in interrupted()
    os.utime("b.fits", (0, 0))
    assert "1 inputs are done" in interrupted()
    for part in Path().glob(".*.parts/*.npz"):
        content = bytearray(part.read_bytes())
        content[len(content) // 2] ^= 1
        part.write_bytes(content)
    call = cli("run", "a.fits", "b.fits")
    assert (call.status, call.err) == (0, "") and "400 spectra" in call.out


@pytest.mark.skipif(
    not (find_spec("mpi4py") and MPIEXEC.exists()), reason="needs MPI: make test EXTRAS=full"
)
@pytest.mark.other_programs
def test_two_ranks_give_the_same_as_one_process(cli, survey):
    def with_ranks(*words):
        command = [MPIEXEC, "-n", "2", *SPECFIND, "run", "--mpi", *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    one = cli("run", survey, "-o", "one.fits", "--threads", 1)
    two = with_ranks(survey, "-o", "two.fits")
    assert (two.returncode, two.stderr, two.stdout.replace("two", "one")) == (1, one.err, one.out)
    assert_same_products(Path("one.fits"), Path("two.fits"))
    refused = with_ranks(survey, "-o", "two.fits", "--threshold", "0.9")
    assert (refused.returncode, refused.stderr.count("exists already")) == (1, 1)

    Path("c.toml").touch()
    words = [*SPECFIND, "run", "--mpi", survey, "--config"]
    command = [MPIEXEC, "-n", "1", *words, "c.toml", ":", "-n", "1", *words, "absent.toml"]
    one_lacks_it = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert one_lacks_it.returncode == 1 and "absent.toml" in one_lacks_it.stderr
    lone = os.environ | {"SLURM_STEP_NUM_TASKS": "8"}
    mismatched = subprocess.run([*words, "c.toml"], capture_output=True, text=True, env=lone)
    assert mismatched.returncode == 2 and "one rank" in mismatched.stderr


def test_a_repaired_input_completes_a_directory(cli, plate):
    Path("bad.fits").touch()
    words = "run", plate[0], "bad.fits", "-o", "out/"
    assert cli(*words).status == 1
    (listing,) = Path("out").glob("failed-*.txt")
    assert listing.read_text() == f"{Path('bad.fits').absolute()}\n"
    Path("bad.fits").write_bytes(plate[0].read_bytes())
    assert cli(*words).status == 0
    assert sorted(it.suffix for it in Path("out").iterdir()) == [".fits", ".fits"]
