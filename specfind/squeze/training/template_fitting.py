"""Learning the rest-frame templates from labelled spectra."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.spectra import Spectra
from specfind.core.statistics import nmad, velocity_offset
from specfind.matching.basis_fitting import factor_analysis, in_rest_frame, mean_pattern
from specfind.matching.flattening import Flattened, flattened
from specfind.matching.frame import MEAN_AMOUNT
from specfind.matching.rebinning import Rebinner
from specfind.simulate.augment import Augmenter
from specfind.simulate.library import Library
from specfind.squeze.refinement import refine, velocity_error
from specfind.squeze.templates import FRAME, Templates

COMPOSITE_SCATTER = 0.4
SCREEN_SMOOTHING = 1.5  # bins
FEWEST_FOR_ERRORS = 20
TYPICAL_ERROR_TERMS = (1.0, 0.1)


def learn_templates(
    real: Library, augment: Augmenter, count: int, rng: np.random.Generator
) -> Templates:
    """From `count` varied quasars, and a quarter as many galaxies and stars."""
    bases = []
    for kind, share in ((Kind.QUASAR, 1), (Kind.GALAXY, 4), (Kind.STAR, 4)):
        spectra, labels = augment(count // share, rng, only=kind)
        excess, weight = in_rest_frame(_flat(spectra), labels["Z"] * (kind != Kind.STAR), FRAME)
        bases.append(factor_analysis(excess, weight, rng))
        if kind == Kind.QUASAR:
            varied_mean = mean_pattern(excess, weight, 0)
    # Mocks, troughs and a thicker forest all shift the lines, so only real quasars set redshifts.
    quasars = real[np.flatnonzero(np.isin(real.kind, QUASAR_KINDS))[:count]]
    rest = in_rest_frame(_flat(quasars.spectra()), quasars.z, FRAME, COMPOSITE_SCATTER)
    composite = mean_pattern(*rest, varied_mean)
    quasar, galaxy, star = bases
    error_terms = _error_terms(quasars, composite)
    return Templates(_screen(quasar[0]), composite, quasar, galaxy, star, error_terms)


def _screen(mean: np.ndarray) -> np.ndarray:
    """Blurred, and with the strong lines tamed, since they are the ones that vary most."""
    blurred = gaussian_filter1d(mean, SCREEN_SMOOTHING)
    strength = gaussian_filter1d(np.abs(blurred) * MEAN_AMOUNT, 25).clip(0.05)
    return blurred / np.sqrt(strength)


def _error_terms(quasars: Library, composite: np.ndarray) -> np.ndarray:
    """The terms under which the quasars' own redshift offsets have an NMAD of 1."""
    spectra = quasars.spectra()
    batch = _flat(spectra).batch
    rows = np.arange(len(spectra), dtype=np.int32)
    z, noise_error, snr = refine(batch, rows, FRAME.whole_lags(quasars.z), composite)
    refined = np.isfinite(noise_error)
    if refined.sum() < FEWEST_FOR_ERRORS:
        return np.array(TYPICAL_ERROR_TERMS, np.float32)
    offsets, noise_error, snr = (
        velocity_offset(z, quasars.z)[refined],
        noise_error[refined],
        snr[refined],
    )

    def scaled(width_share: float) -> tuple[float, np.ndarray]:
        shape = np.array([1, width_share])
        errors = velocity_error(shape, noise_error, snr)
        scale = max(nmad(offsets / errors), 0.1)
        # Student's t with 3 degrees of freedom, because some offsets are very large.
        cost = np.log(scale * errors) + 2 * np.log1p((offsets / (scale * errors)) ** 2 / 3)
        return cost.sum(), scale * shape

    return min(map(scaled, np.geomspace(0.003, 0.3, 30)), key=lambda fit: fit[0])[1].astype("f4")


def _flat(spectra: Spectra) -> Flattened:
    return flattened(Rebinner(spectra.wave)(spectra), FRAME)
