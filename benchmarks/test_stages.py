import pytest
from samples import DATA, SIZES

import specfind
from specfind.gasnet.model import SHIPPED_MODEL, Model, Network, load_model, model_bytes
from specfind.gasnet.selection import PAPER_PIXELS


def timed(measure, spectra, name, threads=1, **options):
    stage = specfind.stage(name, threads=threads, **options)
    return len(measure(lambda: stage.run(spectra), len(spectra))) == len(spectra)


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("name", ["squeze", "gasnet"])
def test_stage(measure, samples, name, rows):
    assert timed(measure, samples.plate(rows), name)


@pytest.mark.parametrize("name", ["squeze", "gasnet"])
def test_two_threads(measure, samples, name):
    assert timed(measure, samples.plate(), name, threads=2)


@pytest.mark.parametrize("kind", ["galaxies", "quasars", "noise", "bright"])
@pytest.mark.parametrize("name", ["squeze", "gasnet"])
def test_mocks(measure, samples, name, kind):
    assert timed(measure, samples.mocks(kind)[0], name)


@pytest.mark.parametrize("name", ["squeze", "gasnet"])
def test_weave_grid(measure, samples, name):
    assert timed(measure, specfind.read(*samples.weave(1000)), name)


@pytest.mark.parametrize("rows", SIZES)
def test_squeze_paper(measure, samples, rows):
    assert timed(measure, samples.plate(rows), "squeze", paper=True)


@pytest.mark.parametrize("rows", SIZES)
def test_redrock(measure, samples, rows):
    """With one quasar in a thousand, since the fits are redrock's own work, and slow."""
    pytest.importorskip("redrock", reason="needs redrock: make bench EXTRAS=full")
    if not DATA.exists():
        pytest.skip("needs redrock's templates in ../shared/data")
    spectra = samples.mocks(rows=rows)[0]
    found = specfind.stage("squeze").run(spectra)
    found["IS_QSO"] &= spectra.ids["FIBERID"] % 1000 == 1
    stage = specfind.stage("redrock", templates=DATA / "redrock-templates")
    refitted = measure(lambda: stage.run(spectra, {"squeze": found}), rows)
    assert (refitted["Z"] > 0).sum() == found["IS_QSO"].sum() > 0


def test_gasnet_paper_networks(measure, samples, tmp_path):
    """Untrained, which costs the same."""
    pytest.importorskip("tensorflow", reason="needs TensorFlow: make bench EXTRAS=full")
    from specfind.gasnet.training.networks import exported, paper_network

    shipped, network = (
        load_model(SHIPPED_MODEL),
        Network(exported(paper_network(PAPER_PIXELS, True))),
    )
    networks = {"galaxy": shipped.networks["galaxy"], **dict.fromkeys(("l1", "l2", "l3"), network)}
    (tmp_path / "paper.npz").write_bytes(model_bytes(Model("paper", shipped.templates, networks)))
    assert timed(
        measure, samples.mocks("galaxies")[0][:128], "gasnet", model=tmp_path / "paper.npz"
    )
