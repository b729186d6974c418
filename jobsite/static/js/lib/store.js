// The state of a page that scripts draw. Parts `subscribe`, and are told of every `update`.

export class Store {
  #listeners = [];

  /** `listener` is also called now. */
  subscribe(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /** With nothing to set, it tells of a change that was made in place. */
  update(state) {
    Object.assign(this, state);
    this.#listeners.forEach((listener) => listener());
  }
}
