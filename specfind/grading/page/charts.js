// The whole spectrum and the close-ups of its lines.
"use strict";

const TRACE_COLOURS = { flux: "rgba(195, 195, 195, 0.45)", noise: "#cc79a7", smoothed: "#111111", masked: "#f7f0b8" };
const CLOSE_UP_FLUX = "#b0b0b0"; // its strokes are too few to add up to a grey
const LABEL_ROW = 14; // pixels

class SpectrumChart {
  // With `onClick` it is the main chart; without, a close-up that follows its line.
  constructor(element, onClick) {
    this.element = element;
    this.isMain = Boolean(onClick);
    this.markers = [];
    const axis = { drawGrid: false, axisLineColor: "#777", axisLabelFontSize: 11 };
    const mainOptions = {
      xlabel: "Observed wavelength (\u00c5, vacuum)",
      xLabelHeight: 16,
      legendFormatter: ({ x }) => (x === undefined ? "" : `${x.toFixed(1)} \u00c5`),
      clickCallback: (_, wave) => onClick(wave),
      zoomCallback: () => this.fitFlux(),
    };
    this.graph = new Dygraph(element, [[0, 0, 0, 0], [1, 0, 0, 0]], {
      labels: ["wave", "flux", "noise", "smoothed"],
      colors: [this.isMain ? TRACE_COLOURS.flux : CLOSE_UP_FLUX, TRACE_COLOURS.noise, TRACE_COLOURS.smoothed],
      series: { flux: { strokeWidth: 0.7 }, noise: { strokeWidth: 0.7 }, smoothed: { strokeWidth: this.isMain ? 1 : 1.4 } },
      axes: { x: { ...axis, pixelsPerLabel: this.isMain ? 60 : 45 }, y: { ...axis, axisLabelWidth: 34 } },
      highlightCircleSize: 0,
      drawGapEdgePoints: false,
      pointSize: 0.5,
      underlayCallback: (canvas, area, graph) => this.drawBehind(canvas, area, graph),
      plugins: [{ activate: () => ({ didDrawChart: (event) => this.drawLabels(event.drawingContext, event.dygraph) }) }],
      ...(this.isMain ? mainOptions : { legend: "never", interactionModel: {} }),
    });
    new ResizeObserver(() => this.graph.resize()).observe(element);
  }

  // `span` is the wavelengths to show: null for all, undefined to keep the zoom.
  show(spectrum, smooth, markers, span) {
    Object.assign(this, { spectrum, smooth, markers });
    const { wave, flux, noise } = spectrum;
    const [first, stop] = this.pixelsIn(this.isMain ? null : span);
    const rows = [];
    for (let pixel = first; pixel < stop; pixel++) rows.push([wave[pixel], flux[pixel], noise[pixel], smooth[pixel]]);
    const dateWindow = span === undefined ? this.graph.xAxisRange() : span;
    this.fitted = this.fluxRange(dateWindow);
    this.graph.updateOptions({ file: rows, dateWindow, axes: { y: { valueRange: this.fitted } } });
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
    const [smooth, noise] = [this.smooth, this.spectrum.noise].map((values) => values.subarray(...this.pixelsIn(span)));
    const sorted = noise.filter(Number.isFinite).sort();
    if (!sorted.length) return [0, 1];
    const typical = sorted[sorted.length >> 1];
    const sigmas = this.smooth === this.spectrum.flux ? 6 : 3; // above which a peak is real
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
