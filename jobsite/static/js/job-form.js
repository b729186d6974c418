// Low, Medium and High fill in the Driver and Executor values. A click, so that the chosen one can reset them.
import { onClick } from "./lib/dom.js";

onClick("input[data-presets]", ({ form, value, dataset }) => {
  for (const [part, values] of Object.entries(JSON.parse(dataset.presets)[value])) {
    for (const [key, number] of Object.entries(values)) form.elements[`resources__${part}__${key}`].value = number;
  }
});
