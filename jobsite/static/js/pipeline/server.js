// The calls of the REST API that the editor makes.
import { api, pause } from "../lib/server.js";
import { parseExactly } from "./store.js";

const POLL_MILLISECONDS = { least: 100, most: 2000 };

export function serverFor({ project, job, branch }) {
  const jobPath = `/projects/${project}/jobs/${job}`;
  const startRun = (body) => api("POST", `${jobPath}/runs`, { branch, ...body });
  return {
    getJob: () => api("GET", `${jobPath}?branch=${branch}`, undefined, { parse: parseExactly }),
    putJob: (document) => api("PUT", `${jobPath}?branch=${branch}`, document, { parse: parseExactly }),
    validate: (work) =>
      api("POST", `/projects/${project}/pipelines/validate`, { ...work, job, branch }, { quiet: true }),
    schemas: () => api("GET", `${jobPath}/schemas?branch=${branch}`),
    startRun,
    endOf,
    startTrial: (work) => startRun({ mode: "development", workflow: { type: "spark", ...work } }),
    cancelRun: (id) => api("POST", `/runs/${id}/cancel`),
    async choices({ "x-widget": kind, "x-role": role = "", "x-kinds": services = [] }, q) {
      const query = new URLSearchParams([
        ...Object.entries({ kind, role, q }),
        ...services.map((service) => ["services", service]),
      ]);
      const { items } = await api("GET", `/projects/${project}/pipelines/choices?${query}`);
      const series = new Set(items.map((item) => item.series).filter(Boolean));
      return [...[...series].map((value) => ({ value, note: "future files too" })), ...items];
    },
  };
}

/** The run once it has ended, with its `report`. */
async function endOf(id) {
  for (let gap = POLL_MILLISECONDS.least;; gap = Math.min(gap * 1.2, POLL_MILLISECONDS.most)) {
    const run = await api("GET", `/runs/${id}`);
    if (run.finished_at) return { ...run, report: run.attempts.at(-1)?.report ?? {} };
    await pause(gap);
  }
}
