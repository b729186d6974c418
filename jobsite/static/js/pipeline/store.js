// The editor's state: the work (stages, parameters, engine and items) with its history, and what is known about it.
import { Store } from "../lib/store.js";
import { appendIncrements, named, place } from "./stages.js";

const MOST_UNDOS = 200;
// Edits of one field that follow each other this closely are undone together.
const MERGE_MILLISECONDS = 1500;

/** JSON.parse, except that whole numbers too large for JavaScript are written back as they were. */
export function parseExactly(text) {
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(
    text,
    (_, value, context) => (isRounded(value) && JSON.rawJSON ? JSON.rawJSON(context.source) : value),
  );
}

export const workOf = ({ stages, params, engine, for_each = null }) => ({ stages, params, engine, for_each });

export class PipelineStore extends Store {
  selected = null;
  /** The latest answer of the server's check, and whether a newer one is on its way. */
  validation = { schemas: {}, errors: [], postponed: {}, detections: {} };
  isChecking = false;
  isCheckSlow = false;
  /** Each output's columns as last seen, which pickers still offer while a stage above is faulty. */
  knownColumns = new Map();
  /** The latest development run, and the `logic` that it ran. */
  trial = null;
  /** Faults that only a save or a run found, and the `logic` that has them. */
  refusal = null;
  /** The fault of something typed that could not become part of the work. */
  unreadable = null;
  isSaving = false;
  #past = [];
  #future = [];
  #lastEdit = {};
  #awaitingCheck = [];

  constructor(work, canEdit) {
    super();
    this.canEdit = canEdit;
    this.#load(JSON.stringify(work));
    this.savedText = this.text;
  }

  #load(text) {
    this.text = text;
    this.work = parseExactly(text);
    /** The work without its positions, which no check or run depends on. */
    this.logic = JSON.stringify({ ...this.work, stages: this.work.stages.map(({ position: _, ...stage }) => stage) });
  }

  get stage() {
    return named(this.work.stages, this.selected);
  }

  get isDirty() {
    return this.text !== this.savedText;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  get faults() {
    const found = [
      ...this.validation.errors,
      ...(this.refusal?.logic === this.logic ? this.refusal.errors : []),
      this.unreadable,
    ].filter(Boolean);
    return [
      ...new Map(found.map((fault) => [JSON.stringify([fault.stage, fault.field, fault.message]), fault])).values(),
    ];
  }

  update(state) {
    Object.assign(this, state);
    if (!this.stage) this.selected = null;
    super.update();
    if (!this.isChecking) this.#awaitingCheck.splice(0).forEach((resolve) => resolve());
  }

  /** An output's columns; if they have never been seen, once the check under way has answered. */
  async columnsOf(output) {
    if (!this.knownColumns.has(output)) await this.checked();
    return this.knownColumns.get(output) ?? [];
  }

  async checked() {
    if (this.isChecking) await new Promise((resolve) => this.#awaitingCheck.push(resolve));
  }

  /** `change` alters a copy of the work, and may return the name of the stage to select. */
  edit(change, field) {
    if (!this.canEdit) return;
    const work = parseExactly(this.text);
    const selected = change(work) ?? this.selected;
    appendIncrements(this.work.stages, work.stages);
    const text = JSON.stringify(work);
    if (text !== this.text) this.replace(text, selected, field);
  }

  /** Make `text` the work, as one step of the history. */
  replace(text, selected = this.selected, field = undefined) {
    const continues = field && field === this.#lastEdit.field && Date.now() - this.#lastEdit.time < MERGE_MILLISECONDS;
    if (!continues) this.#past = [...this.#past.slice(1 - MOST_UNDOS), { text: this.text, selected: this.selected }];
    this.#future = [];
    this.#lastEdit = { field, time: Date.now() };
    this.#load(text);
    this.update({ selected });
  }

  /** An edit of the graph's shape. It first fixes the positions, so that nothing else moves. */
  editGraph(change, field) {
    this.edit((work) => change(place(work.stages)), field);
  }

  undo() {
    this.#travel(this.#past, this.#future);
  }

  redo() {
    this.#travel(this.#future, this.#past);
  }

  #travel(from, to) {
    if (!from.length) return;
    const { text, selected } = from.pop();
    to.push({ text: this.text, selected: this.selected });
    this.#lastEdit = {};
    this.#load(text);
    this.update({ selected, unreadable: null });
  }
}
