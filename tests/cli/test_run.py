import gzip
import shutil
from pathlib import Path
from urllib.parse import unquote

import fitsio
import numpy as np
import pytest
from astropy.io import fits
from helpers import assert_same, write_spec

import specfind
from specfind.core.tables import side_by_side
from specfind.io.products import read_product


def table(path):
    return read_product(Path(path)).tables["SQUEZE"]


def here():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def spec_files(tmp_path_factory, mocks):
    directory = tmp_path_factory.mktemp("files") / "spectra"
    directory.mkdir()
    for row in range(70):
        write_spec(directory / f"spec-{row:04}.fits", mocks[0], row)
    return directory


def test_a_run_writes_what_python_returns(cli, plate, squeze):
    call = cli("run", plate[0])
    assert (call.status, call.err, here()) == (0, "", ["specfind-spPlate-13-60000.fits"])
    spectra = specfind.read(plate[0])
    expected = side_by_side(spectra.ids, squeze.run(spectra))
    assert_same(table(here()[0]), expected)
    assert f"200 spectra in 1 file: {expected['IS_QSO'].sum()} quasars" in call.out
    with fits.open(here()[0]) as hdus:
        hdus.verify("exception")
        header = hdus["SQUEZE"].header
    assert (header["FORMATV"], header["CODEVER"]) == (1, specfind.__version__)
    assert header["MODELSUM"] == squeze.model.checksum


def test_processes_change_nothing_and_keep_the_order(cli, plate, spec_files):
    shutil.copytree(spec_files, "again")
    for threads in (1, 3):
        call = cli(
            "run", spec_files, plate[0], "again", "--threads", threads, "-o", f"{threads}.fits"
        )
        assert call.status == 0
    assert_same(table("1.fits"), table("3.fits"))
    assert table("3.fits")["FIBERID"].tolist() == [*range(1, 71), *range(1, 201), *range(1, 71)]


def test_outputs_are_named_after_their_inputs(cli, plate, spec_files):
    Path("night.txt").write_text(f"\ufeff# tonight\r\n\r\n{plate[0]}  \r\n{spec_files}\r\n")
    Path("a.fits.gz").write_bytes(gzip.compress(plate[0].read_bytes().replace(b"Ang", b"ANG"), 1))
    for words in (["@night.txt"], [f"{spec_files}/"], ["a.fits.gz"], [plate[0], spec_files]):
        assert cli("run", *words).status == 0
    assert cli("run", "@night.txt", "a.fits.gz", "-o", "out/").status == 0
    assert {name: len(table(name)) for name in here() if "specfind" in name} == {
        **{"specfind-night.fits": 270, "specfind-spectra.fits": 70},
        **{"specfind-a.fits": 200, "specfind.fits": 270},
        **{"out/specfind-a.fits": 200, "out/specfind-spPlate-13-60000.fits": 200},
        "out/specfind.fits": 70,
    }


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda plate: None, "No such file"),
        (lambda plate: b"", "empty"),
        (lambda plate: b"a,b\n1,2\n", "not a FITS file"),
        (lambda plate: plate[0].read_bytes()[:100_000], "truncated"),
        (lambda plate: plate[0].read_bytes()[: 2880 * 900], "truncated"),
        (lambda plate: plate[0].read_bytes()[:-2880], "truncated"),
        (lambda plate: gzip.compress(plate[0].read_bytes(), 1)[:999_999], "truncated"),
        (lambda plate: plate[1].read_bytes(), "holds no spectra"),
    ],
)
def test_a_bad_file_stops_only_itself(cli, plate, make, cause):
    if (content := make(plate)) is not None:
        Path("bäd.fits").write_bytes(content)
    assert cli("run", "bäd.fits", "-o", "out.fits").failed_with(1, "bäd.fits", cause)
    assert set(here()) <= {"bäd.fits"}
    assert cli("run", "bäd.fits", plate[0], "-o", "out.fits").failed_with(1, "bäd.fits", cause)
    good, bad = fitsio.read("out.fits", "INPUTS")
    assert (len(table("out.fits")), good["N_SPECTRA"], bad["N_SPECTRA"]) == (200, 200, 0)
    assert unquote(bad["PATH"]).strip().endswith("bäd.fits") and cause in bad["ERROR"]


def test_a_scan_passes_over_other_files_but_not_broken_ones(cli, plate):
    Path("night").mkdir()
    shutil.copy(plate[1], "night")
    Path("night/log.txt.gz").write_bytes(gzip.compress(b"clear skies"))
    assert cli("run", "night").failed_with(1, "night", "no spectra")
    shutil.copy(plate[0], "night")
    for _ in range(2):  # the second time, its own result is among the files
        assert cli("run", "night", "-o", "night/result.fits", "--overwrite").status == 0
    Path("night/cut.fits").touch()
    assert cli("run", "night").failed_with(1, "cut.fits", "empty")


def test_threshold_and_quasars_only(cli, plate):
    cli("run", plate[0], "-o", "all.fits")
    cli("run", plate[0], "-o", "sure.fits.gz", "--threshold", 0.999, "--quasars-only")
    cli("run", plate[0], "-o", "none.fits", "--threshold", 1, "--quasars-only")
    everything = table("all.fits")
    assert_same(table("sure.fits.gz"), everything[everything["PROB"] > 0.999])
    assert len(table("none.fits")) == 0
    assert "lens" not in cli("run", plate[0], "--quasars-only").out
    assert cli("run", plate[0], "--only", "comets").failed_with(2, "comets", "quasars and lenses")


def test_candidates_hold_the_trials_that_a_run_chooses_from(cli, plate):
    cli("run", plate[0], "-o", "r.fits")
    assert cli("candidates", plate[0], "-o", "c.fits", "--truth", plate[1]).status == 0
    result, trials = table("r.fits"), fitsio.read("c.fits", "CANDIDATES")
    best = trials[~trials["DUPLICATED"]]
    np.testing.assert_array_equal(best["Z_TRY"], result["Z_TRY"])
    assert best["IS_CORRECT"][result["IS_QSO"]].mean() > 0.9


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run"], "INPUT"),
        (["run", "x", "--threads", "0"], "--threads"),
        (["run", "x", "--threshold", "nan"], "--threshold"),
        (["run", "x", "--stages", "other"], "installed: "),
        (["candidates", "x", "-o", "y", "--trial-lines", "lya,xyz"], "xyz"),
        (["run", "x", "-o", "x.csv"], "FITS"),
        (["walk"], "invalid choice"),
    ],
)
def test_a_wrong_call_has_status_2(cli, words, cause):
    assert cli(*words).failed_with(2, cause)


@pytest.mark.parametrize(
    "command",
    ["", "run", "candidates", "stages", "evaluate", "merge", "train squeze", "simulate", "demo"],
)
def test_help_has_examples(cli, capfd, command):
    with pytest.raises(SystemExit, match="0"):
        cli(*command.split(), "--help")
    assert f"examples:\n  specfind {command}".rstrip() in capfd.readouterr().out


def test_stages_lists_what_is_installed(cli):
    out = cli("stages").out
    assert "squeze" in out and "sdss-plate" in out and "BROKEN" not in out


def test_demo_and_simulate(cli):
    assert "Completeness" in cli("demo").out and here() == []
    assert cli("simulate", "mock.fits", "--fibers", 4).status == 0
    assert here() == ["mock-truth.fits", "mock.fits"]
    assert cli("run", "mock.fits").out.count("1-60000-") == 4
    assert cli("simulate", "mock.fits").failed_with(1, "--overwrite")


def test_a_mistyped_option_points_to_the_right_help(cli, plate):
    assert cli("run", plate[0], "--treshold").failed_with(2, "--treshold", "specfind run --help")
