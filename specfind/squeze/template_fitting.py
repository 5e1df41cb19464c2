"""Learning the rest-frame templates from labelled spectra."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from specfind._ext.templates import BASIS_SIZE
from specfind.constants import QUASAR_KINDS, Kind
from specfind.resample import Rebinner, bin_of, lag_of
from specfind.simulate.augment import Augmenter, Library
from specfind.spectra import Spectra
from specfind.squeze.flattening import flattened
from specfind.squeze.refinement import refine, velocity_error
from specfind.squeze.templates import FIRST_REST_BIN, MAX_LAG, MEAN_AMOUNT, REST_BINS, Templates
from specfind.statistics import nmad, velocity_offset

ROUNDS = 12
# What a template cannot explain; it keeps the brightest spectra from deciding everything.
BASIS_SCATTER = 0.15
COMPOSITE_SCATTER = 0.4
SMOOTHING = 1.0  # bins
SCREEN_SMOOTHING = 1.5
# Below this the Lyman limit, which lies anywhere, would use up the whole quasar basis.
SHORTEST_REST_WAVE = 985.0
FEWEST_FOR_ERRORS = 20
TYPICAL_ERROR_TERMS = (1.0, 0.1)


def learn_templates(
    real: Library, augment: Augmenter, count: int, rng: np.random.Generator
) -> Templates:
    """From `count` varied quasars, and a quarter as many galaxies and stars."""
    bases = []
    for kind, share in ((Kind.QUASAR, 1), (Kind.GALAXY, 4), (Kind.STAR, 4)):
        spectra, labels = augment(count // share, rng, only=kind)
        excess, weight = _in_rest_frame(spectra, labels["Z"] * (kind != Kind.STAR), BASIS_SCATTER)
        bases.append(_factor_analysis(excess, weight, rng))
        if kind == Kind.QUASAR:
            varied_mean = _mean(excess, weight, 0)
    # Mocks, troughs and a thicker forest all shift the lines, so only real quasars set redshifts.
    quasars = real[np.flatnonzero(np.isin(real.kind, QUASAR_KINDS))[:count]]
    composite = _mean(*_in_rest_frame(quasars.spectra(), quasars.z, COMPOSITE_SCATTER), varied_mean)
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
    batch = flattened(Rebinner(spectra.wave)(spectra)).batch
    rows = np.arange(len(spectra), dtype=np.int32)
    z, noise_error, snr = refine(batch, rows, _whole_lags(quasars.z), composite)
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


def _whole_lags(z: np.ndarray) -> np.ndarray:
    return np.round(lag_of(z)).astype(np.int32).clip(0, MAX_LAG)


def _in_rest_frame(
    spectra: Spectra, z: np.ndarray, scatter: float
) -> tuple[np.ndarray, np.ndarray]:
    binned = Rebinner(spectra.wave)(spectra)
    flat = flattened(binned)
    lags = _whole_lags(z)
    columns = binned.origin - FIRST_REST_BIN - lags[:, None] + np.arange(flat.weight.shape[1])
    softening = (columns >= bin_of(SHORTEST_REST_WAVE) - FIRST_REST_BIN) / (
        1 + flat.weight * scatter**2
    )
    excess, weight = np.zeros((2, len(spectra), REST_BINS), np.float32)
    np.put_along_axis(excess, columns, flat.weighted_excess * softening, axis=1)
    np.put_along_axis(weight, columns, flat.weight * softening, axis=1)
    return excess, weight


def _mean(weighted_excess: np.ndarray, weight: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """The prior counts for about three spectra, and so fills in where there are none."""
    prior_weight = 3 * weight.max()
    total = weighted_excess.sum(axis=0) + prior_weight * prior
    return gaussian_filter1d(total / (weight.sum(axis=0) + prior_weight), SMOOTHING)


def _factor_analysis(
    weighted_excess: np.ndarray, weight: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Expectation-maximisation of a basis under the priors of ext/templates.pyx."""
    size = BASIS_SIZE
    identity, prior_mean = np.eye(size), MEAN_AMOUNT * np.eye(size)[0]
    ridge = 10 / BASIS_SCATTER**2  # a bin that few spectra reach stays near zero
    basis = 0.01 * gaussian_filter1d(rng.standard_normal((size, REST_BINS)), 3)
    basis[0] = _mean(weighted_excess, weight, 0) / MEAN_AMOUNT
    for _ in range(ROUNDS):
        products = (basis[:, None] * basis).reshape(size * size, -1).astype(np.float32)
        covariance = np.linalg.inv((weight @ products.T).reshape(-1, size, size) + identity)
        overlap = weighted_excess @ basis.T.astype(np.float32) + prior_mean
        amounts = np.einsum("nij,nj->ni", covariance, overlap)
        moments = covariance + amounts[:, :, None] * amounts[:, None]
        left = weight.T @ moments.reshape(len(weight), -1).astype(np.float32)
        right = weighted_excess.T @ amounts.astype(np.float32)
        left, right = (gaussian_filter1d(side, SMOOTHING, axis=0) for side in (left, right))
        basis = np.linalg.solve(left.reshape(-1, size, size) + ridge * identity, right[..., None])
        basis = _standardised(basis[..., 0].T, amounts.mean(axis=0), moments.mean(axis=0))
    return np.ascontiguousarray(basis, np.float32)


def _standardised(basis: np.ndarray, mean: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """The same span, recombined so that the amounts fit their priors. Speeds up convergence."""
    mean_pattern = mean @ basis
    rest = np.linalg.cholesky((moment - np.outer(mean, mean))[1:, 1:]).T @ basis[1:]
    directions, _, _ = np.linalg.svd(rest, full_matrices=False)
    return np.vstack([mean_pattern / MEAN_AMOUNT, directions.T @ rest])
