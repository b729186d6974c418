// A trigger while it is edited: groups `{ join: "all" | "any", parts }` of the API's conditions.

export const EVENTS = {
  dataset_updated: { label: "Dataset updated", names: "datasets" },
  job_succeeded: { label: "Job succeeded", names: "jobs" },
  job_failed: { label: "Job failed", names: "jobs" },
  logic_changed: { label: "Logic changed", names: "jobs" },
  schedule_succeeded: { label: "Schedule succeeded", names: "schedules" },
  schedule_failed: { label: "Schedule failed", names: "schedules" },
  file_arrived: { label: "File arrived" },
};

export const eventOf = (condition) => Object.keys(EVENTS).find((kind) => kind in condition);
export const isBlank = (condition) => !condition.cron && !condition[eventOf(condition)];

function asGroups(trigger) {
  const join = ["all", "any"].find((key) => trigger[key]);
  return join ? { join, parts: trigger[join].map(asGroups) } : { ...trigger };
}

/** Always a group. One that was only added around a lone condition is not saved. */
export function editable(trigger) {
  const top = trigger && asGroups(trigger);
  return top?.parts ? top : { join: "all", parts: top ? [top] : [], isAdded: true };
}

/** As the API takes it, without what is blank or empty. */
export function saveable(part) {
  if (!part.parts) return isBlank(part) ? null : part;
  const parts = part.parts.map(saveable).filter(Boolean);
  if (!parts.length) return null;
  return part.isAdded && parts.length === 1 ? parts[0] : { [part.join]: parts };
}

/** Each as `{ condition, group }`. */
export const conditionsOf = (group) =>
  group.parts.flatMap((part) => (part.parts ? conditionsOf(part) : { condition: part, group }));
