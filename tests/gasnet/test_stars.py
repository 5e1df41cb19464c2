from pathlib import Path

import numpy as np
import pytest
from helpers import altered_model

import specfind
from specfind.gasnet.stars import SHIPPED_STARS


def test_a_model_trained_on_one_plate_finds_the_stars_of_another(cli, plate, mocks):
    assert cli("train", "stars", plate[0], "--truth", plate[1], "-o", "stars.npz").status == 0
    stage, (spectra, truth) = specfind.stage("gasnet", star_model="stars.npz"), mocks
    agrees = (stage.run(spectra)["P_STAR"] > 0.5) == (truth["CLASS"] == "STAR")
    assert agrees.mean() > 0.85
    assert stage.settings()["STARSUM"] != specfind.stage("gasnet").settings()["STARSUM"]


def test_too_few_stars_and_damaged_models_are_refused(cli, plate):
    cli("simulate", "few.fits", "--fibers", 12)
    call = cli("train", "stars", "few.fits", "--truth", "few-truth.fits", "-o", "stars.npz")
    assert call.failed_with(1, "few-truth.fits", "at least 20 stars")
    for change in (lambda it: it[:, 1:], lambda it: it * np.nan):
        Path("bad.npz").write_bytes(altered_model(SHIPPED_STARS, stars__hidden=change))
        with pytest.raises(specfind.ModelError, match=r"bad\.npz.*damaged"):
            specfind.stage("gasnet", star_model="bad.npz")
