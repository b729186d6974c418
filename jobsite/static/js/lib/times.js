// Times, in the zone that the user chose, whatever the browser's is.
import { onLoad } from "./dom.js";

export const timeZone = document.documentElement.dataset.timeZone;
const DAY = 86_400_000;
const offsets = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });

function offsetAt(milliseconds) {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = offsets.format(milliseconds).match(
    /GMT(?:([+-])(\d+):(\d+)(?::(\d+))?)?/,
  );
  return (sign === "-" ? -1000 : 1000) * (hours * 3600 + minutes * 60 + Number(seconds));
}

/** As `2027-01-02 10:30:00.250`; show `timeZone` near it. Empty for a time beyond the calendar. */
export function localTime(milliseconds) {
  if (!(Math.abs(milliseconds) < 8e15)) return "";
  return new Date(milliseconds + offsetAt(milliseconds)).toISOString().slice(0, -1).replace("T", " ");
}

export const localSecond = (milliseconds) => localTime(milliseconds).slice(0, -4);
export const exactTime = (milliseconds) => `${localSecond(milliseconds)} ${timeZone}`;

/** The instant that a `datetime-local` input means. Of a repeated hour, the first. */
export function instantOf(text) {
  const onClock = Date.parse(`${text}Z`);
  const candidates = [onClock - DAY, onClock + DAY].map((near) => onClock - offsetAt(near));
  return new Date(candidates.find((instant) => instant + offsetAt(instant) === onClock) ?? candidates[0]);
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
// Each with its seconds, and the count from which it is used. Until then the next smaller one says more.
const UNITS = [["year", 31557600, 2], ["month", 2629800, 3.5], ["day", 86400, 1.5], ["hour", 3600, 1.5], [
  "minute",
  60,
  1,
], ["second", 1, 1]];

function wordTime(element) {
  const seconds = (Date.parse(element.dateTime) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size, from]) => Math.abs(seconds) >= size * from) ?? [];
  const words = unit ? relative.format(Math.sign(seconds) * Math.round(Math.abs(seconds) / size), unit) : "now";
  if (element.textContent !== words) element.textContent = words;
}

onLoad("time[data-relative]", wordTime);
setInterval(() => document.hidden || document.querySelectorAll("time[data-relative]").forEach(wordTime), 1000);

onLoad("select[data-browser-zone]", (select) => {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (select.value === "UTC" && [...select.options].some(({ value }) => value === own)) select.value = own;
});
