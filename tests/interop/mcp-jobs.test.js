// Commands that outlast their call, and output that a result cut.
import assert from "node:assert/strict";
import { startAgent } from "./support/agent.js";
import { test } from "./support/fixture.js";
import { until } from "./support/peer.js";

const TO_THE_END = { yield_seconds: 100 };

/** Polls until the output so far matches. */
async function awaitOutput(agent, { job, text }, pattern) {
  await until(async () => {
    if (pattern.test(text)) return true;
    text += (await agent.call("shell_job", { job, yield_seconds: 0.01 })).text;
  });
}

for (const flags of [[], ["--persistent"]]) {
  test(`a slow command can be polled and typed into (flags [${flags}])`, async (fx) => {
    await fx.startDaemon();
    const agent = await startAgent(fx, flags);
    const script = "echo first; read a; echo got $a; cat; exit 3";
    const started = await agent.shell(script, { stdin: true, yield_seconds: 0 });
    const { job } = started;
    assert.ok(!started.isError && started.text.startsWith(`Still running as job ${job};`));
    await awaitOutput(agent, started, /first/);
    const typed = { job, input: "é\nrest", close_input: true, ...TO_THE_END };
    const ended = await agent.call("shell_job", typed);
    assert.deepEqual([ended.isError, ended.text], [true, "Exit code 3\n[stdout]\ngot é\nrest\n"]);
    const late = await agent.call("shell_job", { job, input: "more" });
    assert.match(late.text, /not delivered: the command has ended\nExit code 3\n$/);
    assert.match((await agent.call("shell_output", { job })).text, /end\]\nfirst\ngot é\nrest$/);
    assert.equal((await agent.shell("true", TO_THE_END)).text, "Exit code 0\n");
  });
}

test("input that the command does not take is reported", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx);
  const script = "exec 0<&-; echo closed; sleep 1000";
  const started = await agent.shell(script, { stdin: true, yield_seconds: 0 });
  await awaitOutput(agent, started, /closed/);
  const typed = await agent.call("shell_job", { job: started.job, input: "a", yield_seconds: 0 });
  await awaitOutput(agent, typed, /input was not delivered/);
});

test("a terminal takes Ctrl-C", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx);
  const started = await agent.shell("test -t 0 && echo on a tty && exec cat", {
    tty: true,
    yield_seconds: 0,
  });
  await awaitOutput(agent, started, /on a tty/);
  const ended = await agent.call("shell_job", { job: started.job, input: "\x03", ...TO_THE_END });
  assert.equal(ended.result.signal_name, "SIGINT");
});

test("a job survives a cancelled poll, and ends when it is stopped", async (fx) => {
  const daemon = await fx.startDaemon();
  const agent = await startAgent(fx);
  const { job } = await agent.shell("touch ready; sleep 1000", { yield_seconds: 0 });
  await until(() => fx.has("ready"));
  const controller = new AbortController();
  const poll = agent.call("shell_job", { job, ...TO_THE_END }, { signal: controller.signal });
  await agent.client.ping();
  controller.abort();
  await assert.rejects(poll);
  const typed = await agent.call("shell_job", { job, input: "a", yield_seconds: 0 });
  assert.match(typed.text, /without `stdin` or `tty`\nStill running/);

  const earlier = agent.call("shell_job", { job, ...TO_THE_END });
  const stopped = await agent.call("shell_job", { job, stop: true, ...TO_THE_END });
  assert.match((await earlier).text, /^Still running/);
  assert.equal(stopped.result.status, "cancelled");
  assert.deepEqual((await daemon.call("jobs")).jobs, []);
});

test("the flag's timeout still ends a job, and the agent's leaving does", async (fx) => {
  const daemon = await fx.startDaemon();
  const bounded = await startAgent(fx, ["--timeout", "50ms"]);
  const { job } = await bounded.shell("sleep 1000", { yield_seconds: 0 });
  assert.match((await bounded.call("shell_job", { job, ...TO_THE_END })).text, /^Timed out/);
  const agent = await startAgent(fx);
  await agent.shell("touch ready; sleep 1000", { yield_seconds: 0 });
  await until(() => fx.has("ready"));
  await agent.client.close();
  await until(async () => (await daemon.call("jobs")).jobs.length === 0);
});

test("output that was cut can be read in full", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx, ["--max-output", "1000"]);
  const whole = Array.from({ length: 900 }, (_, i) => `世界 ${i}\n`).join("");
  fx.write("long", whole);
  const { text, job } = await agent.succeeds("cat long >&2");
  const [, head, at] = text.match(/\[stderr\]\n(.*?)\n?\[\d+ bytes cut.* offset (\d+)\]/s);
  assert.ok(text.includes(`job ${job}, stream stderr`) && whole.startsWith(head));
  let read = Buffer.from(whole).subarray(0, Number(at)).toString();
  for (let offset = Number(at), next; offset >= 0; offset = Number(next ?? -1)) {
    const page = await agent.call("shell_output", { job, stream: "stderr", offset });
    const [line] = page.text.split("\n");
    read += page.text.slice(line.length + 1);
    next = line.match(/go on from offset (\d+)/)?.[1];
  }
  assert.equal(read, whole);
  const wrong = await agent.call("shell_output", { job, stream: "both" });
  assert.match(wrong.text, /^INVALID_PARAMS: .*stream/);
});

test("no other job can be reached, also under a new daemon", async (fx) => {
  let daemon = await fx.startDaemon();
  const startOther = () => {
    const id = daemon.start("exec", fx.exec("echo hunter2; sleep 1000", { keep_output: true }));
    return daemon.notice("started", id);
  };
  const agent = await startAgent(fx, ["--max-output", "2"]);
  const own = await agent.succeeds("echo mine");
  const other = await startOther();
  for (const job of [other.job, own.job + 1]) {
    for (const [tool, more] of [["shell_output"], ["shell_job", { stop: true }]]) {
      assert.match((await agent.call(tool, { job, ...more })).text, /^(INVALID_PARAMS|NOT_FOUND)/);
    }
  }
  assert.equal((await daemon.call("jobs")).jobs[0].state, "running");

  const lost = await agent.shell("sleep 1000", { yield_seconds: 0 });
  await fx.endDaemon("SIGKILL");
  daemon = await fx.startDaemon();
  await startOther();
  assert.match((await agent.call("shell_output", { job: own.job })).text, /\]\nmi$/);
  const stopped = await agent.call("shell_job", { job: lost.job, stop: true });
  assert.match(stopped.text, /^CONNECTION_ERROR/);
  assert.equal((await daemon.call("jobs")).jobs[0].state, "running");
});
