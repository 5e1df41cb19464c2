"""Each kernel on the very arguments that a stage gives it, beside plain NumPy or scikit-learn."""

import numpy as np
import oracles
import pytest
from samples import SIZES
from scipy.ndimage import gaussian_filter1d

import specfind
from specfind.gasnet.source_trials import PROFILES
from specfind.squeze.lines import DEFAULT_LINES
from specfind.squeze.training import fitting

# Where each is called from, and by which stage.
KERNELS = {
    "rebin": ("specfind.resample", "squeze"),
    "flatten": ("specfind.matching.flattening", "squeze"),
    "find_peaks": ("specfind.squeze.peaks", "squeze"),
    "screen_trials": ("specfind._ext.templates", "squeze"),
    "measure_lines": ("specfind.squeze.metrics", "squeze"),
    "measure_bands": ("specfind._ext.templates", "squeze"),
    "fit_basis": ("specfind.matching.frame", "squeze"),
    "sum_leaves": ("specfind.squeze.forest", "squeze"),
    "refine_lags": ("specfind.squeze.refinement", "squeze"),
    "scan_templates": ("specfind.gasnet.galaxy_scans", "gasnet"),
    "find_sources": ("specfind.gasnet.source_trials", "gasnet"),
}
BINS = 1170


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(measure, samples, monkeypatch, name, rows):
    module, stage = pytest.importorskip(KERNELS[name][0]), KERNELS[name][1]
    kernel, calls = getattr(module, name), []
    monkeypatch.setattr(module, name, lambda *given: (calls.append(given), kernel(*given)))
    spectra = samples.mocks("mock" if stage == "squeze" else "galaxies", rows)[0]
    specfind.stage(stage, threads=1).run(spectra)
    assert len(measure(lambda: [kernel(*given) for given in calls], rows)) > 0


def plain_versions(spectra):
    """Each does one spectrum's share of a kernel's work."""
    rng, flux, ivar = np.random.default_rng(0), spectra.flux[0], spectra.ivar[0]
    wave, binned, weight = spectra.wave[::4], flux[::4].copy(), ivar[::4] + 0.1
    basis, starts = rng.standard_normal((6, BINS), "f4"), np.arange(0, 4 * BINS, 4)

    def matches(count, size=BINS):
        return [oracles.match(binned[:size], weight[:size], basis[0, :size]) for _ in range(count)]

    return {
        "rebin": lambda: (
            np.add.reduceat(flux * ivar, starts) / np.add.reduceat(ivar + 1e-9, starts)
        ),
        "flatten": lambda: gaussian_filter1d(binned * weight, 40) / gaussian_filter1d(weight, 40),
        "find_peaks": lambda: [
            oracles.weighted_peaks(binned, binned, weight, it) for it in (6.9, 1.4)
        ],
        "screen_trials": lambda: matches(90),
        "measure_lines": lambda: [
            oracles.line_metrics(wave, binned, weight, z, line.windows, True)
            for z in (0.3, 0.8, 1.5, 2.2, 3)
            for line in DEFAULT_LINES
        ],
        "measure_bands": lambda: matches(35, BINS // 7),
        "fit_basis": lambda: [oracles.basis_fit(binned, weight, basis, 2.5) for _ in range(8)],
        "refine_lags": lambda: matches(12),
        "scan_templates": lambda: [
            np.correlate(it, basis[0, :600], "full") for it in 3 * (binned, weight)
        ],
        "find_sources": lambda: [oracles.line_snr(flux, ivar, profile) for profile in PROFILES],
    }


@pytest.mark.parametrize("name", [name for name in KERNELS if name != "sum_leaves"])
def test_numpy(measure, samples, name):
    assert len(measure(plain_versions(samples.mocks("mock")[0])[name], 1, reference=True)) > 0


@pytest.mark.parametrize("runner", ["specfind", "scikit-learn"])
def test_400_trees_on_5000_trials(measure, runner):
    features = np.random.default_rng(0).standard_normal((5000, 40), "f4")
    grown = fitting.grow_boosted(features, features[:, :9].prod(axis=1) > 0, 400, 0, 1)
    with fitting.threadpool_limits(1):
        predict = fitting.boosted_forest(grown) if runner == "specfind" else grown.decision_function
        assert len(measure(lambda: predict(features), 1000, reference=runner != "specfind")) == 5000
