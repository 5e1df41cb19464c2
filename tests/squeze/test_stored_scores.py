"""The shipped model gives a seeded mock plate the scores that it gave when it was made.

After retraining, or a deliberate change to the search, run this file to store them again.
"""

from pathlib import Path

import numpy as np

import specfind
from specfind.core.spectra import Instrument
from specfind.simulate.plate import mock_plate

STORED = Path(__file__).with_name("stored-scores.txt")
# The last bits differ between CPUs, and can tip a tree or two.
TOLERANCES = {"PROB": 0.02, "Z": 1e-4, "ZERR": 1e-4, "PROB_BAL": 0.02, "FLAGS": 0}


def scores():
    spectra, _ = mock_plate(80, seed=17, snr=(0.5, 10))
    spectra.instrument = Instrument(arm_joins=())  # or EDGE would follow the installed readers
    result = specfind.stage("squeze").run(spectra)
    return np.column_stack([result[name] for name in TOLERANCES])


def test_the_scores_are_those_stored():
    for name, now, then in zip(TOLERANCES, scores().T, np.loadtxt(STORED).T, strict=True):
        np.testing.assert_allclose(now, then, atol=TOLERANCES[name], err_msg=name)


if __name__ == "__main__":
    np.savetxt(STORED, scores(), "%.6g", header=" ".join(TOLERANCES))
