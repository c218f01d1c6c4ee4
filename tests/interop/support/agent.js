// `sbxctl mcp` behind the official client.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Client as StatelessClient } from "@modelcontextprotocol/client";
import { StdioClientTransport as StatelessTransport } from "@modelcontextprotocol/client/stdio";
import { SANITIZER_REPORT, sbxctl } from "./fixture.js";

export const IDENTITY = { name: "test", version: "1" };

export function launch(fx, flags) {
  return { command: sbxctl, args: ["mcp", ...flags], cwd: fx.workspace, env: fx.env };
}

/** `ask` stands for the user: it answers elicitation. `stateless` picks revision 2026-07-28. */
export async function startAgent(fx, flags = [], { autostart, ask, stateless } = {}) {
  const all = autostart ? flags : ["--no-autostart", ...flags];
  const Transport = stateless ? StatelessTransport : StdioClientTransport;
  const transport = new Transport({ ...launch(fx, all), stderr: "pipe" });
  const capabilities = ask ? { elicitation: {} } : {};
  const client = stateless
    ? new StatelessClient(IDENTITY, { capabilities, versionNegotiation: { mode: "auto" } })
    : new Client(IDENTITY, { capabilities });
  if (ask) {
    const request = stateless ? "elicitation/create" : ElicitRequestSchema;
    client.setRequestHandler(request, ({ params }) => ask(params));
  }
  const agent = {
    client,
    stderr: "",
    /** What the client took for breaches of the protocol. */
    complaints: [],
    /** A tool's result, with its `text`, its `job` and the daemon's `result` picked out. */
    async call(name, given, options) {
      const rest = stateless ? [options] : [undefined, options];
      const answer = await client.callTool({ name, arguments: given }, ...rest);
      const { "sbx/result": result, "sbx/job": job } = answer._meta ?? {};
      return { ...answer, text: answer.content[0].text, result, job };
    },
    shell: (command, more, options) => agent.call("shell", { command, ...more }, options),
    async succeeds(command, more) {
      const answer = await agent.shell(command, more);
      assert.equal(answer.isError, false, answer.text);
      return answer;
    },
  };
  transport.stderr.on("data", (chunk) => (agent.stderr += chunk));
  // The client handles an answer before a notification that came just ahead of it in one read.
  client.onerror = ({ message }) => {
    if (!message.includes("progress notification for an unknown token")) {
      agent.complaints.push(message);
    }
  };
  fx.defer(async () => {
    await client.close();
    assert.doesNotMatch(agent.stderr, SANITIZER_REPORT);
    assert.deepEqual(agent.complaints, []);
  });
  await client.connect(transport);
  return agent;
}
