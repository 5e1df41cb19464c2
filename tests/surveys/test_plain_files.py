"""Spectra as people bring them: text, plain FITS, LAMOST and AAOmega."""

import gzip
import shutil
from pathlib import Path

import fitsio
import numpy as np
import pytest
from astropy import units
from astropy.nddata import StdDevUncertainty
from astropy.table import Table

import specfind
from specfind import Flag, Spectra
from specfind.core.air import refractive_index
from specfind.core.tables import make_table


@pytest.fixture(scope="module")
def quasar(mocks, squeze):
    """A sure quasar's wave, flux and sigma, on a stretch without masks; and its redshift."""
    found = squeze.run(mocks[0])
    row = np.flatnonzero(
        (found["PROB"] > 0.99) & (found["SNR"] > 4) & mocks[0].ivar[:, 300:4000].all(axis=1)
    )[0]
    own = np.s_[row, 300:4000]
    return (
        mocks[0].wave[own[1]],
        mocks[0].flux[own].astype("f8"),
        mocks[0].ivar[own].astype("f8") ** -0.5,
        found["Z"][row],
    )


def check(spectra, quasar, errors=True):
    wave, flux, sigma, _ = quasar
    np.testing.assert_allclose(spectra.wave, wave, rtol=2e-6)
    scale = np.median(spectra.flux[0] / flux)
    np.testing.assert_allclose(spectra.flux[0] / scale, flux, rtol=2e-4, atol=1e-4)
    assert spectra.flags[0] == Flag.NOISE_ESTIMATED * (not errors)
    ratios = spectra.ivar[0] ** -0.5 / scale / sigma
    assert np.allclose(ratios, 1, atol=1e-3) if errors else 0.8 < np.median(ratios) < 1.3


def text(*columns, header="", separator=" "):
    return header + "".join(
        separator.join(f"{cell:.9g}" for cell in row) + "\n" for row in zip(*columns, strict=True)
    )


TEXTS = {
    "bare": lambda w, f, s: text(w, f, s),
    "variance": lambda w, f, s: text(w / 10, 1e-17 * f, (1e-17 * s) ** 2, separator="\t"),
    "ivar": lambda w, f, s: text(np.log10(w), f, s**-2, separator=", "),
    "backwards": lambda w, f, s: text(np.arange(len(w)), w[::-1] / 1e4, f[::-1], s[::-1]),
    "named": lambda w, f, s: text(
        s, f, 0 * f, f, w, header="# err  sky_flux mask Flux  Wavelength (Angstrom)\n"
    ),
    "spreadsheet": lambda w, f, s: (
        "\ufeffMy quasar;;\r\n;;\r\n"
        + text(w / 10, f, s**-2, header="LAMBDA [nm];F_LAMBDA;IVAR\n", separator=";").replace(
            ".", ","
        )
        + ";;\n"
    ),
    "air": lambda w, f, s: text(
        w / refractive_index(w), f, s**2, header="wave_air,flux,flux_var\n", separator=","
    ),
    "per frequency": lambda w, f, s: text(
        w, f * w**2, s * w**2, header="wave flux error\nAngstrom mJy mJy\n--- --- ---\n"
    ),
    "error cell": lambda w, f, s: text(
        w, f, s, header="wave,flux,error\n#N/A,10,3\n", separator=","
    ),
    "iraf": lambda w, f, s: "INDEF 10 3\n" + text(w, f, s) + "END\n",
    "rest frame": lambda w, f, s: text(w / 2, w, f, s, header="lambda0 obs_lambda FluxDensity e\n"),
    "object's name": lambda w, f, s: text(w, 0 * f, f, s, header="wave sky J0123 err\n"),
    "true and false": lambda w, f, s: (
        "wave,flux,err,mask\n" + text(w, f, s, separator=",").replace("\n", ",False\n")
    ),
    "remarks": lambda w, f, s: text(
        w, f, s, header="# wavelength, air mass 1.2\n# not in air wavelengths\n"
    ),
    "said air": lambda w, f, s: text(w / refractive_index(w), f, s, header="# Wavelengths: air\n"),
    "fortran": lambda w, f, s: text(w, f * 1e-17, s * 1e-17, header="3700 pixels\n").replace(
        "e-", "D-"
    ),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text(tmp_path, quasar, name):
    (tmp_path / "q.txt").write_text(TEXTS[name](*quasar[:3]))
    check(specfind.read(tmp_path / "q.txt"), quasar)
    check(specfind.read(tmp_path), quasar)


def test_text_without_errors_and_what_the_run_says(cli, quasar):
    wave, flux, _, z = quasar
    Path("q.txt").write_text(text(wave / refractive_index(wave), flux, 500 + 0 * flux))
    check(specfind.read("q.txt", air=True), quasar, errors=False)
    said = cli("run", "q.txt").out
    assert (
        f"q.txt  quasar at z = {z:.1f}"[:-1] in said
        and "--air" in said
        and "Estimated the noise" in said
    )
    assert "in air" in cli("run", "q.txt", "--air", "-o", "air.fits").out
    ((_, again),) = specfind.Results("air.fits").spectra([0])
    check(again, quasar, errors=False)
    for number, choice in enumerate([(), ("--id", "q.txt"), ("--id", Path("q.txt").absolute())]):
        assert cli("plot", "air.fits", *choice, "-o", f"{number}.png").status == 0
        assert Path(f"{number}.png").read_bytes() == Path("0.png").read_bytes()
    assert "1 candidate" in cli("inspect", "air.fits", "-o", "q.html").out


def test_what_is_ambiguous_names_its_option(cli, quasar):
    wave, flux, sigma, _ = quasar
    Path("odd.txt").write_text(text(flux, sigma, wave))
    Path("typo.txt").write_text(text(wave, flux) + "9999 1.O\n")
    Path("far.txt").write_text(text(wave * 1e3, flux, sigma))
    assert cli("run", "far.txt").failed_with(1, "far.txt", "--wave-unit")
    check(specfind.read("far.txt", wave_unit="0.1 pm"), quasar)
    assert cli("run", "odd.txt").failed_with(1, "odd.txt", "--columns")
    check(specfind.read("odd.txt", columns=["flux", "sigma", "wave"]), quasar)
    assert cli("run", "typo.txt").failed_with(1, "typo.txt", "'1.O'")


@pytest.mark.parametrize("name", ["q.ecsv", "rows.fits", "cells.fits", "ascii.fits"])
def test_tables(tmp_path, quasar, name):
    wave, flux, sigma, _ = quasar
    unit = units.Unit("erg / (s cm2 nm)")
    columns = {"WAVE": wave / 10 * units.nm, "FLUX": flux * unit}
    columns["NOISE"] = units.Quantity(1e6 * sigma**2, units.Unit(1e-3 * unit) ** 2)
    table = Table({key: it[None] if name == "cells.fits" else it for key, it in columns.items()})
    if name == "ascii.fits":
        fitsio.FITS(tmp_path / name, "rw").write_table(
            make_table(WAVE=wave, FLUX=flux, ERR=sigma), table_type="ascii"
        )
    else:
        table.write(tmp_path / name)
    check(specfind.read(tmp_path / name), quasar)


def test_rows_with_grids_of_their_own(cli, quasar):
    wave, flux, sigma, z = quasar
    cells = make_table(
        WAVE=np.outer([1, 1.05], wave), FLUX=np.array([flux] * 2), ERR=np.array([sigma] * 2)
    )
    fitsio.write("two.fits", cells)
    assert cli("run", "two.fits", "-o", "r.fits").status == 0
    assert fitsio.read("r.fits")["Z"] == pytest.approx([z, 1.05 * (1 + z) - 1], abs=0.01)
    assert "2 candidates" in cli("inspect", "r.fits", "-o", "p.html").out


@pytest.mark.parametrize("kind", ["iraf", "standard", "stacked", "variance"])
def test_images(tmp_path, quasar, kind):
    wave, flux, sigma, _ = quasar
    header = {
        "CRVAL1": np.log10(wave[9]),
        "CRPIX1": 10,
        "CD1_1": 1e-4,
        "DC-FLAG": 1,
        "RA": "01:00:00",
        "DEC": "-00:30:00",
    }
    if kind == "standard":
        header |= {
            "CTYPE1": "WAVE-LOG",
            "CUNIT1": "nm",
            "DC-FLAG": 0,
            "CRVAL1": wave[9] / 10,
            "CD1_1": wave[9] * np.log(10) * 1e-5,
        }
    header |= {
        "BANDID1": "spectrum - background fit",
        "BANDID2": "background",
        "BANDID3": "sigma - weights",
    }
    fitsio.write(
        tmp_path / "q.fits",
        np.array([[flux], [flux], [sigma]]) if kind == "stacked" else flux,
        header=header,
    )
    if kind == "variance":
        fitsio.write(tmp_path / "q.fits", sigma**2, extname="VARIANCE")
    check(
        spectra := specfind.read(tmp_path / "q.fits"),
        quasar,
        errors=kind in ("stacked", "variance"),
    )
    assert spectra.ids[["RA", "DEC"]].tolist() == [(15, -0.5)]


@pytest.mark.parametrize("layout", ["image", "table"])
def test_lamost(tmp_path, quasar, layout):
    wave, flux, sigma, _ = quasar
    rows = np.array([flux, sigma**-2, wave, 0 * wave, 1 + 0 * wave], "f4")
    header = {
        "TELESCOP": "LAMOST",
        "OBSID": 7,
        "FIBERID": 3,
        "COEFF0": 3.57,
        "CRVAL1": 3.57,
        "CD1_1": 1e-4,
    }
    fitsio.write(tmp_path / "q.fits", rows if layout == "image" else None, header=header)
    if layout == "table":
        names = "FLUX", "IVAR", "WAVELENGTH", "ANDMASK", "ORMASK"
        fitsio.write(
            tmp_path / "q.fits", make_table(**dict(zip(names, rows[:, None], strict=True)))
        )
    check(spectra := specfind.read(tmp_path / "q.fits"), quasar)
    assert spectra.ids["OBSID"].tolist() == [7]


def test_aaomega(cli, quasar):
    wave, flux, sigma, z = quasar
    air = np.arange(3900, 8800, 1.0)
    flux, sigma = (
        np.tile(np.interp(air * refractive_index(air), wave, it), (3, 1)) for it in (flux, sigma)
    )
    flux[0, 100:110] = np.nan
    fitsio.write(
        "f.fits", flux, header={"CRVAL1": 3900.0, "CDELT1": 1.0, "CRPIX1": 1, "CUNIT1": "deg"}
    )
    fitsio.write("f.fits", sigma**2, extname="VARIANCE")
    fibres = {"NAME": np.array(["a", "b", "c"]), "TYPE": np.array(["P", "S", "N"])}
    fitsio.write("f.fits", make_table(**fibres, RA=np.ones(3), DEC=np.zeros(3)), extname="FIBRES")
    assert cli("run", "f.fits", "-o", "r.fits").status == 0
    result = fitsio.read("r.fits")
    assert result["Z"][0] == pytest.approx(z, abs=0.004) and result["RA"][0] == pytest.approx(
        57.2958
    )
    assert (result["FLAGS"] & (Flag.SKY | Flag.UNPLUGGED | Flag.BAD_PIXELS)).tolist() == [0, 1, 2]


def test_a_scan_takes_spectra_and_no_notes_or_truth(cli, quasar, plate):
    wave, flux, sigma, z = quasar
    for folder, scale in (("a", 1), ("b", 2)):
        Path("in", folder).mkdir(parents=True)
        Path("in", folder, "q.dat").write_text(text(wave, scale * flux, scale * sigma))
    numbers = np.arange(500.0)
    others = {
        "truth.csv": f"file,class,z\nq.dat,QSO,{z}\n",
        "numbered.txt": text(400 + numbers, flux[:500]),
        "plates.txt": text(np.sort(np.random.default_rng(0).integers(3500, 9000, 500)), numbers),
        "catalogue.csv": text(4000 + numbers, flux[:500], header="id,z\n", separator=","),
        "notes.txt": "Seeing:\n" + text(numbers[:9], numbers[:9]) + "then clouds\n",
        "sky.txt": text(wave),
        "log.txt": "s\u00e9ance\n" + text(numbers[:90] ** 3 % 97, numbers[:90]),
        "lines.txt": text(
            np.sort(np.random.default_rng(0).uniform(3500, 9000, 99)),
            flux[:99],
            header="wave flux\n",
        ),
    }
    for name, content in others.items():
        Path("in", name).write_text(content, "latin-1")
    shutil.copy(plate[1], "in")
    call = cli("run", "in", "-o", "r.fits")
    assert (call.status, call.err) == (0, "") and "2 spectra in 2 files: 2 quasars" in call.out
    match = specfind.Truth("in/truth.csv").match(fitsio.read("r.fits"))
    assert match.known.all() and match.counts["duplicate_spectra"] == 0


def test_a_scan_reports_a_damaged_spectrum_and_reads_a_gzipped_one(cli, quasar):
    Path("in").mkdir()
    Path("in/packed.txt.gz").write_bytes(gzip.compress(text(*quasar[:3]).encode()))
    check(specfind.read("in"), quasar)
    Path("in/typo.txt").write_text(text(*quasar[:3]) + "9999 1.O 1\n")
    call = cli("run", "in")
    assert call.failed_with(1, "typo.txt", "'1.O'") and "1 quasar" in call.out


def test_what_would_be_misread_is_refused_or_told(cli, quasar):
    wave, flux, sigma, _ = quasar
    for content, cause in (
        (2 * text(wave, flux), "several spectra"),
        (text(wave, flux, header="wave mag\n"), "--columns"),
        (text(wave, flux, header="wave flux(mag)\n"), "magnitudes"),
        (text(wave, sigma, flux, header="x y flux\n"), "--columns"),
    ):
        Path("q.txt").write_text(content)
        assert cli("run", "q.txt").failed_with(1, "q.txt", cause)
    Path("q.txt").write_text(text(wave, flux, flux, header="wave flux_a flux_b\n"))
    assert "flux in flux_a, not flux_b" in cli("run", "q.txt").out


def test_fits_as_other_programs_write_it(tmp_path, quasar):
    wave, flux, sigma, _ = quasar
    fitsio.write(tmp_path / "odd.fits", make_table(A=flux, B=wave, C=sigma))
    read = specfind.read(tmp_path / "odd.fits", columns="flux,wave,sigma", wave_unit=units.AA)
    check(read, quasar)
    for arm in (np.s_[2000:], np.s_[:2000]):
        fitsio.write(tmp_path / "arms.fits", make_table(WAVE=wave, FLUX=flux, ERR=sigma)[arm])
    check(specfind.read(tmp_path / "arms.fits"), quasar)
    header = {"CRVAL1": str(np.log10(wave[0])), "CDELT1": 1e-4, "CUNIT1": "Angstrom"}
    fitsio.write(tmp_path / "errors-first.fits", None)
    for name, values in (("ERR", sigma), ("FLUX", flux)):
        own = header | {"CTYPE1": "Angstrom"}
        fitsio.write(tmp_path / "errors-first.fits", values, extname=name, header=own)
    check(specfind.read(tmp_path / "errors-first.fits"), quasar)


def test_arrays_keep_their_units_and_masks(quasar):
    wave, flux, sigma, _ = quasar
    check(Spectra(wave, flux * wave**2 * units.mJy, sigma=sigma * wave**2), quasar)
    masked = Spectra(wave, [np.ma.array(flux, mask=wave < 5000)] * 2, sigma=sigma)
    assert ((masked.ivar == 0) == (wave < 5000)).all() and len(masked[[]]) == 0


def test_from_specutils_arms_small_units_and_masks(quasar):
    specutils = pytest.importorskip("specutils", reason="needs specutils: make test EXTRAS=full")
    wave, flux, sigma, _ = quasar

    def part(own, **more):
        values = (flux[own] * 1e-23).astype("f4") * units.Unit("W / (m2 nm)")
        errors = StdDevUncertainty((sigma[own] * 1e-23).astype("f4"))
        return specutils.Spectrum(values, wave[own] * units.AA, uncertainty=errors, **more)

    check(
        Spectra.from_specutils(specutils.SpectrumList([part(np.s_[2000:]), part(np.s_[:2000])])),
        quasar,
    )
    assert (
        len(Spectra.from_specutils(specutils.SpectrumList([part(np.s_[:]), part(np.s_[9:])]))) == 2
    )
    every = np.ones(len(wave), bool)
    check(
        Spectra.from_specutils(
            part(np.s_[:], mask=every, meta={"header": {"TELESCOP": "SDSS 2.5-M"}})
        ),
        quasar,
    )
    assert not Spectra.from_specutils(part(np.s_[:], mask=every)).ivar.any()
