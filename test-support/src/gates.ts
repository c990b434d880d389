import { z } from 'zod';

/** Lets a test hold and release handlers through the tools `open_gate` and `await_gate`, in any process. */
export class Gates {
  #gates = new Map();

  constructor(mcp) {
    const input = z.object({ key: z.string() });
    mcp.tool('open_gate', { input }, ({ key }) => this.open(key));
    mcp.tool('await_gate', { input }, ({ key }) => this.passed(key));
  }

  open(key, text) {
    this.#gate(key).open(text);
  }

  /** Resolves with the text that the gate was opened with. */
  passed(key) {
    return this.#gate(key).passed;
  }

  /** Opens once this many are waiting. */
  meet(key, count) {
    if (++this.#gate(key).arrivals === count) this.open(key);
    return this.passed(key);
  }

  #gate(key) {
    if (!this.#gates.has(key)) {
      const gate = { arrivals: 0 };
      gate.passed = new Promise((resolve) => (gate.open = resolve));
      this.#gates.set(key, gate);
    }
    return this.#gates.get(key);
  }
}
