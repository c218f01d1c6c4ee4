// `sbxctl mcp` still speaks the released versions of MCP, and serves the released tool.
import assert from "node:assert/strict";
import { sbxctl, test } from "../interop/support/fixture.js";
import { Peer } from "../interop/support/peer.js";
import { readWords } from "./support/release.mjs";
import { breaks, checkValue, flattenTools, parseList } from "./support/schema.mjs";

async function connect(fx, protocolVersion) {
  const server = fx.spawn([sbxctl, "mcp", "--no-autostart"]);
  const peer = new Peer(server.stdout, server.stdin);
  const clientInfo = { name: "test", version: "1" };
  const hello = await peer.call("initialize", { protocolVersion, capabilities: {}, clientInfo });
  assert.deepEqual([hello.protocolVersion, hello.serverInfo.name], [protocolVersion, "sbx"]);
  peer.notify("notifications/initialized");
  return peer;
}

for (const version of ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]) {
  test(`the tools keep their schemas in MCP ${version}`, async (fx) => {
    await fx.startDaemon();
    const { tools } = await (await connect(fx, version)).call("tools/list");
    assert.deepEqual(breaks(parseList(readWords("mcp.txt")), flattenTools(tools)), []);
  });
}

test("the shell tool takes its arguments, and answers as it did", async (fx) => {
  await fx.startDaemon();
  fx.write("sub/file", "contents");
  const peer = await connect(fx, "2025-06-18");
  const shell = (given) => peer.call("tools/call", { name: "shell", arguments: given });

  const answer = await shell({ command: "cat file", cwd: "sub" });
  assert.deepEqual([answer.isError, answer.content[0].type], [false, "text"]);
  assert.match(answer.content[0].text, /contents/);
  const protocol = parseList(readWords("protocol.txt"));
  checkValue(protocol, "exec.result", answer._meta["sbx/result"], new Set());

  const late = await shell({ command: "sleep 100", timeout_seconds: 0.1 });
  assert.deepEqual([late.isError, late._meta["sbx/result"].status], [true, "timed_out"]);
});
