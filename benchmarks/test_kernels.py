"""Each kernel on the very arguments that a stage gives it, beside plain NumPy or scikit-learn."""

from importlib import import_module

import numpy as np
import pytest
from samples import SIZES
from scipy.ndimage import convolve1d, gaussian_filter1d
from scipy.signal import argrelmax, fftconvolve

import specfind
from specfind.gasnet.source_trials import PROFILES
from specfind.squeze.lines import DEFAULT_LINES
from specfind.squeze.training import fitting

# Where each is called from, and by which stage.
KERNELS = {
    "rebin": ("specfind.matching.rebinning", "squeze"),
    "measure_windows": ("specfind.core.noise", "squeze"),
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
NO_PLAIN_VERSION = ("measure_windows", "measure_bands", "sum_leaves")
BINS = 1170


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(measure, samples, monkeypatch, name, rows):
    module, stage = import_module(KERNELS[name][0]), KERNELS[name][1]
    kernel, calls = getattr(module, name), []
    monkeypatch.setattr(module, name, lambda *given: (calls.append(given), kernel(*given)))
    spectra = samples.mocks("mock" if stage == "squeze" else "galaxies", rows)[0]
    specfind.stage(stage, threads=1).run(spectra)
    assert len(measure(lambda: [kernel(*given) for given in calls], rows)) > 0


def plain_versions(spectra):
    """Each does the bulk of a kernel's work on all the spectra at once, with no Python loop."""
    rng, flux, ivar = np.random.default_rng(0), spectra.flux, spectra.ivar
    binned, weight = flux[:, : 4 * BINS : 4].copy(), ivar[:, : 4 * BINS : 4] + np.float32(0.1)
    pull, starts = binned * weight, np.arange(0, 4 * BINS, 4)
    templates = rng.standard_normal((90, BINS), "f4")
    cuts = rng.integers(BINS, size=(len(flux), 5 * 6 * len(DEFAULT_LINES)))

    def smoothed(sigma):
        return gaussian_filter1d(pull, sigma) / gaussian_filter1d(weight, sigma)

    def matches(count):
        return pull @ templates[:count].T / np.sqrt(weight @ templates[:count].T ** 2)

    def fits():
        basis = templates[:48].reshape(8, 6, BINS)
        normal = weight @ (basis[:, :, None] * basis[:, None]).reshape(-1, BINS).T
        sums = (pull @ templates[:48].T).reshape(-1, 8, 6, 1)
        return np.linalg.solve(normal.reshape(-1, 8, 6, 6), sums)

    return {
        "rebin": lambda: (
            np.add.reduceat(flux * ivar, starts, 1) / np.add.reduceat(ivar + 1e-9, starts, 1)
        ),
        "flatten": lambda: smoothed(40),
        "find_peaks": lambda: [argrelmax(smoothed(sigma), axis=1) for sigma in (6.9, 1.4)],
        "screen_trials": lambda: matches(90),
        "measure_lines": lambda: [
            np.take_along_axis(it.cumsum(axis=1), cuts, 1) for it in (pull, weight)
        ],
        "fit_basis": fits,
        "refine_lags": lambda: matches(12),
        "scan_templates": lambda: [
            fftconvolve(it[:, None], templates[None, :3, :600], axes=2) for it in (pull, weight)
        ],
        "find_sources": lambda: [
            convolve1d(it, shape) for it in (flux * ivar, ivar) for shape in PROFILES
        ],
    }


@pytest.mark.parametrize("name", [name for name in KERNELS if name not in NO_PLAIN_VERSION])
def test_numpy(measure, samples, name):
    with fitting.threadpool_limits(1):
        assert (
            len(measure(plain_versions(samples.mocks("mock")[0])[name], 1000, reference=True)) > 0
        )


@pytest.mark.parametrize("runner", ["specfind", "scikit-learn"])
def test_400_trees_on_5000_trials(measure, runner):
    features = np.random.default_rng(0).standard_normal((5000, 40), "f4")
    grown = fitting.grow_boosted(features, features[:, :9].prod(axis=1) > 0, 400, 0, 1)
    with fitting.threadpool_limits(1):
        predict = fitting.boosted_forest(grown) if runner == "specfind" else grown.decision_function
        assert len(measure(lambda: predict(features), 1000, reference=runner != "specfind")) == 5000
