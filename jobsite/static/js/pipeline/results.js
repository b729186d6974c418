// What the editor's panel shows: the selected stage's rows and columns, and the pipeline's problems.
import { el, iconOf } from "../lib/dom.js";
import { blank, columnsTab, createPanel, previewTabs, sampleNote } from "./panel.js";
import { own } from "./stages.js";
import { rowTable } from "./tables.js";
import { engineText, faultText, quietNote } from "./words.js";

export function createResults(root, store, { preview, goTo }) {
  const panel = createPanel(root);
  const runLink = ({ id }) => el("a", { href: `/runs/${id}`, target: "_blank" }, "Log");

  function invitation() {
    const { trial, stage } = store;
    if (trial?.isRunning) return blank("Running on a sample…");
    if (!stage) return blank("Select a stage to see its rows.");
    if (trial?.logic === store.logic && trial.report.error) {
      return blank("The preview stopped before this stage gave any rows.");
    }
    const button = el("button.btn.btn-sm", { onclick: preview }, iconOf("flask"), "Run on a sample");
    return blank("See this stage's rows before anything is saved or written.", button);
  }

  function stageTabs() {
    const { trial, selected, validation } = store;
    const columns = store.stage && own(validation.schemas, selected);
    const detection = columns && own(validation.detections, selected);
    const isCurrent = trial?.logic === store.logic;
    const note = trial?.id &&
      [
        isCurrent
          ? sampleNote(engineText("Ran", trial))
          : [el("span.state.tone-warning", {}, "Out of date"), "Preview again to see your changes."],
        runLink(trial),
      ];
    const previews = trial && store.stage && (isCurrent || !detection) ? previewTabs(trial.report, selected, note) : [];
    if (previews.length) return isCurrent || !columns ? previews : previews.with(1, columnsTab(columns));
    const start = detection &&
      {
        note: "The start of the file, as it will be read.",
        basis: detection,
        content: () => rowTable({ columns, rows: detection.preview }),
      };
    return [{ label: "Rows", content: invitation, ...start }, ...(columns ? [columnsTab(columns)] : [])];
  }

  function problems() {
    const line = (fault, icon, tone) =>
      el(
        `button.problem.tone-${tone}`,
        { onclick: () => goTo(fault) },
        iconOf(icon),
        el("strong", {}, fault.stage ?? "Pipeline"),
        el("span", {}, place(fault), faultText(fault)),
      );
    const place = ({ stage, field }) => stage && field && el("span.tag", {}, field);
    const postponed = Object.entries(store.validation.postponed).map(([stage, why]) => ({
      stage,
      message: `Checked when it runs. ${why}`,
    }));
    const lines = [
      ...store.faults.map((fault) => line(fault, "alert-circle", "danger")),
      ...postponed.map((note) => line(note, "clock", "neutral")),
    ];
    return lines.length
      ? lines
      : blank(quietNote("circle-check", "Every edit is checked as you make it. Nothing is wrong."));
  }

  store.subscribe(() => {
    const basis = JSON.stringify([store.faults, store.validation.postponed]);
    panel.show([...stageTabs(), {
      label: "Problems",
      count: store.faults.length,
      tone: "danger",
      basis,
      content: problems,
    }]);
  });
  return panel;
}
