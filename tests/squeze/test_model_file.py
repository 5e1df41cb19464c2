from functools import partial

import numpy as np
import pytest
from helpers import altered_model, assert_same

import specfind
from specfind.core.errors import ModelError
from specfind.squeze.model_file import load_model, model_bytes, shipped_model

altered = partial(altered_model, shipped_model(paper=False))


@pytest.mark.parametrize("paper", [False, True])
def test_a_saved_model_gives_the_same_results(paper, mocks, tmp_path):
    shipped = specfind.stage("squeze", paper=paper)
    (tmp_path / "copy").write_bytes(model_bytes(shipped.model))
    copy = specfind.stage("squeze", model=tmp_path / "copy")
    assert_same(copy.run(mocks[0][:50]), shipped.run(mocks[0][:50]))
    assert shipped_model(paper).stat().st_size < 5e6


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"hello", "not a model"),
        (lambda: b'{"name": 1}', "lacks its forests"),
        (lambda: altered()[:50_000], "damaged"),
        (lambda: altered({"format": "other"}), "not a specfind model"),
        (lambda: altered({"version": 99}), "newer"),
        (lambda: altered({"stage": "gasnet"}), "for the stage 'gasnet'"),
        (lambda: altered({"threshold": 7}), "threshold"),
        (lambda: altered({"inputs": ["Z_MATCH"]}), "do not fit"),
        (lambda: altered({"split_z": 2.1}), "do not fit"),
        (lambda: altered(forest0__roots=lambda a: a + 10**6), "damaged"),
        (lambda: altered(forest0__values=lambda a: a[:-1]), "damaged"),
        (lambda: altered(templates__quasar=lambda a: a[:, :-1]), "damaged"),
        (lambda: altered(templates__screen=lambda a: a * np.nan), "damaged"),
        (lambda: altered(templates__absorbed=lambda a: a[:0]), "damaged"),
        (lambda: altered(templates__error_terms=lambda a: a[:2]), "damaged"),
        (lambda: altered(screen__values=lambda a: np.hstack([a, a])), "do not fit"),
    ],
)
def test_a_bad_model_gets_one_line(cli, plate, tmp_path, make, cause):
    (tmp_path / "bad.npz").write_bytes(make())
    assert cli("run", plate[0], "--model", "bad.npz").failed_with(1, "bad.npz", cause)


def test_the_arrays_that_kernels_trust_cannot_be_changed(squeze):
    classifier, templates = squeze.model.classifier, squeze.model.finder.templates
    for array in (*vars(classifier.screen).values(), classifier.forests[0].nodes, templates.quasar):
        assert not isinstance(array, np.ndarray) or not array.flags.writeable


def test_flipped_bytes_are_noticed_or_harmless(tmp_path):
    whole, rng = shipped_model(paper=False).read_bytes(), np.random.default_rng(0)
    for place in (*rng.integers(len(whole), size=15), *rng.integers(-900, 200, size=40)):
        content = bytearray(whole)
        content[place] ^= 0x55
        (tmp_path / "m").write_bytes(content)
        try:
            model = load_model(tmp_path / "m")
        except ModelError:
            continue
        original = load_model(shipped_model(paper=False))
        assert model.classifier.bal is not None
        assert np.array_equal(
            model.classifier.forests[0].nodes, original.classifier.forests[0].nodes
        )
