// What `sbxctl mcp` does with input that no official client sends.
import assert from "node:assert/strict";
import { sbxctl, test } from "./support/fixture.js";
import { Peer, until } from "./support/peer.js";

function serve(fx, ...flags) {
  const server = fx.spawn([sbxctl, "mcp", "--no-autostart", ...flags]);
  return { server, peer: new Peer(server.stdout, server.stdin) };
}

const shell = (command, more) => ({ name: "shell", arguments: { command, ...more } });

test("versions are negotiated", async (fx) => {
  const { peer } = serve(fx);
  for (const [asked, given] of [
    ["2024-11-05", "2024-11-05"],
    ["2025-06-18", "2025-06-18"],
    ["1999-01-01", "2025-11-25"],
  ]) {
    assert.equal(
      (await peer.call("initialize", { protocolVersion: asked })).protocolVersion,
      given,
    );
  }
  const _meta = { "io.modelcontextprotocol/protocolVersion": "1999-01-01" };
  const { code, data } = await peer.refusal("tools/list", { _meta });
  assert.deepEqual([code, data.supported[0]], [-32022, "2026-07-28"]);
});

test("a request with a null id is refused, and runs nothing", async (fx) => {
  await fx.startDaemon();
  const { peer } = serve(fx);
  peer.send({ jsonrpc: "2.0", id: null, method: "tools/call", params: shell("touch ran") });
  await peer.call("tools/call", shell("true"));
  assert.deepEqual([peer.received[0].error.code, "id" in peer.received[0]], [-32600, false]);
  assert.deepEqual([peer.received.length, fx.has("ran")], [2, false]);
});

test("a request of 2026-07-28 must have its required fields", async (fx) => {
  const { peer } = serve(fx);
  const version = "io.modelcontextprotocol/protocolVersion";
  const capabilities = "io.modelcontextprotocol/clientCapabilities";
  for (const [method, _meta, missing] of [
    ["tools/list", { [version]: "2026-07-28" }, capabilities],
    ["tools/list", { [version]: "2026-07-28", [capabilities]: [] }, capabilities],
    ["tools/list", { [capabilities]: {} }, version],
    ["tools/list", { [version]: 2026, [capabilities]: {} }, version],
    ["server/discover", undefined, version],
  ]) {
    const { code, message } = await peer.refusal(method, { _meta });
    assert.ok(code === -32602 && message.includes(missing), message);
  }
  const _meta = { [version]: "2026-07-28", [capabilities]: {} };
  for (const method of ["server/discover", "tools/list"]) {
    const { resultType, ttlMs, cacheScope } = await peer.call(method, { _meta });
    assert.deepEqual([resultType, ttlMs, cacheScope], ["complete", 0, "private"]);
  }
});

test("bad messages get errors, and the server goes on", async (fx) => {
  const { server, peer } = serve(fx);
  for (const line of ["\ufeff", "{oops\r", "[]", "7", `"${"x".repeat(9 * 2 ** 20)}"`]) {
    peer.writeLine(line);
  }
  peer.send({ jsonrpc: "2.0", id: "stray", result: {} });
  peer.notify("notifications/unknown");
  peer.notify("notifications/cancelled");
  peer.notify("notifications/cancelled", { requestId: 99 });
  await peer.call("ping");
  const codes = peer.received.slice(0, -1).map(({ error }) => error.code);
  assert.deepEqual(codes, [-32700, -32600, -32600, -32012]);
  assert.ok(peer.received.slice(0, -1).every((message) => !("id" in message)));

  assert.equal((await peer.refusal("resources/list")).code, -32601);
  for (const params of [
    undefined,
    [],
    { name: "世".repeat(40) },
    { name: "shell", arguments: [] },
  ]) {
    assert.equal((await peer.refusal("tools/call", params)).code, -32602);
  }
  server.stdin.end();
  assert.equal((await server.ended).code, 0);
});

test("a bad argument is a tool error that names it", async (fx) => {
  const { peer } = serve(fx);
  for (const [params, name] of [
    [{ name: "shell" }, "command"],
    [shell(["ls"]), "command"],
    [shell("ls\0rm"), "command"],
    [shell("ls", { cwd: 1 }), "cwd"],
    [shell("ls", { cwd: "a\0b" }), "cwd"],
    ...[0, -1, "30", 1e300].map((n) => [shell("ls", { timeout_seconds: n }), "timeout_seconds"]),
  ]) {
    const { isError, content } = await peer.call("tools/call", params);
    assert.ok(
      isError && content[0].text.startsWith(`INVALID_PARAMS: \`${name}\``),
      content[0].text,
    );
  }
});

test("bad flags stop it before it serves", async (fx) => {
  for (const [flag, value] of [
    ["--mode", "any"],
    ["--workspace", "missing"],
    ["--max-output", "2M"],
    ["--timeout", "soon"],
  ]) {
    const { code, stdout, stderr } = await fx.run([sbxctl, "mcp", flag, value]);
    assert.deepEqual([code, stdout.length], [125, 0]);
    assert.ok(stderr.includes(flag), stderr);
  }
});

test("a batch is answered together, less its cancelled calls", async (fx) => {
  await fx.startDaemon();
  const { peer } = serve(fx);
  const call = (id, command) => ({
    jsonrpc: "2.0",
    id,
    method: "tools/call",
    params: shell(command),
  });
  peer.send([
    call("a", "true"),
    call("b", "sleep 100"),
    { jsonrpc: "2.0", id: "c", method: "ping" },
  ]);
  peer.notify("notifications/cancelled", { requestId: "b" });
  assert.deepEqual((await peer.find(Array.isArray)).map(({ id }) => id).sort(), ["a", "c"]);
});

test("a 200 KiB script runs", async (fx) => {
  await fx.startDaemon();
  const script = `wc -c <<END\n${"x".repeat(204_799)}\nEND`;
  const { content } = await serve(fx).peer.call("tools/call", shell(script));
  assert.match(content[0].text, /^Exit code 0\n\[stdout\]\n *204800\n$/);
});

test("calls beyond the limit are refused until one ends", async (fx) => {
  const daemon = await fx.startDaemon();
  const { peer } = serve(fx, "--approval", "unsafe");
  const ids = Array.from({ length: 256 }, () => peer.start("tools/call", shell("touch x")));
  assert.match(
    (await peer.call("tools/call", shell("ls"))).content[0].text,
    /^LIMIT_EXCEEDED: 256/,
  );
  peer.notify("notifications/cancelled", { requestId: ids[0] });
  assert.equal((await peer.call("tools/call", shell("ls"))).isError, false);
  await until(async () => (await daemon.call("status")).counters.approvals === 255);
});
