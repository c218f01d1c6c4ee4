// The released methods, notifications and errors: in today's description, and in real traffic.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { source, test } from "../interop/support/fixture.js";
import { readWords } from "./support/release.mjs";
import { breaks, checkValue, flattenProtocol, parseList } from "./support/schema.mjs";

const released = parseList(readWords("protocol.txt"));
const described = () => JSON.parse(readFileSync(join(source, "proto/openrpc.json"), "utf8"));
const seen = new Set();

function checkTraffic({ sent, received }) {
  for (const { id, method, params, result, error } of received) {
    if (error) {
      checkValue(released, "error", error, seen);
      assert.deepEqual([...released.get(`code.${error.data.code}`)], [`=${error.code}`]);
      seen.add(`code.${error.data.code}`);
    } else if (result) {
      const request = sent.find((message) => message.id === id);
      if (!Array.isArray(request.params)) {
        checkValue(released, `${request.method}.params`, request.params ?? {}, seen);
      }
      checkValue(released, `${request.method}.result`, result, seen);
    } else if (released.has(`notify.${method}`)) {
      checkValue(released, `notify.${method}`, params, seen);
    }
  }
}

function scenario(name, body, options) {
  test(name, async (fx) => {
    const peer = await fx.startDaemon(options);
    await body(peer, fx);
    checkTraffic(peer);
  });
}

const sandboxParams = (fx) => ({
  mode: "workspace_write",
  cwd: fx.workspace,
  workspace: fx.workspace,
  env: { ADDED: "1", TERM: null },
  limits: { cpu_time: "60s", file_size: 1e9 },
  allow_write: [fx.outside],
  deny_read: ["private"],
  network: { allow: ["allowed.test:443"], deny: ["denied.test"], publish: [] },
  profile: ["npm"],
  approval: "never",
  explain: true,
});

/** Starts a command, and waits for the notification, which names it by `id` and by `job`. */
const start = (peer, params, notice = "started") => peer.notice(notice, peer.start("exec", params));

test("openrpc.json keeps all that was released", () => {
  assert.deepEqual(breaks(released, flattenProtocol(described())), []);
});

test("the comparison takes additions, and nothing else", () => {
  const after = (edit) => {
    const document = described();
    const exec = document.methods.find(({ name }) => name === "exec");
    const param = (name) => exec.params.find((entry) => entry.name === name);
    edit({ document, exec, param, schemas: document.components.schemas });
    return breaks(released, flattenProtocol(document));
  };
  for (const addition of [
    ({ document, exec }) => document.methods.push({ ...exec, name: "other" }),
    ({ exec }) => exec.params.push({ name: "other", schema: { type: "string" } }),
    ({ param }) => (param("pipes").schema = { type: ["boolean", "string"] }),
    ({ schemas }) => (schemas.ExecResult.properties.other = { type: "string" }),
    ({ schemas }) => schemas.Warning.properties.code.enum.push("other"),
    ({ schemas }) => schemas.Paths.maxItems++,
  ]) {
    assert.deepEqual(after(addition), [], String(addition));
  }
  for (const harm of [
    ({ exec }) => (exec.name = "run"),
    ({ exec }) => exec.params.unshift({ name: "other", schema: {} }),
    ({ exec }) => exec.params.push({ name: "other", schema: {}, required: true }),
    ({ param }) => (param("explain").name = "verbose"),
    ({ param }) => (param("pipes").schema = { type: "string" }),
    ({ param }) => (param("stream").schema.default = false),
    ({ schemas }) => schemas.Mode.enum.shift(),
    ({ schemas }) => (schemas.Paths.maxItems = 1),
    ({ schemas }) => schemas.ExecResult.required.shift(),
    ({ schemas }) => (schemas.ExecResult.properties.job = { type: ["string", "null"] }),
    ({ document }) => document["x-notifications"].shift(),
    ({ document }) => document.components.errors.NOT_FOUND.code--,
  ]) {
    assert.notDeepEqual(after(harm), [], String(harm));
  }
});

scenario("the daemon describes itself", async (peer, fx) => {
  assert.deepEqual(breaks(released, flattenProtocol(await peer.call("rpc.discover"))), []);
  const place = { cwd: fx.workspace, workspace: fx.workspace, env: { TZ: "UTC" } };
  assert.equal((await peer.call("classify", { command: ["ls"], ...place })).verdict, "safe");
  assert.equal((await peer.call("classify", { command: "rm x" })).verdict, "unsafe");
});

scenario("exec and plan take every param", async (peer, fx) => {
  fx.write("private", "x");
  const { sandbox } = await peer.call("sandbox.open", sandboxParams(fx));
  const binary = "printf '\\377%.0s' {1..99} | tee /dev/stderr";
  for (const params of [
    { ...sandboxParams(fx), command: binary, timeout: "1m", stdin: false },
    fx.exec(binary, { stream: false, max_output: 16 }),
    fx.exec(["true"], { pipes: true, network: "none", profile: "npm" }),
    fx.exec("echo a >&2", { merge_stderr: true, timeout: 60_000 }),
    fx.exec("echo a", { tty: { rows: 24, cols: 80 } }),
    { sandbox, command: "true" },
    ["read_only", fx.workspace, "true", 60_000],
    ["danger_full_access", fx.workspace, ["true"]],
  ]) {
    assert.equal((await peer.call("exec", params)).exit_code, 0);
    await peer.call("plan", params);
  }
  for (const platform of ["linux", "darwin"]) {
    assert.equal((await peer.call("plan", fx.exec("true", { platform }))).platform, platform);
  }
});

scenario("a result reports a denial", async (peer, fx) => {
  const params = { ...sandboxParams(fx), command: "curl -s http://denied.test/" };
  const [{ kind, target }] = (await peer.call("exec", params)).denials;
  assert.deepEqual([kind, target], ["network", "denied.test:80"]);
});

for (const key of ["id", "job"]) {
  scenario(`a job is controlled by its ${key}`, async (peer, fx) => {
    const act = (method, job, more) => peer.call(method, { [key]: job[key], ...more });
    for (const [method, more, status] of [
      ["cancel", {}, "cancelled"],
      ["$/cancelRequest", {}, "cancelled"],
      ["signal", { signal: "KILL" }, "signaled"],
      ["signal", { signal: 9 }, "signaled"],
    ]) {
      const job = await start(peer, fx.exec(["sleep", "100"]));
      await act(method, job, more);
      assert.equal((await peer.result(job.id)).status, status);
    }

    const cat = await start(peer, fx.exec("cat", { stdin: "on_demand", stream: false }), "input");
    await act("write", cat, { data: "a" });
    await act("write", cat, { data: "Yg==", encoding: "base64", close: true });
    assert.equal((await peer.result(cat.id)).stdout, "ab");

    const tty = { rows: 24, cols: 80 };
    const shell = await start(peer, fx.exec("read; stty size", { tty, stream: false }));
    await act("resize", shell, { rows: 30, cols: 90 });
    await act("write", shell, { data: "\n" });
    assert.match((await peer.result(shell.id)).stdout, /30 90/);

    for (const decision of ["once", "always"]) {
      const params = { ...sandboxParams(fx), command: `touch ${decision}`, approval: "unsafe" };
      const job = await start(peer, params, "approval");
      assert.equal((await peer.call("approvals")).approvals[0].job, job.job);
      await act("approve", job, { decision });
      assert.equal((await peer.result(job.id)).approval, decision);
    }
  });
}

scenario("open sandboxes, caches and shutdown", async (peer, fx) => {
  const params = { ...sandboxParams(fx), detached: true, idle_timeout: "5m" };
  const { sandbox } = await peer.call("sandbox.open", params);
  const { id } = await start(peer, { sandbox, command: "sleep 100" });
  const { jobs, sandboxes } = await peer.call("jobs");
  assert.deepEqual([jobs[0].sandbox, sandboxes[0].sandbox], [sandbox, sandbox]);
  const pruned = await peer.call("cache.prune", { workspace: fx.workspace, older_than: 0 });
  assert.deepEqual(pruned.in_use, [fx.workspace]);
  await peer.call("sandbox.close", { sandbox });
  await peer.result(id);
  await peer.call("shutdown");
  assert.equal((await fx.endDaemon()).code, 0);
});

scenario(
  "every error keeps its name and number",
  async (peer, fx) => {
    for (const [line, code] of [
      ["{", "PARSE_ERROR"],
      ["1", "INVALID_REQUEST"],
    ]) {
      peer.writeLine(line);
      await peer.find(({ error }) => error?.data.code === code);
    }
    for (const [code, method, params] of [
      ["METHOD_NOT_FOUND", "no.such.method"],
      ["INVALID_PARAMS", "exec", {}],
      ["EXECUTION_ERROR", "exec", fx.exec("true")],
      ["POLICY_DENIED", "exec", fx.exec("true", { mode: "danger_full_access" })],
      ["LIMIT_EXCEEDED", "exec", fx.exec("#".repeat(2 ** 20 + 1))],
      ["NOT_FOUND", "cancel", { job: "j999" }],
    ]) {
      assert.equal((await peer.refusal(method, params)).data.code, code);
    }
  },
  { flags: ["--platform", "other"], policy: { modes: ["workspace_write"] } },
);

test("the traffic showed every method, param, result field, notification and error", () => {
  const outermost = /^(.*\.(params|result)|notify\.\w+|code)(\.\w+)?$/;
  const unseen = [...released.keys()].filter((path) => outermost.test(path) && !seen.has(path));
  assert.deepEqual(unseen, []);
});
