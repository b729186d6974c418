// Wording that the editor and the run's graph share.
import { el } from "../graph/dom.js";

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const faultText = ({ message, hint }) => [Jobsite.backticks(message), hint && el("span.fault-hint", {}, " ", Jobsite.backticks(hint))];

export const quietNote = (icon, text) => el("p.quiet-note", {}, Jobsite.icon(icon), el("span", {}, Jobsite.backticks(text)));

export const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
