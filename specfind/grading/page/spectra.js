// Unpacking and smoothing spectra. report/page_spectra.py packs them.
"use strict";

const SPEED_OF_LIGHT = 299792.458; // km/s

async function unpackSpectrum(packed) {
  const deflated = Uint8Array.from(atob(packed.data), (letter) => letter.charCodeAt(0));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = bytes.length / 12;
  const [waveSteps, fluxSteps, noiseSteps] = [0, 1, 2].map((row) => {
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
  };
}

// By a Gaussian with this sigma in km/s, weighted by the inverse variance; NaN where masked.
function smoothedFlux({ wave, flux, noise }, velocity) {
  if (!velocity) return flux;
  const middle = wave.length >> 1;
  const sigma = velocity / SPEED_OF_LIGHT / Math.log(wave[middle] / wave[middle - 1]);
  const reach = Math.ceil(3 * sigma);
  const taps = Float64Array.from({ length: reach + 1 }, (_, lag) => Math.exp(-0.5 * (lag / sigma) ** 2));
  const weights = noise.map((value) => value ** -2 || 0);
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
