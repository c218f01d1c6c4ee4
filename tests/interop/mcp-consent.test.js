// A denial asks the user, in both forms of elicitation, and only the user can answer.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { startAgent } from "./support/agent.js";
import { linuxTest, sbxctl } from "./support/fixture.js";
import { Peer, until } from "./support/peer.js";

const choose = (allow) => ({ action: "accept", content: { allow } });
const WRITE = "echo run >>runs; touch ../outside/a";
const runs = (fx) => readFileSync(`${fx.workspace}/runs`, "utf8").split("\n").length - 1;

/** An agent whose user gives `answers` in turn. `asked` collects the questions. */
async function startAsking(fx, flags, stateless, answers) {
  const asked = [];
  const ask = ({ message }) => answers[asked.push(message) - 1] ?? { action: "cancel" };
  return { ...(await startAgent(fx, flags, { ask, stateless })), asked };
}

for (const stateless of [false, true]) {
  const form = stateless ? "input_required" : "elicitation/create";

  linuxTest(`once is for one run, and no is remembered (${form})`, async (fx) => {
    await fx.startDaemon();
    const answers = [choose("Once"), { action: "cancel" }, choose("No")];
    const agent = await startAsking(fx, ["--persistent"], stateless, answers);
    await agent.succeeds("sleep 1000 & echo $! >/tmp/pid");
    const { text } = await agent.succeeds(WRITE);
    assert.ok(agent.asked[0].includes(`--allow-write ${fx.outside}`), agent.asked[0]);
    assert.match(agent.asked[0], /run again from its start.*Command: echo run/s);
    assert.match(text, /for one run.*\n.*was run again.*Exit code 1\n.*Exit code 0\n/s);
    assert.deepEqual([runs(fx), fx.has("../outside/a")], [2, true]);

    for (const pattern of [/not run again.*no answer/, /not run again.*did not allow/, /^Exit/]) {
      const denied = await agent.shell("touch ../outside/b");
      assert.match(denied.text, pattern);
      assert.match(denied.text, /running: sbxctl allow /);
    }
    assert.deepEqual([agent.asked.length, fx.has("../outside/b")], [3, false]);
    await agent.succeeds("kill -0 $(cat /tmp/pid)");
  });

  linuxTest(`a grant for the project lasts, and shows its risk (${form})`, async (fx) => {
    await fx.startDaemon();
    fx.write(".claude/settings.json", "{}");
    const agent = await startAsking(fx, [], stateless, [choose("For this project")]);
    assert.match((await agent.succeeds("touch .claude/a")).text, /for this project.*run again/s);
    assert.match(agent.asked[0], /--allow-write \S+\.claude\n {2}caution: /);
    const other = await startAgent(fx);
    await other.succeeds("touch .claude/b");
    await fx.run([sbxctl, "revoke", "--all"]);
    assert.equal((await other.shell("touch .claude/c")).isError, true);
  });

  linuxTest(`a job's denial is asked about when it is polled (${form})`, async (fx) => {
    await fx.startDaemon();
    const agent = await startAsking(fx, [], stateless, [choose("Once")]);
    const { job } = await agent.shell(`until test -e go; do sleep 0.01; done; ${WRITE}`, {
      yield_seconds: 0,
    });
    fx.write("go", "");
    const ended = await agent.call("shell_job", { job, yield_seconds: 100 });
    assert.deepEqual([ended.isError, runs(fx)], [false, 2]);
  });
}

linuxTest("a grant for the project spares the shared sandbox's processes", async (fx) => {
  await fx.startDaemon();
  const agent = await startAsking(fx, ["--persistent"], false, [choose("For this project")]);
  await agent.succeeds("until test -e /tmp/go; do sleep 0.01; done && touch alive &");
  await agent.succeeds("touch ../outside/a");
  await agent.succeeds("touch ../outside/b /tmp/go");
  await until(() => fx.has("alive"));
  assert.equal(agent.asked.length, 1);

  await fx.run([sbxctl, "revoke", "--all"]);
  for (const attempt of [1, 2]) await agent.shell(`touch ../outside/c${attempt}`);
  assert.ok(!fx.has("../outside/c1") && !fx.has("../outside/c2"));
  await agent.succeeds("true");
});

linuxTest("once adds a host to those of the flags, and an approval still waits", async (fx) => {
  const daemon = await fx.startDaemon();
  const server = createServer((_, response) => response.end("reached"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  fx.defer(() => server.close());
  const flags = ["--allow-host", "allowed.test", "--approval", "unsafe"];
  const agent = await startAsking(fx, flags, false, [choose("Once")]);
  const host = `127.0.0.1:${server.address().port}`;
  const answer = agent.succeeds(`curl -fsS --noproxy '' http://${host}/`);
  for (const hosts of [1, 2]) {
    const { job, grants } = await until(async () => (await daemon.call("approvals")).approvals[0]);
    assert.equal(grants.network.allow.length, hosts);
    await daemon.call("approve", { job });
  }
  assert.match((await answer).text, /reached/);
});

linuxTest("a yes does not get past the policy", async (fx) => {
  const daemon = await fx.startDaemon();
  for (const choice of ["Once", "For this project"]) {
    await fx.reloadPolicy(daemon, {});
    const ask = () => fx.reloadPolicy(daemon, { widen: false }).then(() => choose(choice));
    const { isError, text } = await (await startAgent(fx, [], { ask })).shell(WRITE);
    assert.ok(isError && !fx.has("../outside/a"));
    assert.match(text, /not run again.*widen.*Exit code 1/s);
  }
});

linuxTest("the mode is never asked about", async (fx) => {
  await fx.startDaemon();
  const agent = await startAsking(fx, ["--mode", "read_only"], false, []);
  assert.match((await agent.shell("touch a")).text, /--mode workspace_write/);
  assert.deepEqual(agent.asked, []);
});

function serve(fx) {
  const server = fx.spawn([sbxctl, "mcp", "--no-autostart"]);
  return new Peer(server.stdout, server.stdin);
}

linuxTest("a state is good for one answer, to the call that it came from", async (fx) => {
  await fx.startDaemon();
  const peer = serve(fx);
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
  };
  const call = { name: "shell", arguments: { command: WRITE }, _meta };
  const inputResponses = { grant: choose("Once") };
  const { resultType, requestState } = await peer.call("tools/call", { ...call, inputResponses });
  assert.equal(resultType, "input_required");
  const answer = { ...call, requestState, inputResponses };

  for (const forged of [{ requestState }, { inputResponses }, { allow: "Once" }]) {
    const given = { ...call, arguments: { command: WRITE, ...forged } };
    assert.match((await peer.call("tools/call", given)).content[0].text, /is not an argument/);
  }
  peer.send({ jsonrpc: "2.0", id: requestState, result: choose("Once") });
  for (const wrong of [{ requestState: "0".repeat(32) }, { arguments: { command: "ls" } }]) {
    assert.equal((await peer.refusal("tools/call", { ...answer, ...wrong })).code, -32602);
  }
  const unanswered = await peer.call("tools/call", { ...call, requestState });
  assert.equal(unanswered.resultType, "input_required");
  assert.deepEqual([runs(fx), fx.has("../outside/a")], [1, false]);

  assert.equal((await peer.call("tools/call", answer)).isError, false);
  assert.equal((await peer.refusal("tools/call", answer)).code, -32602);
  assert.equal(runs(fx), 2);
});

linuxTest("cancelling a call withdraws its question", async (fx) => {
  await fx.startDaemon();
  const peer = serve(fx);
  const capabilities = { elicitation: {} };
  await peer.call("initialize", { protocolVersion: "2025-06-18", capabilities });
  const requestId = peer.start("tools/call", { name: "shell", arguments: { command: WRITE } });
  const { id } = await peer.find(({ method }) => method === "elicitation/create");
  peer.notify("notifications/cancelled", { requestId });
  await peer.find(({ params }) => params?.requestId === id);
  peer.send({ jsonrpc: "2.0", id, result: choose("Once") });
  await peer.call("tools/call", { name: "shell", arguments: { command: "true" } });
  assert.deepEqual([runs(fx), fx.has("../outside/a")], [1, false]);
});
