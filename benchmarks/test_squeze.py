import pytest

import specfind
from specfind.constants import Kind
from specfind.simulate.plate import mock_plate

UNTUNED = {
    "quasars": {"mix": {Kind.QUASAR: 1}},
    "noise": {"mix": {Kind.STAR: 1}, "snr": (0.01, 0.02)},
    "bright": {"snr": (100, 300)},
}


@pytest.mark.parametrize("threads", [1, 2])
def test_squeze_threads(measure, plate, threads):
    stage = specfind.stage("squeze", threads=threads)
    assert measure(lambda: stage.run(plate), len(plate), rounds=40)["IS_QSO"].sum() > 100


def test_squeze_paper(measure, plate):
    stage = specfind.stage("squeze", paper=True, threads=1)
    assert measure(lambda: stage.run(plate), len(plate))["IS_QSO"].sum() > 100


def test_squeze_one_spectrum(measure, plate):
    stage = specfind.stage("squeze", threads=1)
    assert len(measure(lambda: stage.run(plate[0]), 1)) == 1


@pytest.mark.parametrize("name", UNTUNED)
def test_squeze_mocks(measure, name):
    spectra, stage = mock_plate(1000, **UNTUNED[name])[0], specfind.stage("squeze", threads=1)
    assert len(measure(lambda: stage.run(spectra), 1000)) == 1000
