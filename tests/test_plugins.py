import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fitsio
import numpy as np
import pytest

import specfind
from specfind import Flag
from specfind.core import plugins, readers
from specfind.io import joins, labels
from specfind.testing import check_reader, check_stage

EXAMPLES = Path(__file__).parents[1] / "examples"
ODD_PLUGINS = """
import numpy as np, specfind

class Crashing:
    def run(self, spectra):
        return 1 / 0

class Scribbling:
    def run(self, spectra):
        spectra.flux[:] = 0
        return np.ones(len(spectra), [("FLAGS", "i4")])

class ArrayReader:
    holds_one_object, takes_fits = True, False

    def recognises(self, file):
        return file.path.suffix == ".npy"

    def read(self, file, apply_masks):
        return specfind.Spectra(*np.load(file.path))

class ImageReader:
    holds_one_object = True

    def recognises(self, file):
        return "MINE" in file.header

    def read(self, file, apply_masks):
        ids = np.zeros(1, [("TARGETID", "i8"), ("RA", "f8"), ("DEC", "f8")])
        return specfind.Spectra(*file.hdu(0).read(), ids)
"""
ODD_ENTRIES = """
[specfind.stages]
crashing = odd:Crashing
scribbling = odd:Scribbling
missing = no_such_module:Stage
[specfind.readers]
image = odd:ImageReader
array = odd:ArrayReader
absent = no_such_module:Reader
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A directory with the examples, installed by pip, and some plugins that misbehave."""
    root = tmp_path_factory.mktemp("plugins")
    source, site = shutil.copytree(EXAMPLES, root / "source"), root / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run([*pip, site, *source.iterdir()], check=True, capture_output=True)
    (site / "odd.py").write_text(ODD_PLUGINS)
    (site / "odd-1.dist-info").mkdir()
    (site / "odd-1.dist-info/METADATA").write_text("Name: odd\nVersion: 1\n")
    (site / "odd-1.dist-info/entry_points.txt").write_text(ODD_ENTRIES)
    return site


@pytest.fixture
def python(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = os.environ | {"PYTHONPATH": str(site)}

    def call(*words):
        return subprocess.run(
            [sys.executable, *map(str, words)], env=environment, capture_output=True, text=True
        )

    return call


@pytest.fixture
def installed(site, monkeypatch):
    """Lets this process see the plugins."""

    def forget():
        caches = plugins.installed, readers.installed_readers, joins.known_keys, labels.layouts
        for cached in (*caches, plugins._every, joins._aliases):
            cached.cache_clear()

    monkeypatch.syspath_prepend(site)
    forget()
    yield
    forget()


def page_of(path):
    text = Path(path).read_text()
    return json.loads(text[text.index('{"title"') :].partition("</script>")[0])["candidates"]


def graded(candidates, path="grades.json"):
    grades = [{"kind": it["kind"], "id": it["id"], "grade": "A"} for it in candidates]
    Path(path).write_text(json.dumps({"format": "specfind-grades", "version": 2, "grades": grades}))
    return path


def test_a_survey_and_a_stage_pass_through_every_command(installed, cli):
    assert cli("simulate", "n.fits", "--survey", "duet", "--fibers", 150, "--seed", 12).status == 0
    check_reader("duet", "n.fits")
    call = cli("run", ".", "--stages", "squeze,gasnet,width", "-o", "out/", "--threads", 1)
    assert call.status == 0 and "150 spectra in 2 files" in call.out
    assert cli("merge", "out", "-o", "r.fits").status == 0
    widths, header = fitsio.read("r.fits", "WIDTH", header=True)
    strong = widths[widths["IS_STRONG"]]
    assert widths.dtype.names[:5] == ("OBJ_UID", "MJD", "RA", "DEC", "NICKNAME")
    assert (header["KEYS"], header["TCOMM1"].strip()) == ("OBJ_UID MJD", "DUET target")
    assert len(strong) > 3 and f"{len(strong)} emitters" in call.out
    assert not (widths["FLAGS"] & Flag.MISSING_ARM).any()
    assert f"{len(strong)} rows" in cli("merge", "out", "--only", "emitters", "-o", "e.fits").out

    call = cli(
        "evaluate", "r.fits", "--truth", "n-truth.fits", "--json", "s.json", "--plots", "s.png"
    )
    scores = json.loads(Path("s.json").read_text())
    assert scores["width"]["purity"]["of"] == len(strong) and "== Emitters ==" in call.out
    assert (
        scores["squeze"]["completeness"]["value"] > 0.9 and scores["width"]["purity"]["value"] > 0.9
    )
    name = f"{strong['OBJ_UID'][0]}-61000"
    for options in (["--id", name], ["--id", name, "--only", "emitters"], []):
        assert cli("plot", "r.fits", "-o", "p.png", "--overwrite", *options).status == 0

    assert cli("inspect", "r.fits", "-o", "page.html").status == 0
    page = page_of("page.html")
    assert sum(it["kind"] == "emitter" for it in page) == len(strong)
    assert {it["spectrum"]["unit"] for it in page} == {"counts"}
    lenses = int(fitsio.read("r.fits", "GASNET")["IS_CANDIDATE"].sum())
    assert lenses > 2 and f"{lenses} lens candidates" in cli("lenses", "r.fits", "-o", "l.csv").out
    for kind, count in (("lenses", lenses), ("emitters", len(strong))):
        call = cli(
            "grades", "r.fits", "--grades", graded(page), "--only", kind, "-o", f"{kind}.csv"
        )
        assert f"{count} accepted of {count}" in call.out


def test_a_key_that_is_not_declared_is_still_whole(installed, cli, monkeypatch):
    monkeypatch.delattr("specfind_duet.DuetReader.key")
    cli("simulate", "n.fits", "--survey", "duet", "--fibers", 150, "--seed", 12)
    cli("run", "n.fits", "red-n.fits", "-o", "r.fits")
    result = fitsio.read("r.fits", "GASNET")
    assert (
        f"{result['IS_CANDIDATE'].sum()} lens candidates"
        in cli("lenses", "r.fits", "-o", "l.csv").out
    )
    rows = [f"{it['NICKNAME']},{it['OBJ_UID']},61000,STAR,0" for it in result[:9]]
    Path("t.csv").write_text("\n".join(["nickname,obj_uid,mjd,class,z", *rows]))
    assert specfind.Truth("t.csv").match(specfind.read("n.fits").ids).known.sum() == 9
    Path("t.csv").write_text("mjd,class,z\n61000,STAR,0")
    assert cli("evaluate", "r.fits", "--truth", "t.csv").failed_with(1, "NICKNAME, OBJ_UID, MJD")


def test_the_example_runs_after_squeze(python, plate):
    listing = python("-m", "specfind", "stages").stdout
    assert "specfind-width 1.0" in listing and listing.count("BROKEN") == 2
    command = "-m", "specfind", "run", plate[0], "--stages", "squeze,width", "--config", "c.toml"
    Path("c.toml").write_text("[width]\nline = 1215.67\n[squeze]\nthreshold = 0.9\n")
    assert python(*command, "-o", "r.fits").returncode == 0
    quasars, (widths, header) = (
        fitsio.read("r.fits", "SQUEZE"),
        fitsio.read("r.fits", "WIDTH", header=True),
    )
    measured = np.isfinite(widths["WIDTH"])
    assert quasars["PROB"][measured].min() > 0.9 and quasars["Z"][measured].min() > 1.8
    assert 40 < np.median(widths["WIDTH"][measured]) < 200 and header["LINE"] == 1215.67
    assert (header["TTYPE9"].strip(), header["TUNIT9"].strip()) == ("WIDTH", "Angstrom")

    for text, cause in (
        ("[width]\nlien = 1\n", "lien"),
        ("[wdith]\n", "wdith"),
        ("[width", "c.toml"),
    ):
        Path("c.toml").write_text(text)
        done = python(*command)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr


def test_a_broken_plugin_stops_only_itself(python, plate):
    stages = "missing,crashing,squeze"
    done = python(
        "-m",
        "specfind",
        "run",
        plate[0],
        shutil.copy(plate[0], "."),
        "--stages",
        stages,
        "-o",
        "r.fits",
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 2)
    assert "'missing' failed" in done.stderr and "ZeroDivisionError" in done.stderr
    assert fitsio.read("r.fits", "SQUEZE")["IS_QSO"].sum() > 80
    assert (fitsio.read("r.fits", "CRASHING")["FLAGS"] & Flag.STAGE_FAILED).all()


def test_a_plugin_reader(python, mocks):
    spectra = mocks[0][np.strings.endswith(mocks[1]["CLASS"], "QSO")]
    fitsio.write(
        "own.fits", np.vstack([spectra.wave, spectra.flux[0], spectra.ivar[0]]), header={"MINE": 1}
    )
    np.save("own.npy", fitsio.read("own.fits"))
    assert "2 quasars" in python("-m", "specfind", "run", "own.fits", "own.npy").stdout


@pytest.mark.parametrize(
    ("name", "fault"), [("width", ""), ("scribbling", "must not write"), ("crashing", "it failed")]
)
def test_the_conformance_check(python, name, fault):
    done = python("-c", f"from specfind.testing import check_stage; check_stage('{name}')")
    assert done.returncode == bool(fault) and fault in done.stderr


def test_the_built_in_ones_conform(plate, petal, block):
    check_stage("squeze")
    check_stage("gasnet")
    for name, files in (("sdss-plate", plate), ("desi", petal), ("weave", block)):
        check_reader(name, files[0])
    with pytest.raises(AssertionError, match="does not recognise"):
        check_reader("desi", plate[0])
