import os
import shutil
import subprocess
import sys
from pathlib import Path

import fitsio
import numpy as np
import pytest

from specfind import Flag
from specfind.testing import check_reader, check_stage

EXAMPLE = Path(__file__).parents[1] / "examples" / "specfind-width"
ODD_PLUGINS = """
import numpy as np, specfind

class Crashing:
    def run(self, spectra):
        return 1 / 0

class Scribbling:
    def run(self, spectra):
        spectra.flux[:] = 0
        return np.ones(len(spectra), [("FLAGS", "i4")])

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
absent = no_such_module:Reader
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A directory with the example, installed by pip, and some plugins that misbehave."""
    root = tmp_path_factory.mktemp("plugins")
    source, site = shutil.copytree(EXAMPLE, root / "source"), root / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run([*pip, site, source], check=True, capture_output=True)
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
    assert 40 < np.median(widths["WIDTH"][measured]) < 200 and "1215.67" in header["OPTIONS"]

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
    done = python("-m", "specfind", "run", plate[0], plate[0], "--stages", stages, "-o", "r.fits")
    assert (done.returncode, done.stderr.count("\n")) == (1, 2)
    assert "'missing' failed" in done.stderr and "ZeroDivisionError" in done.stderr
    assert fitsio.read("r.fits", "SQUEZE")["IS_QSO"].sum() > 80
    assert (fitsio.read("r.fits", "CRASHING")["FLAGS"] & Flag.STAGE_FAILED).all()


def test_a_plugin_reader(python, mocks):
    spectra = mocks[0][np.strings.endswith(mocks[1]["CLASS"], "QSO")]
    fitsio.write(
        "own.fits", np.vstack([spectra.wave, spectra.flux[0], spectra.ivar[0]]), header={"MINE": 1}
    )
    assert "1 quasar" in python("-m", "specfind", "run", "own.fits").stdout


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
