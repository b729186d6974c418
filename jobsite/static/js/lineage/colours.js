// The ways to colour a graph. Each look has an icon and words of its own, so none relies on its colour.

const look = (label, tone, icon) => ({ label, tone, icon });
const HOUR = 3600_000;
const NO_JOB = look("Not built by a job", "neutral", "circle-minus");

export const STATUS_LOOKS = {
  succeeded: look("Succeeded", "success", "circle-check"),
  failed: look("Failed", "danger", "circle-x"),
  running: look("Running", "busy", "player-play"),
  queued: look("Queued", "info", "hourglass"),
  cancelled: look("Cancelled", "warning", "player-stop"),
};

export const builtAt = ({ kind, updated_at, job }) => (kind === "dataset" ? updated_at : job?.last_run?.finished_at);

function age(node) {
  if (!builtAt(node)) return "never";
  const hours = (Date.now() - Date.parse(builtAt(node))) / HOUR;
  return hours < 1 ? "hour" : hours < 24 ? "day" : hours < 24 * 7 ? "week" : "older";
}

/** `of(node)` gives the key of its look, and `detail(node)` may give better words for it. */
export const COLOURINGS = {
  freshness: {
    label: "Out-of-date",
    of: ({ freshness, job, failing_checks }) =>
      failing_checks ? "failing" : freshness?.state ?? (job ? "unknown" : "none"),
    detail: ({ freshness, failing_checks }) => failing_checks ? null : freshness?.periods,
    looks: {
      fresh: look("Up to date", "success", "circle-check"),
      out_of_date: look("Out of date", "warning", "clock-exclamation"),
      failing: look("Failing checks", "danger", "alert-triangle"),
      unknown: look("Cannot tell", "info", "help-circle"),
      none: NO_JOB,
    },
  },
  status: {
    label: "Last build status",
    of: ({ job }) => job?.last_run?.status ?? "none",
    looks: { ...STATUS_LOOKS, none: look("No run", "neutral", "circle-minus") },
  },
  age: {
    label: "Time since built",
    of: age,
    looks: {
      hour: look("Under an hour", "success", "bolt"),
      day: look("Under a day", "info", "clock"),
      week: look("Under a week", "warning", "calendar"),
      older: look("Over a week", "danger", "history"),
      never: look("Never built", "neutral", "circle-minus"),
    },
  },
  schedules: {
    label: "Schedule count",
    of: ({ schedules }) => ["none", "one"][schedules.length] ?? "several",
    looks: {
      none: look("No schedule", "neutral", "circle-minus"),
      one: look("One schedule", "success", "calendar"),
      several: look("Several schedules", "warning", "calendar-repeat"),
    },
  },
};

export const ROLE_LOOKS = {
  target: look("Target", "busy", "target"),
  will_attempt: look("Will attempt to build", "success", "hammer"),
  input: look("Input", "warning", "login"),
  excluded: look("Excluded", "danger", "ban"),
  not_in_schedule: look("Not in schedule", "neutral", "circle-dashed"),
};
export const TRIGGER_LOOK = look("Trigger", "info", "bolt");

// Builds have nothing to do with these.
const CONTINUOUS = {
  logstore: look("Logstore", "neutral", "logs"),
  stream: look("Data transformation", "neutral", "transform"),
  file: look("File", "neutral", "file"),
};

// The states would be those of `main`, under another name.
const UNKNOWN_BRANCH = { of: () => "none", looks: { none: look("Not on this branch", "neutral", "circle-dashed") } };

/** `lookOf(node)`, `detailOf(node)`, and the looks for the legend. */
export function colouringOf({ draft, colouring, isBranchKnown }) {
  const roles = { of: ({ id }) => draft.planned.get(id)?.role ?? "not_in_schedule", looks: ROLE_LOOKS };
  const { of, detail, looks } = draft ? roles : isBranchKnown() ? COLOURINGS[colouring] : UNKNOWN_BRANCH;
  return {
    lookOf: (node) => CONTINUOUS[node.kind] ?? looks[of(node)],
    detailOf: (node) => detail?.(node),
    legend: Object.values(looks),
  };
}

const KINDS = {
  dataset: { label: "Dataset", icon: "table", list: "datasets" },
  job: { label: "Job", icon: "stack-2", list: "jobs" },
  logstore: { label: "Logstore", icon: "logs", list: "logstores" },
  stream: { label: "Data transformation job", icon: "transform", list: "transformations" },
  table: { label: "Outside table", icon: "database", list: "datasets" },
  file: { label: "File", icon: "file" },
};
export const kindOf = ({ kind, table }) => KINDS[table ? "table" : kind];
