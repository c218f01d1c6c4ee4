// Real traffic of every method, param, notification and error, held against proto/openrpc.json.
import assert from "node:assert/strict";
import { checkTraffic, document, unseen } from "./support/contract.js";
import { test } from "./support/fixture.js";

const linux = process.platform === "linux";

function scenario(name, body, options) {
  test(name, async (fx) => {
    const peer = await fx.startDaemon(options);
    await body(peer, fx);
    checkTraffic(peer);
  });
}

/** All the params that shape a sandbox. */
const shape = (fx) => ({
  mode: "workspace_write",
  cwd: fx.workspace,
  workspace: fx.workspace,
  env: { ADDED: "1", TERM: null },
  limits: { cpu_time: "60s", file_size: "1G" },
  process: { umask: 0o27, nice: 19, rlimits: { core: [0, null] } },
  allow_write: [fx.outside],
  deny_read: ["private"],
  allow_read: [".env"],
  network: { allow: ["allowed.test:443"], deny: ["denied.test"] },
  profile: ["git-commit"],
  approval: "never",
  explain: true,
  private_dir: "notes",
});

/** Starts a command, and returns both ways to name it. */
async function running(peer, params) {
  const id = peer.start("exec", params);
  const { job } = await peer.notice("started", id);
  return { id, job };
}

async function refuses(peer, code, method, params) {
  assert.equal((await peer.refusal(method, params)).data.code, code);
}

scenario("rpc.discover serves the file, and the daemon describes itself", async (peer, fx) => {
  assert.deepEqual(await peer.call("rpc.discover"), document);
  assert.equal((await peer.call("status")).version, document.info.version);
  const place = { cwd: fx.workspace, workspace: fx.workspace, env: { TZ: "UTC" } };
  assert.equal((await peer.call("classify", { command: ["ls"], ...place })).verdict, "safe");
  assert.equal((await peer.call("classify", { command: "rm x", process: {} })).verdict, "unsafe");
});

scenario("a detached job is read and awaited", async (peer, fx) => {
  const kept = { detach: true, keep_output: true, stdin: true };
  const params = fx.exec("printf '\\377' >&2; cat", kept);
  await peer.call("plan", params);
  const { job } = await peer.call("exec", params);
  const piece = await peer.call("output", { job, stream: "both", offset: 0, limit: 9, wait: "1m" });
  assert.deepEqual(piece.stderr_ranges, [[0, 1]]);
  assert.equal((await peer.call("wait", { job, timeout: 0 })).status, "running");
  assert.equal((await peer.call("jobs")).jobs[0].detached, true);
  await peer.call("write", { job, close: true });
  assert.equal((await peer.call("wait", { job, with_exec: true })).exit_code, 0);
  assert.equal((await peer.call("jobs.finished")).finished[0].job, job);
});

scenario("exec and plan take every param", async (peer, fx) => {
  assert.equal((await fx.run(["git", "init", "-q"])).code, 0);
  for (const path of ["private", ".env", "node_modules/a", "../home/.ssh/key"]) {
    fx.write(path, "x");
  }
  const { sandbox } = await peer.call("sandbox.open", shape(fx));
  const requests = [
    { ...shape(fx), command: "printf 'a\\377'; echo b >&2", timeout: "1m", stdin: false },
    fx.exec("seq 100; printf '\\377' >&2", { stream: false, max_output: 16 }),
    fx.exec(["true"], { pipes: true }),
    fx.exec("echo a >&2", { merge_stderr: true }),
    fx.exec("echo a", { tty: { rows: 24, cols: 80 } }),
    fx.exec("true", { undo: false }),
    { sandbox, command: "true", undo: true, undo_on_failure: true },
    ...["read_only", "danger_full_access"].map((mode) => [mode, fx.workspace, "true", 60_000]),
  ];
  for (const params of requests) {
    assert.equal((await peer.call("exec", params)).exit_code, 0);
    await peer.call("plan", params);
  }
  for (const platform of ["linux", "darwin"]) {
    assert.equal((await peer.call("plan", { ...requests[0], platform })).platform, platform);
  }
});

scenario("commands end in every way", async (peer, fx) => {
  const sleep = fx.exec(["sleep", "100"]);
  assert.equal((await peer.call("exec", { ...sleep, timeout: 1 })).status, "timed_out");
  for (const key of ["id", "job"]) {
    for (const [method, more, status] of [
      ["cancel", {}, "cancelled"],
      ["$/cancelRequest", {}, "cancelled"],
      ["signal", { signal: "KILL" }, "signaled"],
    ]) {
      const target = await running(peer, sleep);
      assert.deepEqual(await peer.call(method, { [key]: target[key], ...more }), {
        job: target.job,
      });
      assert.equal((await peer.result(target.id)).status, status);
    }
  }
});

scenario("input and terminals", async (peer, fx) => {
  const { id, job } = await running(peer, fx.exec(["cat"], { stdin: "on_demand" }));
  await peer.notice("input", id);
  await peer.call("write", { id, data: "a" });
  await peer.call("write", { job, data: "/w==", encoding: "base64", close: true });
  await peer.result(id);

  const terminal = await running(peer, fx.exec("read", { tty: { rows: 24, cols: 80 } }));
  await peer.call("resize", { id: terminal.id, rows: 30, cols: 90 });
  await peer.call("resize", { job: terminal.job, rows: 40, cols: 100 });
  await peer.call("write", { id: terminal.id, data: "\n" });
  await peer.result(terminal.id);
});

scenario("results list denials and changes", async (peer, fx) => {
  fx.write("node_modules/a", "x");
  const script = `mkdir .claude; touch node_modules/b ../outside/c
    socat /dev/null UNIX-CONNECT:${fx.socket}; curl -s http://denied.test/`;
  const { network, explain } = shape(fx);
  const { denials, changes } = await peer.call("exec", fx.exec(script, { network, explain }));
  const kinds = [...new Set(denials.map(({ kind }) => kind))].sort();
  assert.deepEqual(kinds, linux ? ["network", "socket", "write"] : ["network"]);
  assert.equal(changes.length, linux ? 1 : 0);
});

scenario("changes are listed, shown, undone and redone", async (peer, fx) => {
  const cwd = fx.workspace;
  assert.deepEqual((await peer.call("history", { cwd })).checkpoints, []);
  await refuses(peer, "NOT_FOUND", "undo", { cwd });
  fx.write("a", "one\n");
  assert.equal((await fx.run(["mkfifo", "queue"])).code, 0);
  const script = "echo two >> a; printf '\\377\\n' > b; rm queue";
  const { checkpoint: id, files } = await peer.call("exec", fx.exec(script));
  assert.deepEqual([files.added, files.modified], [["b"], ["a"]]);
  assert.deepEqual(files.unsaved, [{ path: "queue", reason: "special" }]);
  assert.equal((await peer.call("history", { cwd, limit: 1 })).checkpoints[0].id, id);
  assert.equal((await peer.call("diff", { cwd, id, offset: 0 })).patch_encoding, "base64");
  assert.equal((await peer.call("diff", { cwd, stat: true })).patch, "");

  const trial = await peer.call("undo", { cwd, since: id, path: ["b"], dry_run: true });
  assert.deepEqual([trial.files.removed, trial.checkpoint], [["b"], null]);
  fx.write("a", "mine\n");
  await refuses(peer, "EXECUTION_ERROR", "undo", { cwd, id });
  assert.deepEqual((await peer.call("undo", { cwd, id, force: true })).reverted, [id]);
  await peer.call("redo", { cwd, dry_run: false, force: false });
  assert.ok(fx.has("b"));

  await peer.call("checkpoint", { cwd });
  const failed = await peer.call("exec", fx.exec("rm b; false", { undo_on_failure: true }));
  assert.ok(failed.undone && fx.has("b"));
  await peer.call("history", { cwd });
});

scenario("a failure is diagnosed", async (peer, fx) => {
  fx.write("node_modules/a", "x");
  const exec = fx.exec("touch node_modules/b", { stream: false });
  const result = await peer.call("exec", exec);
  const params = { exec, result, output: result.stderr, all: false };
  const { denials } = await peer.call("diagnose", params);
  assert.deepEqual(denials[0].grant, { profile: "npm" });
});

scenario("approvals", async (peer, fx) => {
  const ask = async (command) => {
    const params = { ...shape(fx), command, approval: "unsafe" };
    return peer.notice("approval", peer.start("exec", params));
  };
  const [once, always, denied, dropped] = await Promise.all(
    ["touch a", ["touch", "b"], "touch c", "touch d"].map(ask),
  );
  assert.equal((await peer.call("approvals")).approvals.length, 4);
  assert.equal((await peer.call("jobs")).jobs.length, 4);
  await peer.call("approve", { id: once.id });
  await peer.call("approve", { job: always.job, decision: "always" });
  await peer.call("approve", { job: denied.job, decision: "deny" });
  await peer.call("cancel", { job: dropped.job });
  assert.equal((await peer.result(once.id)).approval, "once");
  assert.equal((await peer.result(always.id)).approval, "always");
  assert.equal((await peer.answer(denied.id)).error.data.code, "POLICY_DENIED");
  assert.equal((await peer.result(dropped.id)).approval, "pending");
});

scenario("secrets", async (peer, fx) => {
  const value = "not-a-real-token";
  const secrets = [{ name: "TOKEN", value, hosts: ["example.invalid"], headers: ["x-token"] }];
  const params = fx.exec("printf %s $TOKEN", { secrets, stream: false });
  const { stdout } = await peer.call("exec", params);
  assert.ok(stdout.length === value.length && stdout !== value);
  assert.ok(!JSON.stringify(await peer.call("plan", params)).includes(value));
  await peer.call("sandbox.open", { mode: "read_only", cwd: fx.workspace, secrets });
});

scenario("remembered grants", async (peer, fx) => {
  const cwd = fx.workspace;
  const grants = {
    allow_write: ["node_modules"],
    allow_read: [".env"],
    network: { allow: ["example.invalid"] },
    profile: "pypi",
  };
  await peer.call("exec", fx.exec("mkdir node_modules; touch .env"));
  const { granted } = await peer.call("allow", { cwd, ...grants });
  assert.deepEqual(granted.profile, ["pypi"]);
  await peer.call("revoke", { workspace: cwd, ...grants });
  await refuses(peer, "NOT_FOUND", "allow", { workspace: cwd, last: true });
  await peer.call("exec", fx.exec("touch node_modules/a", { explain: true }));
  await peer.call("allow", { workspace: cwd, last: true });
  assert.deepEqual((await peer.call("revoke", { cwd, all: true })).grants, {});
});

scenario("open sandboxes, caches and shutdown", async (peer, fx) => {
  const params = { ...shape(fx), detached: true, idle_timeout: "5m" };
  const { sandbox } = await peer.call("sandbox.open", params);
  const { id } = await running(peer, { sandbox, command: "sleep 100" });
  const { jobs, sandboxes } = await peer.call("jobs");
  assert.deepEqual([jobs[0].sandbox, sandboxes[0].jobs], [sandbox, 1]);
  assert.deepEqual((await peer.call("cache.prune")).in_use, [fx.workspace]);
  await peer.call("sandbox.close", { sandbox });
  await peer.result(id);
  await peer.call("cache.prune", { workspace: fx.workspace, older_than: 0 });

  const last = await running(peer, fx.exec("sleep 100"));
  await peer.call("shutdown");
  assert.equal((await peer.result(last.id)).status, "cancelled");
  assert.equal((await fx.endDaemon()).code, 0);
});

scenario(
  "every kind of error",
  async (peer, fx) => {
    peer.writeLine("{");
    peer.writeLine("[1]");
    await peer.find(Array.isArray);
    await refuses(peer, "METHOD_NOT_FOUND", "none");
    for (const { name } of document.methods) {
      await refuses(peer, "INVALID_PARAMS", name, { misspelt: true });
    }
    await refuses(peer, "EXECUTION_ERROR", "exec", fx.exec("true"));
    await refuses(peer, "POLICY_DENIED", "exec", fx.exec("true", { mode: "danger_full_access" }));
    await refuses(peer, "LIMIT_EXCEEDED", "exec", fx.exec("#".repeat(2 ** 20 + 1)));
    await refuses(peer, "NOT_FOUND", "cancel", { job: "j999" });
    await refuses(peer, "NOT_FOUND", "sandbox.close", { sandbox: "s999" });
    assert.equal((await peer.call("status")).backend.available, false);
  },
  { flags: ["--platform", "other"], policy: { modes: ["workspace_write"] } },
);

test("the check refuses traffic that strays from the document", () => {
  const sent = [{ id: 1, method: "cancel", params: { id: 0 } }];
  const error = (code, name) => ({ id: 1, error: { code, message: "", data: { code: name } } });
  for (const message of [
    { id: 1, result: { job: 7 } },
    { id: 1, result: { job: "j1", more: true } },
    { method: "started", params: { id: 1 } },
    { method: "stopped", params: {} },
    error(-32010, "NOT_FOUND"),
    error(-32011, "POLICY_DENIED"),
  ]) {
    const received = [{ jsonrpc: "2.0", ...message }];
    assert.throws(() => checkTraffic({ sent, received }), assert.AssertionError);
  }
});

test("nothing in the document went unseen", () => assert.deepEqual([...unseen], []));
