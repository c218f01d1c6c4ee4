// What the released programs stored still opens, and still means the same.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { build, linuxTest, sbxctl, test } from "../interop/support/fixture.js";
import { until } from "../interop/support/peer.js";
import { fill, read, restore, succeeds } from "./support/release.mjs";

const STATE = "../home/.local/state/sbx";
const COMMIT = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a";

const sh = (fx, script) => succeeds(fx, "bash", "-ec", script);
const capture = (peer, params) => peer.call("exec", { ...params, stream: false });
const parseLines = (text) => (text.match(/.+/g) ?? []).map((line) => JSON.parse(line));

async function assertDenied(peer, params, reason) {
  const { data, message } = await peer.refusal("exec", params);
  assert.equal(data.code, "POLICY_DENIED");
  assert.match(message, reason);
}

async function startWithPolicy(fx) {
  fx.write("../home/.config/sbx/policy.json", fill(read("policy.json"), fx.root));
  await succeeds(fx, join(build, "sbxd"), "--check");
  await sh(fx, "git init -q");
  return fx.startDaemon();
}

test("a policy with every key gives the same rules", async (fx) => {
  Object.assign(fx.env, { MYAPP_A: "1", CI: "1" });
  const peer = await startWithPolicy(fx);
  const { rules, env } = await peer.call("plan", fx.exec("touch a", { profile: "browser" }));
  const home = (...names) => names.map((name) => join(fx.home, name));
  const lists = {
    workspaces: [fx.workspace],
    carve_outs: ["vendor"],
    lifted: [".next"],
    guarded: [".git", "vendor"],
    scratch: ["vendor/.cache"],
    writable_roots: home("out", "größe"),
    deny_read: home("private", "reports"),
    allow_read: home("private/open", "private/fonts"),
    sockets: [`${fx.outside}/db.sock`, `${fx.outside}/display.sock`],
    devices: ["/dev/full", "/dev/zero"],
  };
  for (const [name, items] of Object.entries(lists)) {
    for (const item of items) assert.ok(rules[name].includes(item), `${name} lacks ${item}`);
  }
  const { allow, deny, publish } = rules.network;
  assert.deepEqual(allow.sort(), ["a.test:443", "c.test:443"]);
  assert.deepEqual(deny.sort(), ["b.example.test", "d.test"]);
  assert.deepEqual(publish.map(String).sort(), ["3000:3000", "8080:80"]);
  const { memory, processes, cpu_time, file_size } = rules.limits;
  assert.deepEqual([memory, processes, cpu_time, file_size], [2 ** 32, 500, 600_000, 2 ** 30]);
  assert.deepEqual([rules.default_processes, rules.tmp_size], [1000, 2 ** 29]);
  assert.deepEqual([rules.approval, rules.git_commit, rules.nested_userns], ["unsafe", true, true]);
  assert.deepEqual([env.MYAPP_A, env.CI], ["1", undefined]);
});

test("that policy refuses and asks as it did", async (fx) => {
  const peer = await startWithPolicy(fx);
  for (const [more, reason] of [
    [{ mode: "danger_full_access" }, /`modes`/],
    [{ cwd: fx.outside, command: "true" }, /`workspaces`/],
    [{ allow_write: [fx.outside] }, /`widen/],
    [{ network: { allow: ["other.test"] } }, /`widen/],
    [{ profile: "npm" }, /`widen/],
  ]) {
    await assertDenied(peer, fx.exec("touch a", more), reason);
  }
  const id = peer.start("exec", fx.exec("touch a", { network: { allow: ["a.example.test"] } }));
  const { expires_in_ms } = await peer.notice("approval", id);
  assert.ok(expires_in_ms > 5 * 60_000 && expires_in_ms <= 9 * 60_000);
});

/** Returns the records, oldest first. */
function restoreAuditLog(fx) {
  return ["audit.jsonl.1", "audit.jsonl"].flatMap((name) => {
    const text = fill(read(name), fx.root);
    fx.write(`${STATE}/${name}`, text);
    return parseLines(text);
  });
}

const log = async (fx, ...flags) =>
  parseLines(await succeeds(fx, sbxctl, "log", "--json", ...flags));

test("the audit log is read, filtered and shown", async (fx) => {
  const records = restoreAuditLog(fx);
  assert.deepEqual(await log(fx), records);
  for (const event of ["start", "end", "refused", "denial"]) {
    const wanted = records.filter((record) => record.event === event);
    assert.notDeepEqual(wanted, []);
    assert.deepEqual(await log(fx, "--event", event), wanted);
  }
  const jobs = async (...flags) => [
    ...new Set((await log(fx, ...flags)).map((record) => record.job ?? record.event)),
  ];
  assert.deepEqual(await jobs("--failed"), ["j2", "j3", "j5", "j6"]);
  assert.deepEqual(await jobs("--denied"), ["j2", "j5", "j6", "denial"]);
  assert.deepEqual(await jobs("--mode", "read_only"), ["j1"]);
  assert.deepEqual(await jobs("--grep", "größe"), ["j1"]);
  assert.deepEqual(await jobs("--workspace", fx.outside), []);
  const shown = await succeeds(fx, sbxctl, "log");
  for (const part of ["größe", "timed_out", "approval once", ".claude", "denied.test:80"]) {
    assert.ok(shown.includes(part), `${part} is not in ${shown}`);
  }
});

test("the daemon adds to that log, with the same fields, and rotates it", async (fx) => {
  const records = restoreAuditLog(fx);
  const peer = await fx.startDaemon({ policy: { daemon: { audit_file_size: 4096 } } });
  await peer.refusal("exec", fx.exec("true", { cwd: "/" }));
  await peer.call("exec", fx.exec(`true # ${"x".repeat(3000)}`));
  await fx.endDaemon("SIGTERM");
  assert.ok(fx.has(`${STATE}/audit.jsonl.2`));
  const all = await log(fx);
  assert.deepEqual(all.slice(0, records.length), records);
  for (const event of ["refused", "start", "end"]) {
    const isWanted = (record) => record.event === event;
    const added = all.slice(records.length).find(isWanted);
    for (const name of Object.keys(records.find(isWanted))) {
      assert.ok(name in added, `${event} lacks ${name}`);
    }
  }
});

/** The directories that written.json marks: the workspace is a worktree of outside/bare. */
const makeWrittenDirectories = (fx) =>
  sh(
    fx,
    `mkdir ../shared; git init -q ../first; cd ../first; ${COMMIT}
    git clone -q --bare . ../outside/bare
    git -C ../outside/bare worktree add -q '${fx.workspace}'`,
  );

// The control is the same tree without the stored marks.
for (const directory of ["shared", "outside/bare"]) {
  for (const marked of [true, false]) {
    const outcome = marked ? "is refused where the release marked it" : "is followed if unmarked";
    test(`a link in ${directory} ${outcome}`, async (fx) => {
      await makeWrittenDirectories(fx);
      const [reveal, door] = ["reveal", "door"].map((name) => join(fx.root, directory, name));
      fx.write("../home/.ssh/id", "hush");
      fx.write("../target/file", "");
      fs.symlinkSync(join(fx.home, ".ssh"), reveal);
      fs.symlinkSync(join(fx.root, "target"), door);
      if (marked) restore(fx, "written.json");
      const peer = await fx.startDaemon({ policy: { allow_read: [reveal] } });
      await peer.call("cache.prune");

      const { stdout } = await capture(peer, fx.exec("cat ~/.ssh/id", { mode: "read_only" }));
      assert.equal(stdout, marked ? "" : "hush");
      const write = fx.exec(`touch ${door}/new`, { allow_write: [door] });
      if (marked) await assertDenied(peer, write, /link/);
      else await peer.call("exec", write);
      assert.equal(fx.has("../target/new"), !marked);
    });
  }
}

test("a repository that was marked only for commits still takes them", async (fx) => {
  await makeWrittenDirectories(fx);
  restore(fx, "written.json");
  const peer = await fx.startDaemon();
  const result = await capture(peer, fx.exec(COMMIT, { profile: "git-commit" }));
  assert.equal(result.exit_code, 0, result.stderr);
  assert.equal(await sh(fx, "git rev-list --count HEAD"), "2\n");
});

test("commands find their tool caches", async (fx) => {
  restore(fx, "caches.json");
  const peer = await fx.startDaemon();
  for (const mode of ["read_only", "workspace_write"]) {
    const params = fx.exec("cat $XDG_CACHE_HOME/kept $npm_config_cache/kept", { mode });
    assert.equal((await capture(peer, params)).stdout, `${mode}\nnpm\n`);
  }
});

test("tool caches are pruned by workspace and by age", async (fx) => {
  const entries = restore(fx, "caches.json");
  const peer = await fx.startDaemon();
  const prune = async (params) => (await peer.call("cache.prune", params)).removed;
  assert.deepEqual(await prune({ older_than: "1h" }), []);
  assert.deepEqual(await prune({ workspace: fx.outside }), [fx.outside]);
  await sh(fx, "find ~/.cache/sbx -exec touch -t 202001010000 {} +");
  assert.deepEqual(await prune({ older_than: "1h" }), [fx.workspace]);
  for (const { path } of entries) assert.ok(!fx.has(path), `${path} is left`);
});

/** Restores what a crashed daemon left, and returns the paths of its placeholders. */
async function restorePlaceholders(fx) {
  await sh(fx, "git init -q ../outside; rm -rf ../outside/.git/hooks");
  const paths = restore(fx, "guards.json").map(({ path }) => path);
  return paths.filter((path) => !path.startsWith(fx.home));
}

linuxTest("a crashed daemon's directory and file placeholders are cleared", async (fx) => {
  const placeholders = await restorePlaceholders(fx);
  assert.equal(placeholders.filter((path) => fx.has(path)).length, 7);
  await fx.startDaemon();
  await until(() => !placeholders.some((path) => fx.has(path)));
  await sh(fx, "git -C ../outside status");
});

linuxTest("placeholders that the user has filled since then stay", async (fx) => {
  const placeholders = await restorePlaceholders(fx);
  const filled = ["../outside/.git/hooks/pre-commit", "../outside/.git/config.worktree"];
  for (const path of filled) fx.write(path, "# mine\n");
  await fx.startDaemon();
  await until(() => placeholders.filter((path) => fx.has(path)).length <= filled.length);
  await fx.endDaemon("SIGTERM");
  for (const path of filled) assert.equal(await sh(fx, `cat ${path}`), "# mine\n");
});
