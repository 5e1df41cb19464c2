"""Training the model that tells stars from everything else."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from specfind.core.constants import Kind
from specfind.core.errors import InputError
from specfind.core.spectra import Spectra
from specfind.gasnet.stars import StarModel, star_features
from specfind.gasnet.templates import COARSE
from specfind.matching.basis_fitting import factor_analysis, in_rest_frame
from specfind.matching.flattening import Flattened, flattened
from specfind.matching.rebinning import Rebinner
from specfind.simulate import impostors
from specfind.simulate.faults import with_faults
from specfind.simulate.spectrographs import on_wide_pixels

FAMILIES = 6
FEWEST_STARS = 20
# Kinds that a training set has too few of. Each gets this share of the number of real stars.
RARE_STARS = (impostors.cataclysmic_variable, impostors.carbon_star, impostors.odd_white_dwarf)
RARE_SHARE, RARE_SNR = 0.04, 15.0
ROUNDS = 24  # varied copies of each spectrum
SNR_RANGE = (1.0, 40.0)  # in a pixel, to which a copy may be dimmed
CUT_SHARE, LARGEST_CUT = 0.3, 0.3  # how often each end is cut off, and how much of the spectrum
LARGEST_TILT = 1.0  # the index of a power law in wavelength
LARGEST_REDSHIFT = 0.08  # added to what is not a star
EMPTY_SHARE = 0.05  # of what is not a star, dimmed to nothing, as in a fibre that missed
FAULTY_ROUNDS = 4  # one in so many has faults
WIDE_ROUNDS, WIDE_PIXELS = 4, (3.0, 8.0)  # another in so many has pixels this wide, in Angstrom
# This share of what is not a star loses its lines, so that a colour alone does not make a star.
BLANK_SHARE, BLANK_SIGMA = 0.15, 0.04  # the second in the logarithm of the wavelength
# Added to the log-odds. In cross-validation, stars were that much commoner than the network said
# among the dimmed spectra in which neither search found anything.
LEANING = 0.5
MEMBERS, UNITS, EPOCHS, DECAY = 3, 32, 20, 0.1
# The two searches vouch for quasars and galaxies, but only this model stands between a supernova
# and the class STAR.
WEIGHTS = {Kind.STAR: 1.0, Kind.OTHER: 2.0, Kind.SKY: 1.0}
OTHERWISE = 0.25
NEAREST_GALAXY, DOUBTFUL = 0.001, 0.02  # a pipeline's galaxy below this redshift is often a star


def train_stars(
    batches: Sequence[Spectra], labels: np.ndarray, seed: int, rounds: int = ROUNDS
) -> StarModel:
    """Fit a model to spectra, given the KIND and the Z of each."""
    is_star, rng = labels["KIND"] == Kind.STAR, np.random.default_rng(seed)
    if is_star.sum() < FEWEST_STARS or is_star.all():
        raise InputError(f"must label at least {FEWEST_STARS} stars, and some other objects")
    weights = np.array([WEIGHTS.get(kind, OTHERWISE) for kind in labels["KIND"].tolist()])
    weights[(labels["KIND"] == Kind.GALAXY) & (labels["Z"] < NEAREST_GALAXY)] = DOUBTFUL
    rare = _rare_stars(max(batches, key=len), int(RARE_SHARE * is_star.sum()) + 1, rng)
    batches, is_star = [*batches, rare], np.append(is_star, np.ones(len(rare), bool))
    weights = np.tile(np.append(weights, np.ones(len(rare))), rounds + 1)
    stars = np.split(is_star, np.cumsum([len(batch) for batch in batches[:-1]]))
    bases = _bases([it[own] for it, own in zip(batches, stars, strict=True) if own.any()], rng)
    blocks = []
    for turn in range(rounds + 1):
        for batch, own in zip(batches, stars, strict=True):
            copy = _varied(batch, own, rng) if turn else batch
            copy = with_faults(copy, rng) if turn % FAULTY_ROUNDS == 1 else copy
            if turn % WIDE_ROUNDS == 2:
                copy = on_wide_pixels(copy, rng.uniform(*WIDE_PIXELS), rng.uniform(0, 0.2))
            blocks.append(star_features(bases, _flat(copy)))
    features = np.vstack(blocks).astype(np.float64)
    return StarModel(bases, *_network(features, np.tile(is_star, rounds + 1), weights, seed))


def _network(
    features: np.ndarray, is_star: np.ndarray, weights: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The two layers of several networks side by side, whose mean is steadier than any one."""
    mean, spread = features.mean(axis=0), features.std(axis=0).clip(1e-3)
    hidden, output, bias = [], [], MEMBERS * LEANING
    for member in range(MEMBERS):
        network = MLPClassifier((UNITS,), alpha=DECAY, max_iter=EPOCHS, random_state=seed + member)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is intended
            network.fit((features - mean) / spread, is_star, weights)
        (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
        hidden.append(np.column_stack([first.T / spread, first_bias - (mean / spread) @ first]))
        output.append(second)
        bias += second_bias
    return np.vstack(hidden).astype("f4"), (np.append(output, bias) / MEMBERS).astype("f4")


def _flat(spectra: Spectra) -> Flattened:
    return flattened(Rebinner(spectra.wave, guard=True)(spectra), COARSE)


def _rare_stars(batch: Spectra, count: int, rng: np.random.Generator) -> Spectra:
    """So many mocks of each of RARE_STARS, with the noise of some of a batch's spectra."""
    flux = np.array([make(np.log(batch.wave), 0.0, rng) for make in RARE_STARS * count])
    ivar = batch.ivar[rng.integers(len(batch), size=len(flux))].astype(float)
    flux *= RARE_SNR / np.mean(flux * np.sqrt(ivar), axis=1, keepdims=True).clip(1e-30)
    noise = rng.standard_normal(flux.shape) / np.sqrt(np.where(ivar > 0, ivar, 1))
    return Spectra(batch.wave, flux + noise, ivar)


def _bases(stars: Sequence[Spectra], rng: np.random.Generator) -> np.ndarray:
    """Sort the stars into families by the direction of their patterns, and fit each family."""
    parts = [in_rest_frame(_flat(batch), np.zeros(len(batch)), COARSE) for batch in stars]
    excess, weight = map(np.vstack, zip(*parts, strict=True))
    directions = excess / np.linalg.norm(excess, axis=1, keepdims=True).clip(1e-6)
    family = KMeans(FAMILIES, n_init=4, random_state=rng.integers(2**30)).fit_predict(directions)
    members = (family == number for number in range(FAMILIES))
    return np.array([factor_analysis(excess[own], weight[own], rng) for own in members])


def _varied(batch: Spectra, is_star: np.ndarray, rng: np.random.Generator) -> Spectra:
    """Copies that are tilted, dimmed, cut short and, unless they are stars, often redshifted."""
    count, pixels = batch.flux.shape
    flux, ivar = np.zeros((2, count, pixels), np.float32)
    step = np.median(np.diff(np.log(batch.wave)))
    for row in range(count):
        good = np.flatnonzero(
            (batch.ivar[row] > 0) & np.isfinite(batch.flux[row] * batch.ivar[row])
        )
        cuts = (rng.random(2) < CUT_SHARE) * rng.uniform(0, LARGEST_CUT * len(good), 2)
        moves = not is_star[row] and rng.random() < 0.5
        shift = int(moves * rng.uniform(0, LARGEST_REDSHIFT) / step) + rng.integers(2)
        good = good[int(cuts[0]) : len(good) - int(cuts[1])]
        if not len(good := good[good + shift < pixels]):
            continue
        own, sigma = batch.flux[row, good], batch.ivar[row, good] ** -0.5
        if not is_star[row] and rng.random() < BLANK_SHARE:
            width = int(2 * BLANK_SIGMA / step)
            for _ in range(3):  # three boxes make a Gaussian
                own = uniform_filter1d(own, width)
            own = own + sigma * rng.standard_normal(len(good))
        wanted = np.exp(rng.uniform(*np.log(SNR_RANGE)))
        dimming = wanted / max(float(np.median(own / sigma)), wanted)
        dimming *= is_star[row] or rng.random() > EMPTY_SHARE
        noise = np.sqrt(1 - dimming**2) * sigma * rng.standard_normal(len(good))
        tilt = (batch.wave[good] / batch.wave[pixels // 2]) ** (LARGEST_TILT * rng.uniform(-1, 1))
        flux[row, good + shift] = (dimming * own + noise) * tilt
        ivar[row, good + shift] = (sigma * tilt) ** -2
    return Spectra(batch.wave, flux, ivar)
