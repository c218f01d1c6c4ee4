// The shell tool of `sbxctl mcp`, through the official clients.
import assert from "node:assert/strict";
import { rmSync, symlinkSync } from "node:fs";
import { Client as StatelessClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { IDENTITY, launch, startAgent } from "./support/agent.js";
import { sbxctl, test } from "./support/fixture.js";
import { until } from "./support/peer.js";

const idle = (daemon) => until(async () => (await daemon.call("jobs")).jobs.length === 0);

test("the shell tool describes the sandbox that the flags fixed", async (fx) => {
  const { client } = await startAgent(fx, ["--allow-host", "allowed.test"]);
  assert.equal(client.getServerVersion().name, "sbx");
  await client.ping();
  const [tool, ...others] = (await client.listTools()).tools;
  assert.deepEqual(
    [tool, ...others].map(({ name }) => name),
    ["shell", "shell_job", "shell_output", "changes", "undo"],
  );
  assert.ok(client.getInstructions().includes(fx.workspace));
  assert.equal(tool.description.includes("/tmp"), process.platform === "linux");
  assert.ok(tool.description.includes(fx.workspace));
  assert.match(tool.description, /--allow-host allowed\.test/);
  assert.deepEqual(tool.annotations, { readOnlyHint: false, openWorldHint: true });

  const describe = async (mode) =>
    (await (await startAgent(fx, ["--mode", mode])).client.listTools()).tools[0];
  assert.equal((await describe("read_only")).annotations.readOnlyHint, true);
  assert.match((await describe("danger_full_access")).description, /no sandbox/);
});

test("a call gives the status and both streams", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx, ["--env", "WORD=世界"]);
  const passed = await agent.succeeds("echo $WORD; printf warning >&2; cat");
  assert.equal(passed.text, "Exit code 0\n[stdout]\n世界\n[stderr]\nwarning\n");
  assert.equal(passed.result.mode, "workspace_write");
  const failed = await agent.shell("exit 3");
  assert.deepEqual([failed.isError, failed.text], [true, "Exit code 3\n"]);
  assert.equal((await agent.shell("kill -9 $$")).text, "Killed by signal 9 (SIGKILL)\n");
  const binary = await agent.succeeds("printf 'a\\0\\377\\033[2Jé\\t'");
  assert.equal(binary.text, "Exit code 0\n[stdout]\na\\x00\\xff\\x1b[2Jé\t\n");

  fx.write("sub/file", "in sub");
  assert.match((await agent.succeeds("cat file", { cwd: "sub" })).text, /in sub/);
  await agent.succeeds("test -d sub", { cwd: null, timeout_seconds: null });
  assert.match((await agent.shell("true", { cwd: "missing" })).text, /^INVALID_PARAMS: .*cwd/);
});

test("what agents add to a call is ignored, and a misspelt restriction is not", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx);
  await agent.succeeds("true", { wait_for_previous: true, description: "a", task_progress: "b" });
  for (const name of ["timeout", "timeout_second", "workdir", "read_only"]) {
    const { text } = await agent.shell("touch ran", { description: "a", [name]: 1 });
    assert.ok(text.startsWith(`INVALID_PARAMS: \`${name}\` is not an argument`), text);
  }
  assert.ok(!fx.has("ran"));
});

test("long output keeps its start and its end", async (fx) => {
  await fx.startDaemon();
  const usual = await (await startAgent(fx)).succeeds("seq 500000; echo last >&2");
  assert.ok(JSON.stringify(usual.content).length < 22_000);
  assert.match(usual.text, /^Exit code 0\n\[stdout\]\n1\n2\n.*\n500000\n\[stderr\]\nlast\n$/s);
  assert.ok(usual.text.includes(`\n[${3388895 - 16384} bytes cut;`));

  const small = await startAgent(fx, ["--max-output", "8"]);
  assert.match((await small.succeeds("printf 12345678")).text, /\]\n12345678\n$/);
  assert.match((await small.succeeds("printf 一二三四")).text, /\]\n一\n\[6 bytes cut.*\]\n四\n$/);
});

test("a call chooses its timeout, up to the flag's", async (fx) => {
  await fx.startDaemon();
  for (const [flags, timeout_seconds] of [
    [[], 0.05],
    [["--timeout", "50ms"], 1000],
    [["--timeout", "50ms"], undefined],
  ]) {
    const answer = await (await startAgent(fx, flags)).shell("sleep 100", { timeout_seconds });
    assert.equal(answer.isError, true);
    assert.match(answer.text, /^Timed out after .*timeout_seconds/);
  }
});

test("progress shows the latest line while other calls go on", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx);
  const reports = [];
  const slow = agent.shell(
    "mkfifo a b; seq 20000; cat a; echo next step >&2; cat b",
    {},
    { onprogress: (report) => reports.push(report) },
  );
  await until(() => reports.at(-1)?.message === "20000");
  await agent.succeeds(": >a");
  await until(() => reports.at(-1).message === "next step");
  await agent.succeeds(": >b");
  assert.equal((await slow).isError, false);
  reports.forEach(({ progress }, i) => assert.equal(progress, i + 1));
});

test("cancelling a call ends its command, and spares the others", async (fx) => {
  const daemon = await fx.startDaemon();
  const agent = await startAgent(fx);
  const spared = agent.shell("mkfifo go; cat go");
  const controller = new AbortController();
  const script = "trap 'touch trapped; exit' TERM; touch ready; yes & wait";
  const cancelled = agent.shell(script, {}, { signal: controller.signal });
  await until(() => fx.has("ready") && fx.has("go"));
  controller.abort();
  await assert.rejects(cancelled);
  await until(() => fx.has("trapped"));
  await agent.succeeds(": >go");
  assert.equal((await spared).isError, false);
  await idle(daemon);
});

test("a command ends when the user cancels it, or the agent leaves", async (fx) => {
  const daemon = await fx.startDaemon();
  const agent = await startAgent(fx);
  const first = agent.shell("sleep 100");
  const { job } = await until(async () => (await daemon.call("jobs")).jobs[0]);
  await daemon.call("cancel", { job });
  assert.match((await first).text, /^Cancelled/);

  const second = assert.rejects(agent.shell("touch ready; sleep 1000"));
  await until(() => fx.has("ready"));
  await agent.client.close();
  await second;
  await idle(daemon);
});

test("--persistent keeps temporary files and background processes", async (fx) => {
  const daemon = await fx.startDaemon();
  const [start, probe] = ["sleep 100 & echo $! >$TMPDIR/pid", "kill -0 $(cat $TMPDIR/pid)"];
  const plain = await startAgent(fx);
  await plain.succeeds(start);
  assert.equal((await plain.shell(probe)).isError, true);

  const agent = await startAgent(fx, ["--persistent"]);
  await agent.succeeds(start);
  await agent.succeeds(probe);
  const [{ sandbox }] = (await daemon.call("jobs")).sandboxes;
  await daemon.call("sandbox.close", { sandbox });
  assert.match((await agent.shell("true")).text, /sandbox was closed.*call again/);
  await agent.succeeds("test ! -e $TMPDIR/pid");
});

test("--persistent replaces a sandbox that is outdated, and no other", async (fx) => {
  const daemon = await fx.startDaemon();
  const link = `${fx.root}/granted`;
  fx.write("../other/file", "");
  symlinkSync(fx.outside, link);
  const agent = await startAgent(fx, ["--persistent", "--allow-write", link]);
  const reload = (policy) => fx.reloadPolicy(daemon, policy);
  const moveGrant = () => {
    rmSync(link);
    symlinkSync(`${fx.root}/other`, link);
  };
  for (const [change, code] of [
    [() => reload({ deny_read: ["private"] }), "POLICY_DENIED"],
    [moveGrant, "EXECUTION_ERROR"],
  ]) {
    await agent.succeeds("touch $TMPDIR/mark");
    await change();
    const { text } = await agent.shell("true");
    assert.match(text, new RegExp(`^${code}: .*was closed.*has changed; call again`));
    await agent.succeeds("test ! -e $TMPDIR/mark");
    await until(async () => (await daemon.call("jobs")).sandboxes.length === 1);
  }

  await reload({ deny_read: ["private"], approval: "unsafe" });
  const { sandboxes } = await daemon.call("jobs");
  const denied = agent.shell("touch ran");
  const { job } = await until(async () => (await daemon.call("approvals")).approvals[0]);
  await daemon.call("approve", { job, decision: "deny" });
  assert.match((await denied).text, /^POLICY_DENIED: approval was denied/);
  assert.equal((await daemon.call("jobs")).sandboxes[0].sandbox, sandboxes[0].sandbox);
});

test("the server outlives its daemon", async (fx) => {
  const agent = await startAgent(fx);
  assert.match((await agent.shell("true")).text, /^NOT_RUNNING: /);
  await fx.startDaemon();
  const lost = agent.shell("touch ready; sleep 100");
  await until(() => fx.has("ready"));
  await fx.endDaemon("SIGKILL");
  assert.match((await lost).text, /^CONNECTION_ERROR: /);
  await fx.startDaemon();
  await agent.succeeds("true");
});

test("a command that a stopping daemon refused goes to the next one", async (fx) => {
  fx.defer(() => fx.run([sbxctl, "stop"]));
  const daemon = await fx.startDaemon({ policy: { daemon: { kill_grace: "60s" } } });
  const agent = await startAgent(fx, [], { autostart: true });
  const slow = agent.shell("trap '' TERM; touch ready; until [ -e go ]; do sleep 0.02; done");
  await until(() => fx.has("ready"));
  const ended = fx.endDaemon("SIGTERM");
  await until(() => !fx.has(fx.socket));
  const refused = [1, 2].map((name) => agent.succeeds(`echo ran >>log${name}`));
  await until(async () => (await daemon.call("status")).counters.refused === 2);
  assert.ok(!fx.has("log1") && !fx.has("log2"));
  fx.write("go", "");
  assert.equal((await slow).result.status, "cancelled");
  await Promise.all([ended, ...refused]);
  assert.match((await agent.shell("cat log1 log2")).text, /\[stdout\]\nran\nran\n$/);
});

test("the first call starts a daemon", async (fx) => {
  fx.defer(() => fx.run([sbxctl, "stop"]));
  const agent = await startAgent(fx, [], { autostart: true });
  assert.equal(await fx.dial(), null);
  await agent.succeeds("touch made");
  assert.ok(fx.has("made"));
});

test("a client of the revision without a handshake is served too", async (fx) => {
  await fx.startDaemon();
  const client = new StatelessClient(IDENTITY, { versionNegotiation: { mode: "auto" } });
  fx.defer(() => client.close());
  await client.connect(new StdioClientTransport(launch(fx, ["--no-autostart"])));
  assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
  assert.match(client.getInstructions(), /`shell` tool/);
  assert.equal((await client.listTools()).tools[0].name, "shell");
  const { content } = await client.callTool({ name: "shell", arguments: { command: "echo hi" } });
  assert.equal(content[0].text, "Exit code 0\n[stdout]\nhi\n");
});
