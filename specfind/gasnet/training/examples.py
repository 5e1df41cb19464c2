"""Templates and the networks' examples, made from a lens builder's spectra."""

import numpy as np

from specfind.core.constants import Kind
from specfind.core.spectra import Spectra
from specfind.core.threads import CHUNK_ROWS
from specfind.gasnet.lens_trials import LensSearch, without_emission
from specfind.gasnet.selection import paper_input
from specfind.gasnet.source_trials import SourceSearch
from specfind.gasnet.templates import COARSE, FINE, Templates
from specfind.matching.basis_fitting import factor_analysis, in_rest_frame
from specfind.matching.flattening import Flattened, flattened
from specfind.matching.frame import RestFrame, fit
from specfind.matching.rebinning import Rebinner, lag_of
from specfind.simulate.lenses import BRIGHT, LensBuilder
from specfind.simulate.library import Library

RIGHT_LENS_LAG = 2.0  # coarse bins
RIGHT_SOURCE = 8e-4  # in dz / (1 + z)
LENS_JITTER = 1.5e-4  # in dz / (1 + z), the error of the redshift that the source search is given

Examples = dict[str, list[np.ndarray]]  # by network: its inputs, then its target


def learn_templates(build: LensBuilder, count: int, rng: np.random.Generator) -> Templates:
    def flat(spectra: Spectra, frame: RestFrame) -> Flattened:
        return flattened(Rebinner(spectra.wave, step=frame.step)(spectra), frame)

    def basis(spectra: Flattened, z: np.ndarray, frame: RestFrame) -> np.ndarray:
        return factor_analysis(*in_rest_frame(spectra, z, frame), rng)

    galaxies, labels = build(count, rng, only=Kind.GALAXY)
    stars, _ = build(count // 3, rng, only=Kind.STAR)
    coarse = flat(galaxies, COARSE)
    return Templates(
        absorption=basis(without_emission(coarse), labels["Z"], COARSE),
        galaxy=basis(coarse, labels["Z"], COARSE),
        star=basis(without_emission(flat(stars, COARSE)), np.zeros(len(stars)), COARSE),
        fine=basis(flat(galaxies, FINE), labels["Z"], FINE),
    )


def trusted_labels(real: Library, build: LensBuilder, rng: np.random.Generator) -> np.ndarray:
    """False for a bright "galaxy" that fits others poorly at its redshift, and better elsewhere.

    A pipeline's rare blunders are often very bright, and each would be reused thousands of times.
    """
    bright = np.flatnonzero((real.kind == Kind.GALAXY) & (real.snr > BRIGHT))
    templates = learn_templates(build, min(2000, 60 + 3 * len(bright)), rng)
    trusted = np.ones(len(real.kind), bool)
    for start in range(0, len(bright), CHUNK_ROWS):
        rows = bright[start : start + CHUNK_ROWS]
        spectra = real[rows].spectra()
        trials = LensSearch(templates, spectra.wave).find(spectra)
        lags = np.column_stack([COARSE.whole_lags(real.z[rows]), trials.lags])
        owners = np.repeat(np.arange(len(rows), dtype=np.int32), lags.shape[1])
        fits = fit(trials.flat.batch, owners, lags.ravel(), templates.galaxy)
        evidence = fits[:, 0].reshape(lags.shape)
        trusted[rows] = evidence[:, 0] > 0.7 * evidence.max(axis=1)
    return trusted


def galaxy_examples(templates: Templates, spectra: Spectra, labels: np.ndarray) -> Examples:
    trials = LensSearch(templates, spectra.wave).find(spectra)
    close = np.abs(trials.lags - lag_of(labels["Z"])[:, None]) <= RIGHT_LENS_LAG
    right = close & (labels["KIND"] == Kind.GALAXY)[:, None]
    return {"galaxy": [trials.features[trials.searched], right[trials.searched]]}


def source_examples(
    templates: Templates, spectra: Spectra, labels: np.ndarray, rng: np.random.Generator
) -> Examples:
    """Stars and quasars are given a redshift at random, as if they had been taken for galaxies."""
    z_lens = labels["Z"] + (1 + labels["Z"]) * rng.normal(0, LENS_JITTER, len(labels))
    z_lens = np.where(labels["KIND"] == Kind.GALAXY, z_lens, rng.random(len(labels)) ** 2)
    trials = SourceSearch(templates, spectra.wave).find(spectra, z_lens)
    z_true = labels["Z_SOURCE"][:, None]
    right = np.abs(trials.z - z_true) < RIGHT_SOURCE * (1 + z_true)
    kept = (labels["KIND"] == Kind.GALAXY) | (rng.random(len(labels)) < 0.3)
    return {"source": [trials.features[kept], trials.lines[kept], right[kept]]}


def paper_examples(spectra: Spectra, labels: np.ndarray) -> Examples:
    flux = paper_input(Rebinner(spectra.wave, step=FINE.step)(spectra))
    lens = np.isfinite(labels["Z_SOURCE"])
    return {
        "l1": [flux, lens[:, None]],
        "l2": [flux[lens], labels["Z_SOURCE"][lens, None]],
        "l3": [flux, labels["Z"][:, None]],
    }
