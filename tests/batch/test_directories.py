"""Several runs into one directory, and what their failures become."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fitsio
import pytest
from helpers import write_plate, write_spec

import specfind
from specfind.squeze.stage import SquezeStage

QUICK = "--stages", "squeze", "--threads", 1


@pytest.fixture
def files(cli, mocks):
    """Three plates of 20 spectra in plates/, and six spec files in spec/."""
    for directory in ("plates", "spec"):
        Path(directory).mkdir()
    plates = [write_plate(f"plates/{n}.fits", mocks[0][20 * n : 20 * n + 20]) for n in range(3)]
    return plates, [write_spec(Path(f"spec/{n}.fits"), mocks[0], 100 + n) for n in range(6)]


def fibres(*sources):
    return sorted(specfind.Results(*sources).tables["SQUEZE"]["FIBERID"].tolist())


def names(directory):
    return sorted(path.name for path in Path(directory).iterdir())


@pytest.mark.parametrize("options", [(), ("--overwrite",)])
def test_different_inputs_never_share_a_name(cli, files, options):
    plates, specs = files
    for directory, plate in zip("ab", plates, strict=False):
        Path(directory).mkdir()
        shutil.copy(plate, f"{directory}/same.fits")
    for name, spec in zip(("part.00", "part.01", "a/part.00"), specs, strict=False):
        Path(name).write_text(f"{spec}\n")
    jobs = (
        ["@part.00"],
        ["@part.01"],
        ["@a/part.00"],
        specs[3:5],
        [specs[5], plates[2]],
        ["a"],
        ["b"],
    )
    for _ in range(2):
        for inputs in jobs:
            assert cli("run", *inputs, "-o", "jobs/", *QUICK, *options).status == 0
        assert fibres("jobs") == [*range(1, 61), *range(101, 107)] and len(names("jobs")) == 8
    assert {"specfind-part.00.fits", "specfind-part.01.fits"} < set(names("jobs"))


def test_runs_at_once_keep_each_others_work(cli, files, plate):
    for name in "abcd":
        Path(name).mkdir()
        shutil.copy(plate[0], f"{name}/plate.fits")
    command = [sys.executable, "-m", "specfind", "run", "-o", "jobs/", *map(str, QUICK)]
    jobs = [subprocess.Popen([*command, *inputs]) for inputs in ("ab", "cd", "ab")]
    assert [job.wait(120) for job in jobs] == [0, 0, 0]
    assert len(fibres("jobs")) == 800 and len(names("jobs")) == 4


def test_what_is_added_is_searched_and_the_rest_is_kept(cli, files):
    words = "run", "plates", "spec", "-o", "out/", *QUICK
    moved = [path.rename(f"later-{path.parent}") for path in (files[0][2], files[1][5])]
    cli(*words)
    before = {path: path.stat().st_ino for path in Path("out").iterdir()}
    for path, place in zip(moved, (files[0][2], files[1][5]), strict=True):
        path.rename(place)
    call = cli(*words)
    assert call.status == 0 and "21 spectra" in call.out and "Kept 3" in call.out
    assert all(path.stat().st_ino == inode for path, inode in before.items())
    assert fibres("out") == [*range(1, 61), *range(101, 107)]
    assert cli(*words, "--threshold", 0.9).failed_with(1, "other settings", "--overwrite")
    assert cli(*words, "--threshold", 0.9, "--overwrite").status == 0
    assert fibres("out") == [*range(1, 61), *range(101, 107)]


@pytest.mark.parametrize("output", ["out/", "out.fits"])
def test_a_failed_batch_is_carried_on_and_retried(cli, files, monkeypatch, output):
    def run_short_of_memory(self, spectra, run=SquezeStage.run):
        if spectra.ids["FIBERID"][0] == 21:
            raise MemoryError
        return run(self, spectra)

    words = "run", "plates", "-o", output, "--threads", 1
    with monkeypatch.context() as patch:
        patch.setattr(SquezeStage, "run", run_short_of_memory)
        assert cli(*words).failed_with(1, "out of memory")
    if output == "out/":
        assert next(Path("out").glob("failed-*")).read_text() == f"{files[0][1].absolute()}\n"
    assert cli("merge", output, "--quasars-only", "-o", "q.fits").failed_with(
        1, "1.fits", "incomplete"
    )
    readers = {"merge": "m.fits", "lenses": "l.csv", "priors": "p.fits", "inspect": "i.html"}
    for command, name in readers.items():
        call = cli(command, "q.fits" if command == "merge" else output, "-o", name)
        assert call.status == 1 and "1 input failed" in call.err and Path(name).exists()
    with pytest.warns(UserWarning, match="incomplete"):
        assert [path.name for path, _ in specfind.Results("m.fits").failures] == ["1.fits"]

    assert cli("run", files[0][1], "-o", "mended.fits").status == 0
    assert fibres(output, "mended.fits") == list(range(1, 61))
    assert cli(*words).status == 0
    assert fibres(output) == list(range(1, 61)) and not list(Path().glob("out/failed-*"))


def test_a_retry_replaces_nothing_with_less(cli, files):
    Path("plates/bad.fits").touch()
    words = "run", "plates", "-o", "out.fits", *QUICK
    cli(*words)
    files[0][0].write_bytes(b"")
    assert "exists already" in cli(*words).err
    assert len(fitsio.read("out.fits", "SQUEZE")) == 60


def test_a_directorys_failed_inputs_reach_its_readers(cli, files):
    words = "run", "plates", "-o", "out/", *QUICK
    cli(*words)
    content = files[0][1].read_bytes()
    files[0][1].write_bytes(content[:99_999])
    call = cli(*words)
    assert call.status == 1 and "stale" in call.err and "specfind-1.fits" not in names("out")
    assert cli("merge", "out", "-o", "m.fits").failed_with(1, "1.fits", "failed-")
    assert len(fitsio.read("m.fits", "SQUEZE")) == 40
    files[0][1].write_bytes(content)
    assert cli("run", f"@{next(Path('out').glob('failed-*'))}", "-o", "out/", *QUICK).status == 0
    assert fibres("out") == list(range(1, 61))
    Path("out/.specfind.fits.0.parts").mkdir()
    assert cli("merge", "out", "-o", "n.fits").failed_with(1, "has not finished")


def test_a_missing_input_keeps_its_result(cli, files):
    words = "run", *files[0], "-o", "out/", *QUICK
    cli(*words)
    files[0][0].unlink()
    assert cli(*words).status == 1 and "specfind-0.fits" in names("out")


def test_copies_of_a_file_are_searched_once(cli, files):
    first = files[0][0]
    Path("plates/link.fits").symlink_to(first.name)
    Path("plates/hard.fits").hardlink_to(first)
    for name in ("0.fits.gz", "renamed.fits.gz"):
        Path("plates", name).write_bytes(gzip.compress(first.read_bytes(), 1))
    call = cli("run", "plates", first, *QUICK)
    assert call.failed_with(0, "the same as", "4 more") and "60 spectra in 3 files" in call.out


@pytest.mark.parametrize("option", [None, "@", "--model", "--redshifts"])
def test_a_named_pipe_is_refused(cli, files, option):
    os.mkfifo("pipe")
    words = {None: ["pipe"], "@": ["@pipe"]}.get(option, [files[0][0], option, "pipe"])
    assert cli("run", *words).failed_with(1, "pipe: ")


def test_spectra_that_were_searched_twice_count_once(cli, files):
    plates, specs = files
    Path("link").symlink_to("spec")
    for inputs in (["spec"], [specs[0]], ["link"]):
        assert cli("run", *inputs, "-o", "out/", *QUICK).status == 0
    assert len(names("out")) == 3 and fibres("out") == list(range(101, 107))
    for number, plate in enumerate(plates):  # one path, but other spectra each time
        shutil.copy(plate, "scratch.fits")
        assert cli("run", "scratch.fits", "-o", f"out/{number}.fits", *QUICK).status == 0
    assert fibres("out") == [*range(1, 61), *range(101, 107)]


def test_a_rerun_says_that_an_input_has_gone(cli, files):
    assert cli("run", "spec", "-o", "out/", *QUICK).status == 0
    files[1][0].unlink()
    assert cli("run", "spec", "-o", "out/", *QUICK).failed_with(1, "changed or gone")
    assert cli("run", "spec", "-o", "out/", "--overwrite", *QUICK).status == 0
    assert fibres("out") == list(range(102, 107)) and len(names("out")) == 1
