import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import fitsio
import numpy as np
import pytest
from helpers import assert_same

import specfind
from specfind.core.constants import SDSS_STEP, Kind
from specfind.io.checkpoint import Checkpoint
from specfind.io.truth import Truth
from specfind.pipeline.stacks import read_stack
from specfind.simulate.lenses import LensBuilder
from specfind.simulate.library import Library

needs_tensorflow = pytest.mark.skipif(
    not find_spec("tensorflow"), reason="needs TensorFlow: make test EXTRAS=full"
)


@pytest.fixture(scope="module")
def labelled(plate):
    spectra = specfind.read(plate[0])
    return spectra, Truth.read([plate[1]]).match(spectra.ids).labels


def test_the_papers_training_set(labelled):
    spectra, truth = labelled
    library = Library.of([spectra], truth["KIND"], truth["Z"], step=SDSS_STEP)
    build = LensBuilder(library, library, [], paper=True)
    made, labels = build(600, np.random.default_rng(0))
    lens = np.isfinite(labels["Z_SOURCE"])
    assert (labels["KIND"] == Kind.GALAXY).all() and 0.43 < lens.mean() < 0.57
    assert np.histogram(labels["Z"], 5, (0.05, 0.8))[0].min() > 90
    assert (labels["Z_SOURCE"] - labels["Z"])[lens].min() >= 0.1
    at_oii = np.searchsorted(made.wave, 3728.48 * (1 + labels["Z_SOURCE"][lens]))
    flux = np.lib.stride_tricks.sliding_window_view(made.flux[lens], 41, axis=1)
    stack = np.median(flux[np.arange(lens.sum()), at_oii - 20], axis=0)
    assert stack[18:22].mean() > stack[:10].mean() + 2


@pytest.mark.parametrize("coarse", [False, True])
def test_our_training_set(labelled, coarse):
    spectra, truth = labelled
    library = Library.of([spectra], truth["KIND"], truth["Z"], step=SDSS_STEP)
    made, labels = LensBuilder(library, library, [], False)(
        300, np.random.default_rng(0), 1, coarse
    )
    assert np.isfinite(made.flux).all() and np.isfinite(made.ivar).all()
    assert (np.median(np.diff(made.wave)) > 2.2) == coarse
    galaxy, lens = labels["KIND"] == Kind.GALAXY, np.isfinite(labels["Z_SOURCE"])
    assert (labels["Z"][galaxy] > 1.2).sum() > 15 and 30 < lens.sum() == (lens & galaxy).sum()
    assert (labels["Z_SOURCE"] - labels["Z"])[lens].min() > 0.099


def test_stacks_are_tables_or_images(tmp_path):
    wave = np.arange(600.0, 8000, 2)
    np.savetxt(tmp_path / "one.txt", np.column_stack([wave, wave * 1e-20]), header="wave flux")
    fitsio.write(tmp_path / "many.fits", np.outer([1, 5], wave), extname="FLUX")
    fitsio.write(tmp_path / "many.fits", wave, extname="WAVE")
    (kept, one), (_, many) = read_stack(tmp_path / "one.txt"), read_stack(tmp_path / "many.fits")
    assert kept[0] == 1000
    np.testing.assert_allclose([*one, *many], [kept / np.percentile(kept, 75)] * 3)


@needs_tensorflow
@pytest.mark.other_programs
@pytest.mark.parametrize(("architecture", "count"), [("compact", 2000), ("paper", 64)])
def test_onnx_agrees_with_keras_and_runs_in_the_stage(
    labelled, tmp_path, monkeypatch, architecture, count
):
    from specfind.gasnet.model import model_bytes
    from specfind.gasnet.training.trainer import Trainer, TrainingOptions

    # At full width, exporting the paper's networks takes a minute.
    monkeypatch.setattr("specfind.gasnet.training.networks.PAPER_FILTERS", (8,) * 6)
    spectra, labels = labelled
    checkpoint = Checkpoint(tmp_path / "work", "test")
    trainer = Trainer([spectra], labels, [], TrainingOptions(architecture, count, 1, 0), checkpoint)
    model, last = trainer.train(threads=1), int(architecture == "compact")
    for name, network in trainer.keras_models.items():
        inputs = [
            values[:8].astype("f4") for values in checkpoint.load(f"{name}-examples-{last}")[:-1]
        ]
        expected = np.asarray(network(inputs))
        assert np.ptp(expected) > 0
        np.testing.assert_allclose(model.networks[name](*inputs), expected, rtol=1e-3, atol=1e-4)
    (tmp_path / "m.npz").write_bytes(model_bytes(model))
    result = specfind.stage("gasnet", model=tmp_path / "m.npz").run(spectra[:20])
    searched = result[spectra.flags[:20] == 0]
    assert ((searched["P_LENS"] >= 0) & np.isfinite(searched["Z_LENS"])).all()


@needs_tensorflow
@pytest.mark.other_programs
def test_the_papers_network_has_its_published_size():
    from specfind.gasnet.selection import PAPER_PIXELS
    from specfind.gasnet.training.networks import paper_network

    assert round(paper_network(PAPER_PIXELS, True).count_params() / 1e6, 1) == 13.8


@needs_tensorflow
@pytest.mark.other_programs
def test_an_interrupted_training_resumes_to_the_same_model(cli, plate, labelled, monkeypatch):
    def train(name, *more):
        words = plate[0], "--truth", plate[1], "--spectra", 1000, "--epochs", 3, *more
        return cli("train", "gasnet", *words, "-o", name)

    def save_then_stop(self, name, arrays, save=Checkpoint.save):
        save(self, name, arrays)
        if name == "source":
            raise KeyboardInterrupt

    assert train("whole.npz").status == 0
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_then_stop)
        assert train("resumed.npz").status == 130
    assert train("resumed.npz", "--seed", 1).failed_with(1, "resumed.npz.checkpoint")
    assert "resuming" in train("resumed.npz").err
    assert sorted(path.name for path in Path().iterdir()) == ["resumed.npz", "whole.npz"]
    assert_same(*(specfind.stage("gasnet", model=it).run(labelled[0]) for it in Path().iterdir()))


@needs_tensorflow
@pytest.mark.other_programs
def test_training_refuses_a_handful_of_galaxies(cli, plate):
    truth = fitsio.read(plate[1])
    fitsio.write("t.fits", truth[np.cumsum(np.strings.strip(truth["CLASS"]) == "GALAXY") <= 5])
    call = cli("train", "gasnet", plate[0], "--truth", "t.fits", "--spectra", 100, "-o", "m.npz")
    assert call.status == 1 and "needs galaxies" in call.err and "there are 5" in call.err
    assert [path.name for path in Path().iterdir()] == ["t.fits"]


def test_without_tensorflow_training_names_the_extra(plate, tmp_path):
    script = (
        "import sys; sys.modules['keras'] = sys.modules['tensorflow'] = None;"
        "from specfind.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    words = "train", "gasnet", plate[0], "--truth", plate[1], "-o", "m.npz"
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1) and b".[train]" in done.stderr
