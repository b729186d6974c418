// Copying a stage as JSON text, and pasting one that was copied from any pipeline.
import { toast } from "../lib/notices.js";
import { allTypes } from "./catalog.js";
import { paste } from "./stages.js";
import { parseExactly } from "./store.js";

function stageIn(text) {
  try {
    const stage = parseExactly(text);
    return typeof stage.name === "string" && stage.config?.constructor === Object &&
        allTypes().some(({ type }) => type === stage.type)
      ? stage
      : null;
  } catch {
    return null;
  }
}

export function shareClipboard(canvas, store, board, commands) {
  // With no text selected, these events go to the body, wherever the focus is.
  const onCanvas = (kind, handle) =>
    document.addEventListener(kind, (event) => {
      if (
        !canvas.contains(document.activeElement) || (kind !== "paste" && (!store.stage || String(getSelection())))
      ) return;
      event.preventDefault();
      handle(event.clipboardData);
    });

  function copy(clipboard) {
    const { name, type, config } = store.stage;
    clipboard.setData("text/plain", JSON.stringify({ name, type, config }));
    toast(`Copied the stage \`${name}\`.`);
  }

  onCanvas("copy", copy);
  if (!store.canEdit) return;
  onCanvas("cut", (clipboard) => {
    copy(clipboard);
    commands.remove();
  });
  onCanvas("paste", (clipboard) => {
    const copied = stageIn(clipboard.getData("text/plain"));
    if (!copied) return toast("The clipboard holds no stage. Select one and press Ctrl-C.", "error");
    store.editGraph((list) => paste(list, copied, store.selected));
    board.welcome(store.selected);
  });
}
