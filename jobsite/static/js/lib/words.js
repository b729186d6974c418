// Numbers in words.

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** The largest unit of time of which there are that many seconds, and its length. */
export const timeUnit = (seconds) =>
  Object.entries({ h: 3600, m: 60, s: 1 }).find(([, size]) => seconds >= size) ?? ["ms", 0.001];
