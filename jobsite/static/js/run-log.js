// An attempt's log. The page holds a bounded stretch of it, in the pieces that the server cuts.
import { el, lossNote, onLoad } from "./lib/dom.js";
import { showFailure } from "./lib/notices.js";
import { api, replyOf, request } from "./lib/server.js";
import { counted } from "./lib/words.js";

const POLL_MILLISECONDS = 500;
const RETRY_MILLISECONDS = 3000;
const MOST_BYTES = 512 * 1024;
const NEAR_PIXELS = 24;

const sizeInWords = (bytes) => {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KB", "MB", "GB"][power]}`;
};

class Log {
  pieces = [];
  start = 0;
  end = 0;
  more = false;
  finished = false;
  pause = 0;
  query = "";
  turn = Promise.resolve();

  constructor(card) {
    this.card = card;
    this.view = this.part("view");
    const actions = {
      "load-earlier": () => this.loadEarlier(),
      "load-later": async () => this.append(await this.read({ start: this.end })),
      "to-start": () => this.jumpTo(0),
      "to-end": () => this.showEnd(),
    };
    for (const [name, action] of Object.entries(actions)) this.part(name).onclick = () => this.inTurn(action);
    this.part("wrap").onclick = ({ currentTarget: button }) => (button.ariaPressed = button.ariaPressed !== "true");
    this.part("search").onsubmit = (event) => (event.preventDefault(), this.search(event.target.q.value));
    this.part("search").oninput = ({ target }) => target.value || this.search("");
    this.view.onscroll = () => (this.part("to-end").hidden = this.following);
    this.poll();
  }

  part(name) {
    return this.card.querySelector(`[data-part="${name}"]`);
  }

  get following() {
    const { scrollHeight, scrollTop, clientHeight } = this.view;
    return !this.more && scrollHeight - scrollTop - clientHeight < NEAR_PIXELS;
  }

  /** One change at a time, so that no piece lands next to one that it does not follow. True if it worked. */
  inTurn(change, { quiet = false } = {}) {
    const failed = (error) => void (quiet || showFailure(error));
    return (this.turn = this.turn.then(change).then(() => (this.refresh(), true), failed));
  }

  async read(where, options = {}) {
    const response = await request(`${this.card.dataset.log}?${new URLSearchParams(where)}`, options);
    if (response.status === 404) {
      this.card.replaceWith(lossNote("This log is no longer available to you."));
    }
    const piece = await replyOf(response);
    this.size = piece.size;
    this.pause = response.headers.get("Jobsite-Pause") * 1000;
    return piece;
  }

  async poll() {
    if (!this.card.isConnected) return;
    const idle = this.size !== undefined && (document.hidden || this.more);
    const worked = idle || (await this.inTurn(() => this.takeNews(), { quiet: true }));
    if (!this.finished) {
      setTimeout(() => this.poll(), worked ? Math.max(POLL_MILLISECONDS, this.pause) : RETRY_MILLISECONDS);
    }
  }

  async takeNews() {
    if (this.size === undefined) return this.showEnd();
    const piece = await this.read({ start: this.end }, { quiet: true, headers: { "Jobsite-Poll": "true" } });
    if (this.following && piece.more) return this.showEnd();
    if (this.following) return this.append(piece), this.scrollToEnd();
    // What is being read must not be dropped to make room.
    if (piece.end - this.start > MOST_BYTES) this.more = true;
    else this.append(piece);
  }

  async showEnd() {
    this.replace(await this.read({}));
    // The log grew as it was read. Following goes on from here.
    if (this.more) this.more = this.finished = false;
    this.scrollToEnd();
  }

  async jumpTo(offset) {
    this.replace(await this.read({ start: offset }));
    const target = this.pieces[0]?.element ?? this.part("open-line");
    if (offset) await this.loadEarlier();
    this.refresh();
    const found = target.querySelector("mark") ?? target;
    this.view.scrollTo(
      Math.max(0, found.offsetLeft - this.view.clientWidth / 2),
      offset ? found.offsetTop - this.view.clientHeight / 3 : 0,
    );
  }

  async loadEarlier() {
    const piece = await this.read({ end: this.start });
    this.keepingPlace(this.pieces[0]?.element ?? this.part("open-line"), () => {
      this.pieces.unshift(this.rendered(piece));
      this.part("lines").prepend(this.pieces[0].element);
      this.start = piece.start;
    });
    while (this.end - this.start > MOST_BYTES) {
      const dropped = this.pieces.pop();
      dropped.element.remove();
      this.part("open-line").replaceChildren();
      [this.end, this.more] = [dropped.start, true];
    }
  }

  replace(piece) {
    this.pieces = [];
    this.part("lines").replaceChildren();
    this.start = piece.start;
    this.append(piece);
  }

  append(piece) {
    if (piece.end > piece.start) {
      this.pieces.push(this.rendered(piece));
      this.part("lines").append(this.pieces.at(-1).element);
    }
    const open = el("span", {}, this.nodes(piece.open_line));
    if (open.innerHTML !== this.part("open-line").innerHTML) this.part("open-line").replaceChildren(...open.childNodes);
    [this.end, this.more, this.finished] = [piece.end, piece.more, piece.finished];
    while (this.end - this.start > MOST_BYTES) {
      this.keepingPlace(this.pieces[1].element, () => {
        const dropped = this.pieces.shift();
        dropped.element.remove();
        this.start = dropped.end;
      });
    }
  }

  keepingPlace(element, change) {
    const distance = element.offsetTop - this.view.scrollTop;
    change();
    this.refresh();
    this.view.scrollTop = element.offsetTop - distance;
  }

  scrollToEnd() {
    this.refresh();
    this.view.scrollTop = this.view.scrollHeight;
  }

  refresh() {
    const partial = this.start || this.more;
    const shown = partial ? `Showing ${this.more ? "a part" : "the end"} of ` : "";
    this.part("extent").textContent = this.size ? shown + sizeInWords(this.size) : "";
    this.part("earlier").hidden = !this.start;
    this.part("later").hidden = !this.more;
    this.part("to-end").hidden = this.following;
    this.part("blank").hidden = !!this.size;
    this.part("blank").textContent = this.finished ? "The job printed nothing." : "Waiting for output…";
  }

  rendered({ start, end, lines }) {
    return { start, end, element: el("span", {}, this.nodes(lines)) };
  }

  nodes(spans) {
    const wanted = this.query && new RegExp(`(${this.query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");
    return spans.map(([text, className]) => {
      const span = el("span", { className });
      (wanted ? text.split(wanted) : [text]).forEach((part, index) =>
        span.append(index % 2 ? el("mark", { textContent: part }) : part)
      );
      return span;
    });
  }

  async search(query) {
    const list = this.part("matches");
    const say = (textContent, ...rows) => list.replaceChildren(el("p", { textContent }), ...rows);
    this.query = query;
    list.hidden = !query;
    if (!query) return this.view.querySelectorAll("mark").forEach((mark) => mark.replaceWith(mark.textContent));
    say("Searching…");
    try {
      const { items, more } = await api("GET", `${this.card.dataset.searchPath}&${new URLSearchParams({ q: query })}`);
      if (query !== this.query) return;
      const count = items.length ? counted(items.length, "matching line") : "No matching lines";
      say(
        more ? `The first ${count}. Search for more words to narrow them.` : `${count}.`,
        ...items.map((match) => this.matchButton(match)),
      );
      list.querySelector("button")?.click();
    } catch (error) {
      say(error.message);
    }
  }

  matchButton({ line, offset, text }) {
    const button = el("button", { dataset: { line: line.toLocaleString("en") } }, this.nodes([[text, ""]]));
    button.onclick = () => {
      for (const other of button.parentElement.children) other.ariaCurrent = other === button ? "true" : null;
      this.inTurn(() => this.jumpTo(offset));
    };
    return button;
  }
}

onLoad("[data-log]", (card) => new Log(card));
