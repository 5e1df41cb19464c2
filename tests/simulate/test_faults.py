import numpy as np
import pytest

from specfind import Spectra
from specfind.simulate.faults import FAMILIES, with_faults


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("step", [0.8, 7.0])
def test_a_fault_changes_pixels_and_masks_none(family, step):
    wave, rng = np.arange(3600, 9800, step), np.random.default_rng(0)
    ivar = np.ones((30, len(wave)))
    ivar[:, :50] = ivar[:, 400:420] = ivar[0] = 0
    spectra = Spectra(wave, rng.normal(5, 1, ivar.shape), ivar)
    spoilt = with_faults(spectra, rng, family)
    assert np.isfinite(spoilt.flux).all() and np.array_equal(spoilt.ivar > 0, ivar > 0)
    assert (spoilt.flux != spectra.flux)[1:].any(axis=1).mean() > 0.8
    again = [with_faults(spectra, np.random.default_rng(1), family).flux for _ in range(2)]
    assert np.array_equal(*again)
