// Unpacking and smoothing spectra. grading/page_spectra.py packs them.
"use strict";

const SPEED_OF_LIGHT = 299792.458; // km/s

async function unpackSpectrum(packed) {
  const deflated = Uint8Array.from(atob(packed.data), (letter) => letter.charCodeAt(0));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const rows = 3 + packed.models;
  const count = bytes.length / (4 * rows);
  const [waveSteps, fluxSteps, noiseSteps, ...modelSteps] = Array.from({ length: rows }, (_, row) => {
    const values = new Float64Array(count);
    for (let pixel = 0, sum = 0; pixel < count; pixel++) {
      let code = 0;
      for (let byte = 0; byte < 4; byte++) code |= bytes[(4 * row + byte) * count + pixel] << (8 * byte);
      values[pixel] = sum += (code >>> 1) ^ -(code & 1);
    }
    return values;
  });
  let position = 0;
  return {
    wave: waveSteps.map((step) => (position += step) * packed.waveStep),
    flux: fluxSteps.map((steps, pixel) => (noiseSteps[pixel] ? steps * packed.fluxStep : NaN)),
    noise: noiseSteps.map((steps) => (steps ? 2 ** (steps / packed.stepsPerOctave) * packed.fluxStep : NaN)),
    models: modelSteps.map((model) => model.map((steps) => (steps === packed.noModel ? NaN : steps * packed.fluxStep))),
  };
}

// What the charts draw of a spectrum and a model, all smoothed alike; `band` is the residual's noise.
function smoothedFit(spectrum, model, velocity) {
  const { wave, flux, noise } = spectrum;
  const smooth = smoothedFlux(spectrum, velocity);
  const fitted = smoothedFlux({ wave, noise, flux: model.map((value, pixel) => value + 0 * flux[pixel]) }, velocity);
  const ones = noise.map((value) => 1 + 0 * value);
  const weights = smoothedFlux({ wave, noise: ones, flux: noise.map((value) => value ** -2) }, velocity);
  const averaged = Math.max(2 * Math.sqrt(Math.PI) * inPixels(wave, velocity), 1);
  return {
    smooth, model: fitted, isSmoothed: velocity > 0,
    residual: smooth.map((value, pixel) => value - fitted[pixel]),
    band: weights.map((weight) => (averaged * weight) ** -0.5),
  };
}

function inPixels(wave, velocity) {
  const middle = wave.length >> 1;
  return velocity / SPEED_OF_LIGHT / Math.log(wave[middle] / wave[middle - 1]);
}

// By a Gaussian with this sigma in km/s, weighted by the inverse variance; NaN where masked.
function smoothedFlux({ wave, flux, noise }, velocity) {
  if (!velocity) return flux;
  const sigma = inPixels(wave, velocity);
  const reach = Math.ceil(3 * sigma);
  const taps = Float64Array.from({ length: reach + 1 }, (_, lag) => Math.exp(-0.5 * (lag / sigma) ** 2));
  const weights = noise.map((value, pixel) => (Number.isNaN(flux[pixel]) ? 0 : value ** -2));
  const weighted = flux.map((value, pixel) => value * weights[pixel] || 0);
  return flux.map((value, pixel) => {
    let total = 0;
    let weight = 0;
    const last = Math.min(pixel + reach, wave.length - 1);
    for (let other = Math.max(pixel - reach, 0); other <= last; other++) {
      const tap = taps[Math.abs(other - pixel)];
      total += tap * weighted[other];
      weight += tap * weights[other];
    }
    return Number.isNaN(value) ? NaN : total / weight;
  });
}
