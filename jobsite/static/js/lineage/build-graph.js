// A build's steps as a graph. It follows the table of steps, which the page polls.
import { card, createCanvas } from "../graph/canvas.js";
import { NODE_SIZE } from "../graph/layout.js";
import { STATUS_LOOKS } from "./colours.js";
import { place } from "./places.js";

const LOOKS = {
  ...STATUS_LOOKS,
  waiting: { label: "Waiting", tone: "info", icon: "hourglass" },
  blocked: { label: "Waits for another build", tone: "warning", icon: "hourglass" },
  cancelled: { ...STATUS_LOOKS.cancelled, tone: "neutral" },
  skipped: { label: "Skipped", tone: "neutral", icon: "player-skip-forward" },
};

export default async function showBuild(host) {
  const onSelect = (id) => document.getElementById(`step-${id}`)?.scrollIntoView({ block: "center", behavior: "smooth" });
  const canvas = await createCanvas(host, { onSelect });
  const cards = new Map();
  let places;

  function cardFor({ id, job, outputs, status }) {
    const { label, tone, icon } = LOOKS[status];
    if (cards.get(id)?.dataset.status !== status) {
      cards.set(id, card({ icon, tone, title: outputs.join(", ") || job || "A deleted job", note: label }));
      cards.get(id).dataset.status = status;
      cards.get(id).classList.add("is-tinted");
    }
    return cards.get(id);
  }

  Jobsite.onLoad("[data-steps]", (table) => {
    const steps = JSON.parse(table.dataset.steps);
    const edges = steps.flatMap(({ id, parents, status }) => parents.map((parent) => ({ source: `${parent}`, target: `${id}`, className: status === "running" ? "is-active" : "" })));
    const isNew = !places || steps.some(({ id }) => !places.has(`${id}`));
    if (isNew) places = place(steps.map(({ id }) => `${id}`), edges, NODE_SIZE);
    canvas.show(steps.map((step) => ({ id: `${step.id}`, element: cardFor(step), position: places.get(`${step.id}`) })), edges);
    if (isNew) canvas.fit();
  });
}
