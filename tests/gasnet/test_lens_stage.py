from dataclasses import asdict

import numpy as np
import pytest
from helpers import altered_model

import specfind
from specfind import Flag, Spectra
from specfind.core.constants import Kind
from specfind.core.errors import ModelError
from specfind.core.lines import SOURCE_LINES
from specfind.core.tables import make_table
from specfind.gasnet.model import RECIPE, SHIPPED_MODEL
from specfind.simulate.plate import mock_plate
from specfind.simulate.sources import paper_lines
from specfind.squeze.model_file import shipped_model


@pytest.fixture(scope="module")
def galaxies():
    spectra, truth = mock_plate(150, 8, mix={Kind.GALAXY: 1}, snr=(4, 12), lens_share=0)
    return spectra[truth["Z"] < 0.45], truth["Z"][truth["Z"] < 0.45]


def behind(spectra, z):
    """With a bright source at each of these redshifts."""
    rng, log_wave = np.random.default_rng(0), np.log(spectra.wave)
    lines = [2 * paper_lines(log_wave, it, rng) for it in np.broadcast_to(z, len(spectra))]
    return Spectra(spectra.wave, spectra.flux + lines, spectra.ivar)


def test_a_source_is_found_to_a_pixel_and_its_lines_are_listed(gasnet, galaxies):
    spectra, z_lens = galaxies
    assert gasnet.run(spectra)["IS_CANDIDATE"].sum() <= 1
    result = gasnet.run(behind(spectra, 0.7))
    assert result["IS_CANDIDATE"].mean() > 0.95
    found, z_lens = result[result["IS_CANDIDATE"]], z_lens[result["IS_CANDIDATE"]]
    np.testing.assert_allclose(1 + found["Z_SOURCE"], 1.7, rtol=2.3e-4)
    assert np.isclose(1 + found["Z_LENS"], 1 + z_lens, rtol=1e-3).mean() > 0.95
    np.testing.assert_allclose(
        found["LINE_WAVE"][0], 1.7 * np.array([*SOURCE_LINES.values()]), 3e-4
    )
    assert np.isnan(found["LINE_SNR"][:, -1]).all()  # H alpha is past the end
    assert np.array_equal(found["N_LINES"], (found["LINE_SNR"] >= 3).sum(axis=1))
    np.testing.assert_allclose(found["SNR_LINES"], np.nanmean(found["LINE_SNR"], axis=1), 1e-5)


@pytest.mark.parametrize("gap", [0, 0.06])
def test_lines_at_or_just_behind_the_galaxy_are_no_candidate(gasnet, galaxies, gap):
    spectra, z_lens = galaxies
    assert gasnet.run(behind(spectra, z_lens + gap))["IS_CANDIDATE"].sum() <= 1


def test_spikes_and_sky_residuals_are_no_candidates(gasnet, galaxies):
    spectra = galaxies[0]
    flux = spectra.flux + 25 * np.exp(-0.5 * ((spectra.wave - 5578.9) / 1.5) ** 2)
    flux[np.arange(len(flux)), np.random.default_rng(0).integers(500, 4000, len(flux))] += 30
    assert gasnet.run(Spectra(spectra.wave, flux, spectra.ivar))["IS_CANDIDATE"].sum() <= 1


@pytest.mark.parametrize("kind", [Kind.STAR, Kind.QUASAR, Kind.SKY])
def test_only_galaxies_can_be_lenses(gasnet, kind):
    spectra, _ = mock_plate(150, 9, mix={kind: 1}, snr=(3, 20))
    assert (gasnet.run(behind(spectra, 0.7))["IS_CANDIDATE"]).mean() < 0.03


def test_cautions(gasnet, galaxies):
    spectra, z_lens = galaxies

    def share(spectra, flag):
        result = gasnet.run(spectra)
        return (result["FLAGS"] & flag != 0)[result["IS_CANDIDATE"]].mean()

    clean = behind(spectra, 0.85)
    assert share(clean, Flag.EDGE | Flag.ONE_LINE) < 0.2
    assert share(behind(spectra, 6302 / 3728.48 - 1), Flag.SKY_LINE) > 0.7
    assert share(behind(spectra, (1 + z_lens) * 6302.0 / 3728.48 - 1), Flag.GALAXY_LINE) > 0.7
    gap = (clean.wave > 1.85 * 3728.48 + 7) & (clean.wave < 7000)
    assert share(Spectra(clean.wave, clean.flux, clean.ivar * ~gap), Flag.EDGE) > 0.9
    assert (
        share(Spectra(clean.wave, clean.flux, clean.ivar * (clean.wave < 7900)), Flag.ONE_LINE) == 1
    )


def test_a_pipelines_answer_replaces_our_own(gasnet, galaxies):
    spectra, z = behind(galaxies[0][[0] * 4], 0.7), galaxies[1][0]
    classes = np.array(["GALAXY", "QSO   ", "galaxy", ""])
    given = make_table(Z_GIVEN=np.array([z, z, 0.65, np.nan]), CLASS_GIVEN=classes)
    result = gasnet.run(spectra.with_columns(given))
    assert result["IS_CANDIDATE"].tolist() == [True, False, False, True]
    assert result["Z_LENS"][[0, 2]].tolist() == [z, 0.65] and result["FLAGS"][1] == Flag.NOT_GALAXY


def test_the_flux_unit_does_not_matter(gasnet, mocks):
    spectra = mocks[0]
    scaled = Spectra(spectra.wave, spectra.flux * 1e-17, spectra.ivar * 1e34, flags=spectra.flags)
    np.testing.assert_allclose(
        gasnet.run(scaled)["P_LENS"], gasnet.run(spectra)["P_LENS"], atol=0.01
    )


def test_the_sky_mask_hides_lines(galaxies):
    spectra = behind(galaxies[0], 1.1)
    plain, masked = (
        specfind.stage("gasnet", sky_mask=it).run(spectra)
        for it in (None, np.arange(7805, 7855, 3))
    )
    assert plain["IS_CANDIDATE"].mean() > 0.8 and masked["IS_CANDIDATE"].sum() <= 1


def test_a_model_names_its_features_and_cannot_be_changed(gasnet, galaxies, tmp_path):
    recipe = {**asdict(RECIPE), "galaxy_features": ["COLOUR", *RECIPE.galaxy_features[1:]]}
    (tmp_path / "m.npz").write_bytes(altered_model(SHIPPED_MODEL, {"recipe": recipe}))
    with pytest.raises(ModelError, match="needs 'COLOUR'"):
        specfind.stage("gasnet", model=tmp_path / "m.npz")
    with pytest.raises(ValueError, match="read-only"):
        gasnet.model.templates.fine[0] = 1
    own = specfind.stage("gasnet")
    vars(own.model.templates)["fine"] = own.model.templates.fine.reshape(-1, 6)
    with pytest.raises(ModelError, match="fine"):
        own.run(galaxies[0])


def test_a_model_for_the_other_stage_is_refused():
    for name, model in (("gasnet", shipped_model(paper=False)), ("squeze", SHIPPED_MODEL)):
        with pytest.raises(ModelError, match=f"not for '{name}'"):
            specfind.stage(name, model=model)
    assert SHIPPED_MODEL.stat().st_size < 5e6


@pytest.mark.parametrize(
    "damage",
    [
        {"templates__fine": lambda a: a[:, :-1]},
        {"templates__galaxy": lambda a: a[:0]},
        {"templates__galaxy": lambda a: np.tile(a, (50, 1))},
        {"templates__star": lambda a: a[0]},
        {"templates__absorption": lambda a: a * np.nan},
        {"templates__absorption": lambda a: a.astype("i1")},
        {"source__onnx": lambda a: a[: len(a) // 2]},
        {"templates__emitter": lambda a: a[:, 100:]},
        {"settings": {"recipe": {**asdict(RECIPE), "max_galaxy_redshift": 9}}},
        {"settings": {"recipe": {**asdict(RECIPE), "galaxy_trials": {"OLD": 13, "SHARP": -1}}}},
        {"settings": {"recipe": {**asdict(RECIPE), "line_features": ["SNR"]}}},
        {"settings": {"bias": float("nan")}},
        {"settings": {"architecture": "paper"}},
    ],
)
def test_a_damaged_model_gets_one_line(cli, plate, tmp_path, damage):
    (tmp_path / "bad.npz").write_bytes(altered_model(SHIPPED_MODEL, **damage))
    assert cli("run", plate[0], "--lens-model", "bad.npz").failed_with(1, "bad.npz", "damaged")


def test_bright_lines_of_its_own_set_a_galaxys_redshift(gasnet, galaxies):
    spectra, _ = galaxies
    found = gasnet.run(spectra)
    rows = np.flatnonzero((found["P_GALAXY"] > 0.99) & (found["Z_LENS"] < 0.4))[:20]
    some, z = spectra[rows], found["Z_LENS"][rows] + 3e-4
    for wave in (3727.1, 3729.9, 4862.7, 5008.2, 6564.6):
        some.flux += 60 * np.exp(-0.5 * ((some.wave / (wave * (1 + z[:, None])) - 1) / 3e-4) ** 2)
    again = gasnet.run(some)
    assert len(rows) > 5 and np.median(np.abs(again["Z_LENS"] - z)) < 4e-5
    assert np.median(again["ZERR_LENS"] / (1 + z)) < 7e-5
