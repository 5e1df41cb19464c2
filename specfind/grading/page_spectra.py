"""Spectra, packed small enough for hundreds to fit in a page. page/spectra.js unpacks them."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from specfind.core.spectra import Spectra
from specfind.report.trace import Trace

MAX_PIXELS = 12_000  # longer spectra are binned; most surveys' are not
WAVE_STEP = 0.001  # Angstrom
STEPS_PER_SIGMA = 8  # rounding the flux then adds under 0.1% to the noise
STEPS_PER_OCTAVE = 32  # of the noise, which is so kept to 1%
LARGEST = 2**28  # so that differences fit in 32 bits
NO_MODEL = -LARGEST - 1


def packed_spectrum(spectrum: Spectra, models: Sequence[np.ndarray] = ()) -> dict[str, Any]:
    """Rows of small integers, deflated: wavelength, flux, noise (0 if masked), and each model."""
    trace = Trace.of(spectrum)
    binning = -(-len(trace.wave) // MAX_PIXELS)
    trace = trace.binned(binning)
    step = 1.0
    if not trace.masked.all():
        finest = np.nanpercentile(trace.noise, 10) / STEPS_PER_SIGMA
        step = float(max(finest, np.nanpercentile(np.abs(trace.flux), 99) / 2**16))
    flux = np.nan_to_num(trace.flux / step).clip(-LARGEST, LARGEST)
    noise = np.nan_to_num((STEPS_PER_OCTAVE * np.log2(trace.noise / step)).clip(1))
    wave_steps = np.diff((trace.wave / WAVE_STEP).round(), prepend=0)
    fits = (Trace.of(spectrum, it).binned(binning).model / step for it in models)
    fits = (np.nan_to_num(it.clip(-LARGEST, LARGEST), nan=NO_MODEL) for it in fits)
    changes = np.diff(np.round([wave_steps, flux, noise, *fits]), prepend=0).astype(np.int32)
    # The sign goes in the lowest bit and like bytes go together, so the high ones deflate away.
    unsigned = ((changes << 1) ^ (changes >> 31)).astype("<i4")
    planes = unsigned.view(np.uint8).reshape(len(changes), -1, 4).transpose(0, 2, 1)
    return {
        "data": base64.b64encode(zlib.compress(planes.tobytes())).decode(),
        "models": len(models),
        "noModel": NO_MODEL,
        "waveStep": WAVE_STEP,
        "fluxStep": step,
        "stepsPerOctave": STEPS_PER_OCTAVE,
        "binning": binning,
        "unit": spectrum.instrument.flux_unit,
    }
