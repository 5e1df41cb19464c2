"""The catalogue's classes, on real spectra that no model was trained on."""

import numpy as np

import specfind


def test_class_and_redshift_are_right(cli, data):
    cli("run", *sorted(data.glob("valid/spPlate-*")), "--threads", 1, "-o", "result.fits")
    table = specfind.Results("result.fits").catalogue(sorted(data.glob("valid/spZbest-*")), True)
    is_near = (table["CLASS_PIPELINE"] == "GALAXY") & (table["Z_PIPELINE"] < 0.005)
    table = table[(table["CLASS_PIPELINE"] != "UNKNOWN") & ~is_near]
    assert len(table) == 504 and np.mean(table["DISAGREEMENT"] == "") > 0.985
