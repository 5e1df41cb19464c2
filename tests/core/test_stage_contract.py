"""What every built-in stage promises."""

import numpy as np
import pytest
from helpers import assert_same
from hypothesis import given
from hypothesis import strategies as st

import specfind
from specfind import Flag, Spectra
from specfind.core.flags import NOT_SEARCHED

STAGES = {
    "squeze": {"name": "squeze"},
    "paper": {"name": "squeze", "paper": True},
    "gasnet": {"name": "gasnet"},
}


@pytest.fixture(scope="module", params=STAGES)
def options(request):
    return STAGES[request.param]


@pytest.fixture(scope="module")
def either(options):
    return specfind.stage(**options, threads=1)


def answers(result):
    """The decision, its probability, and the redshifts."""
    if "IS_QSO" in result.dtype.names:
        return result["IS_QSO"], result["PROB"], result["Z"] + 0 * result["ZERR"]
    return result["IS_CANDIDATE"], result["P_LENS"], result["Z_SOURCE"] + result["Z_LENS"]


def test_threads_batches_and_order_change_nothing(options, either, mocks):
    spectra = mocks[0]
    whole = either.run(spectra)
    threaded = specfind.stage(**options, threads=3)
    assert_same(threaded.run(spectra), whole)
    for size in (1, 7):
        parts = [either.run(spectra[start : start + size]) for start in range(0, 70, size)]
        assert_same(np.concatenate(parts), whole[:70])
    order = np.random.default_rng(0).permutation(len(spectra))
    assert_same(either.run(spectra[order]), whole[order])


def test_padding_changes_nothing(either, mocks):
    spectra, cut = mocks[0][:40], slice(403, 4100)
    bare = Spectra(
        spectra.wave[cut], spectra.flux[:, cut], spectra.ivar[:, cut], first=0, last=3696
    )
    padded = Spectra(spectra.wave, spectra.flux, spectra.ivar, first=403, last=4099)
    assert_same(either.run(padded), either.run(bare))


def test_any_dtype_or_layout_is_taken_and_left_alone(either, mocks):
    spectra = mocks[0][:20]
    flux, ivar = spectra.flux.copy(), spectra.ivar.copy()
    expected = either.run(Spectra(spectra.wave, flux, ivar))
    assert np.array_equal(flux, spectra.flux) and np.array_equal(ivar, spectra.ivar)
    flux.flags.writeable = False
    for convert in (np.asarray, np.asfortranarray, lambda a: a.astype(">f4"), np.float64):
        assert_same(either.run(Spectra(spectra.wave, convert(flux), convert(ivar))), expected)


def laid_out(values, dtype, layout):
    """The same numbers, as another program might hold them."""
    values = values.astype(dtype)
    if layout == "unaligned":
        return np.frombuffer(b"\0" + values.tobytes(), dtype, offset=1).reshape(values.shape)
    if layout == "field":
        table = np.zeros(values.shape, [("other", "u1"), ("values", dtype)])
        table["values"] = values
        return table["values"]
    return (
        np.flip(np.flip(values).copy()) if layout == "reversed" else np.array(values, order=layout)
    )


ARRAYS = st.tuples(
    st.sampled_from([order + kind for order in "<>" for kind in ("f2", "f4", "f8", "i2", "i8")]),
    st.sampled_from(["C", "F", "reversed", "unaligned", "field"]),
)


@given(ARRAYS, ARRAYS, st.integers(0, 3), st.integers(2, 4600), st.integers(1, 3))
def test_strides_dtypes_and_byte_orders(either, mocks, of_flux, of_ivar, rows, stop, stride):
    spectra, cut = mocks[0], slice(0, stop * stride, stride)
    flux = laid_out((20 * spectra.flux[:rows]).round().clip(-2000, 2000), *of_flux)[:, cut]
    ivar = laid_out(np.ceil(spectra.ivar[:rows]).clip(0, 2000), *of_ivar)[:, cut]
    wave = laid_out(spectra.wave, ">f8", of_flux[1])[cut]
    plain = Spectra(
        spectra.wave[cut].copy(), *np.array([flux.tolist(), ivar.tolist()]).reshape(2, *flux.shape)
    )
    assert_same(either.run(Spectra(wave, flux, ivar)), either.run(plain))


@given(st.integers(0, 999), st.integers(2, 3000), st.integers(0, 4), st.floats(0.01, 8))
def test_nonsense_never_crashes_and_every_nan_is_explained(either, seed, pixels, rows, step):
    rng = np.random.default_rng(seed)
    odd = [0, -1, np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-44, 1e20]
    flux, ivar = arrays = rng.uniform(0, 3, (2, rows, pixels)).astype("f4")
    spoiled = rng.random(arrays.shape) < rng.choice([0, 0.001, 0.5])
    arrays[spoiled] = rng.choice(odd, spoiled.sum())
    result = either.run(Spectra(rng.uniform(3000, 11_900) + step * np.arange(pixels), flux, ivar))
    assert len(result) == rows
    _, probability, redshifts = answers(result)
    assert (result["FLAGS"] != 0)[np.isnan(probability + redshifts)].all()
    assert not ((probability < 0) | (probability > 1)).any()


def test_bad_spectra_get_flagged_rows(either, mocks):
    find = answers(either.run(mocks[0]))[0].argmax()
    one = mocks[0][[find] * 9]
    one.ivar[1], one.ivar[2], one.flux[3], one.flux[4] = 0, -1, np.nan, np.inf
    one.flags[5:7] = Flag.SKY, Flag.UNPLUGGED
    one.ivar[7, 200:] = one.flux[8] = 0
    result = either.run(Spectra(one.wave, one.flux, one.ivar, flags=one.flags))
    corrupt = Flag.NO_DATA | Flag.BAD_PIXELS
    assert result["FLAGS"][1:8].tolist() == [
        *(Flag.NO_DATA, corrupt, corrupt, corrupt),
        *(Flag.SKY, Flag.UNPLUGGED, Flag.TOO_SHORT),
    ]
    assert result["FLAGS"][8] in (Flag.NO_CANDIDATE, Flag.NOT_GALAXY)
    selected, probability, redshifts = answers(result)
    assert selected.tolist() == [True] + [False] * 8
    assert np.array_equal(np.isnan(probability), result["FLAGS"] & NOT_SEARCHED != 0)
    assert np.isnan(redshifts[1:]).all()
