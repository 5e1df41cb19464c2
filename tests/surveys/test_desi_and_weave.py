import gzip
import shutil
from pathlib import Path

import fitsio
import numpy as np
import pytest
from astropy import units
from astropy.nddata import StdDevUncertainty
from helpers import assert_same, edited, write_hdus, write_weave

import specfind
from specfind import Flag, SpecfindError, Spectra
from specfind.core.air import air_to_vacuum
from specfind.core.constants import Kind
from specfind.core.statistics import velocity_offset
from specfind.io.arms import Join, weighted_means
from specfind.simulate.exposures import regridded
from specfind.simulate.plate import mock_plate
from specfind.surveys.desi import mock as desi
from specfind.surveys.desi.coadding import coadded
from specfind.surveys.weave import mock as weave


def rewritten(spectra, survey, directory):
    """Through the survey's own format, with a 10% step at each join."""
    grids = desi.DESI_ARMS if survey == "desi" else weave.WEAVE_ARMS
    arms = {name: regridded(spectra, wave) for name, wave in grids.items()}
    for step, arm in zip((1, 1.1, 1), arms.values(), strict=False):
        arm.flux[:], arm.ivar[:] = arm.flux * step, arm.ivar / step**2
    paths, targets = [directory / "a.fits", directory / "b.fits"], np.zeros(len(spectra), bool)
    if survey == "desi":
        write_hdus(paths[0], desi.spectra_hdus(desi.desi_fibermap(spectra, targets), arms, True))
        return specfind.read(paths[0])
    write_weave(paths, weave.weave_fibres(spectra, targets), arms, {"OBID": 1})
    return specfind.read(*paths)


def test_arms_are_averaged_where_they_overlap():
    wave, ones = np.arange(5000.0, 5006), np.ones((1, 4))
    join = Join([wave[2:] + 1e-4, wave[:4]])
    flux, ivar = join([np.array([[4, np.nan, 4, 4]]), ones], [2 * ones, ones])
    assert (flux.tolist(), ivar.tolist()) == ([[1, 1, 3, 1, 4, 4]], [[1, 1, 3, 1, 2, 2]])


def test_desi_exposures_add_up_to_the_coadd(petal, tmp_path):
    coadd, exposures = specfind.read(petal[0]), specfind.read(petal[1])
    assert len(coadd.wave) == 7781
    assert_same(exposures.ids, coadd.ids)
    assert np.array_equal(coadd.ids["TARGETID"], fitsio.read(petal[3])["TARGETID"])
    np.testing.assert_allclose(exposures.ivar, coadd.ivar, rtol=1e-5)
    np.testing.assert_allclose(exposures.flux * exposures.ivar, coadd.flux * coadd.ivar, atol=1e-3)

    def spoil(hdus):
        hdus["FIBERMAP"].data["FIBERSTATUS"][:2] = 1 << 9, 1 << 22
        hdus["Z_MASK"].data[2] = 4

    share = specfind.read(edited(petal[1], tmp_path / "s.fits", spoil)).ivar[:3] / (
        coadd.ivar[:3] + 1e-9
    )
    np.testing.assert_allclose(np.median(share[:, :2000], axis=1), [0.5, 0.5, 1], rtol=1e-4)
    np.testing.assert_allclose(np.median(share[:, -2000:], axis=1), [0.5, 1, 0.5], rtol=1e-4)


@pytest.mark.parametrize("band", "BRZ")
def test_desi_with_an_arm_missing(petal, squeze, tmp_path, band):
    def drop(hdus):
        for name in [hdu.name for hdu in hdus if hdu.name.startswith(f"{band}_")]:
            del hdus[name]

    found = squeze.run(specfind.read(edited(petal[0], tmp_path / "c.fits.gz", drop)))
    assert (found["FLAGS"] & Flag.MISSING_ARM).all()
    assert (found["IS_QSO"] == squeze.run(specfind.read(petal[0]))["IS_QSO"]).mean() >= 0.85


def test_a_scan_takes_the_coadd_and_not_its_exposures(petal):
    assert len(specfind.read(petal[0].parent)) == 40


UNSURE = pytest.mark.xfail(
    strict=True, reason="3,100 km/s off, as is redrock: see docs/accuracy.md"
)


@pytest.mark.parametrize("row", [0, 1, 2, 3, 4, pytest.param(5, marks=UNSURE), 6])
def test_real_desi_quasars(data, squeze, row):
    spectra = specfind.read(
        data / "desi/coadd-1-80693-thru20210204.fits", data / "desi/coadd-main-dark-9144.fits"
    )
    rows = np.genfromtxt(data / "desi/quasars.csv", "i8,U3,f8", delimiter=",", names=True)
    result = squeze.run(spectra)
    assert np.array_equal(spectra.ids["TARGETID"], rows["TARGETID"]) and result["IS_QSO"].all()
    assert np.abs(velocity_offset(result["Z"], rows["Z"])[row]) < 1500


def test_real_desi_empty_fibres_and_galaxy(data, squeze, gasnet):
    for name in ("coadd", "spectra"):
        spectra = specfind.read(data / f"desi/{name}-sv3-dark-26065.fits")
        assert spectra.ids["TARGETID"][[0, 3]].tolist() == [-2713437, 616088619186127404]
        for result in (squeze.run(spectra)[[0, 1, 3]], gasnet.run(spectra)[[0, 1, 3]]):
            assert (result["FLAGS"] & (Flag.SKY | Flag.UNPLUGGED)).all()
            assert not result[result.dtype.names[0]].any()

    galaxy = gasnet.run(specfind.read(data / "desi/coadd-4-80613-thru20210324.fits"))
    fitted = fitsio.read(data / "desi/redrock-4-80613-thru20210324.fits", "REDSHIFTS")
    assert abs(galaxy["Z_LENS"][0] - fitted["Z"][0]) < 0.001


def test_weave_is_calibrated_in_vacuum_and_masked(tmp_path):
    assert air_to_vacuum(np.array([6562.80, 5006.843])) == pytest.approx(
        [6564.61, 5008.24], abs=0.01
    )
    original = mock_plate(3, noisy=False)[0]
    spectra = rewritten(original, "weave", tmp_path)
    expected, blue = regridded(original, spectra.wave), slice(1000, 7000)
    np.testing.assert_allclose(spectra.flux[:, blue], expected.flux[:, blue], rtol=1e-4, atol=1e-6)
    live = spectra.ivar[:, blue] > 0
    np.testing.assert_allclose(spectra.ivar[:, blue][live], expected.ivar[:, blue][live], rtol=1e-4)
    assert not spectra.ivar[1, (spectra.wave > 5491) & (spectra.wave < 5542.5)].any()


def test_weave_arms_pair_by_header(block, cli):
    names = [f"{letter}.fit" for letter in "caedfb"]  # so that neither name nor order helps
    Path("night").mkdir()
    for source, name in zip(block, names, strict=False):
        Path("night", name).write_bytes(
            gzip.compress(source.read_bytes(), 1) if name == "d.fit" else source.read_bytes()
        )
    assert cli("run", "night", "--stages", "squeze").status == 0
    listed = fitsio.read("specfind-night.fits", "INPUTS")
    assert [Path(path.strip()).name[0] for path in listed["PATH"]] == list("acbfde")
    assert listed["N_SPECTRA"].tolist() == [40, 0] * 3
    assert "40 labelled" in cli("evaluate", "specfind-night.fits", "--truth", block[-1]).out


def test_one_weave_arm_and_fibres_in_another_order(block, tmp_path):
    def shuffle(hdus):
        hdus["FIBTABLE"].data = hdus["FIBTABLE"].data[::-1].copy()
        hdus["FIBTABLE"].data["STATUS"][0] = "P"

    whole, red = (
        specfind.read(*block[:2]),
        specfind.read(edited(block[1], tmp_path / "r.fit", shuffle)),
    )
    assert_same(red.ids, whole.ids)
    assert np.array_equal(red.flux[:, -99:], whole.flux[:, -99:]) and red.flags[-1] & Flag.UNPLUGGED


@pytest.mark.parametrize("survey", ["petal", "block"])
def test_a_cut_file_is_refused(request, survey, tmp_path):
    content = request.getfixturevalue(survey)[0].read_bytes()
    (tmp_path / "cut.fits").write_bytes(content[: len(content) // 2880 // 2 * 2880])
    with pytest.raises(SpecfindError, match=r"cut\.fits: truncated"):
        specfind.read(tmp_path)


@pytest.mark.parametrize("survey", ["desi", "weave"])
def test_real_spectra_in_another_format(data, squeze, survey, tmp_path):
    valid = specfind.read(data / "valid")
    valid.ids["PLATE"] = 1
    expected, result = squeze.run(valid), squeze.run(rewritten(valid, survey, tmp_path))
    both = expected["IS_QSO"] & result["IS_QSO"]
    assert (result["IS_QSO"] == expected["IS_QSO"]).mean() >= 0.99
    assert abs(np.median(velocity_offset(result["Z"], expected["Z"])[both])) < 30


@pytest.mark.parametrize("survey", ["desi", "weave"])
def test_nothing_piles_up_at_the_joins(squeze, gasnet, survey, tmp_path):
    spectra = mock_plate(300, 4, mix={Kind.SKY: 1})[0]
    spectra.flags[:] = 0
    spectra.flux[:] += np.repeat([0, 1, 5], 100)[:, None]  # a step needs some light to show
    spectra = rewritten(spectra, survey, tmp_path)
    assert (
        squeze.run(spectra)["IS_QSO"].sum() <= 2 and gasnet.run(spectra)["IS_CANDIDATE"].sum() <= 1
    )


def test_from_desispec(petal, tmp_path):
    desispec = pytest.importorskip("desispec.io", reason="needs desispec: make test EXTRAS=full")
    theirs = desispec.read_spectra(shutil.copy(petal[1], tmp_path), single=True)
    ours, expected = Spectra.from_desispec(theirs), specfind.read(petal[1])
    assert_same(ours.ids, expected.ids)
    assert np.array_equal(ours.flux, expected.flux) and np.array_equal(ours.flags, expected.flags)


def test_from_specutils(mocks, squeze):
    specutils = pytest.importorskip("specutils", reason="needs specutils: make test EXTRAS=full")
    spectra = mocks[0][mocks[0].flags == 0][:30]
    per_frequency = spectra.wave**2 * units.Jy
    theirs = specutils.Spectrum(
        spectra.flux * per_frequency,
        spectra.wave / 10 * units.nm,
        uncertainty=StdDevUncertainty(spectra.ivar.clip(1e-9) ** -0.5 * per_frequency),
        mask=spectra.ivar == 0,
    )
    result, expected = squeze.run(Spectra.from_specutils(theirs)), squeze.run(spectra)
    np.testing.assert_allclose(result["Z"], expected["Z"], atol=1e-5)


def test_a_missing_arm_is_flagged(petal, block, tmp_path):
    def kill(hdus):
        hdus["R_IVAR"].data[3] = 0

    def flagged(*paths):
        return np.flatnonzero(specfind.read(*paths).flags & Flag.MISSING_ARM).tolist()

    assert flagged(petal[0]) == flagged(*block[:2]) == []
    assert flagged(edited(petal[0], tmp_path / "c.fits", kill)) == [3]
    assert flagged(block[0]) == flagged(block[1]) == list(range(40))


@pytest.mark.parametrize("exposures", [2, 3, 6])
def test_a_cosmic_ray_in_one_exposure_is_left_out(exposures):
    rng, owners = np.random.default_rng(exposures), np.repeat([0, 1], exposures)
    ivar = rng.uniform(0.5, 2, (len(owners), 500)).astype("f4")
    flux = (3 + rng.normal(size=ivar.shape).clip(-2, 2) / np.sqrt(ivar)).astype("f4")
    flux[:, 400:] += 1000 * rng.uniform(
        0.97, 1.03, (len(owners), 1)
    )  # bright, and calibrated apart
    hit = np.zeros(flux.shape, bool)
    hit[0, 10] = hit[-1, 20] = hit[1, 30] = True
    expected = weighted_means(flux, ivar * ~hit, owners)
    for ours, plain in zip(coadded(flux + 40 * hit, ivar, owners), expected, strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-5)


def test_names_that_cfitsio_would_obey(petal, tmp_path):
    for name in ("a[1].fits", "$HOME (2)+1"):
        assert len(specfind.read(shutil.copy(petal[0], tmp_path / name))) == 40
