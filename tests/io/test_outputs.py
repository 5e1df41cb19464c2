"""Every writer replaces only its own kind of file, and only with a whole one."""

import json
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import fitsio
import numpy as np
import pytest
from helpers import assert_same, write_hdus

from specfind.cli import main
from specfind.core.identifiers import identifiers_of
from specfind.core.tables import make_table
from specfind.io import fits_writing

WRITERS = {
    "run.fits": "run {plate} --stages squeze -o",
    "run.fits.gz": "run {plate} --stages squeze -o",
    "candidates.fits": "candidates {plate} -o",
    "merge.fits": "merge {result} -o",
    "catalogue.fits": "catalogue {result} -o",
    "catalogue.csv": "catalogue {result} -o",
    "catalogue.ecsv": "catalogue {result} -o",
    "lenses.fits": "lenses {result} -o",
    "lenses.csv": "lenses {result} -o",
    "grades.fits": "grades {result} --grades {grades} -o",
    "grades.csv": "grades {result} --grades {grades} -o",
    "priors.fits": "priors {result} --function tophat -o",
    "evaluate.json": "evaluate {result} --truth {truth} --json",
    "evaluate.csv": "evaluate {result} --truth {truth} --mistakes",
    "inspect.html": "inspect {result} --limit 2 -o",
    "plot.png": "plot {result} --id 1 --only lenses --dpi 50 -o",
    "plot.pdf": "plot {result} --id 1 --only lenses -o",
    "simulate.fits": "simulate --fibers 3",
    "train.npz": "train squeze {plate} --truth {truth} --augment 0 --trees 2 --folds 0 --paper -o",
    "desi.fits": "desi --coadd {coadd} --redrock {redrock} --stages squeze --output",
}


@pytest.fixture(scope="module")
def writers(tmp_path_factory, plate, petal, result, found):
    """Each output's command, less its name; and a directory with one of each."""
    directory = tmp_path_factory.mktemp("outputs")
    entry = {"kind": "lens", "id": identifiers_of(found["lens"][0]), "grade": "A"}
    grades = directory / "given.json"
    grades.write_text(json.dumps({"format": "specfind-grades", "version": 1, "grades": [entry]}))
    paths = dict(plate=plate[0], truth=plate[1], coadd=petal[0], redrock=petal[2], result=result)  # noqa: C408
    commands = {}
    for name, text in WRITERS.items():
        *words, last = text.format(grades=grades, **paths).split()
        overwrite = ["--overwrite"] * (words[0] != "desi")
        commands[name] = [*words, last, *overwrite] if last == "3" else [*words, *overwrite, last]
        assert main([*commands[name], str(directory / name)]) == 0
    return commands, directory


@contextmanager
def size_limit(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def attempt(capsys, *words):
    return main(list(map(str, words))), capsys.readouterr().err


@pytest.mark.parametrize("name", WRITERS)
def test_a_write_that_fails_leaves_the_old_file(writers, tmp_path, capsys, name):
    path, good = Path(shutil.copy(writers[1] / name, tmp_path)), (writers[1] / name).read_bytes()
    # A gzip's size differs by some bytes with the times that its header records.
    last = len(good) - (40 if name.endswith(".gz") else 1)
    for limit in (100, max(len(good) - 2000, len(good) // 2), last):
        with size_limit(limit):
            status, said = attempt(capsys, *writers[0][name], path)
        assert status == 1 and f"{path}: File too large" in said
        assert path.read_bytes() == good and list(tmp_path.iterdir()) == [path]
    assert attempt(capsys, *writers[0][name], path)[0] == 0


def test_so_does_a_write_into_a_directory(tmp_path, capsys, plate, block):
    run = "run", plate[0], "--stages", "squeze", "--overwrite", "-o", f"{tmp_path}/"
    weave = "weave", "--infiles", *block[:2], "--outpath", tmp_path, "--headname", "H"
    for words, pattern in ((run, "specfind-*"), ((*weave, "--overwrite", "True"), "H_*")):
        attempt(capsys, *words)
        good = (path := next(tmp_path.glob(pattern))).read_bytes()
        for limit in (3000, len(good) - 1):
            with size_limit(limit):
                assert attempt(capsys, *words)[0] == 1
            assert path.read_bytes() == good


def test_parts_outlive_a_result_that_could_not_be_written(tmp_path, capsys, plate):
    copies = [shutil.copy(plate[0], tmp_path / f"{name}.fits") for name in "abc"]
    words = "run", *copies, "--stages", "squeze", "--threads", 1, "-o", tmp_path / "out.fits"
    with size_limit(50_000):
        assert attempt(capsys, *words)[0] == 1
    assert attempt(capsys, *words) == (0, "specfind: resuming: 3 inputs are done\n")


@pytest.mark.parametrize("name", WRITERS)
def test_nothing_else_is_replaced(writers, cli, data_file, name):
    command = name.partition(".")[0]
    others = [it for it in writers[1].iterdir() if not it.name.startswith(command)]
    for other in (*others, *data_file):
        shutil.copyfile(other, name)
        call = cli(*writers[0][name], name)
        assert call.failed_with(1, name, "not replaced") and "--overwrite" not in call.err, other
        assert Path(name).read_bytes() == other.read_bytes()


@pytest.fixture(scope="module")
def data_file(tmp_path_factory):
    """What a user has beside our outputs."""
    directory = tmp_path_factory.mktemp("own")
    fitsio.write(directory / "table.fits", make_table(Z=np.ones(3)))
    (directory / "notes").write_text("made with specfind run\n")
    return list(directory.iterdir())


def test_an_own_output_needs_the_option_and_an_input_is_safe(cli, plate, result):
    shutil.copy(result, "old.fits")
    assert cli("run", plate[0], "-o", "old.fits").failed_with(1, "old.fits", "--overwrite")
    Path("link.fits").symlink_to(shutil.copy(plate[0], "in.fits"))
    for output in ("in.fits", "link.fits"):
        assert cli("run", "in.fits", "-o", output, "--overwrite").failed_with(
            1, "one of the inputs"
        )
    assert cli("run", "in.fits", "-o", "no/such.fits").failed_with(1, "does not exist")


def test_data_in_many_blocks_read_back(tmp_path, monkeypatch):
    monkeypatch.setattr(fits_writing, "ENCODED_BYTES", 500)
    rng = np.random.default_rng(0)
    image = rng.integers(0, 2**32, (37, 3, 11)).astype("u4")
    table = make_table(
        A=rng.random((101, 3)), B=np.arange(101).astype("U5"), C=rng.random(101) > 0.5
    )
    chunks = iter([table[:0], table[:40], table[40:]])
    path = write_hdus(
        tmp_path / "a (1)[2].fits", [(None, image, {}), ("T", chunks, {}), ("V", image.ravel(), {})]
    )
    path = path.rename(tmp_path / "a.fits")
    assert np.array_equal(fitsio.read(path, 0), image) and np.array_equal(
        fitsio.read(path, "V"), image.ravel()
    )
    assert_same(fitsio.read(path, "T", trim_strings=True), table)
