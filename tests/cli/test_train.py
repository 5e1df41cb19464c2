import json
from pathlib import Path

import fitsio
import numpy as np
import pytest

from specfind import Flag
from specfind.core.tables import make_table, side_by_side
from specfind.pipeline.mock_files import simulate_plate
from specfind.squeze.lines import PAPER_LINES
from specfind.squeze.model_file import load_model

QUICK = ("--trees", 25, "--threads", 1)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """The words that name a plate to train on."""
    path = tmp_path_factory.mktemp("training") / "plate.fits"
    return path, "--truth", simulate_plate(path, 500, 21, overwrite=False)


@pytest.fixture
def train(cli, plate):
    """Trains m.npz, checks that it finds the quasars of another plate, and returns it."""

    def run(*words, running=(), least=0.7):
        call = cli("train", "squeze", *words, *QUICK, "-o", "m.npz", "--overwrite")
        assert call.status == 0, call.err
        call = cli("run", plate[0], "--model", "m.npz", "-o", "r.fits", "--overwrite", *running)
        assert call.status == 0, call.err
        scores = json.loads(cli("evaluate", "r.fits", "--truth", plate[1], "--json").out)["squeze"]
        assert scores["purity"]["value"] > least and scores["completeness"]["value"] > least
        return load_model(Path("m.npz"))

    return run


def test_the_default_recipe_is_calibrated_and_repeatable(train, labelled):
    model, again = (train(*labelled, "--augment", 800, "--folds", 2, least=0.85) for _ in range(2))
    assert model.classifier.calibration and model.classifier.bal
    assert model.card["cross_validation"]["labelled"]["completeness"]["value"] > 0.8
    assert model.checksum == again.checksum


def test_the_paper_recipe(train, labelled):
    model = train(*labelled, "--paper", least=0.6)
    assert model.finder.recipe.lines == PAPER_LINES and len(model.classifier.inputs) == 43
    assert (model.classifier.split_z, model.threshold, model.classifier.boosted) == (
        2.1,
        0.32,
        False,
    )


def test_seven_classes_and_a_split_on_the_default_search(train, labelled):
    model = train(*labelled, "--classifier", "forest", "--split", "--augment", 0, "--folds", 0)
    assert [forest.values.shape[1] for forest in model.classifier.forests] == [7, 7]


def test_saved_candidates_train_the_same_trees_as_spectra(cli, train, labelled):
    truth = fitsio.read(labelled[2])  # sky fibres have no candidates, so leave them out of both
    fitsio.write("objects.fits", truth[np.strings.strip(truth["CLASS"]) != "SKY"])
    labelled = *labelled[:2], "objects.fits"
    direct = train(*labelled, "--paper", least=0.6)
    cli("candidates", labelled[0], "--paper", "-o", "c.fits")
    saved = train("c.fits", *labelled[1:], "--paper", least=0.6)
    assert len(saved.classifier.forests[0].roots) == 25
    assert np.array_equal(saved.classifier.forests[1].nodes, direct.classifier.forests[1].nodes)
    assert cli("train", "squeze", "c.fits", "-o", "x.npz").failed_with(2, "--truth")


def test_own_lines_through_labelled_candidates(cli, train, labelled):
    rows = [",".join(map(str, (it.name.upper(), it.wave, *it.windows))) for it in PAPER_LINES[1:9]]
    heading = "Line,Wave,Start,End,Blue start,Blue end,Red start,Red end"
    Path("lines.csv").write_text("\n".join([heading, *rows]))
    cli(
        "candidates", *labelled, "--lines", "lines.csv", "--trial-lines", "CIV,mgii", "-o", "c.fits"
    )
    recipe = train("c.fits").finder.recipe
    assert (recipe.lines, recipe.trial_lines) == (PAPER_LINES[1:9], ("civ", "mgii"))


def test_catalogue_columns_as_inputs(cli, train, labelled, plate):
    truth = np.concatenate([fitsio.read(path) for path in (labelled[2], plate[1])])[:-1]
    colour = np.strings.find(truth["CLASS"], "QSO").clip(max=0) + 1.0
    fitsio.write("colours.fits", side_by_side(truth, make_table(COLOUR=colour))[::-1].copy())
    catalogue = "--catalogue", "colours.fits"
    model = train(
        *labelled, "--extra-columns", "colour", *catalogue, "--folds", 0, running=catalogue
    )
    assert len(model.classifier.inputs) - 1 in model.classifier.forests[0].nodes["feature"]
    unlisted = fitsio.read("r.fits", "SQUEZE")["FLAGS"] & Flag.NO_CATALOGUE
    assert np.flatnonzero(unlisted).tolist() == [199]
    assert cli("run", plate[0], "--model", "m.npz").failed_with(2, "COLOUR", "--catalogue")


def test_truth_that_cannot_train(cli, labelled, plate):
    truth = fitsio.read(labelled[2])
    fitsio.write("quasars.fits", truth[np.strings.strip(truth["CLASS"]) == "QSO"])
    for table, cause in (("quasars.fits", "one class"), (plate[1], "matches none")):
        call = cli("train", "squeze", labelled[0], "--truth", table, "-o", "m.npz")
        assert call.failed_with(1, table, cause) and not Path("m.npz").exists()


def test_convergence(cli, labelled):
    call = cli("convergence", *labelled, "--paper", *QUICK, "--json", "c.json")
    steps = json.loads(Path("c.json").read_text())["steps"]
    assert len(call.out.splitlines()) == 1 + len(steps) > 3
    assert steps[-1]["spectra"] in (2 * steps[-2]["spectra"], 2 * steps[-2]["spectra"] + 1)
    assert steps[-1]["completeness"]["value"] > steps[0]["completeness"]["value"]


def test_a_handful_of_spectra_gets_one_line(cli, plate):
    truth = fitsio.read(plate[1])
    few = [truth[np.strings.strip(truth["CLASS"]) == it][:n] for it, n in (("QSO", 6), ("STAR", 6))]
    fitsio.write("few.fits", np.concatenate(few))
    call = cli("train", "squeze", plate[0], "--truth", "few.fits", "-o", "m.npz", "--trees", 2)
    assert call.status == 1 and "too few" in call.err.splitlines()[-1]
    assert not Path("m.npz").exists()
