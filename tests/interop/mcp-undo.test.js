// The model sees and reverts its own changes, and no others.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { startAgent } from "./support/agent.js";
import { sbxctl, test } from "./support/fixture.js";
import { until } from "./support/peer.js";

const read = (fx, path) => readFileSync(`${fx.workspace}/${path}`, "utf8");

test("a change is listed, shown page by page, and undone", async (fx) => {
  await fx.startDaemon();
  fx.write("old", "世界\n".repeat(100));
  const agent = await startAgent(fx, ["--max-output", "200"]);
  assert.match((await agent.call("changes")).text, /^None of your commands/);
  const { checkpoint } = (await agent.succeeds("rm old; echo a >new")).result;
  assert.match((await agent.call("changes")).text, /rm old; echo a >new/);

  let patch = "";
  for (let offset = 0; offset >= 0; ) {
    const { text } = await agent.call("changes", { checkpoint, offset });
    const [line = "", next = -1] = text.match(/^\[the patch goes on from offset (\d+)\]\n/) ?? [];
    patch += text.slice(line.length);
    offset = Number(next);
  }
  const whole = await fx.run([sbxctl, "diff"]);
  assert.equal(patch, whole.stdout.toString());

  assert.match((await agent.call("undo")).text, /Reverted/);
  assert.deepEqual([read(fx, "old"), fx.has("new")], ["世界\n".repeat(100), false]);
  assert.match((await agent.call("undo")).text, /^NOT_FOUND: no checkpoint is left/);
});

test("another's checkpoint is out of reach, and no undo is forced", async (fx) => {
  const daemon = await fx.startDaemon();
  const agent = await startAgent(fx);
  await agent.succeeds("echo mine >a");
  const { checkpoint } = await daemon.call("exec", fx.exec("echo hunter2 >b"));
  assert.doesNotMatch((await agent.call("changes")).text, /hunter2/);
  for (const tool of ["changes", "undo"]) {
    assert.match((await agent.call(tool, { checkpoint })).text, /^NOT_FOUND: .*not one of yours/);
  }
  fx.write("a", "the user's");
  assert.match((await agent.call("undo")).text, /^EXECUTION_ERROR: .*Only the user can force/s);
  assert.match((await agent.call("undo", { force: true })).text, /`force` is not an argument/);
  assert.equal(read(fx, "a"), "the user's");
  fx.write("a", "mine\n");
  await agent.call("undo");
  assert.deepEqual([fx.has("a"), fx.has("b")], [false, true]);
});

test("a background job's checkpoint is undone only by path", async (fx) => {
  await fx.startDaemon();
  const agent = await startAgent(fx);
  const { job } = await agent.shell("touch mine; cat", { stdin: true, yield_seconds: 0 });
  await until(() => fx.has("mine"));
  fx.write("users", "");
  await agent.call("shell_job", { job, close_input: true, yield_seconds: 100 });
  assert.match((await agent.call("undo")).text, /^INVALID_PARAMS: .*others edited.*`paths`/);
  await agent.call("undo", { paths: ["mine"] });
  assert.deepEqual([fx.has("mine"), fx.has("users")], [false, true]);
});

for (const path of [".claude/settings.json", ".mcp.json", ".git/hooks/pre-commit", ".git/config"]) {
  test(`the user's edit of ${path} during a command is not reverted`, async (fx) => {
    await fx.startDaemon();
    await fx.run(["git", "init", "-q"]);
    fx.write(path, "# loose");
    fx.write(".codex/config.toml", "# loose");
    const agent = await startAgent(fx);
    const script = "touch mine; until test -e go; do sleep 0.01; done";
    const running = agent.succeeds(script);
    await until(() => fx.has("mine"));
    fx.write(path, "# strict");
    rmSync(`${fx.workspace}/.codex`, { recursive: true });
    fx.write("go", "");
    await running;
    const { text } = await agent.call("undo");
    assert.equal(read(fx, path), "# strict", text);
    assert.deepEqual([fx.has("mine"), fx.has(".codex/config.toml")], [false, false]);
  });
}

test("read_only has neither tool", async (fx) => {
  const agent = await startAgent(fx, ["--mode", "read_only"]);
  const names = (await agent.client.listTools()).tools.map(({ name }) => name);
  assert.deepEqual(names, ["shell", "shell_job", "shell_output"]);
  await assert.rejects(agent.call("undo"), { code: -32602 });
});
