// The sortable, filterable list of candidates.
"use strict";

const byId = (id) => document.getElementById(id);

// Text always enters the page as text, never as markup.
function addElement(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

class CandidateList {
  constructor(candidates, book, onChoose) {
    Object.assign(this, { candidates, book, onChoose });
    const ours = (index) => candidates[index].answers[0];
    this.columns = [
      { title: "Name", value: (index) => candidates[index].name },
      { title: "Kind", value: (index) => ours(index).name },
      { title: "P", digits: 3, value: (index) => ours(index).probability },
      { title: "z", digits: 3, value: (index) => book.opinions[index].z ?? ours(index).z },
      { title: "S/N", digits: 1, value: (index) => candidates[index].columns.SNR ?? 0 },
      { title: "Grade", value: (index) => book.opinions[index].grade ?? "" },
    ];
    for (const kind of new Set(candidates.map((it) => it.answers[0].name))) byId("kind-filter").add(new Option(kind));
    this.order = candidates.map((_, index) => index);
    this.body = document.querySelector("tbody");
    for (const column of this.columns) {
      const heading = addElement(document.querySelector("thead tr"), "th");
      addElement(heading, "button", column.title).onclick = () => this.sort(column, heading);
    }
    this.rows = candidates.map(({ name }, index) => {
      const row = addElement(this.body, "tr");
      this.columns.forEach(() => addElement(row, "td"));
      row.cells[0].title = name;
      row.onclick = () => onChoose(index);
      return row;
    });
    this.refreshAll();
    byId("filters").oninput = () => this.filter();
  }

  refresh(index) {
    this.columns.forEach(({ value, digits }, place) => {
      this.rows[index].cells[place].textContent = digits ? value(index)?.toFixed(digits) ?? "" : value(index);
    });
  }

  refreshAll() {
    this.order.forEach((index) => this.refresh(index));
  }

  sort({ value, digits }, heading) {
    const descending = heading.getAttribute("aria-sort") === "ascending";
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const compare = digits ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    this.order.sort((a, b) => (descending ? -1 : 1) * compare(value(a), value(b)));
    this.body.append(...this.order.map((index) => this.rows[index]));
    byId("list").scrollTop = 0;
  }

  // Only when a filter changes: a row that vanished as it was graded could not be gone back to.
  filter() {
    const [text, kind, grade] = ["search", "kind-filter", "grade-filter"].map((id) => byId(id).value);
    this.candidates.forEach((candidate, index) => {
      const opinion = this.book.opinions[index];
      const words = [candidate.name, ...candidate.flags, opinion.comment].join(" ").toLowerCase();
      this.rows[index].hidden = !(words.includes(text.trim().toLowerCase())
        && ["", candidate.answers[0].name].includes(kind) && ["", opinion.grade ?? "none"].includes(grade));
    });
    const visible = this.visible();
    byId("no-match").hidden = visible.length > 0;
    if (visible.length && !visible.includes(this.current)) this.onChoose(visible[0]);
  }

  visible() {
    return this.order.filter((index) => !this.rows[index].hidden);
  }

  // Undefined at either end.
  neighbour(step) {
    const visible = this.visible();
    return visible[visible.indexOf(this.current) + step];
  }

  highlight(index) {
    this.rows[this.current]?.removeAttribute("aria-current");
    this.current = index;
    this.rows[index].setAttribute("aria-current", "true");
    this.rows[index].scrollIntoView({ block: "nearest" });
  }
}
