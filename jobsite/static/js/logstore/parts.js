// What the parts of a Logstore's page share.
export function element(tag, properties, ...children) {
  const made = Jobsite.create(tag, properties);
  made.append(...children);
  return made;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** In the browser's time zone, as `2027-01-02 10:30:00.250`. Empty for a time beyond the calendar. */
export function localTime(milliseconds) {
  const shifted = new Date(milliseconds - new Date(milliseconds).getTimezoneOffset() * 60_000);
  return isNaN(shifted) ? "" : shifted.toISOString().slice(0, -1).replace("T", " ");
}

export const localSecond = (milliseconds) => localTime(milliseconds).slice(0, -4);
