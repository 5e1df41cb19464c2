import astropy.units as u
import numpy as np
import pytest

from specfind import Flag, SpecfindError, Spectra
from specfind.core.spectra import batch_together
from specfind.core.tables import make_table, stack_tables
from specfind.core.threads import map_chunks, thread_count

WAVE = np.arange(4000.0, 4010)
ONES = np.ones((2, 10))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((WAVE[::-1], ONES, ONES), "increasing"),
        ((WAVE * np.nan, ONES, ONES), "finite"),
        ((np.log10(WAVE), ONES, ONES), "Angstrom"),
        ((WAVE / 10, ONES, ONES), "Angstrom"),
        ((ONES, ONES, ONES), "one grid"),
        ((WAVE, ONES.T, ONES.T), "to match wave"),
        ((WAVE, ONES, ONES[0]), "ivar has"),
        ((WAVE, ONES + 1j, ONES), "real numbers"),
        ((WAVE, ONES, ONES, np.arange(2)), "structured"),
        ((WAVE, ONES, ONES, None, [0, 0, 0]), "one value per spectrum"),
        ((WAVE, ONES, ONES, None, 0, 0, 10), "first and last"),
    ],
)
def test_wrong_arrays_are_refused_with_the_cause(arguments, cause):
    with pytest.raises(SpecfindError, match=cause):
        Spectra(*arguments)


def test_units_and_masks_are_honoured():
    spectra = Spectra(WAVE / 10 * u.nm, np.ma.masked_less(WAVE, 4003), np.ones(10))
    assert spectra.wave == pytest.approx(WAVE)
    assert (spectra.first[0], spectra.last[0], spectra.ivar.sum()) == (3, 9, 7)


def test_neighbours_on_one_grid_are_padded_together():
    cuts = [(WAVE[2:8], 1), (WAVE[:5], 2), (WAVE[6:], 3), (WAVE + 0.5, 4)]
    together, apart = batch_together([Spectra(w, 0 * w + level, w) for w, level in cuts])
    assert (together.first.tolist(), together.last.tolist()) == ([2, 0, 6], [7, 4, 9])
    assert together.flux[1].tolist() == [2] * 5 + [0] * 5
    assert (apart.flux == 4).all()


def test_stacking_keeps_every_identifier_exact():
    plate = make_table(PLATE=np.array([7], "i4"), RA=np.array([1.0]))
    target = make_table(TARGETID=np.array([2**62 + 1]), RA=np.array([2.0]))
    assert stack_tables([plate, target]).tolist() == [(7, -1, 1.0), (-1, 2**62 + 1, 2.0)]


def test_the_thread_count_follows_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(), thread_count(3)) == (1, 3)
    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    monkeypatch.setattr("os.process_cpu_count", lambda: 3)
    assert thread_count() == 3


@pytest.mark.parametrize("rows", [0, 1, 63, 257, 1001])
def test_chunks_cover_every_row_once_in_order(rows):
    chunks = map_chunks(lambda chunk: np.arange(rows)[chunk], rows, 3)
    assert np.concatenate(chunks).tolist() == list(range(rows))


def test_a_cell_of_flags_is_decoded():
    cells = np.array([0, 1, 3072], np.int32)
    assert [Flag(cell).name for cell in cells] == [None, "SKY", "EDGE|NO_CATALOGUE"]
