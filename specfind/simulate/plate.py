"""A mock BOSS plate: objects seen through the sky and a spectrograph."""

from collections.abc import Mapping

import numpy as np

from specfind.core.constants import SDSS_STEP, Kind
from specfind.core.flags import Flag
from specfind.core.lines import BRIGHT_SKY_LINES
from specfind.core.progress import Advance, unreported
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table, side_by_side
from specfind.simulate import objects, sources
from specfind.simulate.profiles import gaussians

BOSS_WAVE = 10 ** (3.55 + SDSS_STEP * np.arange(4680))
MOCK_MJD = 60000
DEFAULT_MIX = {Kind.QUASAR: 0.3, Kind.STAR: 0.3, Kind.GALAXY: 0.32, Kind.SKY: 0.08}
BAL_SHARE = 0.13
LENS_SHARE = 0.1  # far more than in life, so that a plate shows some
LOWEST_BAL_REDSHIFT = 1.55  # below it C IV is out of sight


def mock_plate(
    fibers: int = 1000,
    seed: int = 0,
    *,
    mix: Mapping[Kind, float] = DEFAULT_MIX,
    quasar_z: tuple[float, float] | None = None,
    snr: tuple[float, float] = (1.0, 20.0),
    lens_share: float = LENS_SHARE,
    noisy: bool = True,
    wave: np.ndarray = BOSS_WAVE,
    progress: Advance = unreported,
) -> tuple[Spectra, np.ndarray]:
    """Spectra and their truth table.

    quasar_z: a range for flat redshifts; by default they peak near 2, as in a survey.
    snr: the range of median signal-to-noise per pixel, which is flat in its logarithm.
    lens_share: of the galaxies, which get a source behind them.
    noisy: if false, ivar describes noise that the caller is to add.
    wave: uniform in its logarithm.
    """
    rng = np.random.default_rng(seed)
    log_wave = np.log(wave)
    shares = np.array(list(mix.values()))
    kinds = rng.choice(list(mix), fibers, p=shares / shares.sum()).astype(np.int32)
    redshifts, (source_z, source_snr) = np.zeros(fibers), np.full((2, fibers), np.nan)
    flux, ivar = np.empty((2, fibers, len(wave)), np.float32)
    sky_lines, sky_variance = _sky(wave)
    typical_noise = np.sqrt(np.median(sky_variance))
    for row in range(fibers):
        kinds[row], redshifts[row], source = _source(Kind(kinds[row]), log_wave, quasar_z, rng)
        wanted = np.exp(rng.uniform(*np.log(snr)))
        if kinds[row] != Kind.SKY:  # as bright as gives that S/N, with its own photon noise
            level = wanted * (0.01 * wanted + np.hypot(0.01 * wanted, typical_noise))
            source *= level / np.percentile(source, 60)
        variance = sky_variance * rng.lognormal(0, 0.1) + 0.02 * source
        if lens_share and kinds[row] == Kind.GALAXY and rng.random() < lens_share:
            source_z[row] = sources.source_redshift(redshifts[row], sources.PAPER_MAX_REDSHIFT, rng)
            lines = sources.paper_lines(log_wave, source_z[row], rng) * rng.uniform(0.4, 1)
            source, source_snr[row] = source + lines, sources.line_snr(lines, variance)
        noise = np.sqrt(variance) * rng.standard_normal(len(wave))
        flux[row] = source + noisy * noise + rng.normal(0, 0.004) * sky_lines
        ivar[row] = _usable(len(wave), rng) / variance
        progress(1)
    ids = make_table(
        PLATE=np.full(fibers, 1 + seed % 2**30, np.int32),
        MJD=np.full(fibers, MOCK_MJD, np.int32),
        FIBERID=np.arange(1, fibers + 1, dtype=np.int32),
        RA=180 + rng.uniform(-1, 1, fibers),
        DEC=rng.uniform(-1, 1, fibers),
    )
    names = [Kind(kind).name.replace("QUASAR", "QSO") for kind in kinds]
    labels = make_table(
        CLASS=np.array(names, "U7"), Z=redshifts, Z_SOURCE=source_z, SNR_SOURCE=source_snr
    )
    truth = side_by_side(ids, labels)
    return Spectra(wave, flux, ivar, ids, Flag.SKY * (kinds == Kind.SKY)), truth


def _source(
    kind: Kind, log_wave: np.ndarray, quasar_z: tuple[float, float] | None, rng: np.random.Generator
) -> tuple[Kind, float, np.ndarray]:
    if kind == Kind.QUASAR:
        z = rng.uniform(*quasar_z) if quasar_z else 0.1 + 5.6 * rng.beta(2.5, 4.5)
        bal = z > LOWEST_BAL_REDSHIFT and rng.random() < BAL_SHARE
        return Kind.BAL_QUASAR if bal else kind, z, objects.quasar(log_wave, z, bal, rng)
    if kind == Kind.STAR:
        z = rng.normal(0, 3e-4)
        return kind, z, objects.star(log_wave, z, rng)
    if kind == Kind.GALAXY:
        z = rng.uniform(0.02, 1.0)
        return kind, z, objects.galaxy(log_wave, z, rng)
    return kind, 0.0, np.zeros(len(log_wave))


def _sky(wave: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sky's lines, and the variance of an empty fibre, in units of 1e-17 erg/s/cm2/A."""
    hydroxyl = np.random.default_rng(0)
    bands = hydroxyl.choice([6250, 6900, 7330, 7800, 7950, 8400, 8850, 9400, 9900, 10_250], 260)
    centres = np.concatenate([BRIGHT_SKY_LINES, bands + hydroxyl.normal(0, 75, len(bands))])
    heights = np.concatenate(
        [[450, 70, 50, 130, 45], hydroxyl.exponential(28, len(bands)) * (bands / 8000) ** 3]
    )
    lines = gaussians(np.log(wave), centres, np.full(len(centres), 65.0), heights)
    throughput = np.interp(
        wave,
        [3550, 3700, 4000, 4600, 5600, 6000, 6500, 8500, 9500, 10_100, 10_450],
        [0.015, 0.08, 0.3, 0.7, 1, 0.7, 1.2, 1.1, 0.6, 0.25, 0.02],
    )
    return lines, (0.2 + 0.02 * lines) / throughput


def _usable(pixels: int, rng: np.random.Generator) -> np.ndarray:
    """Fibres start and end at different pixels, and some cross a bad column."""
    usable = np.ones(pixels)
    usable[: rng.integers(pixels // 100 + 1)] = 0
    usable[pixels - rng.integers(pixels // 100 + 1) :] = 0
    for start in rng.integers(pixels, size=rng.poisson(0.5)):
        usable[start : start + rng.integers(1, pixels // 100 + 2)] = 0
    return usable
