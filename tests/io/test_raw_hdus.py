"""The quick paths through a file's bytes, against fitsio."""

import gzip
from pathlib import Path

import fitsio
import numpy as np
import pytest
from astropy.io import fits
from helpers import assert_same, write_spec
from hypothesis import given
from hypothesis import strategies as st

import specfind
from specfind.core.errors import InputError
from specfind.io import unzipping
from specfind.io.fits import open_fits

SCALARS = ["u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "S1", "S7", "3f4"]
OTHERS = ["?", "c8", "c16", "O"]


@given(st.lists(st.sampled_from(SCALARS + OTHERS), min_size=1, max_size=12), st.integers(1, 40))
def test_columns_of_any_table(tmp_path_factory, types, rows):
    path, rng = tmp_path_factory.mktemp("raw") / "t.fits", np.random.default_rng(rows)
    table = np.zeros(rows, [(f"c{place}", kind) for place, kind in enumerate(types)])
    for name, kind in zip(table.dtype.names, types, strict=True):
        for row, number in enumerate(rng.integers(-(2**63), 2**63, rows)):
            table[name][row] = (
                np.arange(row + 1) if kind == "O" else number.astype(table[name].dtype)
            )
    fitsio.write(path, table)
    fitsio.write(path, table[:1])  # to be found behind the first one's heap
    names = tuple(name.upper() for name in table.dtype.names)
    with open_fits(path) as file:
        whole, first = (file.raw(number).columns(names) for number in (1, 2))
        assert file.raw(3) is None
    assert list(whole) == [it for it, kind in zip(names, types, strict=True) if kind in SCALARS]
    for name, values in whole.items():
        assert values.tolist() == table[name.lower()].tolist()
        assert first[name].tolist() == values[:1].tolist()


def test_scaled_values_and_bit_columns(tmp_path):
    image = fits.PrimaryHDU(np.linspace(-3, 9, 12).reshape(3, 4))
    image.scale("int16", bscale=0.5, bzero=2)
    columns = [("BITS", "11X", np.ones((2, 11), bool)), ("FLUX", "I", np.array([1, -7]))]
    table = fits.BinTableHDU.from_columns([fits.Column(a, b, array=c) for a, b, c in columns])
    fits.HDUList([image, table]).writeto(tmp_path / "s.fits")
    with fitsio.FITS(tmp_path / "s.fits", "rw") as file:
        file[1].write_keys({"TSCAL2": 0.25, "TZERO2": 3.0}, clean=False)
        file[1].write_history("TFORM2  = 'E' before it was packed")
    with open_fits(tmp_path / "s.fits") as file:
        assert np.array_equal(file.primary.image(), file.hdu(0).read())
        assert file.raw(1).columns(("FLUX",))["FLUX"].tolist() == [3.25, 1.25]


def test_cards_of_a_long_header(tmp_path):
    cards = ["TEXT    = 'it''s / so  ' / note", "EMPTY   = ''", "WHOLE   = -12/ free format"]
    cards += ["REAL    = 3.58D0", "SMALL   =  1.E-04 / step", "BLANK1  =", "WHOLE   = +7"]
    filler = [f"COMMENT END {number}" for number in range(2000)]
    header = fits.Header([fits.Card.fromstring(it) for it in (*filler, *cards)])
    fits.PrimaryHDU(header=header).writeto(tmp_path / "h.fits")
    with open_fits(tmp_path / "h.fits") as file:
        values = [file.keywords.get(it) for it in ("TEXT", "EMPTY", "WHOLE", "REAL", "SMALL")]
        assert values == ["it's / so", "", 7, 3.58, 1e-4]
        assert file.keywords.get("BLANK1") is file.keywords.get("ABSENT") is None


def test_the_cards_of_real_files(data):
    for path in (data / "sdss-formats").iterdir():
        with open_fits(path) as file:
            for key in file.header:
                if type(file.header[key]) in (int, float):
                    assert file.keywords[key] == file.header[key], key


@given(st.integers(0, 9999))
def test_a_damaged_spec_file_is_read_or_refused(mocks, tmp_path_factory, seed):
    path = write_spec(tmp_path_factory.mktemp("damaged") / "spec.fits", mocks[0], 0)
    content, rng = bytearray(path.read_bytes()), np.random.default_rng(seed)
    for start in (0, 2880, len(content) - 2 * 2880):
        place = start + 80 * rng.integers(16) + rng.choice([0, 5, 11, 12, 25, 28, 29])
        content[place] = rng.choice(list(b"09- E'\xff"))
    path.write_bytes(content)
    try:
        assert len(specfind.read(path)) == 1
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


@pytest.fixture
def packed(plate, tmp_path):
    path = tmp_path / "plate.fits.gz"
    path.write_bytes(gzip.compress(plate[0].read_bytes(), 1))
    return path


def test_a_gzip_of_several_members(plate, packed):
    content = plate[0].read_bytes()
    packed.write_bytes(gzip.compress(content[:5], 1) + gzip.compress(content[5:], 1))
    assert_same(specfind.read(packed).ids, specfind.read(plate[0]).ids)


def test_a_gzip_with_a_flipped_byte_is_refused(cli, packed):
    content = bytearray(packed.read_bytes())
    content[len(content) // 4] ^= 1
    packed.write_bytes(content)
    assert cli("run", packed).failed_with(1, packed, "damaged")


def test_unzipping_stops_at_its_limit(cli, packed, monkeypatch):
    monkeypatch.setattr(unzipping, "MAX_UNZIPPED_BYTES", 1 << 20)
    assert cli("run", packed).failed_with(1, packed, "over the limit")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_temporary_directory_is_named(cli, packed, monkeypatch):
    Path("full").symlink_to("/dev/full")
    monkeypatch.setattr("tempfile.NamedTemporaryFile", lambda **_: Path("full").open("wb"))  # noqa: SIM115
    assert cli("run", packed).failed_with(1, packed, "TMPDIR")
