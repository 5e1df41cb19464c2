"""The batch of spectra that readers make and stages take."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from specfind.core import noise
from specfind.core.air import air_to_vacuum
from specfind.core.errors import ConfigError, InputError
from specfind.core.flags import Flag
from specfind.core.flux_units import is_per_frequency, per_wavelength
from specfind.core.tables import make_table, side_by_side, stack_tables

MAX_PIXELS = 1_000_000
LARGEST_SINGLE = 1e30
OPTICAL = (3000.0, 12_000.0)  # Angstrom


Bands = tuple[tuple[float, float], ...]  # from and to, in Angstrom


class Instrument(NamedTuple):
    """What a reader knows of its spectrograph.

    flux_unit: as figures show it.
    arm_joins: the wavelengths where its arms meet; None if they are not known.
    assumed: what the file did not say and the reader had to assume, for a run's summary.
    """

    flux_unit: str = "units of the input"
    arm_joins: Bands | None = None
    assumed: tuple[str, ...] = ()


UNKNOWN_INSTRUMENT = Instrument()
SURVEY_FLUX_UNIT = "10⁻¹⁷ erg s⁻¹ cm⁻² Å⁻¹"


class Spectra:
    """Spectra on one wavelength grid.

    wave: (npix,), increasing, in Angstrom; in vacuum, unless `air` is true.
    flux, ivar: (n, npix) or (npix,), of any real dtype, byte order and unit. `ivar == 0` masks
        a pixel. Contiguous native floats are not copied, and nothing ever writes to them.
        An astropy quantity per frequency, as in Jy, is converted to one per wavelength.
    sigma: the 1-sigma errors, in place of `ivar`. With neither, the noise is estimated from the
        scatter, and the spectra are flagged NOISE_ESTIMATED.
    ids: a structured array with a row per spectrum; by default the row number, as ROW.
    flags: the reader's `Flag` bits, per spectrum.
    first, last: each spectrum's own range of pixels, both ends included; by default the span of
        its unmasked pixels. Pixels outside it are padding.
    instrument: the flux unit and the arm joins, which readers supply.
    """

    def __init__(
        self,
        wave: ArrayLike,
        flux: ArrayLike,
        ivar: ArrayLike | None = None,
        ids: np.ndarray | None = None,
        flags: ArrayLike = 0,
        first: ArrayLike | None = None,
        last: ArrayLike | None = None,
        instrument: Instrument = UNKNOWN_INSTRUMENT,
        *,
        sigma: ArrayLike | None = None,
        air: bool = False,
    ) -> None:
        self.instrument = instrument
        self.wave = air_to_vacuum(checked_wave(wave)) if air else checked_wave(wave)
        flux, ivar, sigma = map(_with_masks, (flux, ivar, sigma))
        if sigma is not None:
            if ivar is not None:
                raise ConfigError("give ivar or sigma, not both")
            ivar = _ivar_of(sigma, flux)
        self.flux, self.ivar = _checked_pixels(
            flux, np.ones(np.shape(flux), bool) if ivar is None else ivar, len(self.wave)
        )
        if hasattr(flux, "unit") and is_per_frequency(flux.unit):
            self.flux, self.ivar = per_wavelength(self.wave, self.flux, self.ivar)
        count, pixels = self.flux.shape
        self.ids = make_table(ROW=np.arange(count)) if ids is None else np.asarray(ids)
        if self.ids.dtype.names is None or self.ids.shape != (count,):
            raise InputError(f"ids must be a structured array of {count} rows, one per spectrum")
        self.flags = _per_row("flags", flags, count)
        if first is None or last is None:
            span = unmasked_span(self.ivar)
            first, last = span[0] if first is None else first, span[1] if last is None else last
        self.first, self.last = _per_row("first", first, count), _per_row("last", last, count)
        if ((self.first < 0) | (self.last < self.first - 1) | (self.last >= pixels)).any():
            raise InputError(f"first and last must be in order, from 0 to {pixels - 1}")
        if ivar is None:
            estimate = noise.estimated_ivar(
                noise.Rows(self.flux, self.first, self.last), self.ivar > 0
            )
            self._take_ivar(np.arange(count), estimate)

    def with_sound_noise(self) -> Spectra:
        """The same spectra; but errors that cannot be right are replaced, with NOISE_ESTIMATED."""
        mended = checked_spectra(self)
        pixels = noise.Rows(mended.flux, mended.first, mended.last)
        rows, ivar = noise.mended_ivar(pixels, mended.ivar)
        fresh = mended.flags[rows] & Flag.NOISE_ESTIMATED == 0
        if not fresh.any():
            return self
        mended._take_ivar(rows[fresh], ivar[fresh])
        return mended

    def _take_ivar(self, rows: np.ndarray, ivar: np.ndarray) -> None:
        """Put estimates into copies of `ivar` and `flags`."""
        sizes = np.where(ivar > 0, ivar, 1)
        is_single = ((sizes > 1 / LARGEST_SINGLE) & (sizes < LARGEST_SINGLE)).all(axis=1)
        ivar[is_single] = ivar[is_single].astype(np.float32)  # the same in any batch
        dtype = self.flux.dtype if is_single.all() else np.float64
        self.flux, self.ivar = self.flux.astype(dtype, copy=False), self.ivar.astype(dtype)
        self.ivar[rows], self.flags = ivar, self.flags.copy()
        self.flags[rows] |= Flag.NOISE_ESTIMATED

    @staticmethod
    def from_desispec(spectra: object) -> Spectra:
        """From a `desispec.spectra.Spectra`, as if its file had been read."""
        from specfind.surveys.desi.reader import from_desispec

        return from_desispec(spectra)

    @staticmethod
    def from_specutils(spectrum: object, air: bool = False) -> Spectra | SpectraList:
        """From a `specutils.Spectrum`, or a `SpectrumList` of arms or of objects."""
        from specfind.surveys.plain.specutils import from_specutils

        return from_specutils(spectrum, air)

    def __len__(self) -> int:
        return len(self.flux)

    def __repr__(self) -> str:
        return (
            f"<Spectra: {len(self)} x {len(self.wave)} pixels, "
            f"{self.wave[0]:.0f}-{self.wave[-1]:.0f} A>"
        )

    def __getitem__(self, rows: int | slice | ArrayLike) -> Spectra:
        """Some of the spectra, chosen as rows of an array are."""
        index, part = _row_index(rows), copy.copy(self)
        for name in ("flux", "ivar", "ids", "flags", "first", "last"):
            setattr(part, name, np.ascontiguousarray(getattr(self, name)[index]))
        return part

    def with_columns(self, columns: np.ndarray | dict[str, ArrayLike]) -> Spectra:
        """The same spectra, with these columns added to `ids`."""
        if isinstance(columns, dict):
            columns = make_table(**{name: np.asarray(it) for name, it in columns.items()})
        if len(columns) != len(self):
            raise InputError(
                f"the columns have {len(columns)} rows, but there are {len(self)} spectra"
            )
        extended = copy.copy(self)
        extended.ids = side_by_side(self.ids, columns)
        return extended


class SpectraList:
    """Spectra on several grids, which a stage takes in one call as it takes a `Spectra`.

    `batches` holds them in order, as a `Spectra` for each run that shares a grid.
    """

    def __init__(self, batches: Iterable[Spectra | SpectraList]) -> None:
        self.batches: list[Spectra] = [each for it in batches for each in batches_in(it)]
        self._stops = np.cumsum([0, *map(len, self.batches)])

    def __len__(self) -> int:
        return int(self._stops[-1])

    def __repr__(self) -> str:
        return f"<SpectraList: {len(self)} spectra in {len(self.batches)} batches>"

    @property
    def ids(self) -> np.ndarray:
        return stack_tables([batch.ids for batch in self.batches])

    @property
    def flags(self) -> np.ndarray:
        return np.concatenate([batch.flags for batch in self.batches])

    @property
    def instrument(self) -> Instrument:
        """That of the first batch."""
        return self.batches[0].instrument

    def span(self) -> np.ndarray:
        """A coarse grid that covers all the batches' pixels, in Angstrom."""
        ends = np.concatenate(
            [(it.wave[0] ** 2 / it.wave[1], it.wave[-1] ** 2 / it.wave[-2]) for it in self.batches]
        )
        return np.geomspace(ends.min(), ends.max(), 100)

    def with_sound_noise(self) -> SpectraList:
        return SpectraList(batch.with_sound_noise() for batch in self.batches)

    def __getitem__(self, rows: int | slice | ArrayLike) -> Spectra | SpectraList:
        """Some of the spectra, chosen as rows of an array are; a `Spectra` if of one batch."""
        numbers = np.arange(len(self))[_row_index(rows)]
        places = self._stops.searchsorted(numbers, "right") - 1
        runs = np.split(np.arange(len(places)), np.flatnonzero(np.diff(places)) + 1)
        chosen = [
            self.batches[places[run[0]]][numbers[run] - self._stops[places[run[0]]]]
            for run in runs
            if len(run)
        ] or [self.batches[0][:0]]
        return chosen[0] if len(chosen) == 1 else SpectraList(chosen)


def grid_of(spectra: Spectra | SpectraList) -> np.ndarray:
    """The grid for which to set up a search of these spectra."""
    return spectra.span() if isinstance(spectra, SpectraList) else spectra.wave


def batches_in(spectra: Spectra | SpectraList) -> list[Spectra]:
    return spectra.batches if isinstance(spectra, SpectraList) else [spectra]


def gathered(parts: Sequence[Spectra]) -> Spectra | SpectraList:
    """The parts as one, in order: a `Spectra` if they share a grid."""
    batches = batch_together(parts)
    return batches[0] if len(batches) == 1 else SpectraList(batches)


def in_batches(search: Callable[[Any], np.ndarray], spectra: Any, mixes_grids: bool) -> np.ndarray:
    """The rows that `search` gives, in order, for a `Spectra` or for several on any grids.

    mixes_grids: `search` takes a `SpectraList` too, which is quicker where grids have few spectra.
    """
    if isinstance(spectra, list | tuple) and spectra:
        spectra = SpectraList(spectra)
    parts = [checked_spectra(part) for part in batches_in(spectra)]
    if len(parts) == 1:
        return search(parts[0])
    groups: dict[Any, dict[bytes, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, part in enumerate(parts):
        groups[part.instrument.arm_joins][part.wave.tobytes()].append(place)
    order, results = [], list[np.ndarray]()
    for grids in groups.values():
        order += (places := [place for own in grids.values() for place in own])
        batches = batch_together([parts[at] for at in places])
        is_mixed = mixes_grids and len(batches) > 1
        results += [search(SpectraList(batches))] if is_mixed else map(search, batches)
    owners = np.repeat(order, [len(parts[at]) for at in order])
    return np.concatenate(results)[np.argsort(owners, kind="stable")]


def checked_spectra(spectra: object) -> Spectra:
    """Check a batch again before a kernel sees it, since its arrays may have been changed."""
    if not isinstance(spectra, Spectra):
        raise ConfigError(f"expected a specfind.Spectra, not {type(spectra).__name__}")
    ranges = spectra.first, spectra.last
    pixels = spectra.wave, spectra.flux, spectra.ivar
    try:
        return Spectra(*pixels, spectra.ids, spectra.flags, *ranges, spectra.instrument)
    except InputError as error:
        raise InputError(f"these spectra were changed, and {error}; make a new Spectra") from None


def unmasked_span(ivar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first and last unmasked pixel; all its pixels, if it has none."""
    unmasked = ivar != 0
    return unmasked.argmax(axis=1), ivar.shape[1] - 1 - unmasked[:, ::-1].argmax(axis=1)


def merged_grid(wave: np.ndarray, other: np.ndarray) -> np.ndarray | None:
    """The grid of which both are unbroken parts, if there is one."""
    if other[0] < wave[0]:
        wave, other = other, wave
    start = int(np.searchsorted(wave, other[0]))
    shared = min(len(wave) - start, len(other))
    if shared == 0 or not np.array_equal(wave[start : start + shared], other[:shared]):
        return None
    return np.concatenate([wave, other[shared:]]) if shared < len(other) else wave


def batch_together(parts: Sequence[Spectra]) -> list[Spectra]:
    """Pad neighbours that share a grid into batches, keeping the order."""
    runs: list[tuple[np.ndarray, list[Spectra]]] = []
    for part in parts:
        is_alike = runs and runs[-1][1][0].instrument.assumed == part.instrument.assumed
        wave = merged_grid(runs[-1][0], part.wave) if is_alike else None
        if wave is None:
            runs.append((part.wave, [part]))
        else:
            runs[-1][1].append(part)
            runs[-1] = (wave, runs[-1][1])
    return [run[0] if len(run) == 1 else _padded(wave, run) for wave, run in runs]


def _padded(wave: np.ndarray, parts: list[Spectra]) -> Spectra:
    counts = [len(part) for part in parts]
    starts = np.searchsorted(wave, [part.wave[0] for part in parts])
    dtype = np.result_type(*{part.flux.dtype for part in parts})
    flux, ivar = np.zeros((2, sum(counts), len(wave)), dtype)
    for part, stop, start in zip(parts, np.cumsum(counts), starts, strict=True):
        place = np.s_[stop - len(part) : stop, start : start + len(part.wave)]
        flux[place], ivar[place] = part.flux, part.ivar
    shifts, instruments = np.repeat(starts, counts), {part.instrument for part in parts}
    return Spectra(
        wave,
        flux,
        ivar,
        ids=stack_tables([part.ids for part in parts]),
        flags=np.concatenate([part.flags for part in parts]),
        first=np.concatenate([part.first for part in parts]) + shifts,
        last=np.concatenate([part.last for part in parts]) + shifts,
        instrument=instruments.pop()
        if len(instruments) == 1
        else Instrument(assumed=parts[0].instrument.assumed),
    )


def checked_wave(values: ArrayLike) -> np.ndarray:
    if hasattr(values, "to_value"):  # an astropy Quantity, perhaps in other units
        values = values.to_value("Angstrom")
    wave = np.asarray(values, np.float64, order="C")
    if wave.ndim != 1 or not 2 <= len(wave) <= MAX_PIXELS:
        raise InputError(
            f"wave must be one grid of 2 to {MAX_PIXELS:,} pixels, not of shape {wave.shape}"
        )
    if not (wave[0] > 0 and np.isfinite(wave[-1]) and (wave[1:] > wave[:-1]).all()):
        raise InputError("wave must be finite, positive and strictly increasing")
    if wave[-1] < OPTICAL[0] or wave[0] > OPTICAL[1]:
        raise InputError(
            f"wave runs from {wave[0]:g} to {wave[-1]:g}, but must be in Angstrom and reach "
            f"into {OPTICAL[0]:g}-{OPTICAL[1]:g}"
        )
    return wave


def _checked_pixels(flux: ArrayLike, ivar: ArrayLike, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    if np.shape(flux) != np.shape(ivar):
        raise InputError(f"flux has shape {np.shape(flux)}, but ivar has {np.shape(ivar)}")
    if hasattr(flux, "mask") or hasattr(ivar, "mask"):  # importing np.ma takes 10 ms
        ivar = np.where(np.ma.getmask(flux) | np.ma.getmask(ivar), 0, ivar)
    flux, ivar = np.atleast_2d(np.asarray(flux), np.asarray(ivar))
    if flux.ndim != 2 or flux.shape[1] != pixels:
        raise InputError(f"flux must have shape (n, {pixels}) to match wave, not {flux.shape}")
    if flux.dtype.kind not in "fiub" or ivar.dtype.kind not in "fiub":
        raise InputError(f"flux and ivar must be real numbers, not {flux.dtype} and {ivar.dtype}")
    # Doubles stay doubles: in physical units, an inverse variance can overflow float32.
    dtype = np.float64 if max(flux.itemsize, ivar.itemsize) > 4 else np.float32
    return np.require(flux, dtype, ["C", "A"]), np.require(ivar, dtype, ["C", "A"])


def _with_masks(rows: Any) -> Any:
    """A list of masked arrays as one, since `np.asarray` would drop their masks."""
    has_masks = isinstance(rows, list | tuple) and any(hasattr(row, "mask") for row in rows)
    return np.ma.array(rows) if has_masks else rows


def _row_index(rows: int | slice | ArrayLike) -> slice | np.ndarray:
    if isinstance(rows, slice):
        return rows
    return np.atleast_1d(rows) if np.size(rows) else np.empty(0, int)


def _ivar_of(sigma: Any, flux: Any) -> np.ndarray:
    if hasattr(sigma, "to_value") and hasattr(flux, "unit"):
        sigma = sigma.to_value(flux.unit)
    values = np.ma.filled(sigma, 0) if hasattr(sigma, "mask") else sigma
    try:
        return np.broadcast_to(noise.raised(values, -2), np.shape(flux))
    except ValueError:
        raise InputError(
            f"flux has shape {np.shape(flux)}, but sigma has {np.shape(sigma)}"
        ) from None


def _per_row(name: str, values: ArrayLike, count: int) -> np.ndarray:
    if np.shape(values) not in ((), (count,)):
        raise InputError(f"{name} must have one value per spectrum, not shape {np.shape(values)}")
    return np.full(count, values, np.int32)
