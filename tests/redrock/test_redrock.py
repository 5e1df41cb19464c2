import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import fitsio
import numpy as np
import pytest

from specfind import Flag
from specfind.core.statistics import velocity_offset
from specfind.core.tables import make_table
from specfind.redrock.priors import DOUBTFUL, binding_finds

needs_redrock = pytest.mark.skipif(
    not find_spec("redrock"), reason="needs redrock: make test EXTRAS=full"
)


def rrdesi(data, coadd, priors, targets):
    words = "-i", coadd, "-o", "rr.fits", "--priors", priors, "--mp", 1
    command = [
        Path(sys.executable).with_name("rrdesi"),
        *words,
        f"--targetids={','.join(map(str, targets))}",
    ]
    environment = os.environ | {"RR_TEMPLATE_DIR": str(data / "redrock-templates")}
    subprocess.run(list(map(str, command)), env=environment, check=True, capture_output=True)
    return fitsio.read("rr.fits", "REDSHIFTS")


def test_priors_of_a_plate_use_redrocks_ids(cli, plate):
    cli("run", plate[0], "-o", "r.fits", "--stages", "squeze")
    assert cli("priors", "r.fits", "-o", "p.fits", "--function", "tophat").status == 0
    result, priors = fitsio.read("r.fits", "SQUEZE"), fitsio.read("p.fits", "PRIORS")
    found = result[result["IS_QSO"] & (result["FLAGS"] & DOUBTFUL == 0)]
    assert priors["TARGETID"].tolist() == [
        13_600_000_000 + int(fiber) for fiber in found["FIBERID"]
    ]
    half_width = velocity_offset(priors["Z"] + priors["SIGMA"] / 2, priors["Z"])
    assert (
        set(priors["FUNCTION"]) == {"tophat"} and 1499 < half_width.min() < half_width.max() < 6001
    )


def test_a_find_on_one_doubtful_line_binds_nothing():
    flags = np.array([0, Flag.WILD_PIXELS, Flag.ONE_LINE, Flag.SKY_LINE, Flag.EDGE, 0], "i4")
    result = make_table(ROW=np.arange(6), IS_QSO=np.arange(6) < 5, FLAGS=flags)
    assert binding_finds(result)["ROW"].tolist() == [0, 1]


@needs_redrock
def test_rrdesi_accepts_the_priors_and_they_bind(cli, data, petal):
    cli("run", petal[0], "-o", "r.fits", "--stages", "squeze")
    cli("priors", "r.fits", "-o", "p.fits")
    with fitsio.FITS("p.fits", "rw") as file:
        right = file["PRIORS"][:2]
        file["PRIORS"].write_column("Z", right["Z"] + [0, 0.4])
    fitted = rrdesi(data, petal[0], "p.fits", right["TARGETID"])
    assert np.abs(velocity_offset(fitted["Z"], right["Z"] + [0, 0.4])).max() < 6500

    cli("run", petal[0], "-o", "none.fits", "--stages", "squeze", "--threshold", 1)
    assert "0 priors" in cli("priors", "none.fits", "-o", "empty.fits").out
    assert len(rrdesi(data, petal[0], "empty.fits", right["TARGETID"][:1])) == 1


@needs_redrock
def test_the_stage_refits_real_quasars(cli, data):
    Path("c.toml").write_text(
        f"[redrock]\ntemplates = '{data / 'redrock-templates'}'\nnminima = 2\n"
    )
    files = data / "desi/coadd-main-dark-9144.fits", data / "desi/coadd-4-80613-thru20210324.fits"
    call = cli("run", *files, "--stages", "squeze,redrock", "--config", "c.toml")
    assert (call.status, call.err) == (0, "")
    refitted = fitsio.read("specfind.fits", "REDROCK")
    ours = fitsio.read("specfind.fits", "SQUEZE")["Z"][:2]
    assert 0 < np.abs(velocity_offset(refitted["Z"][:2], ours)).max() < 1000
    assert refitted["FLAGS"].tolist() == [0, 0, Flag.NOT_SELECTED] and np.isnan(refitted["Z"][2])
    assert (refitted["NPIXELS"][:2] > 4000).all() and (refitted["ZERR"][:2] > 0).all()
    call = cli("run", files[0], "--stages", "redrock", "--config", "c.toml")
    assert call.failed_with(2, "needs 'squeze'")


def test_priors_of_mixed_surveys_keep_each_ones_ids(cli, plate, petal):
    def targets(*inputs):
        cli("run", *inputs, "-o", "r.fits", "--stages", "squeze", "--overwrite")
        cli("priors", "r.fits", "-o", "p.fits", "--overwrite")
        return set(fitsio.read("p.fits")["TARGETID"].tolist())

    assert targets(plate[0], petal[0]) == targets(plate[0]) | targets(petal[0])
