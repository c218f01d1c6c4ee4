// The released verbs, flags and exit statuses of sbxctl and sbxd.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build, sbxctl, test } from "../interop/support/fixture.js";
import { until } from "../interop/support/peer.js";
import { exits, readWords, succeeds } from "./support/release.mjs";

const sbxd = join(build, "sbxd");
const flags = readWords("sbxctl.txt").map(([verb, names, ...values]) => ({
  verb,
  names: names.split(","),
  values,
}));
const flagsOf = (verb) => flags.filter((flag) => flag.verb === verb);
const json = async (fx, ...args) => JSON.parse(await succeeds(fx, sbxctl, "--json", ...args));

// A flag that is unknown, or that has gained or lost a value, never gets as far as --help.
for (const verb of new Set(flags.map((flag) => flag.verb))) {
  test(`sbxctl ${verb} knows its flags`, async (fx) => {
    await exits(fx, 125, sbxctl, verb, "--no-such-flag", "--help");
    for (const { names, values } of flagsOf(verb)) {
      for (const name of names) {
        const help = await succeeds(fx, sbxctl, verb, name, ...values.slice(0, 1), "--help");
        assert.match(help, new RegExp(`sbxctl ${verb}`));
        if (values.length > 0) await exits(fx, 125, sbxctl, verb, name, "--help", "--no-such-flag");
      }
    }
  });
}

// These verbs change nothing, so each sample value can be given in earnest.
for (const [verb, ...operands] of [["plan", "true"], ["classify", "true"], ["log"], ["mcp"]]) {
  test(`sbxctl ${verb} takes the released forms of its values`, async (fx) => {
    await fx.startDaemon();
    await succeeds(fx, sbxctl, "exec", "true");
    fx.write("file", "");
    const { sandbox } = await json(fx, "open");
    const real = { "--socket": fx.socket, "--in": sandbox };
    for (const { names, values } of flagsOf(verb)) {
      const name = names.at(-1);
      const rest = name === "--command" ? [] : operands;
      for (const value of values) {
        await succeeds(fx, sbxctl, verb, name, real[name] ?? value, ...rest);
      }
    }
  });
}

test("the sandbox flags mean what they did", async (fx) => {
  await fx.startDaemon();
  fx.write("sub/private", "");
  const { rules, env, command } = await json(
    fx,
    ...`plan -m workspace_write -C sub --workspace . -e A=b --unset HOME --allow-write ../outside
      --deny-read sub/private --allow-host a.test:443 --deny-host b.test --explain --memory 2G
      --processes 400 --cpu-time 1m --file-size 512K -- echo hi`.split(/\s+/),
  );
  assert.deepEqual(
    [rules.mode, rules.cwd, rules.workspace, rules.explain, env.A, env.HOME, command],
    ["workspace_write", `${fx.workspace}/sub`, fx.workspace, true, "b", undefined, ["echo", "hi"]],
  );
  assert.deepEqual([rules.network.allow, rules.network.deny], [["a.test:443"], ["b.test"]]);
  const { memory, processes, cpu_time, file_size } = rules.limits;
  assert.deepEqual([memory, processes, cpu_time, file_size], [2 ** 31, 400, 60_000, 2 ** 19]);
  await succeeds(fx, sbxctl, "exec", "--allow-write", "../outside", "touch", "../outside/a");
  const peek = ["exec", "-c", "grep -q text sub/private || exit 7"];
  fx.write("sub/private", "text");
  await succeeds(fx, sbxctl, ...peek);
  await exits(fx, 7, sbxctl, ...peek, "--deny-read", "sub/private");
});

test("the other verbs do their work", async (fx) => {
  const peer = await fx.startDaemon();
  const sandbox = (await succeeds(fx, sbxctl, "open", "--idle-timeout", "5m")).trim();
  assert.equal(await succeeds(fx, sbxctl, "exec", "--in", sandbox, "echo", "hi"), "hi\n");
  assert.equal((await json(fx, "ps")).sandboxes[0].sandbox, sandbox);
  await succeeds(fx, sbxctl, "close", sandbox);

  const id = peer.start("exec", fx.exec("sleep 100; touch a", { approval: "unsafe" }));
  const { job } = await peer.notice("approval", id);
  assert.equal((await json(fx, "approve")).approvals[0].job, job);
  await succeeds(fx, sbxctl, "approve", job);
  await peer.notice("started", id);
  await succeeds(fx, sbxctl, "cancel", job);
  assert.equal((await peer.result(id)).status, "cancelled");

  const input = '{"jsonrpc":"2.0","id":1,"method":"status"}\n';
  const { result } = JSON.parse((await fx.run([sbxctl, "bridge"], { input })).stdout);
  assert.equal((await json(fx, "status")).pid, result.pid);
  assert.ok((await succeeds(fx, sbxctl, "--version")).includes(result.version));
  assert.deepEqual((await json(fx, "cache", "prune", "--older-than", "30d")).removed, []);
  for (const manager of ["systemd", "launchd"]) {
    assert.match(await succeeds(fx, sbxctl, "service", "show", "--manager", manager), /sbxd/);
  }
  await succeeds(fx, sbxctl, "doctor");
  await succeeds(fx, sbxctl, "stop");
  assert.equal((await fx.endDaemon()).code, 0);
  await succeeds(fx, sbxctl, "stop");
});

test("sbxctl keeps its exit statuses", async (fx) => {
  await exits(fx, 125, sbxctl, "exec", "--no-autostart", "true");
  await fx.startDaemon();
  fx.write("plain", "");
  for (const [status, ...args] of [
    [0, "exec", "true"],
    [42, "exec", "-c", "exit 42"],
    [124, "exec", "-t", "100ms", "sleep", "100"],
    [125, "exec", "-C", "/", "true"],
    [125, "no-such-verb"],
    [126, "exec", "./plain"],
    [127, "exec", "no-such-program"],
    [137, "exec", "-c", "kill -KILL $$"],
    [141, "exec", "-c", "kill -PIPE $$"],
    [0, "classify", "ls"],
    [1, "classify", "rm", "x"],
  ]) {
    await exits(fx, status, sbxctl, ...args);
  }
  const pipeline = '"$0" exec -n yes | head -1 >/dev/null; exit "${PIPESTATUS[0]}"';
  await exits(fx, 141, "bash", "-c", pipeline, sbxctl);
  const { error } = JSON.parse(await exits(fx, 125, sbxctl, "--json", "exec", "-C", "/", "true"));
  assert.deepEqual([error.code, typeof error.message], ["POLICY_DENIED", "string"]);
});

test("sbxd keeps its flags", async (fx) => {
  const [socket, config, log, bwrap] = ["run/other", "policy", "log", "bwrap"].map((name) =>
    join(fx.root, name),
  );
  fx.write(config, '{"version":1}');
  const given = ["--socket", socket, "--config", config, "--log", log, "--bwrap", bwrap];
  const daemon = fx.spawn([sbxd, ...given, "--platform", "other"]);
  const ask = ["status", "--socket", socket];
  await until(async () => (await fx.run([sbxctl, ...ask])).code === 0);
  const status = await json(fx, ...ask);
  assert.deepEqual([status.socket, status.policy.path, status.platform], [socket, config, "other"]);
  await exits(fx, 1, sbxctl, "doctor", "--socket", socket);

  fx.write(config, "{");
  daemon.kill("SIGHUP");
  await until(() => readFileSync(log, "utf8").includes(config));
  daemon.kill("SIGTERM");
  assert.equal((await daemon.ended).code, 0);
  assert.ok((await succeeds(fx, sbxd, "--version")).includes(status.version));
  assert.match(await succeeds(fx, sbxd, "--help"), /--socket/);
});

test("sbxd keeps its exit statuses", async (fx) => {
  fx.write("good", '{"version":1}');
  fx.write("bad", "{");
  await exits(fx, 0, sbxd, "--check", "--config", "good");
  await exits(fx, 1, sbxd, "--check", "--config", "bad");
  await exits(fx, 2, sbxd, "--no-such-flag");
  await fx.startDaemon();
  await exits(fx, 3, sbxd);
});
