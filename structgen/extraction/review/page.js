// This script shows the records that fields.py has laid out. Their text enters the DOM only as text nodes.
// It renders one record, and only that part of the list of records which is in view.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Each mark has a sign and a word, so that none relies on its colour.
const MARKS = {
  error: { sign: "×", word: "Error", meaning: "The row has no value" },
  forced: { sign: "!", word: "Forced", meaning: "structgen chose or cut the value" },
  unsure: { sign: "?", word: "Unsure", meaning: `The model's confidence is under ${data.unsureBelow}` },
  ambiguous: { sign: "≈", word: "Ambiguous", meaning: "The quoted text can be read in more than one way" },
  unsourced: { sign: "∅", word: "Not in source", meaning: "The document does not contain this string" },
  conflict: { sign: "≠", word: "Conflict", meaning: "Parts of the document gave different values" },
};
// The list renders this many rows beyond each edge, so that scrolling shows no gap.
const SPARE_ROWS = 8;
// A document is cut into blocks of at most this length, and the browser lays out only those in view.
const BLOCK_LENGTH = 8000;
const PREVIEW_LENGTH = 120;

const state = {
  shown: [], // These are the records that the filters and the search let through.
  position: 0, // This is the index in `shown` of the open record.
  record: undefined,
  field: -1, // This is the index of the selected field, or -1 for none.
  pieces: [], // Each highlighted piece of the document has its `node`, and the `fields` that quote it.
};

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const formatted = (number) => number.toLocaleString("en");
const clamp = (number, least, most) => Math.max(least, Math.min(number, most));
const inOrder = (marks) => Object.keys(MARKS).filter((mark) => marks.includes(mark));

function sign(mark) {
  return setAttributes(element("span", `sign ${mark}`, MARKS[mark].sign), { "aria-hidden": true });
}

function badge(mark) {
  const node = element("span", `badge ${mark}`, sign(mark), element("span", "word", MARKS[mark].word));
  return setAttributes(node, { title: MARKS[mark].meaning });
}

// Filters and search

function filterFor(mark) {
  const box = setAttributes(element("input", ""), { type: "checkbox", value: mark, autocomplete: "off" });
  const count = data.records.filter((record) => record.marks.includes(mark)).length;
  const isUnknown = mark === "unsure" && data.unsureBelow === null;
  box.disabled = count === 0;
  const note = element("span", "tally", isUnknown ? "not measured: no --confidence" : formatted(count));
  const meaning = isUnknown ? "Run structgen extract with --confidence to measure this" : MARKS[mark].meaning;
  const label = element("label", `filter ${mark}`, box, sign(mark), MARKS[mark].word, note);
  return setAttributes(label, { title: meaning });
}

function searchPattern() {
  const query = byId("search").value.trim();
  const literal = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  return query ? new RegExp(literal, "i") : null;
}

function matches(record, pattern) {
  return (
    pattern.test(record.id) ||
    pattern.test(record.error ?? "") ||
    record.fields.some((field) => !field.kind && pattern.test(field.value)) ||
    pattern.test(record.text)
  );
}

function applyFilters() {
  const wanted = [...byId("filters").querySelectorAll(":checked")].map((box) => box.value);
  const pattern = searchPattern();
  state.shown = data.records.filter(
    (record) =>
      (wanted.length === 0 || wanted.some((mark) => record.marks.includes(mark))) &&
      (pattern === null || matches(record, pattern)),
  );
  byId("count").textContent = `${formatted(state.shown.length)} of ${formatted(data.records.length)}`;
  byId("records-window").style.height = `${state.shown.length * rowHeight()}px`;
  openRecord(Math.max(0, state.shown.indexOf(state.record)));
}

// The list of records

function rowHeight() {
  return parseFloat(getComputedStyle(byId("records")).getPropertyValue("--row-height"));
}

function recordRow(position, height) {
  const record = state.shown[position];
  const preview = (record.error ?? record.text).trimStart().slice(0, PREVIEW_LENGTH);
  const marks = element("span", "marks", ...inOrder(record.marks).map(badge));
  const summary = element("div", "summary", element("bdi", "preview", preview), marks);
  const row = element("div", "record", element("div", "id", record.id), summary);
  row.style.top = `${position * height}px`;
  row.addEventListener("click", () => openRecord(position));
  return setAttributes(row, {
    id: `record-${position}`,
    role: "option",
    "aria-selected": position === state.position,
    "aria-posinset": position + 1,
    "aria-setsize": state.shown.length,
  });
}

function renderList() {
  const list = byId("records");
  const height = rowHeight();
  const first = Math.max(0, Math.floor(list.scrollTop / height) - SPARE_ROWS);
  const end = Math.ceil((list.scrollTop + list.clientHeight) / height) + SPARE_ROWS;
  const rows = [];
  for (let position = first; position < Math.min(end, state.shown.length); position++) {
    rows.push(recordRow(position, height));
  }
  byId("records-window").replaceChildren(...rows);
  announce(list, byId(`record-${state.position}`));
}

// Tells a screen reader which option of a list is the current one.
function announce(list, option) {
  if (option) list.setAttribute("aria-activedescendant", option.id);
  else list.removeAttribute("aria-activedescendant");
}

function openRecord(position) {
  const list = byId("records");
  const height = rowHeight();
  state.position = clamp(position, 0, state.shown.length - 1);
  const top = state.position * height;
  list.scrollTop = clamp(list.scrollTop, top + height - list.clientHeight, top);
  renderList();
  const record = state.shown[state.position];
  if (record === state.record) return;
  state.record = record;
  state.field = -1;
  byId("record-id").textContent = record?.id ?? "";
  renderFields(record);
  renderDocument(record);
}

// The fields of the open record

function notesOn(field) {
  const notes = [];
  if (field.spelling !== undefined) notes.push(["from ", element("q", "", field.spelling)]);
  if (field.page !== undefined) notes.push([`page ${field.page}`]);
  // The figure is rounded down, so that an unsure value never appears to reach the threshold.
  const percent = Math.floor(field.confidence * 100 + 1e-9);
  if (field.confidence !== undefined) notes.push([`confidence ${percent}%`]);
  for (const other of field.others ?? []) notes.push(["also read as ", element("q", "", other)]);
  return notes.map((parts) => element("span", "note", ...parts));
}

function fieldRow(field, index) {
  const name = element("bdi", "name", field.name);
  name.style.setProperty("--depth", field.depth);
  const value = element("bdi", field.span ? "value quoted" : "value", field.value);
  const details = element("div", "details", ...(field.marks ?? []).map(badge), ...notesOn(field));
  const row = element("div", `field ${field.kind ?? ""}`, name, element("div", "content", value, details));
  row.addEventListener("click", () => selectField(index));
  return setAttributes(row, { id: `field-${index}`, role: "option", "aria-selected": false });
}

function renderFields(record) {
  const [list, failure] = [byId("fields"), byId("failure")];
  const hadFocus = [list, failure].includes(document.activeElement);
  const hasFailed = record?.error !== undefined;
  list.replaceChildren();
  record?.fields.forEach((field, index) => list.append(fieldRow(field, index)));
  list.scrollTop = 0;
  announce(list, null);
  failure.replaceChildren();
  if (hasFailed) failure.append(badge("error"), element("p", "message", record.error));
  if (record?.rejected !== undefined) {
    failure.append(element("h3", "", "The rejected answer"), element("pre", "", record.rejected));
  }
  list.hidden = hasFailed;
  failure.hidden = !hasFailed;
  if (hadFocus) focusFields();
}

function focusFields() {
  (byId("fields").hidden ? byId("failure") : byId("fields")).focus();
}

function selectField(index, { scrollsDocument = true } = {}) {
  if (!state.record?.fields.length) return;
  byId(`field-${state.field}`)?.setAttribute("aria-selected", false);
  state.field = clamp(index, 0, state.record.fields.length - 1);
  const row = setAttributes(byId(`field-${state.field}`), { "aria-selected": true });
  announce(byId("fields"), row);
  reveal(row, byId("fields"), 0);
  for (const { node, fields } of state.pieces) {
    const isCurrent = node.classList.toggle("current", fields.includes(state.field));
    // A quote can be scrolled to only if its block has its true height, even while it is out of view.
    if (isCurrent) node.parentElement.classList.add("laid-out");
  }
  const quote = byId("document").querySelector(".current");
  if (quote && scrollsDocument) reveal(quote, byId("document"), byId("document").clientHeight / 3);
}

// Scrolls one pane, if need be, so that the node is in view with a margin. The pane's parts get their true
// heights only as they come into view, which can move the node, so the next frames look again.
function reveal(node, pane, margin, framesLeft = 3) {
  const [inner, outer] = [node.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    const toTop = inner.top - outer.top - margin;
    const toBottom = inner.bottom - outer.bottom + 2 * margin;
    pane.scrollTop += inner.top < outer.top ? toTop : Math.min(toTop, toBottom);
  }
  const { record, field } = state;
  requestAnimationFrame(() => {
    const isStillWanted = record === state.record && field === state.field;
    if (framesLeft > 0 && isStillWanted) reveal(node, pane, margin, framesLeft - 1);
  });
}

// The document of the open record

// A block ends with its page if it can, and otherwise after a line or a word.
function blockEnd(text, start) {
  const ahead = text.slice(start, start + BLOCK_LENGTH);
  if (ahead.includes("\f")) return start + ahead.indexOf("\f") + 1;
  if (start + ahead.length === text.length) return text.length;
  const splitsPair = text.codePointAt(start + ahead.length - 1) > 0xffff;
  const length = ahead.lastIndexOf("\n") + 1 || ahead.lastIndexOf(" ") + 1;
  return start + (length || ahead.length - (splitsPair ? 1 : 0));
}

// Until a block has been laid out, the scroll bar goes by this estimate.
function estimatedLines(text) {
  return text.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / 70)), 0);
}

// Quotes may overlap, so the text is cut wherever one starts or ends. Each edge opens or closes one field.
function edgesOf(fields) {
  const edges = fields.flatMap(({ span }, index) =>
    span && span[0] < span[1] ? span.map((offset) => ({ offset, index })) : [],
  );
  return edges.sort((one, other) => one.offset - other.offset);
}

function highlight(text, indexes) {
  const { fields } = state.record;
  const node = element("mark", indexes.length > 1 ? "overlap" : "", text);
  node.classList.toggle("flagged", indexes.some((index) => fields[index].marks));
  node.title = indexes.map((index) => fields[index].name).join(", ");
  // Each click on a piece that several fields quote selects the next of them.
  node.addEventListener("click", () => {
    selectField(indexes[(indexes.indexOf(state.field) + 1) % indexes.length], { scrollsDocument: false });
  });
  state.pieces.push({ node, fields: indexes });
  return node;
}

function* blocksOf({ text, fields }) {
  const edges = edgesOf(fields);
  const open = new Set();
  let [offset, next, page] = [0, 0, 1];
  while (offset < text.length) {
    const end = blockEnd(text, offset);
    const block = element("div", "block");
    block.style.setProperty("--lines", estimatedLines(text.slice(offset, end)));
    while (offset < end) {
      for (; edges[next]?.offset === offset; next++) {
        if (!open.delete(edges[next].index)) open.add(edges[next].index);
      }
      const stop = Math.min(end, edges[next]?.offset ?? end);
      // A form feed would be drawn as a box, and the page break after the block stands for it.
      const piece = text.slice(offset, stop).replace("\f", "");
      if (piece) block.append(open.size ? highlight(piece, [...open]) : piece);
      offset = stop;
    }
    yield block;
    if (text[end - 1] === "\f") {
      const label = `End of page ${page++}`;
      yield setAttributes(element("div", "page-break"), { role: "separator", "aria-label": label });
    }
  }
}

function renderDocument(record) {
  const pane = byId("document");
  const quotes = record?.fields.filter((field) => field.span).length;
  byId("quote-count").textContent = quotes ? `${formatted(quotes)} quote${quotes > 1 ? "s" : ""}` : "";
  state.pieces = [];
  pane.replaceChildren();
  pane.scrollTop = 0;
  if (!record) pane.append(element("p", "nothing", "No record matches the filters and the search."));
  else if (!record.text) pane.append(element("p", "nothing", "This row has no text."));
  else for (const block of blocksOf(record)) pane.append(block);
}

// The keyboard

// Gives the index that a key leads to in a list, or undefined if the key does not move.
function destination(key, index, count, pageSize) {
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: pageSize, PageUp: -pageSize };
  return key in steps ? index + steps[key] : { Home: 0, End: count - 1 }[key];
}

function actionFor({ key, target }) {
  const [search, records] = [byId("search"), byId("records")];
  if (key === "Escape") return () => records.focus();
  if (target === search) return ["Enter", "ArrowDown"].includes(key) ? () => records.focus() : undefined;
  if (target === records) {
    const pageSize = Math.max(1, Math.floor(records.clientHeight / rowHeight()));
    const position = destination(key, state.position, state.shown.length, pageSize);
    if (position !== undefined) return () => openRecord(position);
    if (key === "Enter") {
      return () => {
        focusFields();
        selectField(state.field);
      };
    }
  }
  if (target === byId("fields")) {
    const index = destination(key, state.field, state.record?.fields.length ?? 0, 10);
    if (index !== undefined) return () => selectField(index);
  }
  return {
    j: () => openRecord(state.position + 1),
    k: () => openRecord(state.position - 1),
    n: () => selectField(state.field + 1),
    p: () => selectField(state.field - 1),
    "/": () => {
      search.focus();
      search.select();
    },
  }[key];
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
}

document.title = `Review of ${data.name}`;
byId("name").textContent = data.name;
byId("other-rows").hidden = !data.hasOtherRows;
byId("filters").append(...Object.keys(MARKS).map(filterFor));
byId("filters").addEventListener("change", applyFilters);
byId("search").addEventListener("input", applyFilters);
byId("records").addEventListener("scroll", renderList);
window.addEventListener("resize", renderList);
document.addEventListener("keydown", onKey);
applyFilters();
byId("records").focus();
