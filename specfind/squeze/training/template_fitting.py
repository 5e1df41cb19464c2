"""Learning the rest-frame templates from labelled spectra."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize

from specfind.core.constants import QUASAR_KINDS, RIGHT_VELOCITY, Kind
from specfind.core.spectra import Spectra
from specfind.core.statistics import velocity_offset
from specfind.core.threads import CHUNK_ROWS
from specfind.matching.basis_fitting import factor_analysis, in_rest_frame, mean_pattern
from specfind.matching.flattening import Flattened, flattened
from specfind.matching.frame import MEAN_COEFFICIENT
from specfind.matching.rebinning import Rebinner, redshift_of
from specfind.simulate.augment import Augmenter
from specfind.simulate.library import Library
from specfind.simulate.plate import LOWEST_BAL_REDSHIFT
from specfind.squeze.refinement import THICK_FOREST_REDSHIFT, Refiner, velocity_error
from specfind.squeze.template_search import TemplateSearch
from specfind.squeze.templates import FRAME, Templates
from specfind.squeze.trials import Recipe

COMPOSITE_SCATTER = 0.4
SCREEN_SMOOTHING = 1.5  # bins
FEWEST_FOR_ERRORS, MOST_FOR_ERRORS = 20, 1500  # quasars
TYPICAL_ERROR_TERMS = (1.0, 0.01, 500.0, 0.5, 1000.0)
WITHIN_THREE_SIGMA = 0.98  # of the offsets
FAINT_SNR = (2.0, 6.0)  # in a bin
SDSS_SCALE_TO = (
    4.5  # redshift; the labels of farther quasars come from other lines, on other scales
)


def learn_templates(
    real: Library, recipe: Recipe, augment: Augmenter, count: int, rng: np.random.Generator
) -> Templates:
    """Learn the templates from `count` varied quasars, and a quarter as many galaxies and stars."""

    def basis_of(kind: Kind, spectra: int) -> tuple[np.ndarray, np.ndarray]:
        rest = _varied_at_rest(augment, kind, spectra, rng)
        return factor_analysis(*rest, rng), mean_pattern(*rest, 0)

    quasar, varied_mean = basis_of(Kind.QUASAR, count)
    galaxy, star = (basis_of(kind, count // 4)[0] for kind in (Kind.GALAXY, Kind.STAR))
    # Mocks, troughs and a thicker forest all shift the lines, so only real quasars set redshifts.
    quasars = real[np.flatnonzero(np.isin(real.kind, QUASAR_KINDS))[:count]]
    on_scale = quasars[quasars.z <= max(SDSS_SCALE_TO, quasars.z.min())]
    composite = mean_pattern(
        *in_rest_frame(_flat(on_scale.spectra()), on_scale.z, FRAME, COMPOSITE_SCATTER), varied_mean
    )
    absorbed = basis_of(Kind.BAL_QUASAR, count // 2)[0]
    typical = np.array(TYPICAL_ERROR_TERMS, np.float32)
    templates = Templates(_screen(quasar[0]), composite, quasar, galaxy, star, typical, absorbed)
    some = quasars[np.arange(0, len(quasars.z), -(-len(quasars.z) // MOST_FOR_ERRORS))]
    return replace(templates, error_terms=_error_terms(some, recipe, templates))


def _varied_at_rest(
    augment: Augmenter, kind: Kind, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`in_rest_frame` for new spectra of one kind, which are made a few at a time."""
    rest, done = np.zeros((2, count, FRAME.size), np.float32), 0
    for start in range(0, count, CHUNK_ROWS):
        spectra, labels = augment(min(CHUNK_ROWS, count - start), rng, only=kind)
        z = labels["Z"] * (kind != Kind.STAR)
        kept = (z > LOWEST_BAL_REDSHIFT) | (kind != Kind.BAL_QUASAR)
        if kept.any():
            rest[:, done : done + kept.sum()] = in_rest_frame(_flat(spectra[kept]), z[kept], FRAME)
            done += kept.sum()
    return rest[0, :done], rest[1, :done]


def _screen(mean: np.ndarray) -> np.ndarray:
    """Blurred, and with the strong lines tamed, since they are the ones that vary most."""
    blurred = gaussian_filter1d(mean, SCREEN_SMOOTHING)
    strength = gaussian_filter1d(np.abs(blurred) * MEAN_COEFFICIENT, 25).clip(0.05)
    return blurred / np.sqrt(strength)


def _error_terms(quasars: Library, recipe: Recipe, templates: Templates) -> np.ndarray:
    """The terms that fit the quasars' own redshift offsets best, scaled to cover their tails."""
    labelled, quasars = len(quasars.z), _with_fainter_copies(quasars)
    spectra = quasars.spectra()
    search = TemplateSearch(recipe, templates, spectra.wave, None)
    trials = search.find(spectra)
    near = np.flatnonzero(
        np.abs(velocity_offset(trials.z, quasars.z[trials.rows])) < RIGHT_VELOCITY
    )
    rows = trials.rows[near]
    group, far = search.grouped(trials.metrics[near]), trials.z[near] > THICK_FOREST_REDSHIFT
    refiner = Refiner(templates, FRAME, recipe.min_redshift)
    match, parts = refiner.match(trials.flat.batch, rows, trials.lags[near], group, far)
    z = redshift_of(match.lags)
    by_broad_lines = search.refine(trials, near, far).z == z
    used = np.isfinite(match.noise_error) & by_broad_lines
    if used.sum() < FEWEST_FOR_ERRORS:
        return templates.error_terms
    parts = parts[used]
    offsets = np.abs(velocity_offset(z, quasars.z[rows]))[used]
    start = np.log(templates.error_terms, dtype=float)

    def cost(logs: np.ndarray) -> float:
        errors = velocity_error(np.exp(logs), parts)
        # Student's t with 3 degrees of freedom, because some offsets are very large.
        misfit = np.log(errors) + 2 * np.log1p((offsets / errors) ** 2 / 3)
        return misfit.sum() + 0.1 * np.square(logs - start).sum()

    terms = np.exp(minimize(cost, start).x)
    pulls = (offsets / velocity_error(terms, parts))[rows[used] < labelled]
    scale = np.quantile(pulls, WITHIN_THREE_SIGMA) / 3 if len(pulls) else 1
    return (terms * max(scale, 1)).astype(np.float32)


def _with_fainter_copies(quasars: Library) -> Library:
    """Labelled quasars are mostly bright, so a noisier copy of each shows what noise does."""
    count, rng = len(quasars.z), np.random.default_rng(0)
    both = quasars[np.tile(np.arange(count), 2)]
    gain = (quasars.snr / rng.uniform(*FAINT_SNR, count)).clip(1)[:, None] ** 2
    extra = np.where(np.isfinite(quasars.variance), quasars.variance, 0) * (gain - 1)
    both.flux[count:] += np.sqrt(extra) * rng.standard_normal(extra.shape)
    both.variance[count:] *= gain
    return both


def _flat(spectra: Spectra) -> Flattened:
    return flattened(Rebinner(spectra.wave)(spectra), FRAME)
