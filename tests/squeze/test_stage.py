import subprocess
import sys

import numpy as np
import pytest
from helpers import assert_same

import specfind
from specfind import Flag, SpecfindError, Spectra
from specfind.core.constants import Kind
from specfind.core.spectra import Instrument
from specfind.core.statistics import velocity_offset
from specfind.simulate.plate import mock_plate


@pytest.fixture(scope="module", params=[False, True], ids=["default", "paper"])
def either(request):
    return specfind.stage("squeze", paper=request.param, threads=1)


@pytest.fixture(scope="module")
def quasars():
    return mock_plate(60, 3, mix={Kind.QUASAR: 1}, quasar_z=(2.2, 3.2), snr=(6, 12))


@pytest.mark.parametrize(("unit", "dtype"), [(1e-17, "f4"), (1e12, "f4"), (1e-30, "f8")])
def test_the_flux_unit_does_not_matter(squeze, mocks, unit, dtype):
    spectra = mocks[0]
    flux, ivar = spectra.flux.astype("f8") * unit, spectra.ivar.astype("f8") / unit**2
    scaled = squeze.run(
        Spectra(spectra.wave, flux.astype(dtype), ivar.astype(dtype), flags=spectra.flags)
    )
    expected = squeze.run(spectra)
    assert np.array_equal(scaled["IS_QSO"], expected["IS_QSO"])
    np.testing.assert_allclose(scaled["Z"], expected["Z"], atol=1e-5)
    np.testing.assert_allclose(scaled["PROB"], expected["PROB"], atol=0.02)


def test_masked_and_non_finite_pixels_count_for_nothing(squeze, quasars):
    spectra = quasars[0]
    bad = np.random.default_rng(1).random(spectra.flux.shape) < 0.05
    masked = np.where(bad, 0, spectra.ivar)
    expected = squeze.run(Spectra(spectra.wave, spectra.flux, masked))
    assert_same(
        squeze.run(Spectra(spectra.wave, np.where(bad, 1e30, spectra.flux), masked)), expected
    )
    expected["FLAGS"] |= Flag.BAD_PIXELS
    for flux, ivar in (
        (np.where(bad, np.nan, spectra.flux), spectra.ivar),
        (spectra.flux, masked - bad),
    ):
        assert_same(squeze.run(Spectra(spectra.wave, flux, ivar)), expected)


@pytest.mark.parametrize("step", [0.25, 0.8, 4.0])
def test_another_grid_gives_the_same_redshifts(squeze, quasars, step):
    spectra, wave = quasars[0], np.arange(3600, 9800, step)
    nearest = np.searchsorted(np.sqrt(spectra.wave[1:] * spectra.wave[:-1]), wave)
    ivar = spectra.ivar[:, nearest] * (step / np.gradient(spectra.wave)[nearest]).clip(max=1)
    result, expected = (
        squeze.run(Spectra(wave, spectra.flux[:, nearest], ivar)),
        squeze.run(spectra),
    )
    offsets = velocity_offset(result["Z"], expected["Z"])
    assert result["IS_QSO"].mean() > 0.97
    assert abs(np.median(offsets)) < 30 and np.median(np.abs(offsets)) < 100


def test_completeness_holds_to_high_redshift(squeze):
    spectra, truth = mock_plate(300, 5, mix={Kind.QUASAR: 1}, quasar_z=(4, 5.5))
    result = squeze.run(spectra)
    found = result["IS_QSO"] & (np.abs(velocity_offset(result["Z"], truth["Z"])) < 6000)
    assert found.mean() > 0.95 and found[truth["Z"] > 5].mean() > 0.95


def test_noise_is_not_a_quasar(squeze):
    spectra, _ = mock_plate(500, 6, mix={Kind.SKY: 1})
    assert squeze.run(Spectra(spectra.wave, spectra.flux, spectra.ivar))["IS_QSO"].sum() <= 2


def test_alternatives_are_distinct_and_less_likely(either, mocks):
    result = either.run(mocks[0])
    result = result[np.isfinite(result["Z_ALT"][:, 1])]
    assert len(result) > 100
    assert not (np.diff(np.column_stack([result["PROB"], result["PROB_ALT"]])) > 0).any()
    assert (np.abs(velocity_offset(*result["Z_ALT"].T[:2])) > 5800).all()


@pytest.mark.parametrize(
    ("centre", "hole", "expected"),
    [
        (5000, 0, Flag.ONE_LINE),
        (5579, 0, Flag.ONE_LINE | Flag.SKY_LINE),
        (5000, 5015, Flag.ONE_LINE | Flag.EDGE),
    ],
)
def test_cautions_on_a_find_that_rests_on_one_line(centre, hole, expected):
    wave = 10 ** np.arange(3.66, 3.8, 1e-4)
    flux = 5 + 4 * np.exp(-0.5 * ((wave / centre - 1) / 0.005) ** 2)
    spectra = Spectra(wave, flux, 0.3 * ((wave < hole) | (wave > hole + 60)))
    assert specfind.stage("squeze", threshold=0).run(spectra)["FLAGS"][0] == expected


@pytest.mark.parametrize(("joins", "edge"), [(((4980.0, 5010.0),), Flag.EDGE), ((), 0)])
def test_a_find_that_rests_on_an_arm_join_gets_edge(joins, edge):
    wave = 10 ** np.arange(3.66, 3.8, 1e-4)
    flux = 5 + 4 * np.exp(-0.5 * ((wave / 5000 - 1) / 0.005) ** 2)
    spectra = Spectra(wave, flux, 0.3 + 0 * wave, instrument=Instrument(arm_joins=joins))
    assert specfind.stage("squeze", threshold=0).run(spectra)["FLAGS"][0] == Flag.ONE_LINE | edge


def test_quasars_are_found_across_a_missing_arm_and_keep_its_flag(squeze, quasars):
    spectra, truth = quasars
    ivar = spectra.ivar * ((spectra.wave < 5800) | (spectra.wave > 7520))
    result = squeze.run(Spectra(spectra.wave, spectra.flux, ivar, flags=Flag.MISSING_ARM))
    assert (result["FLAGS"] & Flag.MISSING_ARM).all()
    assert (
        result["IS_QSO"] & (np.abs(velocity_offset(result["Z"], truth["Z"])) < 3000)
    ).mean() > 0.95


def test_the_screen_changes_no_metric(squeze, mocks):
    """A trial that is measured late gets what it would have got with all the others."""
    search = squeze.model.finder.on_grid(mocks[0].wave)
    whole, lazy = search.find(mocks[0]), search.find(mocks[0], complete=False)
    chosen = np.arange(0, len(whole.rows), 7)
    search.complete(lazy, chosen)
    np.testing.assert_array_equal(lazy.metrics[chosen], whole.metrics[chosen])


def test_a_sky_mask_is_the_same_as_zero_ivar(squeze, quasars):
    spectra = quasars[0]
    ivar = spectra.ivar.copy()
    ivar[:, 999:1101] = 0
    masked = specfind.stage("squeze", sky_mask=spectra.wave[1000:1100]).run(spectra)
    assert_same(masked, squeze.run(Spectra(spectra.wave, spectra.flux, ivar)))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("squeeze", {}, "installed: .*squeze"),
        ("squeze", {"treshold": 0.5}, "treshold.*threshold"),
        ("squeze", {"threshold": 50}, "from 0 to 1"),
        ("squeze", {"paper": "false"}, "no text"),
        ("squeze", {"threshold": "0.9"}, "no text"),
        ("squeze", {"threads": 0}, "at least 1"),
        ("squeze", {"sky_mask": [557.7]}, "Angstrom"),
    ],
)
def test_a_wrong_call_says_what_would_be_right(name, options, cause):
    with pytest.raises(SpecfindError, match=cause):
        specfind.stage(name, **options)


def test_a_run_imports_nothing_heavy(plate, tmp_path):
    script = (
        "import sys; from specfind.cli import main; assert main(sys.argv[1:]) == 0;"
        "heavy = {'astropy', 'matplotlib', 'numba', 'scipy', 'sklearn', 'keras', 'tqdm'};"
        "sys.exit(' '.join(heavy & set(sys.modules)) or 0)"
    )
    command = [sys.executable, "-c", script, "run", plate[0]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
