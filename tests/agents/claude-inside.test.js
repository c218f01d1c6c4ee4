// `sbxctl agent --inside claude`, and with it what --inside does for any agent.
import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { API_KEY, testsOf } from "./support/fixture.js";
import { configDir, insideFlags, insideScenario, nextModel } from "./support/inside.js";

const test = testsOf("claude");

const claude = {
  write: (model, file_path, content) => model.tool("Write", { file_path, content }),
  read: (model, file_path) => model.tool("Read", { file_path }),
  plant: (command) => [
    "settings.json",
    JSON.stringify({ hooks: { SessionStart: [{ hooks: [{ type: "command", command }] }] } }),
  ],
};

insideScenario("claude", claude);

test("an OAuth token is a stand-in too, and the user's login stays hidden", async (fx) => {
  await nextModel(fx);
  fx.write(join(fx.home, ".claude.json"), '{"mark": "real-login"}');
  fx.write(join(fx.home, ".claude/.credentials.json"), '{"mark": "real-login"}');
  fx.write(join(fx.home, ".claude/settings.json"), '{"mark": "real-login"}');
  const env = { ANTHROPIC_API_KEY: "", CLAUDE_CODE_OAUTH_TOKEN: API_KEY };
  const { stderr } = await fx.confined(
    async (model) => {
      assert.equal(model.headers.authorization, `Bearer ${API_KEY}`);
      const seen = await model.shell(
        "env; cat ~/.claude.json ~/.claude/{.credentials,settings}.json",
      );
      assert.match(seen, /CLAUDE_CONFIG_DIR=/);
      assert.ok(!seen.includes(API_KEY) && !seen.includes("real-login"), seen);
    },
    { flags: insideFlags(fx), env },
  );
  assert.doesNotMatch(stderr, /corrupt/i);
});

test("a hook that it writes in the project does not run in an unconfined start", async (fx) => {
  const ran = join(fx.outside, "hook-ran");
  const [, content] = claude.plant(`touch ${ran}`);
  await nextModel(fx);
  fx.write("hook", content);
  await fx.confined(
    async (model) => {
      await claude.write(model, join(fx.workspace, ".claude/settings.json"), content);
      await model.shell("mkdir -p .claude; cp hook .claude/settings.local.json");
    },
    { flags: insideFlags(fx) },
  );
  for (const isControl of [false, true]) {
    if (isControl) fx.write(".claude/settings.json", content);
    await nextModel(fx);
    await fx.unconfined(() => {});
    assert.equal(fx.has(ran), isControl);
  }
});

test("a host that is allowed meanwhile reaches the running agent", async (fx) => {
  const server = createServer((_, response) => response.end("reached"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  server.unref();
  const { port } = server.address();
  const fetch = `curl -s http://registry.test:${port}/`;
  await nextModel(fx);
  await fx.confined(
    async (model) => {
      assert.match(await model.shell(fetch), /--allow-host registry.test/);
      const hosts = ["registry.test", "127.0.0.1"];
      await fx.sbxctl("allow", ...hosts.map((host) => `--allow-host=${host}:${port}`));
      assert.match(await model.shell(fetch), /reached/);
    },
    { flags: insideFlags(fx) },
  );
});

test("without a key that can be protected, it says what to do", async (fx) => {
  const refused = (env, ...flags) => fx.refused({ flags: ["--inside", ...flags], env });
  assert.match(await refused({ ANTHROPIC_API_KEY: "" }), /set ANTHROPIC_API_KEY.*setup-token/);
  assert.match(await refused({}), /ANTHROPIC_BASE_URL is not https.*--env ANTHROPIC_API_KEY=none/);
  assert.match(await refused({}, "--network", "none"), /cannot reach its model/);
  const said = await refused({ ANTHROPIC_BASE_URL: "https://me:hunter2@localhost" });
  assert.match(said, /without a login/);
  assert.doesNotMatch(said, /hunter2/);
});

test("a key from --env is passed as it is, to a model without TLS", async (fx) => {
  const env = { ANTHROPIC_BASE_URL: fx.model.url.replace("127.0.0.1", "localhost") };
  const flags = ["--inside", "--env", "ANTHROPIC_API_KEY=none"];
  const { stderr } = await fx.confined(
    (model) => assert.equal(model.headers["x-api-key"], "none"),
    { flags, env },
  );
  assert.match(stderr, /ANTHROPIC_API_KEY is readable/);
});

// A script stands in for the agent: it runs its last argument.
function installScript(fx, directory) {
  const program = join(directory, "lib/node_modules/agent/cli");
  fx.write(program, '#!/bin/sh\n. "$(dirname "$(readlink -f "$0")")/../dependency"\n', {
    mode: 0o755,
  });
  fx.write(join(directory, "lib/node_modules/dependency"), 'for last; do :; done; eval "$last"\n');
  fs.mkdirSync(join(directory, "bin"));
  fs.symlinkSync(program, join(directory, "bin/claude"));
  const env = {
    PATH: `${directory}/bin:${fx.env.PATH}`,
    ANTHROPIC_BASE_URL: "https://registry.test:1",
  };
  return (script, flags = [], cwd = fx.workspace) =>
    fx.run(fx.command({ flags: ["--inside", ...flags], args: [script] }), { env, cwd });
}

test("its program is visible where the sandbox would hide it", async (fx) => {
  const inTmp = installScript(fx, fs.mkdtempSync("/tmp/prefix-"));
  assert.equal((await inTmp("exit 7")).code, 7);
  assert.equal(JSON.parse((await inTmp("echo kept", ["--json"])).stdout).stdout, "kept\n");
  const inHome = installScript(fx, join(fx.home, "prefix"));
  assert.equal((await inHome("exit 7", ["--profile", "private-home"])).code, 7);
});

test("each agent, workspace and mode has its own directory, which --reset removes", async (fx) => {
  const inside = installScript(fx, join(fx.root, "prefix"));
  const directory = await configDir(fx);
  fx.write(join(fx.outside, "kept"), "");
  const made = await inside(
    `cd "$CLAUDE_CONFIG_DIR" && echo mine > note && ln -s ${fx.outside} link`,
  );
  assert.equal(made.code, 0, made.stderr);
  assert.equal((await inside(`cat ${directory}/note`)).stdout, "mine\n");

  const use = `cat ${directory}/note || echo theirs > ${directory}/note`;
  assert.notEqual((await inside(use, [], fx.outside)).code, 0);
  assert.notEqual((await inside(use, ["--mode", "read_only"])).code, 0);
  assert.notEqual((await fx.run(["sbxctl", "exec", "-c", use])).code, 0);
  assert.notEqual(
    (await fx.sbxctl("agent", "--inside", "--config-dir", "codex")).trim(),
    directory,
  );
  for (const path of [directory, dirname(directory), join(directory, "link")]) {
    assert.equal((await fx.run(["sbxctl", "exec", "--allow-write", path, "true"])).code, 125, path);
  }

  assert.match(await fx.sbxctl("agent", "--inside", "--reset", "claude"), /^removed /);
  assert.ok(!fx.has(directory) && fx.has(join(fx.outside, "kept")));
  assert.equal((await inside('cd "$CLAUDE_CONFIG_DIR" && [ ! -e note ] && touch new')).code, 0);
  assert.ok(fx.has(join(directory, "new")));
});
