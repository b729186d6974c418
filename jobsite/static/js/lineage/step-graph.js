// A build's jobs, or a chain of runs, as a graph. It follows the table of steps, which the page polls.
import { onLoad } from "../lib/dom.js";
import { card, createCanvas } from "../lib/graph/canvas.js";
import { NODE_SIZE } from "../lib/graph/layout.js";
import { STATUS_LOOKS } from "./colours.js";
import { place } from "./places.js";

const LOOKS = {
  ...STATUS_LOOKS,
  waiting: { label: "Waiting", tone: "info", icon: "hourglass" },
  blocked: { label: "Waits for another build", tone: "warning", icon: "hourglass" },
  cancelled: { ...STATUS_LOOKS.cancelled, tone: "neutral" },
  replaced: { ...STATUS_LOOKS.cancelled, label: "Replaced", tone: "neutral" },
  skipped: { label: "Skipped", tone: "neutral", icon: "player-skip-forward" },
};

export default async function showSteps(host) {
  const canvas = await createCanvas(host, { onSelect });
  const cards = new Map();
  let places, jobs;

  /** Go to the job's row, or list its steps alone. */
  function onSelect(id) {
    const job = jobs.find((each) => `${each.id}` === id);
    const row = job && !(job.steps > 1) && document.getElementById(`step-${job.step}`);
    if (row) row.scrollIntoView({ block: "center", behavior: "smooth" });
    else if (job) location.assign(`?job=${id}`);
  }

  function cardFor({ id, job, status, outputs = [], count = 1, steps = 1 }) {
    const { label, tone, icon } = LOOKS[status];
    const share = [...new Set([count, steps])].map((each) => each.toLocaleString("en")).join(" of ");
    const note = steps > 1 ? `${share} ${status}` : label;
    if (cards.get(id)?.dataset.note !== note) {
      cards.set(id, card({ icon, tone, title: outputs.join(", ") || job || "A deleted job", note }));
      Object.assign(cards.get(id).dataset, { status, note });
      cards.get(id).classList.add("is-tinted");
    }
    return cards.get(id);
  }

  onLoad("[data-steps]", (table) => {
    jobs = JSON.parse(table.dataset.steps);
    const edges = jobs.flatMap(({ id, parents, status }) =>
      parents.map((parent) => ({
        source: `${parent}`,
        target: `${id}`,
        className: status === "running" ? "is-active" : "",
      }))
    );
    const isNew = !places || jobs.some(({ id }) => !places.has(`${id}`));
    if (isNew) places = place(jobs.map(({ id }) => `${id}`), edges, NODE_SIZE);
    canvas.show(
      jobs.map((job) => ({ id: `${job.id}`, element: cardFor(job), position: places.get(`${job.id}`) })),
      edges,
    );
    if (isNew) canvas.fit();
  });
}
