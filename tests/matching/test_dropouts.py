import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from specfind import Spectra
from specfind.matching.dropouts import set_aside_dropouts
from specfind.matching.rebinning import Rebinner, bin_wave

BINS = np.arange(500)
WAVE = bin_wave(9000 + BINS)
seeds, starts, levels = st.integers(0, 999), st.integers(20, 300), st.floats(8, 300)


def masked(flux, seed):
    noisy = flux + np.random.default_rng(seed).standard_normal(len(flux))
    binned = Rebinner(WAVE)(Spectra(WAVE, noisy, np.ones(len(WAVE))))
    set_aside_dropouts(binned)
    gone = np.flatnonzero(binned.ivar[0, : len(WAVE)] == 0)
    assert binned.wild_pixels[0] == len(gone) == len(WAVE) - binned.used_bins[0]
    return set(gone.tolist())


@given(seeds, starts, st.integers(10, 150), levels, st.sampled_from([0, -0.5]))
def test_a_dead_stretch_goes(seed, start, length, level, left):
    flux = np.full(len(WAVE), level)
    flux[start : start + length] *= left
    dead = set(range(start, start + length))
    assert dead <= masked(flux, seed) <= set(range(start - 3, start + length + 3))


@given(seeds, starts, levels)
def test_a_trough_a_break_and_a_shallow_step_stay(seed, start, level):
    trough = np.exp(-5 * np.exp(-0.5 * ((BINS - start - 60) / 20) ** 2))
    for shape in (trough, start < BINS, start > BINS, 1 - 0.5 * (np.abs(BINS - start - 60) < 30)):
        assert not masked(level * shape, seed)
