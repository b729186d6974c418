// What the parts of a Logstore's page share.
export function element(tag, properties, ...children) {
  const made = Jobsite.create(tag, properties);
  made.append(...children);
  return made;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
