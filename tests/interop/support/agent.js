// `sbxctl mcp` behind the official client.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { SANITIZER_REPORT, sbxctl } from "./fixture.js";

export const IDENTITY = { name: "test", version: "1" };

export function launch(fx, flags) {
  return { command: sbxctl, args: ["mcp", ...flags], cwd: fx.workspace, env: fx.env };
}

export async function startAgent(fx, flags = [], { autostart = false } = {}) {
  const all = autostart ? flags : ["--no-autostart", ...flags];
  const transport = new StdioClientTransport({ ...launch(fx, all), stderr: "pipe" });
  const client = new Client(IDENTITY);
  const agent = {
    client,
    stderr: "",
    /** What the client took for breaches of the protocol. */
    complaints: [],
    /** The tool's result, with its `text` and the daemon's `result` picked out. */
    async shell(command, more, options) {
      const call = { name: "shell", arguments: { command, ...more } };
      const answer = await client.callTool(call, undefined, options);
      return { ...answer, text: answer.content[0].text, result: answer._meta?.["sbx/result"] };
    },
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
