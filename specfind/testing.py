"""Conformance checks for plugins. Each raises AssertionError, saying what is wrong."""

import io
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.flags import Flag
from specfind.core.identifiers import identifier_columns, keyed, spectrum_codes
from specfind.core.plugins import READER_GROUP, installed
from specfind.core.readers import NO_HINTS
from specfind.core.spectra import Spectra, batches_in
from specfind.core.stages import run_stage, stage
from specfind.core.tables import names_of
from specfind.io.fits import open_fits
from specfind.io.readers import OtherFile
from specfind.io.stored import StoredSpectra
from specfind.simulate.plate import mock_plate


def check_stage(name: str, **options: Any) -> None:
    """Runs an installed stage, after those that it needs, on mock spectra and on spoiled ones."""
    checked = stage(name, **options)
    before = {needed: stage(needed) for needed in getattr(checked, "needs", ())}
    spectra = mock_plate(16, seed=1, snr=(4, 12))[0]
    spectra.ivar[0], spectra.flux[1], spectra.ivar[2], spectra.ivar[3, 50:] = 0, np.nan, -1, 0
    spectra.flags[4] = Flag.SKY
    untouched = spectra[np.arange(len(spectra))]

    def run(batch: Spectra) -> np.ndarray:
        printed, earlier = io.StringIO(), {key: each.run(batch) for key, each in before.items()}
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                result = run_stage(checked, batch, earlier)
        except Exception as error:
            raise AssertionError(f"it failed on {len(batch)} spectra: {error!r}") from error
        _require(not printed.getvalue(), "a stage must print nothing")
        return result

    result = run(spectra)
    for part in ("flux", "ivar", "flags"):
        same = np.array_equal(getattr(spectra, part), getattr(untouched, part), equal_nan=True)
        _require(same, f"a stage must not write to the caller's {part}")
    _require("FLAGS" in names_of(result), "the result needs a column FLAGS")
    _require(bool((result["FLAGS"][:5] != 0).all()), "a bad spectrum must get a flagged row")
    _require(bool(result["FLAGS"][4] & Flag.SKY), "the reader's flags must be passed on")
    _require(run(spectra[:0]).dtype == result.dtype, "the columns must not depend on the spectra")
    if it := getattr(checked, "decision", None):
        named = {it.column, it.probability, it.redshift, it.tie_breaker or it.column}
        _require(named <= set(names_of(result)), "its decision must name columns of its result")
        _require(result[it.column].dtype == bool, "its decision's column must be boolean")
    pieces = np.concatenate([run(spectra[:5]), run(spectra[5:6]), run(spectra[6:])])
    for other, change in ((pieces, "batching"), (run(spectra[::-1])[::-1], "order")):
        for column in names_of(result):
            np.testing.assert_array_equal(
                other[column], result[column], f"{column} depends on {change}"
            )


def check_reader(name: str, sample: str | PathLike[str]) -> None:
    """Reads one of the reader's own files with it."""
    reader = installed(READER_GROUP)[name].load()()
    is_fits = getattr(reader, "takes_fits", True)
    opened: Any = (
        open_fits(Path(sample)) if is_fits else nullcontext(OtherFile(Path(sample), True, NO_HINTS))
    )
    with opened as file:
        _require(reader.recognises(file), "it does not recognise the sample")
        spectra = reader.read(file, True)
        spectra = spectra[:] if isinstance(spectra, StoredSpectra) else spectra
        spectra = batches_in(spectra)[0]
    _require(isinstance(spectra, Spectra) and len(spectra) > 0, "it must return a Spectra")
    needed = {*getattr(reader, "key", ()), "RA", "DEC"}
    _require(needed <= set(names_of(spectra.ids)), "its ids must hold its key, RA and DEC")
    codes = spectrum_codes(
        keyed(spectra.ids, getattr(reader, "key", identifier_columns(spectra.ids)))
    )
    _require(len(set(codes)) == len(spectra), "its key must tell its spectra apart")
    _require(len(spectra) == 1 or not reader.holds_one_object, "holds_one_object is wrong")
    _require(bool(spectra.ivar.any()), "every pixel is masked")


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)
