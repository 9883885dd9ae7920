// The `Store`: a minimal observable state container.

/**
 * Holds one immutable state, and notifies its subscribers whenever the state is replaced.
 * @template State
 */
export class Store {
  /** @type {((state: State) => void)[]} */
  #subscribers = [];
  #constrainState;
  #onChange;

  /**
   * @param {State} state the initial state
   * @param {(state: State) => State} constrainState returns a valid state; applied to every state that is set
   * @param {(state: State) => void} onChange called after `update`, but not after `setState`
   */
  constructor(state, constrainState, onChange) {
    this.state = constrainState(state);
    this.#constrainState = constrainState;
    this.#onChange = onChange;
  }

  /**
   * Call `subscriber` immediately, and again with each new state.
   * @param {(state: State) => void} subscriber
   */
  subscribe(subscriber) {
    this.#subscribers.push(subscriber);
    subscriber(this.state);
  }

  /**
   * Replace the state without calling `onChange`. Use this for a state from an external source, such as the
   * URL.
   * @param {State} state
   */
  setState(state) {
    this.state = this.#constrainState(state);
    for (const subscriber of this.#subscribers) subscriber(this.state);
  }

  /**
   * Merge a change that the user made into the state, and call `onChange`.
   * @param {Partial<State>} change
   */
  update(change) {
    this.setState({ ...this.state, ...change });
    this.#onChange(this.state);
  }

  /** Remove all subscribers, so that the objects that they reference can be garbage-collected. */
  destroy() {
    this.#subscribers = [];
  }
}
