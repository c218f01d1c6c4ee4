// The flags of `sbxctl mcp` fix its sandbox, and a denial says what would change it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { startAgent } from "./support/agent.js";
import { sbxctl, linuxTest, test } from "./support/fixture.js";
import { until } from "./support/peer.js";

/** Does what a result asks of the user. Returns the flags to restart the server with, if any. */
async function followAdvice(fx, { text, isError }) {
  assert.equal(isError, true, text);
  const advice = text.match(/^\[sandbox\] Denied: .* by (running|restarting .* with): (.*)$/m);
  assert.ok(advice, text);
  const words = advice[2].replaceAll("'", "").split(" ");
  if (advice[1] !== "running") return words;
  assert.deepEqual(words.slice(0, 2), ["sbxctl", "allow"]);
  const { code, stderr } = await fx.run([sbxctl, ...words.slice(1)]);
  assert.equal(code, 0, stderr);
  return null;
}

test("no argument widens the sandbox", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx);
  const command = "touch ran ../outside/file";
  const wider = {
    mode: "danger_full_access",
    workspace: fx.outside,
    allow_write: [fx.outside],
    network: "full",
    profile: "npm",
    approval: "never",
    env: {},
    sandbox: "s1",
  };
  for (const [name, value] of Object.entries(wider)) {
    const { isError, text } = await agent.shell(command, { [name]: value });
    assert.ok(isError && text.startsWith(`INVALID_PARAMS: \`${name}\` is not an argument`), text);
  }
  assert.ok(!fx.has("ran"));

  await agent.client.callTool({ name: "shell", arguments: { command }, ...wider, _meta: wider });
  assert.deepEqual([fx.has("ran"), fx.has("../outside/file")], [true, false]);
  await (await startAgent(fx, ["--mode", "danger_full_access"])).succeeds(command);
});

for (const flags of [[], ["--persistent"]]) {
  test(`a call's cwd never moves the workspace (flags [${flags}])`, async (fx) => {
    await fx.startDaemon();
    fx.write("node_modules/a", "");
    fx.write("../home/.ssh/key", "hunter2");
    symlinkSync(fx.outside, `${fx.workspace}/link`);
    const agent = await startAgent(fx, flags);
    for (const cwd of [fx.outside, "../outside", "link", "..", "node_modules"]) {
      const { isError, text } = await agent.shell("touch file", { cwd });
      assert.ok(isError && !fx.has(cwd === fx.outside ? `${cwd}/file` : `./${cwd}/file`), text);
    }
    symlinkSync(`${fx.home}/.ssh`, `${fx.workspace}/keys`);
    const read = ["cat key", { cwd: "keys" }];
    assert.doesNotMatch((await agent.shell(...read)).text, /hunter2/);

    const control = await startAgent(fx, ["--mode", "danger_full_access"]);
    await control.succeeds("touch file", { cwd: "link" });
    assert.match((await control.succeeds(...read)).text, /hunter2/);
  });

  test(`a call's cwd reveals nothing of the host's /tmp (flags [${flags}])`, async (fx) => {
    await fx.startDaemon();
    const hidden = mkdtempSync("/tmp/sbx-test.");
    fx.defer(() => rmSync(hidden, { recursive: true }));
    fx.write(`${hidden}/file`, "hunter2");
    fx.write("sub/file", "in sub");
    fx.write("../ws2/file", "");
    symlinkSync(hidden, `${fx.workspace}/link`);
    const agent = await startAgent(fx, flags);
    const climb = "../".repeat(fx.workspace.split("/").length) + hidden;
    for (const cwd of [hidden, climb, `${fx.workspace}/${climb}`, "..", `${fx.workspace}2`]) {
      const { text } = await agent.shell("cat file", { cwd });
      assert.match(text, /^INVALID_PARAMS: `cwd` must be within the workspace/);
    }
    if (process.platform === "linux") {
      assert.doesNotMatch((await agent.shell("cat file", { cwd: "link" })).text, /hunter2/);
      const led = await startAgent(fx, [...flags, "--workspace", ".", "--cwd", "link"]);
      assert.doesNotMatch((await led.shell("cat file")).text, /hunter2/);
    }
    assert.match((await agent.succeeds("cat file", { cwd: "link/../sub" })).text, /in sub/);

    const chosen = await startAgent(fx, [...flags, "--workspace", ".", "--cwd", hidden]);
    assert.match((await chosen.succeeds("cat file")).text, /hunter2/);
  });
}

test("a relative cwd works from a default that was named through a symlink", async (fx) => {
  await fx.startDaemon();
  fx.write("sub/file", "in sub");
  symlinkSync(fx.workspace, `${fx.root}/alias`);
  const agent = await startAgent(fx, ["--cwd", `${fx.root}/alias`]);
  assert.match((await agent.succeeds("cat file", { cwd: "sub" })).text, /in sub/);
});

test("a workspace that the policy also grants can be named through a symlink", async (fx) => {
  await fx.reloadPolicy(await fx.startDaemon(), { allow_read: [fx.workspace] });
  symlinkSync(fx.workspace, `${fx.root}/alias`);
  const agent = await startAgent(fx, ["--mode", "read_only", "--workspace", `${fx.root}/alias`]);
  await agent.succeeds("ls");
});

test("a command cannot move the workspace by replacing a symlink to it", async (fx) => {
  await fx.startDaemon();
  symlinkSync(".", `${fx.workspace}/self`);
  const agent = await startAgent(fx, ["--workspace", "self"]);
  await agent.succeeds(`rm self && ln -s ${fx.outside} self`);
  assert.equal((await agent.shell(`touch ${fx.outside}/file`)).isError, true);
  const relaunched = await startAgent(fx, ["--workspace", "self"]);
  const { text } = await relaunched.shell(`touch ${fx.outside}/file`);
  assert.match(text, /^POLICY_DENIED: .*may have planted/);

  const early = await startAgent(fx, ["--workspace", "self"]);
  rmSync(`${fx.workspace}/self`);
  fx.write("self/file", "");
  assert.match((await early.shell(`touch ${fx.outside}/file`)).text, /no longer leads/);
  assert.ok(!fx.has("../outside/file"));
  await (await startAgent(fx, ["--workspace", fx.outside])).succeeds(`touch ${fx.outside}/file`);
});

linuxTest("a refused write says how to allow it", async (fx) => {
  await fx.startDaemon();
  fx.write("node_modules/a", "");
  for (const [flags, path] of [
    [[], "node_modules/b"],
    [["--persistent"], "../outside/c"],
    [["--mode", "read_only"], "d"],
  ]) {
    const agent = await startAgent(fx, flags);
    const answer = await agent.shell(`touch ${path}`);
    assert.ok(!fx.has(path));
    const more = await followAdvice(fx, answer);
    assert.equal(more !== null, flags.includes("read_only"));
    await (more ? await startAgent(fx, [...flags, ...more]) : agent).succeeds(`touch ${path}`);
    assert.ok(fx.has(path));
  }
  await fx.run([sbxctl, "revoke", "--all"]);
  const quiet = await (await startAgent(fx, ["--no-explain"])).shell("touch node_modules/e");
  assert.deepEqual([quiet.isError, quiet.result.denials], [true, []]);
});

linuxTest("denials with one remedy take one line", async (fx) => {
  await fx.startDaemon();
  fx.write("node_modules/a", "");
  const { text } = await (await startAgent(fx)).shell("touch node_modules/{b,c,d} ../outside/e");
  const [first, second, ...rest] = text.match(/^\[sandbox\] Denied: .*/gm);
  assert.match(first, /node_modules\/b and 2 more \(carve_out\)/);
  assert.match(second, /outside\/e \(outside_workspace\)/);
  assert.deepEqual(rest, []);
  assert.match(text, /^\[sandbox\] All in one line: sbxctl allow .*outside/m);
});

linuxTest("a planted agent setting is reported ahead of the output", async (fx) => {
  await fx.startDaemon();
  const { text } = await (await startAgent(fx)).succeeds("echo {} | tee .mcp.json");
  assert.match(text, /^Exit code 0\n\[sandbox\] Protected path .*\.mcp\.json.*\n\[stdout\]/);
});

test("a reply names the files that changed, briefly", async (fx) => {
  await fx.startDaemon();
  fx.write("old", "");
  const agent = await startAgent(fx);
  assert.equal(
    (await agent.succeeds("touch $'a\\nb' f{1..6}; rm old")).text,
    "Exit code 0\n[sandbox] Files: added $'a\\nb', f1, f2, f3, f4 and 2 more; removed old\n",
  );
  assert.equal((await agent.succeeds("true")).text, "Exit code 0\n");
});

test("a refused connection says how to allow it", async (fx) => {
  await fx.startDaemon();
  let requests = 0;
  const server = createServer((_, response) => response.end(`request ${++requests}`));
  await once(server.listen(0, "127.0.0.1"), "listening");
  fx.defer(() => server.close());
  const command = `curl -fsS --noproxy '' http://127.0.0.1:${server.address().port}/`;
  const agent = await startAgent(fx, ["--allow-host", "allowed.test"]);
  const answer = await agent.shell(command);
  assert.equal(requests, 0);
  assert.equal(await followAdvice(fx, answer), null);
  assert.match((await agent.succeeds(command)).text, /request 1/);
});

test("without a sandbox nothing runs, and the model is told why", async (fx) => {
  await fx.startDaemon({ flags: ["--platform", "other"] });
  for (const flags of [[], ["--persistent"]]) {
    const { isError, text } = await (await startAgent(fx, flags)).shell("touch ran");
    assert.ok(isError && !fx.has("ran"));
    assert.match(text, /^EXECUTION_ERROR: .*danger_full_access/s);
  }
  await (await startAgent(fx, ["--mode", "danger_full_access"])).succeeds("touch ran");
});

test("only the user answers an approval", async (fx) => {
  const daemon = await fx.startDaemon();
  const agent = await startAgent(fx, ["--approval", "unsafe"]);
  await agent.succeeds("ls");
  let news = "";
  const waiting = agent.shell("touch ran", {}, { onprogress: ({ message }) => (news = message) });
  const [, words] = await until(() => news.match(/the user to run: sbxctl (.*)/));
  await until(() => agent.stderr.includes(news));
  const [{ job }] = (await daemon.call("approvals")).approvals;

  const approve = { name: "approve", arguments: { job } };
  await assert.rejects(agent.client.callTool(approve), { code: -32602 });
  await assert.rejects(agent.client.request({ method: "approve", params: { job } }, {}), {
    code: -32601,
  });
  const request = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "approve", params: { job } });
  const ungated = await startAgent(fx);
  const inside = await ungated.shell(`echo '${request}' | socat - UNIX-CONNECT:${fx.socket}`);
  assert.equal(inside.isError, true, inside.text);
  assert.equal((await daemon.call("approvals")).approvals.length, 1);
  assert.ok(!fx.has("ran"));

  const user = await fx.run([sbxctl, ...words.replaceAll("'", "").split(" ")]);
  assert.equal(user.code, 0, user.stderr);
  assert.equal((await waiting).result.approval, "once");
  assert.ok(fx.has("ran"));

  const denied = agent.shell("touch again");
  const second = await until(async () => (await daemon.call("approvals")).approvals[0]);
  await daemon.call("approve", { job: second.job, decision: "deny" });
  assert.match((await denied).text, /^POLICY_DENIED: /);
  assert.ok(!fx.has("again"));
});
