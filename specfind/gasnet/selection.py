"""The three predictions, and the paper's selection of candidates from them."""

from typing import NamedTuple

import numpy as np

from specfind.core.constants import LENS_GAP
from specfind.core.flags import Flag
from specfind.core.readers import arm_joins
from specfind.core.spectra import Bands, Spectra
from specfind.core.tables import blank_table, names_of
from specfind.gasnet.columns import LINE_SEEN, RESULT
from specfind.gasnet.galaxy_trials import GalaxySearch, GalaxyTrials, without_source
from specfind.gasnet.line_fits import bright_lines, fit_lines
from specfind.gasnet.model import Model
from specfind.gasnet.own_lines import refine_by_own_lines
from specfind.gasnet.recipe import stacked
from specfind.gasnet.source_trials import LINE_WAVES, SourceSearch, SourceTrials
from specfind.gasnet.stars import StarModel
from specfind.gasnet.templates import COARSE, FINE, MAX_REDSHIFT
from specfind.gasnet.two_objects import share_at, two_object_features
from specfind.matching.rebinning import Binned, bin_of
from specfind.matching.sky_mask import sky_pixels

THRESHOLD = 0.95
MIN_LINE_SNR = 1.0
GALAXY_THRESHOLD = 0.2
NEAREST_LENS = 0.002  # in redshift; any nearer, and the foreground may be a star of the Milky Way
FRONT_THRESHOLD = 0.5  # from this probability, lines in front of a galaxy make it the source
MEASURED_FROM = 0.5  # P_LENS; below this, and the threshold, a source's lines are not fitted
SKY_DIP = 0.15  # the fall in 1 / sigma at a line that marks a sky line
BRIGHT_AIRGLOW = 1.0  # of the feature AIRGLOW: a sky seven times brighter than between its lines
WELL_COVERED = 0.8  # of the pixels around a line
PAPER_START, PAPER_PIXELS = 3700.0, 3956
PAPER_REACH = 0.02  # in dz / (1 + z), how far from L2's answer its lines are looked for


class Given(NamedTuple):
    """What is known beforehand of each spectrum."""

    z: np.ndarray  # NaN where nothing is
    is_galaxy: np.ndarray


class Foregrounds(NamedTuple):
    """Fainter galaxies, found by their lines in front of those that were found first."""

    rows: np.ndarray
    z: np.ndarray
    z_error: np.ndarray
    probability: np.ndarray
    score: np.ndarray  # the same, on the scale of P_LENS


class Galaxies(NamedTuple):
    """The first step's outcome for a batch."""

    result: np.ndarray  # a GASNET table, without sources so far
    trials: GalaxyTrials
    shares: np.ndarray  # (spectra, trials), their probabilities
    rows: np.ndarray  # the spectra in which to look for a source


class LensFinder:
    """A model, on one wavelength grid. Call it with spectra to get their GASNET table.

    wave: (pixels,), in Angstrom. sky_mask: sorted wavelengths to ignore, in Angstrom.
    """

    def __init__(
        self,
        model: Model,
        wave: np.ndarray,
        threshold: float = THRESHOLD,
        sky_mask: np.ndarray | None = None,
        stars: StarModel | None = None,
    ) -> None:
        self._model, self._threshold, self._stars = model, threshold, stars
        self._highest = model.recipe.max_galaxy_redshift
        setup = model.templates, model.recipe, wave, sky_pixels(wave, sky_mask)
        self._galaxies, self._sources = GalaxySearch(*setup), SourceSearch(*setup)

    def __call__(self, spectra: Spectra) -> np.ndarray:
        result, front = self._search(spectra, _given(spectra.ids, self._highest))
        if len(front.rows):  # the galaxy that was found first is the source
            given = Given(front.z, np.ones(len(front.z), bool))
            again = self._search(spectra[front.rows], given, front.score)[0]
            again["P_GALAXY"], again["ZERR_LENS"] = front.probability, front.z_error
            result[front.rows] = again
        return result

    def _search(
        self, spectra: Spectra, given: Given, trust: np.ndarray | None = None
    ) -> tuple[np.ndarray, Foregrounds]:
        """`trust`, (spectra,), is a factor on P_LENS, for given redshifts that are in doubt."""
        galaxies, networks = self.find_galaxies(spectra, given), self._model.networks
        rows, found = galaxies.rows, galaxies.result[galaxies.rows]
        if self._model.architecture == "paper":
            trials, shares = self._paper_sources(spectra[rows], found["Z_LENS"])
            scores = shares
        else:
            trials, inputs = self.source_inputs(spectra, galaxies)
            log_odds = np.where(np.isnan(trials.z), -np.inf, networks["source"](*inputs))
            # The bias sets the rate of false finds; it has no say in which galaxy is the nearer.
            shares, scores = (choice_probabilities(log_odds + it) for it in (0, self._model.bias))
        behind = scores[:, : self._model.recipe.source_trials]
        found["P_LENS"] = behind.max(axis=1) * (1 if trust is None else trust[rows])
        self._describe(trials, behind.argmax(axis=1), found, arm_joins(spectra))
        if len(lenses := np.flatnonzero(found["IS_CANDIDATE"] & (found["ZERR_LENS"] > 0))):
            # A source's lines can drag the galaxy's redshift by a bin.
            flat = without_source(galaxies.trials.flat, rows[lenses], found["Z_SOURCE"][lenses])
            refined = self._galaxies.refine(flat, COARSE.whole_lags(found["Z_LENS"][lenses]))
            found["Z_LENS"][lenses], found["ZERR_LENS"][lenses] = refined
        refine_by_own_lines(found, trials)
        found["IS_CANDIDATE"] &= could_be_lens(found)
        galaxies.result[rows] = found

        in_front = np.arange(shares.shape[1]) >= behind.shape[1]
        chosen = np.nonzero((shares > FRONT_THRESHOLD) & in_front & np.isnan(given.z[rows, None]))
        nearer, z, error = chosen[0], trials.z[chosen], np.empty(0)
        if len(nearer):
            z, error = fit_lines(trials.galaxy, nearer, z, trials.noise[nearer].clip(1))[:2]
        return galaxies.result, Foregrounds(rows[nearer], z, error, shares[chosen], scores[chosen])

    def find_galaxies(self, spectra: Spectra, given: Given) -> Galaxies:
        """Choose each spectrum's galaxy, or take the one that is given."""
        trials, result = self._galaxies.find(spectra), blank_table(len(spectra), RESULT)
        shares = choice_probabilities(self._model.networks["galaxy"](trials.features))
        pooled = share_at(trials.lags, shares, trials.lags)
        # Trials that agree pool their shares; the likeliest of them speaks for all.
        best = np.arange(len(spectra)), (pooled + shares).argmax(axis=1)
        z, error = self._galaxies.refine(trials.flat, trials.lags[best])
        if self._model.architecture == "paper":
            z = self._model.networks["l3"](paper_input(self._sources.rebin(spectra)))[:, 0]
            error[:] = np.nan
        for name, own, theirs in (
            ("Z_LENS", z, given.z),
            ("ZERR_LENS", error, np.nan),
            ("P_GALAXY", pooled[best], given.is_galaxy),
            ("P_LENS", 0, 0),
        ):
            chosen = np.where(np.isnan(given.z), own, theirs)
            result[name] = np.where(trials.searched, chosen, np.nan)
        if self._stars:
            result["P_STAR"][trials.searched] = self._stars.probabilities(trials.flat)[
                trials.searched
            ]
        with np.errstate(over="ignore"):  # an absurd unit makes an infinite flux
            result["BRIGHT_WAVE"], result["BRIGHT_FLUX"] = bright_lines(trials.binned)
        galaxy = result["P_GALAXY"] > GALAXY_THRESHOLD
        result["FLAGS"] = trials.flags | Flag.NOT_GALAXY * (trials.searched & ~galaxy)
        result["SNR"], result["N_LINES"] = trials.flat.pixel_snr(COARSE), 0
        return Galaxies(result, trials, shares, np.flatnonzero(galaxy))

    def source_inputs(
        self, spectra: Spectra, galaxies: Galaxies
    ) -> tuple[SourceTrials, list[np.ndarray]]:
        """The trials for a source behind each of `galaxies.rows`, and the network's inputs."""
        result, rows, recipe = galaxies.result, galaxies.rows, self._model.recipe
        chosen = spectra if len(rows) == len(spectra) else spectra[rows]
        trials = self._sources.find(chosen, result["Z_LENS"][rows])
        features = trials.features | two_object_features(
            self._galaxies, galaxies.trials, galaxies.shares, result, rows, trials.z
        )
        return trials, [
            stacked(features, recipe.source_features, trials.z.shape),
            trials.named_lines(tuple(recipe.line_features)),
        ]

    def _paper_sources(
        self, spectra: Spectra, z_lens: np.ndarray
    ) -> tuple[SourceTrials, np.ndarray]:
        flux, networks = paper_input(self._sources.rebin(spectra)), self._model.networks
        probability, z = (np.nan_to_num(networks[name](flux)) for name in ("l1", "l2"))
        z_lens, reach = np.nan_to_num(z_lens).clip(0, MAX_REDSHIFT), PAPER_REACH * (1 + z) * (-1, 1)
        return self._sources.find(spectra, z_lens, z + reach), probability

    def _describe(
        self, trials: SourceTrials, best: np.ndarray, result: np.ndarray, joins: Bands
    ) -> None:
        line, z = trials.lines_of(best), trials.z[np.arange(len(best)), best]
        covered = (line["COVERED"] > 0) & (line["SKY"] < 1)
        promising = result["P_LENS"] > min(MEASURED_FROM, self._threshold)
        if len(rows := np.flatnonzero(promising & np.isfinite(z))):
            fits = fit_lines(trials.galaxy, rows, z[rows], trials.noise[rows].clip(1))
            z[rows], result["ZERR_SOURCE"][rows] = fits.z, fits.z_error
            for name, values in (("LINE_FLUX", fits.flux), ("LINE_FLUX_ERR", fits.flux_error)):
                with np.errstate(over="ignore"):
                    result[name][rows] = np.where(covered[rows], values, np.nan)
        snr, wave = np.where(covered, line["SNR"], 0), (1 + z[:, None]) * LINE_WAVES
        result["Z_SOURCE"], result["LINE_WAVE"] = z, wave
        result["LINE_SNR"] = np.where(covered, snr, np.nan)
        result["SNR_LINES"] = np.where(
            np.isnan(z), np.nan, snr.sum(axis=1) / covered.sum(axis=1).clip(1)
        )
        seen = snr >= LINE_SEEN
        result["N_LINES"] = seen.sum(axis=1)
        likely = result["P_LENS"] > self._threshold
        result["IS_CANDIDATE"] = likely & could_be_lens(result)
        at_join = np.any([(wave > low) & (wave < high) for low, high in joins], axis=0)
        on_sky = (line["BRIGHT_SKY"] > 0) | (line["AIRGLOW"] > BRIGHT_AIRGLOW)
        relied_on = seen | (snr == snr.max(axis=1, keepdims=True))
        cautions = Flag.ONE_LINE * (result["N_LINES"] < 2)
        for flag, doubtful in (
            (Flag.SKY_LINE, on_sky | (line["SKY"] > SKY_DIP)),
            (Flag.GALAXY_LINE, line["OWN_LINE"] > 0.5),
            (Flag.EDGE, (line["COVERED"] < WELL_COVERED) | at_join),
        ):
            cautions |= flag * (doubtful & relied_on).any(axis=1)
        result["FLAGS"] |= np.where(np.isnan(z), Flag.NO_CANDIDATE, cautions * likely)


def could_be_lens(result: np.ndarray) -> np.ndarray:
    """Which rows of a GASNET table pass every test of a candidate but that of P_LENS."""
    z_lens, behind = result["Z_LENS"], result["Z_SOURCE"] > result["Z_LENS"] + LENS_GAP
    return behind & (z_lens > NEAREST_LENS) & (result["SNR_LINES"] > MIN_LINE_SNR)


def choice_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Each trial's probability from its log-odds, (spectra, trials), when at most one is right."""
    odds = np.exp(log_odds.astype(np.float64).clip(max=80))
    return odds / (1 + odds.sum(axis=1, keepdims=True))


def paper_input(binned: Binned) -> np.ndarray:
    """Raw flux on the paper's grid, in the caller's unit; 0 where there is no data."""
    flux = binned.on_bins(bin_of(PAPER_START, FINE.step) + np.arange(PAPER_PIXELS))[0]
    flux = flux * binned.noise[:, None]
    return np.ascontiguousarray(flux.clip(-1e4, 1e4), np.float32)


def _given(ids: np.ndarray, highest: float) -> Given:
    """A pipeline's own answer, where it is among the identifiers."""
    z = ids["Z_GIVEN"] if "Z_GIVEN" in names_of(ids) else np.full(len(ids), np.nan)
    is_galaxy = (z > -0.01) & (z <= highest)
    if "CLASS_GIVEN" in names_of(ids):
        is_galaxy &= np.strings.upper(np.strings.strip(ids["CLASS_GIVEN"].astype(str))) == "GALAXY"
    return Given(np.where(np.isfinite(z), z, np.nan), is_galaxy)
