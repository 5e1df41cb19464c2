// What the page shows of the current candidate, and what the keys and controls do.
"use strict";

const SMOOTHINGS = [0, 40, 70, 100, 150, 200, 300, 450, 700, 1000, 1500]; // km/s
// Velocities are in km/s. Of the lines for close-ups, the first that are in range are shown.
const VIEWS = {
  narrow: { smoothing: 2, step: 30, reach: 2500, closeUps: ["[O II]", "H\u03b2", "[O III]", "H\u03b1", "H\u03b3"] },
  broad: {
    smoothing: 6, step: 150, reach: 14000,
    closeUps: ["Ly\u03b1", "C IV", "C III]", "Mg II", "H\u03b2", "H\u03b1", "Si IV", "[O II]", "Ly\u03b2"],
  },
};
const CLOSE_UPS = 4;
const FAST_STEPS = 10;
const CLASS_KEYS = { l: "BAL_QSO", s: "STAR", g: "GALAXY" };
const FACTS = {
  Z_LENS: ["galaxy z", 4], SNR_LINES: ["mean line S/N", 1], N_LINES: ["lines seen", 0], ZERR: ["z error", 4],
  PROB_BAL: ["P(BAL)", 2], RA: ["RA", 5], DEC: ["Dec", 5],
};

const tell = (message) => { byId("status").textContent = message; };

class GradingPage {
  constructor(content) {
    this.content = content;
    this.book = new GradeBook(content, tell);
    this.list = new CandidateList(content.candidates, this.book, (index) => this.show(index));
    const { airglow } = content;
    this.residual = new ResidualChart(byId("residual"), airglow, true);
    const follow = (span) => this.spectrum && this.residual.show(this.spectrum, this.fit, this.shiftedMarkers, span);
    this.chart = new SpectrumChart(byId("chart"), airglow, { onClick: (wave) => this.placeLine(wave), onMove: follow });
    this.closeUps = Array.from({ length: CLOSE_UPS }, () => addElement(byId("close-ups"), "div")).map((frame) => [
      new SpectrumChart(addElement(frame, "div"), airglow), new ResidualChart(addElement(frame, "div"), airglow, false),
    ]);
    this.smoothings = new Map(Object.values(VIEWS).map((view) => [view, view.smoothing]));
    this.connectControls();
    this.connectFiles();
    this.show(this.book.stored("current") ?? 0);
    this.showBook();
  }

  get candidate() { return this.content.candidates[this.index]; }
  get opinion() { return this.book.opinions[this.index]; }
  get answer() { return this.candidate.answers[this.answerIndex]; }
  get z() { return this.opinion.z ?? this.answer.z ?? this.candidate.z ?? 0; }
  get view() { return VIEWS[["quasar", "none"].includes(this.answer.lines) ? "broad" : "narrow"]; }

  // The sets of lines to mark, each with its redshift. The first is the one that can be shifted.
  get lineSets() {
    const { lines } = this.answer;
    if (lines === "source") return [["source", this.z], ["galaxy", this.candidate.columns.Z_LENS ?? NaN], ["sky", 0]];
    const graded = this.opinion.z !== null || this.candidate.answers.length === 1 ? this.opinion.class : null;
    return [[graded === "GALAXY" ? "galaxy" : lines === "none" ? "quasar" : lines, this.z], ["sky", 0]];
  }

  get shiftedMarkers() {
    const [[shifted]] = this.lineSets;
    return this.markers.filter(({ name }) => name === shifted);
  }

  get markers() {
    return this.lineSets.flatMap(([name, z]) => {
      const { colour, dashes, lines } = this.content.markers[name];
      return lines.map(([rest, label]) => ({ name, wave: rest * (1 + z), label, colour, dashes }));
    });
  }

  async show(index) {
    if (index === undefined) return;
    this.index = index;
    this.answerIndex = 0;
    this.spectrum = null;
    this.book.store("current", index);
    this.list.highlight(index);
    this.showFacts();
    this.showOpinion();
    const spectrum = await unpackSpectrum(this.candidate.spectrum);
    if (index !== this.index) return; // the user has moved on
    this.spectrum = spectrum;
    this.drawSpectrum(null);
  }

  // A redshift that the grader has set belongs to the answer that is left.
  showAnswer(place) {
    this.answerIndex = place % this.candidate.answers.length;
    this.change({ z: null });
    this.drawSpectrum(undefined);
  }

  showAnswers() {
    const { answers } = this.candidate;
    byId("answers").hidden = !answers.some(({ words }) => words);
    byId("answers").replaceChildren();
    answers.forEach(({ words }, place) => {
      const button = addElement(byId("answers"), "button", words || "specfind");
      button.setAttribute("aria-pressed", place === this.answerIndex);
      button.onclick = () => this.showAnswer(place);
    });
    if (answers.length > 1) addElement(byId("answers"), "span", " shows the other").prepend(addElement(byId("answers"), "kbd", "O"));
  }

  showFacts() {
    const { name, kind, probability, columns, flags, rivals, spectrum, z, imaging } = this.candidate;
    const isFind = this.candidate.answers[0].z === z;
    byId("name").textContent = name;
    Object.assign(byId("imaging"), { hidden: !imaging, href: imaging || "" });
    byId("facts").textContent = [
      ...(isFind ? [`${kind} candidate`, `P ${probability?.toFixed(3) ?? "unknown"}`] : [`A to D grade it as a ${kind}`]),
      ...Object.entries(FACTS).filter(([column]) => Number.isFinite(columns[column]) && (isFind || ["RA", "DEC"].includes(column)))
        .map(([column, [label, digits]]) => `${label} ${columns[column].toFixed(digits)}`),
      ...flags, ...(spectrum.binning > 1 ? [`binned by ${spectrum.binning}`] : []),
    ].join("  \u00b7  ");
    byId("flux-label").textContent = `Flux (${spectrum.unit})`;
    byId("z-label").textContent = kind === "lens" ? "Source z" : "z";
    byId("classes").hidden = kind !== "quasar";
    byId("reported").replaceChildren();
    (z === null || !isFind ? [] : [[z, probability], ...rivals]).forEach(([value, chance], rank) => {
      const button = addElement(byId("reported"), "button", ` ${value.toFixed(rank ? 3 : 4)}`);
      button.prepend(addElement(button, "kbd", rank || "R"));
      button.title = `${rank ? "Rival" : "Reported"} redshift, P = ${chance?.toFixed(3)}`;
      button.onclick = () => this.setRedshift(rank ? value : null);
      byId("reported").append(" ");
    });
  }

  showOpinion() {
    const { grade, class: objectClass, comment } = this.opinion;
    for (const button of document.querySelectorAll("#letters button, #classes button")) {
      button.setAttribute("aria-pressed", [grade, objectClass].includes(button.value));
    }
    byId("z").value = this.z.toFixed(5);
    if (byId("comment").value !== comment) byId("comment").value = comment;
    const lines = this.content.markers[this.lineSets[0][0]].lines.filter(([, label]) => label);
    byId("place-line").replaceChildren(
      new Option("Place a line\u2026", ""), ...lines.map(([rest, label]) => new Option(`Click on ${label}`, rest)));
    const graded = this.book.opinions.filter((opinion) => opinion.grade).length;
    byId("progress").textContent = `${graded} of ${this.book.opinions.length} graded`;
    this.showAnswers();
    this.showLegend();
  }

  showLegend() {
    byId("legend").replaceChildren();
    const traces = Object.entries(TRACE_COLOURS).map(([name, colour]) => [name, { colour, dashes: [] }]);
    traces.push(["OH", { colour: AIRGLOW.main, dashes: [] }]);
    for (const [name, { colour, dashes }] of [...traces, ...this.lineSets.map(([set]) => [set, this.content.markers[set]])]) {
      const item = addElement(byId("legend"), "span");
      const borderTopStyle = !dashes.length ? "solid" : dashes[0] > 2 ? "dashed" : "dotted";
      Object.assign(addElement(item, "i").style, { color: colour, borderTopStyle, borderTopWidth: name === "masked" ? "10px" : "" });
      item.append(name);
    }
  }

  showBook() {
    byId("grader").value = this.book.grader;
    this.list.refreshAll();
    this.showOpinion();
    this.drawMarkers();
  }

  drawSpectrum(span) {
    const level = this.smoothings.get(this.view);
    byId("smoothing").value = level;
    byId("smoothing-value").textContent = level ? `${SMOOTHINGS[level]} km/s` : "none";
    if (!this.spectrum) return;
    this.fit = smoothedFit(this.spectrum, this.spectrum.models[this.answer.model], SMOOTHINGS[level]);
    this.chart.show(this.spectrum, this.fit, this.markers, span);
    this.drawCloseUps();
  }

  drawMarkers() {
    if (!this.spectrum) return;
    this.chart.mark(this.markers);
    this.drawCloseUps();
  }

  drawCloseUps() {
    const { markers, spectrum } = this;
    const [[shifted]] = this.lineSets;
    const { closeUps, reach } = shifted === "galaxy" ? VIEWS.narrow : this.view;
    const inRange = markers.filter(({ name, wave }) => name === shifted && wave > spectrum.wave[0] && wave < spectrum.wave.at(-1));
    const centres = closeUps.flatMap((label) => inRange.filter((marker) => marker.label === label))
      .slice(0, CLOSE_UPS).map(({ wave }) => wave).sort((a, b) => a - b);
    this.closeUps.forEach((charts, place) => {
      charts[0].element.parentNode.style.visibility = place < centres.length ? "" : "hidden";
      const span = [-1, 1].map((side) => centres[place] * (1 + (side * reach) / SPEED_OF_LIGHT));
      if (place < centres.length) for (const chart of charts) chart.show(spectrum, this.fit, markers, span);
    });
  }

  // A verdict is on the answer that is shown, so it keeps that redshift if the stage's differs.
  change(changes) {
    const isVerdict = changes.grade || changes.class;
    const keeps = isVerdict && this.opinion.z === null && ![null, this.candidate.z].includes(this.answer.z);
    this.book.change(this.index, keeps ? { ...changes, z: Math.max(this.answer.z, 0) } : changes);
    this.list.refresh(this.index);
    this.showOpinion();
    if ("z" in changes || "class" in changes) this.drawMarkers();
  }

  grade(letter) {
    this.change({ grade: letter });
    if (byId("advance").checked) this.show(this.list.neighbour(1));
  }

  toggleClass(name) {
    if (this.candidate.kind === "quasar") this.change({ class: this.opinion.class === name ? null : name });
  }

  setRedshift(z) {
    const [lowest, highest] = this.content.gradeFile.redshiftRange;
    this.change({ z: z === null ? null : Number(Math.min(Math.max(z, lowest), highest).toFixed(5)) });
  }

  shiftRedshift(steps) {
    this.setRedshift((1 + this.z) * Math.exp((steps * this.view.step) / SPEED_OF_LIGHT) - 1);
  }

  placeLine(wave) {
    const rest = Number(byId("place-line").value);
    if (rest) this.setRedshift(wave / rest - 1);
  }

  setSmoothing(level) {
    this.smoothings.set(this.view, Math.min(Math.max(level, 0), SMOOTHINGS.length - 1));
    this.drawSpectrum(undefined);
  }

  actionFor({ key, shiftKey, repeat }) {
    const name = key.toLowerCase();
    // A key that is held down must not grade what nobody has seen.
    if (this.content.gradeFile.letters.includes(key.toUpperCase())) return () => repeat || this.grade(key.toUpperCase());
    if (Object.hasOwn(CLASS_KEYS, name)) return () => this.toggleClass(CLASS_KEYS[name]);
    const rival = this.candidate.rivals[Number(key) - 1];
    if (rival) return () => this.setRedshift(rival[0]);
    const move = (step) => () => this.show(this.list.neighbour(step));
    const shift = (sign) => () => this.shiftRedshift(sign * (shiftKey ? FAST_STEPS : 1));
    const smooth = (step) => () => this.setSmoothing(this.smoothings.get(this.view) + step);
    return {
      n: move(1), arrowdown: move(1), p: move(-1), arrowup: move(-1),
      arrowright: shift(1), arrowleft: shift(-1),
      "+": smooth(1), "=": smooth(1), "-": smooth(-1),
      r: () => this.setRedshift(null),
      o: () => this.candidate.answers.length > 1 && this.showAnswer(this.answerIndex + 1),
      u: () => this.change({ grade: null }),
      m: () => byId("comment").focus(),
      z: () => this.drawSpectrum(null),
    }[name];
  }

  connectControls() {
    document.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.matches("input:not([type=range], [type=checkbox]), select")) {
        if (["Enter", "Escape"].includes(event.key) && !event.isComposing) event.target.blur();
        return;
      }
      const action = this.actionFor(event);
      if (!action) return;
      event.preventDefault();
      action();
    };
    // The keys grade again as soon as a choice is made, or the spectrum is touched.
    for (const menu of document.querySelectorAll("select")) menu.onchange = () => menu.blur();
    document.querySelector("main").addEventListener("mousedown", ({ target }) => {
      if (!target.matches("input, select, option")) document.activeElement.blur();
    }, true);
    for (const button of byId("letters").children) button.onclick = () => this.grade(button.value);
    for (const button of byId("classes").children) button.onclick = () => this.toggleClass(button.value);
    byId("comment").maxLength = this.content.gradeFile.maxComment;
    byId("comment").oninput = ({ target }) => this.change({ comment: target.value });
    byId("z").onchange = ({ target }) => this.setRedshift(target.value === "" ? null : target.valueAsNumber);
    byId("smoothing").oninput = ({ target }) => this.setSmoothing(target.valueAsNumber);
    byId("grader").oninput = ({ target }) => this.book.setGrader(target.value);
    window.onstorage = () => { // another tab has graded
      this.book.load();
      this.showBook();
    };
  }

  connectFiles() {
    byId("export").onclick = () => this.exportGrades();
    byId("import").onclick = () => byId("import-file").click();
    byId("import-file").onchange = async ({ target }) => {
      const [file] = target.files;
      try {
        this.importGrades(await file.text());
      } catch (error) {
        tell(`${file.name}: ${error.message}`);
      }
      target.value = "";
    };
    byId("clear").onclick = () => {
      if (!confirm("Remove every grade, redshift and comment from this page?")) return;
      this.book.clear();
      this.showBook();
    };
  }

  exportGrades() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.book.exported()], { type: "application/json" }));
    link.download = `${["grades", this.book.grader].filter(Boolean).join("-")}.json`;
    link.click();
    tell(`Exported ${link.download}.`);
  }

  importGrades(text) {
    const { grader, ours, replaced, foreign } = this.book.parse(text);
    if (replaced && !confirm(`The file differs from this page on ${replaced} of its candidates. Take the file's grades?`)) return;
    tell(`Imported ${ours.length}${foreign ? `; left out ${foreign} that are not on this page` : ""}.`);
    for (const { index, opinion } of ours) this.book.change(index, opinion);
    this.book.setGrader(this.book.grader || grader);
    this.showBook();
  }
}

const content = JSON.parse(byId("content").textContent);
const isEmpty = content.candidates.length === 0;
document.title = `specfind: ${(byId("title").textContent = content.title)}`;
byId("empty").hidden = !isEmpty;
document.querySelector("main").hidden = byId("file-controls").hidden = isEmpty;
const page = isEmpty ? null : new GradingPage(content);
