import gzip
import shutil

import fitsio
import numpy as np
import pytest
from helpers import assert_same, write_spec

import specfind
from specfind import Flag, SpecfindError
from specfind.core.tables import make_table
from specfind.io.fits import open_fits

BIG_ID = 27021598150202075


def write_images(path, header, plugmap, mask=None):
    flux = np.ones((len(plugmap), 600), "f4")
    mask = np.zeros(flux.shape, "i4") if mask is None else mask
    with fitsio.FITS(path, "rw") as fits:
        fits.write(flux, header={"COEFF0": 3.6, "COEFF1": 1e-4, "MJD": 59000, **header})
        for data in (flux, mask, mask, flux, plugmap):
            fits.write(data)
    return path


def test_a_plate_and_its_spec_files_give_the_same_results(plate, squeze, tmp_path):
    spectra = specfind.read(plate[0])[:25]
    for row in range(25):
        case = str.upper if row % 2 else str.lower
        path = write_spec(tmp_path / f"{row:02}.fits", spectra, row, case=case, exposures=row % 3)
        if row % 5 == 0:
            path.write_bytes(gzip.compress(path.read_bytes()))
    (tmp_path / "README").write_text("not a spectrum")
    shutil.copy(plate[1], tmp_path)
    batch = specfind.read(tmp_path)
    assert_same(batch.ids, spectra.ids)
    assert_same(squeze.run(batch), squeze.run(spectra))


def test_only_the_pixel_bits_mask(tmp_path):
    mask = np.zeros((4, 600), "i4")
    mask[0, :4] = 1 << 24, 1 << 25, 1 << 23, 1 << 27
    mask[1], mask[2] = 1 << 0, 1 << 2 | 1 << 4
    plugmap = make_table(
        FIBERID=np.array([1, -1, 3, 4]), OBJTYPE=np.array(["QSO", "NA", "QSO", "SKY  "])
    )
    path = write_images(tmp_path / "plate.fits", {"PLATEID": 266}, plugmap, mask)
    spectra = specfind.read(path)
    assert np.argwhere(spectra.ivar == 0).tolist() == [[0, 0], [0, 1]]
    flags = spectra.flags ^ Flag.MISSING_ARM  # so few pixels reach only the blue
    assert flags.tolist() == [0, Flag.UNPLUGGED, Flag.BAD_FIBER, Flag.SKY]
    assert spectra.ids["FIBERID"].tolist() == [1, 2, 3, 4]
    assert specfind.read(path, apply_masks=False).ivar.all()


def test_a_field_of_sdss_v(tmp_path):
    plugmap = make_table(
        TARGET_INDEX=np.array([1, 2], "i2"),
        CATALOGID=np.array([str(BIG_ID), " "]),
        RA=np.array([10.0, 11.0]),
        DEC=np.array([-1.0, 1.0]),
    )
    path = write_images(tmp_path / "field.fits", {"PLATEID": "", "FIELDID": "112360"}, plugmap)
    ids = specfind.read(path).ids
    assert ids.dtype.names == ("FIELD", "MJD", "CATALOGID", "TARGET_INDEX", "RA", "DEC")
    assert ids.tolist() == [(112360, 59000, BIG_ID, 1, 10, -1), (112360, 59000, -1, 2, 11, 1)]


@pytest.mark.parametrize("catalogid", [np.int64(BIG_ID), np.uint64(BIG_ID), str(BIG_ID)])
def test_a_spec_file_of_sdss_v(mocks, tmp_path, catalogid):
    identity = {"FIELD": 112360, "MJD": 60000, "CATALOGID": catalogid, "TARGET_INDEX": np.int16(5)}
    identity |= {"SPECOBJID": "1" * 30, "fiber_ra": 12.5, "FIBER_DEC": np.float32(-3)}
    path = write_spec(tmp_path / "spec.fits", mocks[0], 0, case=str.upper, identity=identity)
    assert specfind.read(path).ids.tolist() == [(112360, 60000, BIG_ID, 5, 12.5, -3)]


@pytest.mark.parametrize("column", ["OBJTYPE", "SOURCETYPE"])
def test_a_sky_fibre_in_a_spec_file(mocks, tmp_path, column):
    identity = {"PLATE": 266, "MJD": 51602, "FIBERID": 9, column: "SKY     "}
    path = write_spec(tmp_path / "spec.fits", mocks[0], 0, identity=identity)
    assert specfind.read(path).flags.tolist() == [Flag.SKY]


def test_a_name_is_never_read_as_an_instruction(plate, tmp_path):
    path = shutil.copy(plate[0], tmp_path / "a[1] (copy) $HOME é.Z+2")
    assert len(specfind.read(path)) == 200


def test_a_spec_file_cut_anywhere_is_refused(mocks, tmp_path):
    path = write_spec(tmp_path / "spec.fits", mocks[0], 0)
    whole = path.read_bytes()
    cuts = [whole[:size] for size in (*range(0, len(whole), 2880), 100, 5000, len(whole) - 7)]
    packed = gzip.compress(whole)
    for content in (*cuts, *(packed[:size] for size in (5, 40, 900, len(packed) // 2))):
        path.write_bytes(content)
        with pytest.raises(SpecfindError, match=r"spec\.fits: .*(truncated|empty)"):
            specfind.read(path)


def test_an_absurd_size_is_refused_before_it_is_allocated(plate, tmp_path):
    content = (
        plate[0].read_bytes().replace(b"=" + b"200".rjust(21), b"=" + b"900000000".rjust(21), 1)
    )
    (tmp_path / "huge.fits").write_bytes(content)
    with pytest.raises(SpecfindError, match="over the limit"):
        specfind.read(tmp_path / "huge.fits")


def test_the_quick_path_reads_what_fitsio_reads(data):
    for path in (
        *(data / "sdss-formats").glob("spec-*"),
        *sorted(data.glob("plate7102/spectra/*"))[:2],
    ):
        spectra, coadd, row = specfind.read(path), fitsio.read(path, 1), fitsio.read(path, 2)[0]
        assert np.array_equal(spectra.flux[0], coadd["flux"])
        np.testing.assert_allclose(np.log10(spectra.wave), coadd["loglam"], rtol=1e-12)
        names = ("PLATE", "MJD", "FIBERID", "PLUG_RA", "PLUG_DEC")
        assert spectra.ids[0].tolist() == tuple(row[name] for name in names)
        with open_fits(path) as file:
            cells = file.raw(2).columns(("RUN2D", "ABSENT"))
        assert list(cells) == ["RUN2D"] and cells["RUN2D"][0].decode() == row["RUN2D"]


def test_spspec_agrees_with_the_same_object_as_a_spec_file(data, squeze):
    old = specfind.read(data / "sdss-formats/spSpec-52591-1070-072.fit")
    new = specfind.read(data / "sdss-formats/spec-1070-52591-0072.fits")
    assert old.ids[0].tolist() == pytest.approx(new.ids[0].tolist())
    assert np.corrcoef(np.interp(new.wave, old.wave, old.flux[0]), new.flux[0])[0, 1] > 0.95
    assert np.median(old.ivar) == pytest.approx(np.median(new.ivar), rel=0.2)


def test_another_surveys_look_alike_is_not_read(tmp_path):
    header = {"FIBERID": 7, "COEFF0": 3.57, "COEFF1": 1e-4, "CRVAL1": 3.57, "CD1_1": 1e-4}
    fitsio.write(
        tmp_path / "a.fits", np.ones((5, 3000), "f4"), header=header | {"TELESCOP": "OTHER"}
    )
    with pytest.raises(SpecfindError, match="known format"):
        specfind.read(tmp_path / "a.fits")


@pytest.mark.parametrize(("header", "field"), [({"FIELDID": "112360"}, 112360), ({}, 0)])
def test_sdss_v_joins_by_fibre_and_for_all_epochs(tmp_path, header, field):
    fibres = np.arange(1, 5)
    plugmap = make_table(
        FIBERID=fibres[::-1], CATALOGID=2**55 + fibres, TARGET_INDEX=fibres, RA=0.0 * fibres
    )
    path = write_images(
        tmp_path / "f.fits", header | {"MJD": 60000}, plugmap, np.zeros((4, 600), "i4")
    )
    table = {"FIELD": np.full(4, field), "MJD": np.full(4, 60000), "FIBERID": fibres}
    fitsio.write(
        tmp_path / "z.fits", make_table(**table, CLASS=np.full(4, "GALAXY"), Z=fibres / 10)
    )
    labels = specfind.Truth(tmp_path / "z.fits").match(specfind.read(path).ids).labels
    assert labels["Z"].tolist() == [0.4, 0.3, 0.2, 0.1]
