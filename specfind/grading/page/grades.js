// One person's grades: kept in the browser, and exchanged as the files that grade_files.py reads.
"use strict";

const NO_OPINION = { grade: null, z: null, class: null, comment: "" };

class GradeBook {
  constructor({ key, gradeFile, candidates }, warn) {
    this.prefix = `specfind:${key}:`;
    this.rules = gradeFile;
    this.candidates = candidates;
    this.warn = warn;
    this.load();
  }

  load() {
    this.grader = this.stored("grader") ?? "";
    this.opinions = this.candidates.map((_, index) => this.stored(index) ?? NO_OPINION);
  }

  stored(name) {
    try {
      return JSON.parse(localStorage.getItem(this.prefix + name));
    } catch {
      return null; // the first change will warn
    }
  }

  // An item for each candidate, so that two tabs do not undo each other's work.
  store(name, value) {
    try {
      if (value === null) localStorage.removeItem(this.prefix + name);
      else localStorage.setItem(this.prefix + name, JSON.stringify(value));
    } catch {
      this.warn("This browser is not saving your grades: export them before you leave.");
    }
  }

  setGrader(name) {
    this.store("grader", (this.grader = name.trim()));
  }

  change(index, changes) {
    const opinion = (this.opinions[index] = { ...this.opinions[index], ...changes });
    this.store(index, sameOpinion(opinion, NO_OPINION) ? null : opinion);
  }

  clear() {
    this.candidates.forEach((_, index) => this.change(index, NO_OPINION));
    this.setGrader("");
  }

  exported() {
    const grades = this.candidates
      .map(({ kind, id, z, probability }, index) => ({ kind, id, shown: { z, probability }, ...this.opinions[index] }))
      .filter((entry) => !sameOpinion(entry, NO_OPINION));
    const { format, version } = this.rules;
    return JSON.stringify({ format, version, grader: this.grader, grades }, null, 1) + "\n";
  }

  // What a file holds for this page. Throws, and changes nothing, if any of it is wrong.
  parse(text) {
    const file = JSON.parse(text);
    if (file?.format !== this.rules.format || !Array.isArray(file.grades)) throw Error("not a grade file");
    if (!(file.version <= this.rules.version)) throw Error("its format is newer than this page reads");
    const places = new Map(this.candidates.map((candidate, index) => [candidateKey(candidate), index]));
    const entries = file.grades.map((entry, number) => {
      const opinion = Object.fromEntries(Object.entries(NO_OPINION).map(([field, blank]) => [field, entry?.[field] ?? blank]));
      if (!entry?.id || !this.allows(opinion)) throw Error(`entry ${number + 1} is not a valid grade`);
      const index = places.get(candidateKey(entry));
      const ofOtherResult = entry.shown && entry.shown.z !== this.candidates[index]?.z;
      return { index: ofOtherResult ? undefined : index, opinion };
    });
    const ours = entries.filter(({ index }) => index !== undefined);
    const replaced = ours.filter(({ index, opinion }) =>
      [NO_OPINION, opinion].every((other) => !sameOpinion(this.opinions[index], other)));
    return { grader: String(file.grader ?? ""), ours, replaced: replaced.length, foreign: entries.length - ours.length };
  }

  allows({ grade, z, class: objectClass, comment }) {
    const { letters, classes, redshiftRange: [lowest, highest], maxComment } = this.rules;
    return [null, ...letters].includes(grade) && [null, ...classes].includes(objectClass)
      && (z === null || (typeof z === "number" && z >= lowest && z <= highest))
      && typeof comment === "string" && comment.length <= maxComment;
  }
}

function sameOpinion(first, second) {
  return Object.keys(NO_OPINION).every((field) => first[field] === second[field]);
}

function candidateKey({ kind, id }) {
  return JSON.stringify([kind, Object.entries(id).map(([name, value]) => [name, String(value)]).sort()]);
}
