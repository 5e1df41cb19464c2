import numpy as np
import pytest

import specfind
from specfind.constants import Kind
from specfind.gasnet.model import SHIPPED_MODEL, Model, Network, load_model, model_bytes
from specfind.gasnet.selection import PAPER_PIXELS
from specfind.simulate.plate import mock_plate


@pytest.fixture(scope="module")
def galaxies():
    return mock_plate(1000, mix={Kind.GALAXY: 1}, snr=(2.5, 15))[0]


@pytest.mark.parametrize("threads", [1, 2])
def test_gasnet_galaxies_threads(measure, galaxies, threads):
    stage = specfind.stage("gasnet", threads=threads)
    assert np.mean(measure(lambda: stage.run(galaxies), 1000)["P_GALAXY"] > 0.5) > 0.95


def test_gasnet_plate(measure, plate):
    stage = specfind.stage("gasnet", threads=1)
    assert len(measure(lambda: stage.run(plate), 1000)) == 1000


def test_gasnet_galaxies_paper_networks(measure, galaxies, tmp_path):
    """Untrained, which costs the same."""
    pytest.importorskip("tensorflow", reason="needs TensorFlow: make bench EXTRAS=dev,train")
    from specfind.gasnet.networks import exported, paper_network

    shipped = load_model(SHIPPED_MODEL)
    networks = {
        name: Network(exported(paper_network(PAPER_PIXELS, name == "l1")))
        for name in ("l1", "l2", "l3")
    }
    model = Model("paper", shipped.templates, {"galaxy": shipped.networks["galaxy"], **networks})
    (tmp_path / "paper.npz").write_bytes(model_bytes(model))
    stage = specfind.stage("gasnet", model=tmp_path / "paper.npz", threads=1)
    assert len(measure(lambda: stage.run(galaxies), 1000, rounds=1)) == 1000
