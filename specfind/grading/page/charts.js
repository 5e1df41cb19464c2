// The whole spectrum and the close-ups of its lines, each over its residual.
"use strict";

const TRACE_COLOURS = { flux: "rgba(195, 195, 195, 0.45)", noise: "#cc79a7", smoothed: "#111111", model: "#e69f00", masked: "#f7f0b8" };
const CLOSE_UP_FLUX = "#b0b0b0"; // its strokes are too few to add up to a grey
const BAND = "rgba(204, 121, 167, 0.3)";
const AIRGLOW = { main: "#009e73", closeUp: "rgba(0, 158, 115, 0.18)" };
const TICK = 8; // pixels
const LABEL_ROW = 14; // pixels
const AXIS = { drawGrid: false, axisLineColor: "#777", axisLabelFontSize: 11 };

class SpectrumChart {
  // With `onClick` it is the main chart; without, a close-up that follows its line.
  constructor(element, airglow, { onClick, onMove, options = {} } = {}) {
    Object.assign(this, { element, airglow });
    this.isMain = Boolean(onClick);
    this.markers = [];
    const mainOptions = {
      drawCallback: (graph) => onMove(graph.xAxisRange()),
      legendFormatter: ({ x }) => (x === undefined ? "" : `${x.toFixed(1)} \u00c5`),
      clickCallback: (_, wave) => onClick(wave),
      zoomCallback: () => this.fitFlux(),
    };
    this.graph = new Dygraph(element, [[0, 0, 0, 0, 0], [1, 0, 0, 0, 0]], {
      labels: ["wave", "flux", "noise", "smoothed", "model"],
      colors: [this.isMain ? TRACE_COLOURS.flux : CLOSE_UP_FLUX, TRACE_COLOURS.noise, TRACE_COLOURS.smoothed, TRACE_COLOURS.model],
      series: { flux: { strokeWidth: 0.7 }, noise: { strokeWidth: 0.7 }, smoothed: { strokeWidth: this.isMain ? 1 : 1.4 }, model: { strokeWidth: 1.4 } },
      axes: { x: { ...AXIS, drawAxis: false }, y: { ...AXIS, axisLabelWidth: 34 } },
      highlightCircleSize: 0,
      drawGapEdgePoints: false,
      pointSize: 0.5,
      underlayCallback: (canvas, area, graph) => this.drawBehind(canvas, area, graph),
      plugins: [{ activate: () => ({ didDrawChart: (event) => this.drawLabels(event.drawingContext, event.dygraph) }) }],
      ...(this.isMain ? mainOptions : { legend: "never", interactionModel: {} }),
      ...options,
    });
    new ResizeObserver(() => this.graph.resize()).observe(element);
  }

  // `span` is the wavelengths to show: null for all, undefined to keep the zoom.
  show(spectrum, fit, markers, span) {
    Object.assign(this, { spectrum, fit, markers });
    const [first, stop] = this.pixelsIn(this.isMain ? null : span);
    const rows = [];
    for (let pixel = first; pixel < stop; pixel++) rows.push(this.rowAt(pixel));
    const dateWindow = span === undefined ? this.graph.xAxisRange() : span;
    this.fitted = this.fluxRange(dateWindow);
    this.graph.updateOptions({ file: rows, dateWindow, axes: { y: { valueRange: this.fitted } } });
  }

  rowAt(pixel) {
    const { spectrum: { wave, flux, noise }, fit: { smooth, model } } = this;
    return [wave[pixel], flux[pixel], this.isMain ? noise[pixel] : NaN, smooth[pixel], model[pixel]];
  }

  mark(markers) {
    this.markers = markers;
    this.graph.updateOptions({});
  }

  // After a zoom in wavelength; one in flux is left as the user made it.
  fitFlux() {
    const span = this.graph.xAxisRange();
    const range = this.graph.yAxisRange();
    const zoomedInFlux = range[0] > this.fitted[0] && range[1] < this.fitted[1];
    if (zoomedInFlux) return;
    this.fitted = this.fluxRange(span);
    this.graph.updateOptions({ axes: { y: { valueRange: this.fitted } } });
  }

  pixelsIn(span) {
    const { wave } = this.spectrum;
    if (!span) return [0, wave.length];
    const after = wave.findIndex((value) => value > span[1]);
    return [Math.max(wave.findIndex((value) => value >= span[0]) - 1, 0), after < 0 ? wave.length : after + 1];
  }

  // The noisy ends of a spectrum and the residuals of sky lines must not set the scale.
  fluxRange(span) {
    const [smooth, noise] = [this.fit.smooth, this.spectrum.noise].map((values) => values.subarray(...this.pixelsIn(span)));
    const sorted = noise.filter(Number.isFinite).sort();
    if (!sorted.length) return [0, 1];
    const typical = sorted[sorted.length >> 1];
    const sigmas = this.fit.isSmoothed ? 3 : 6; // above which a peak is real
    const sound = smooth.filter((value, pixel) => !this.isMain || noise[pixel] <= Math.max(2 * typical, value / sigmas))
      .filter(Number.isFinite).sort();
    const low = this.isMain ? Math.min(0, sound[Math.floor(sound.length / 200)]) : sound[0] - typical;
    const high = sound.at(-1) + typical;
    return [low - 0.04 * (high - low), high + 0.14 * (high - low)];
  }

  drawBehind(canvas, area, graph) {
    if (!this.spectrum) return;
    const { wave, noise } = this.spectrum;
    canvas.save();
    canvas.fillStyle = TRACE_COLOURS.masked;
    const [first, stop] = this.pixelsIn(graph.xAxisRange());
    for (let pixel = first; pixel < stop; pixel++) {
      if (!Number.isNaN(noise[pixel])) continue;
      const left = graph.toDomXCoord(wave[Math.max(pixel - 1, 0)]);
      while (pixel < stop - 1 && Number.isNaN(noise[pixel])) pixel++;
      canvas.fillRect(left, area.y, Math.max(graph.toDomXCoord(wave[pixel]) - left, 1), area.h);
    }
    canvas.fillStyle = this.isMain ? AIRGLOW.main : AIRGLOW.closeUp;
    for (const line of this.airglow.filter((it) => it > wave[first] && it < wave[stop - 1])) {
      const x = graph.toDomXCoord(line);
      if (this.isMain) canvas.fillRect(x - 0.4, area.y + area.h - TICK, 0.8, TICK);
      else canvas.fillRect(x - 2, area.y, 4, area.h);
    }
    for (const { x, colour, dashes } of this.markersInView(graph)) {
      canvas.strokeStyle = colour;
      canvas.setLineDash(dashes);
      canvas.beginPath();
      canvas.moveTo(Math.floor(x) + 0.5, area.y);
      canvas.lineTo(Math.floor(x) + 0.5, area.y + area.h);
      canvas.stroke();
    }
    canvas.restore();
  }

  markersInView(graph) {
    const [low, high] = graph.xAxisRange();
    return this.markers.filter(({ wave }) => wave > low && wave < high)
      .map((marker) => ({ ...marker, x: graph.toDomXCoord(marker.wave) }));
  }

  // Each takes the highest row in which it touches no other.
  drawLabels(canvas, graph) {
    const placed = [];
    canvas.save();
    Object.assign(canvas, { font: "12px system-ui, sans-serif", textBaseline: "top", textAlign: "center" });
    for (const { x, colour, label } of this.markersInView(graph).filter((marker) => marker.label)) {
      const reach = canvas.measureText(label).width / 2 + 2;
      let top = graph.getArea().y;
      while (placed.some((other) => other.top === top && Math.abs(other.x - x) < other.reach + reach)) top += LABEL_ROW;
      placed.push({ x, reach, top });
      canvas.fillStyle = "white";
      canvas.fillRect(x - reach, top, 2 * reach, LABEL_ROW);
      canvas.fillStyle = colour;
      canvas.fillText(label, x, top + 1);
    }
    canvas.restore();
  }
}

// The smoothed flux less the model, over its noise. It follows the chart above it.
class ResidualChart extends SpectrumChart {
  constructor(element, airglow, isWide) {
    const options = {
      axes: { x: { ...AXIS, pixelsPerLabel: isWide ? 60 : 45 }, y: { ...AXIS, axisLabelWidth: 34, pixelsPerLabel: 20 } },
      series: { smoothed: { strokeWidth: isWide ? 0.8 : 1.4 }, model: { strokeWidth: 0.8 } },
      ...(isWide ? { xlabel: "Observed wavelength (\u00c5, vacuum)", xLabelHeight: 16 } : {}),
    };
    super(element, isWide ? [] : airglow, { options });
    this.isWide = isWide;
  }

  rowAt(pixel) {
    const residual = this.fit.residual[pixel];
    return [this.spectrum.wave[pixel], NaN, NaN, residual, 0 * residual];
  }

  fluxRange(span) {
    const [residual, band] = [this.fit.residual, this.fit.band].map((values) => values.subarray(...this.pixelsIn(span)));
    const sorted = band.filter(Number.isFinite).sort();
    const typical = sorted[sorted.length >> 1] ?? 1;
    const sound = residual.filter((_, pixel) => !this.isWide || band[pixel] <= 3 * typical)
      .filter(Number.isFinite).sort();
    return [1.15 * Math.min(sound[0] ?? 0, -3 * typical), 1.15 * Math.max(sound.at(-1) ?? 0, 3 * typical)];
  }

  drawBehind(canvas, area, graph) {
    super.drawBehind(canvas, area, graph);
    if (!this.spectrum) return;
    const { spectrum: { wave }, fit: { band, residual } } = this;
    const [first, stop] = this.pixelsIn(graph.xAxisRange());
    const every = Math.ceil((stop - first) / area.w);
    const edge = (side) => Array.from({ length: (stop - first) / every }, (_, step) => {
      const pixel = first + step * every;
      return [graph.toDomXCoord(wave[pixel]), graph.toDomYCoord(side * band[pixel] + 0 * residual[pixel] || 0)];
    });
    canvas.save();
    canvas.fillStyle = BAND;
    canvas.beginPath();
    for (const point of [...edge(1), ...edge(-1).reverse()]) canvas.lineTo(...point);
    canvas.fill();
    canvas.restore();
  }

  drawLabels() {}
}
