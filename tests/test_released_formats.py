"""Files that release 0.1.1 made from mocks still open. See fixtures/README.md."""

from pathlib import Path

import fitsio
import numpy as np
import pytest

import specfind
from specfind.simulate.plate import mock_plate

RELEASED = Path(__file__).parent / "fixtures" / "0.1.1"


@pytest.mark.parametrize(
    ("name", "columns"), [("squeze", ("PROB", "Z")), ("gasnet", ("P_GALAXY", "P_LENS", "Z_LENS"))]
)
def test_models_give_the_answers_that_they_gave(name, columns):
    then = fitsio.read(RELEASED / "small-models.fits.gz", name.upper())
    now = specfind.stage(name, model=RELEASED / f"{name}.npz").run(mock_plate(60, seed=6)[0])
    for column in columns:  # the last bits differ between CPUs
        np.testing.assert_allclose(now[column], then[column], atol=2e-3, err_msg=column)
