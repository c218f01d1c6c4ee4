// A model on loopback that makes the tool calls that a test asks for, one at a time.
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { json } from "node:stream/consumers";
import { APIS } from "./apis.js";

export const PROMPT = "Follow the sbx test script.";

function deferred() {
  const result = {};
  result.promise = new Promise((resolve) => (result.resolve = resolve));
  return result;
}

export class Model {
  url;
  tools = []; // those of the conversation's latest request, each with a `name`
  request; // that request's body
  headers; // and its headers
  #agent;
  #log;
  #server;
  #started = deferred();
  #reply = deferred(); // what the model says next
  #call; // the call whose result has not come yet
  #calls = 0;

  constructor(agent, log) {
    this.#agent = agent;
    this.#log = log;
  }

  // With `tls`, which is {key, cert} for registry.test, it serves HTTPS.
  async listen(tls) {
    const serve = (request, response) =>
      this.#serve(request, response).catch((error) => response.writeHead(400).end(error.stack));
    this.#server = tls ? createSecureServer(tls, serve) : createServer(serve);
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const origin = tls ? "https://registry.test" : "http://127.0.0.1";
    this.url = `${origin}:${this.#server.address().port}`;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  // Resolves when the agent first asks what to do.
  get started() {
    return this.#started.promise;
  }

  // Calls one of the agent's tools, and returns the text that the model gets back.
  tool(name, args) {
    this.#call = { id: `call_${++this.#calls}_sbx`, ...deferred() };
    this.#reply.resolve({ id: this.#call.id, name, args });
    return this.#call.promise;
  }

  // Runs a command with the agent's own shell tool. `more` holds further arguments of that tool.
  shell(command, more = {}) {
    const [name, args] = this.#agent.shell(command);
    return this.tool(name, { ...args, ...more });
  }

  // Starts a command in the agent's own way of leaving one running.
  background(command) {
    return this.tool(...this.#agent.background(command));
  }

  finish() {
    this.#reply.resolve({ text: "Done." });
  }

  // Agents also ask for titles, summaries and the like. Those requests offer no tools.
  #answer(api, body, headers) {
    const tools = api.tools(body);
    if (tools.length === 0 || !JSON.stringify(body).includes(PROMPT)) return { text: "{}" };
    this.tools = tools;
    this.request = body;
    this.headers = headers;
    this.#started.resolve();
    const call = this.#call;
    const result = call && api.results(body).find(({ id }) => id?.includes(call.id));
    if (result) {
      this.#call = undefined;
      this.#reply = deferred();
      call.resolve(result.text);
    }
    return this.#reply.promise;
  }

  async #serve(request, response) {
    const { pathname, searchParams } = new URL(request.url, this.url);
    const api = APIS.find(({ path }) => path.test(pathname));
    if (!api || request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    appendFileSync(this.#log, `${JSON.stringify(body)}\n`);
    const reply = await this.#answer(api, body, request.headers);
    if (!body.stream && searchParams.get("alt") !== "sse") {
      const whole = JSON.stringify(api.whole(reply, body));
      return response.writeHead(200, { "content-type": "application/json" }).end(whole);
    }
    const events = api.events(reply, body);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  }
}
