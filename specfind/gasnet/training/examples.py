"""Templates and the networks' examples, made from a lens builder's spectra."""

import numpy as np

from specfind.core.constants import Kind
from specfind.core.spectra import Spectra
from specfind.core.threads import even_slices
from specfind.gasnet.galaxy_trials import GalaxySearch, GalaxyTrials, without_emission
from specfind.gasnet.model import RECIPE, Model
from specfind.gasnet.selection import Given, LensFinder, paper_input
from specfind.gasnet.source_trials import SourceSearch
from specfind.gasnet.templates import COARSE, FINE, Templates
from specfind.matching.basis_fitting import factor_analysis, in_rest_frame
from specfind.matching.flattening import flattened
from specfind.matching.frame import RestFrame, fit
from specfind.matching.rebinning import Rebinner, lag_of
from specfind.simulate.lenses import BRIGHT, LensBuilder
from specfind.simulate.library import Library

SEARCHED_AT_ONCE = 128  # spectra; each takes about 0.3 MB while it is worked on
RIGHT_LENS_LAG = 2.0  # coarse bins
RIGHT_SOURCE = 8e-4  # in dz / (1 + z)
STRAY_SNR = 5.5
# S/N per pixel. In brighter galaxies such a line is the templates' misfit, and a lesson.
STRAY_HOSTS = 30.0
GIVEN_SHARE, GIVEN_ERROR = 0.08, 1.5e-4  # galaxies with a pipeline's redshift; its dz / (1 + z)
TEMPLATE_EMITTERS = 0.05  # any more, and the bases would describe little but lines
# Lenses are rare. Shown all that are built, the galaxy network would learn to invent foregrounds.
LENSES_SHOWN = 0.4

Examples = dict[str, list[np.ndarray]]  # by network: its inputs, then its target


def learn_templates(build: LensBuilder, count: int, rng: np.random.Generator) -> Templates:
    """Fit every basis to about `count` clean spectra."""

    def basis(spectra: Spectra, z: np.ndarray, frame: RestFrame, clip: bool = False) -> np.ndarray:
        rebin = Rebinner(spectra.wave, step=frame.step)
        at_rest = np.empty((2, len(z), frame.size), np.float32)
        for rows in even_slices(len(z), -(-len(z) // SEARCHED_AT_ONCE)):
            flat = flattened(rebin(spectra[rows]), frame)
            flat = without_emission(flat) if clip else flat
            at_rest[:, rows] = in_rest_frame(flat, z[rows], frame)
        return factor_analysis(at_rest[0], at_rest[1], rng)

    emitters, emitter_z = build.clean(count // 2, Kind.GALAXY, 1, rng)
    stars, star_z = build.clean(count // 3, Kind.STAR, 0, rng)
    galaxies, z = build.clean(count, Kind.GALAXY, TEMPLATE_EMITTERS, rng)
    return Templates(
        absorption=basis(galaxies, z, COARSE, clip=True),
        galaxy=basis(galaxies, z, COARSE),
        emitter=basis(emitters, emitter_z, COARSE),
        star=basis(stars, star_z, COARSE, clip=True),
        fine=basis(galaxies, z, FINE),
    )


def trusted_labels(real: Library, build: LensBuilder, rng: np.random.Generator) -> np.ndarray:
    """Which spectra to train on, since each will be reused thousands of times.

    Left out are a bright "galaxy" that fits far better at another redshift, which is a pipeline's
    blunder, and a galaxy with a line that is not its own, which would teach that sources are false.
    """
    galaxies = np.flatnonzero(real.kind == Kind.GALAXY)
    templates = learn_templates(build, min(2000, 60 + 3 * len(galaxies)), rng)
    trusted = np.ones(len(real.kind), bool)
    for start in range(0, len(galaxies), SEARCHED_AT_ONCE):
        rows = galaxies[start : start + SEARCHED_AT_ONCE]
        spectra, z = real[rows].spectra(), real.z[rows]
        trials = GalaxySearch(templates, RECIPE, spectra.wave).find(spectra)
        lags = np.column_stack([COARSE.whole_lags(z), trials.lags])
        owners = np.repeat(np.arange(len(rows), dtype=np.int32), lags.shape[1])
        fits = fit(trials.flat.batch, owners, lags.ravel(), templates.galaxy)
        evidence = fits[:, 0].reshape(lags.shape)
        blunder = (real.snr[rows] > BRIGHT) & ~(evidence[:, 0] > 0.7 * evidence.max(axis=1))
        sources = SourceSearch(templates, RECIPE, spectra.wave).find(spectra, z)
        stray = np.zeros(len(rows), bool)
        for trial in range(RECIPE.source_trials):
            line = sources.lines_of(np.full(len(rows), trial))
            own = np.maximum(line["OWN_LINE"], line["MINOR_LINE"]) > 0.1
            stray |= ((line["SNR"] > STRAY_SNR) & ~own).any(axis=1)
        trusted[rows] = ~blunder & ~(stray & (real.snr[rows] < STRAY_HOSTS))
    return trusted


def galaxy_examples(trials: GalaxyTrials, labels: np.ndarray, rng: np.random.Generator) -> Examples:
    """Each trial's features, and whether the foreground galaxy is there."""
    close = np.abs(trials.lags - lag_of(labels["Z"])[:, None]) <= RIGHT_LENS_LAG
    right = close & (labels["KIND"] == Kind.GALAXY)[:, None]
    kept = trials.searched & (
        np.isnan(labels["Z_SOURCE"]) | (rng.random(len(right)) < LENSES_SHOWN)
    )
    return {"galaxy": [trials.features[kept], right[kept]]}


def lens_examples(
    scout: Model, spectra: Spectra, labels: np.ndarray, rng: np.random.Generator
) -> Examples:
    """For both networks. Sources are sought behind what `scout`'s galaxy network finds.

    Its mistakes are how the source network learns that a lone galaxy is not its own source.
    """
    finder = LensFinder(scout, spectra.wave)
    is_galaxy = labels["KIND"] == Kind.GALAXY
    z = labels["Z"] + (1 + labels["Z"]) * rng.normal(0, GIVEN_ERROR, len(labels))
    told = is_galaxy & (rng.random(len(z)) < GIVEN_SHARE)
    galaxies = finder.find_galaxies(spectra, Given(np.where(told, z, np.nan), is_galaxy))
    trials, inputs = finder.source_inputs(spectra, galaxies)
    z_lens, z_source, z_found = (
        it[galaxies.rows, None]
        for it in (labels["Z"], labels["Z_SOURCE"], galaxies.result["Z_LENS"])
    )
    found_source = np.abs(lag_of(z_found) - lag_of(z_source)) <= RIGHT_LENS_LAG
    z_other = np.where(found_source, z_lens, z_source)
    right = np.abs(trials.z - z_other) < RIGHT_SOURCE * (1 + z_other)
    right &= found_source | (trials.z > z_found)
    return galaxy_examples(galaxies.trials, labels, rng) | {"source": [*inputs, right]}


def paper_examples(spectra: Spectra, labels: np.ndarray) -> Examples:
    """For the paper's three networks."""
    flux = paper_input(Rebinner(spectra.wave, step=FINE.step, guard=True)(spectra))
    lens = np.isfinite(labels["Z_SOURCE"])
    return {
        "l1": [flux, lens[:, None]],
        "l2": [flux[lens], labels["Z_SOURCE"][lens, None]],
        "l3": [flux, labels["Z"][:, None]],
    }
