// Line-framed JSON-RPC over a pair of streams, keeping all that passes.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 60_000;

/** Resolves to the first truthy value that `probe` gives. */
export async function until(probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(5)) {
    const value = await probe();
    if (value) return value;
  }
  assert.fail(`never came true: ${probe}`);
}

export class Peer {
  sent = [];
  received = [];
  #output;
  #closed = false;
  #lastId = 0;

  constructor(input, output) {
    this.#output = output;
    createInterface({ input })
      .on("line", (line) => this.received.push(JSON.parse(line)))
      .on("close", () => (this.#closed = true));
  }

  writeLine(text) {
    this.#output.write(text + "\n");
  }

  send(message) {
    this.sent.push(message);
    this.writeLine(JSON.stringify(message));
  }

  notify(method, params) {
    this.send({ jsonrpc: "2.0", method, params });
  }

  /** Sends a request, and returns its id. */
  start(method, params) {
    this.send({ jsonrpc: "2.0", id: ++this.#lastId, method, params });
    return this.#lastId;
  }

  /** The first message that matches, whether it has arrived or is yet to. */
  find(matches) {
    return until(() => {
      const message = this.received.find(matches);
      assert.ok(message || !this.#closed, `closed before ${matches}`);
      return message;
    });
  }

  answer(id) {
    return this.find((message) => message.id === id);
  }

  async notice(method, id) {
    const message = await this.find(
      (m) => m.id === id || (m.method === method && m.params.id === id),
    );
    assert.equal(message.method, method, JSON.stringify(message));
    return message.params;
  }

  async result(id) {
    const { result, error } = await this.answer(id);
    assert.equal(error, undefined);
    return result;
  }

  call(method, params) {
    return this.result(this.start(method, params));
  }

  async refusal(method, params) {
    const { result, error } = await this.answer(this.start(method, params));
    assert.equal(result, undefined);
    return error;
  }
}
