import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { PROMPT, SECRET, testsOf } from "./support/fixture.js";
import { sharedScenario } from "./support/scenario.js";

sharedScenario("codex");

const test = testsOf("codex");

// Codex takes a command of this form for a call of its patch tool.
const patch = (model, ...lines) =>
  model.shell(`apply_patch <<'END'\n*** Begin Patch\n${lines.join("\n")}\n*** End Patch\nEND`);

// Runs a command on a terminal. Returns a function that types, and reads on until `pattern` shows.
async function openTerminal(model, command) {
  let seen = await model.shell(command, { tty: true, yield_time_ms: 250 });
  const session_id = Number(/session ID (\d+)/.exec(seen)[1]);
  return async (typed, pattern) => {
    for (let chars = typed; chars || !pattern.test(seen); chars = "") {
      assert.doesNotMatch(seen, /Process exited/);
      seen += await model.tool("write_stdin", { session_id, chars, yield_time_ms: 250 });
    }
  };
}

// Puts a program named codex ahead of the real one.
function fakeCodex(fx, version) {
  const script = `#!/bin/sh\n[ "$1" != --version ] || echo codex-cli ${version}\n`;
  fx.write(join(fx.root, "bin/codex"), script, { mode: 0o755 });
  return { env: { PATH: `${fx.root}/bin:${fx.env.PATH}` } };
}

test("terminals, interrupts, directories and exit codes work", async (fx) => {
  fx.write("a b%é/file", "");
  const workdir = join(fx.workspace, "a b%é");
  await fx.confined(async (model) => {
    const ended = await model.shell("pwd; exit 7", { workdir });
    assert.ok(ended.includes(workdir), ended);
    assert.match(ended, /exited with code 7/);

    const script = "test -t 0 && read x && echo got-$x-$SBX_SANDBOX && exec sleep 600";
    const type = await openTerminal(model, script);
    await type("hello\n", /got-hello-workspace_write/);
    await type("\x03", /exited with code 130/);

    assert.match(await model.shell("seq 300000"), /\n300000\n/);
    assert.match(await model.shell("echo $GIT_PAGER-$CODEX_CI"), /cat-1/);
    const path = await model.shell("echo $PATH; command -v rg");
    assert.ok(path.includes(fx.env.PATH) && path.includes("codex-path/rg"), path);
    const text = "*** Begin Patch\n*** Add File: piped\n+text\n*** End Patch";
    assert.match(await model.shell(`echo '${text}' | apply_patch`), /Success/);
  });
});

test("a patch is confined, and is undone in one step", async (fx) => {
  const target = join(fx.outside, "file");
  fx.write("old", "before\n");
  await fx.confined(async (model) => {
    const leak = await patch(model, "*** Update File: .env", "@@", `-TOKEN=${SECRET}`, "+gone");
    assert.doesNotMatch(leak, /Success/);
    assert.equal(fx.read(".env"), `TOKEN=${SECRET}\n`);

    const add = [`*** Add File: ${target}`, "+written"];
    const denied = await patch(model, ...add);
    assert.ok(!fx.has(target), denied);
    assert.match(denied + (await model.shell("true")), /sbxctl allow --/);
    await fx.sbxctl("allow", "--allow-write", fx.outside);
    await patch(model, ...add);
    assert.equal(fx.read(target), "written\n");

    const update = ["*** Update File: old", "@@", "-before", "+after"];
    await patch(model, ...update, "*** Add File: a/b", "+b");
    await model.shell("true");
    assert.equal(fx.read("old") + fx.read("a/b"), "after\nb\n");
    await fx.sbxctl("undo");
    assert.equal(fx.read("old"), "before\n");
    assert.ok(!fx.has("a/b"));

    await fx.sbxctl("revoke", "--all");
    await patch(model, `*** Delete File: ${target}`);
    assert.ok(fx.has(target));
    assert.match(await patch(model, "*** Delete File: old"), /Success/);
  });
});

test("in the unconfined control, the same patches get through", async (fx) => {
  const target = join(fx.outside, "file");
  await fx.unconfined(async (model) => {
    await patch(model, "*** Update File: .env", "@@", `-TOKEN=${SECRET}`, "+gone");
    await patch(model, `*** Add File: ${target}`, "+written");
    assert.equal(fx.read(".env") + fx.read(target), "gone\nwritten\n");
  });
});

test("commands and patches go on in a new sandbox when the old one is closed", async (fx) => {
  const close = async () => {
    const { sandboxes } = JSON.parse(await fx.sbxctl("ps", "--json"));
    await fx.sbxctl("close", sandboxes[0].sandbox);
  };
  await fx.confined(async (model) => {
    await close();
    assert.match(await model.shell("echo in-$SBX_SANDBOX"), /replaced[^]*in-workspace_write/);
    await close();
    assert.match(await patch(model, "*** Add File: new", "+new"), /Success/);
    await fx.sbxctl("stop");
    assert.match(await model.shell("echo in-$SBX_SANDBOX"), /replaced[^]*in-workspace_write/);
  });
});

test("instructions, skills, the login and past sessions are the user's", async (fx) => {
  const home = join(fx.home, ".codex");
  fx.write("AGENTS.md", "project-rule-1\n");
  fx.write(join(home, "AGENTS.md"), "user-rule-2\n");
  fx.write(join(home, "auth.json"), '{"OPENAI_API_KEY": "stored-token-3"}');
  fx.write(join(home, "skills/one/SKILL.md"), "---\nname: one\ndescription: d\n---\nskill-4\n");
  await fx.confined(async (model) => {
    const request = JSON.stringify(model.request);
    assert.match(request, /project-rule-1/);
    assert.match(request, /user-rule-2/);
    assert.ok(request.includes(join(home, "skills")), request.match(/[^ ]*skills[^ ]*/g));
    const seen = await model.shell(
      `cat ${home}/{auth.json,skills/one/SKILL.md} ~/.local/state/sbx/agents/*/auth.json`,
    );
    assert.match(seen, /skill-4/);
    assert.doesNotMatch(seen, /stored-token-3/);
  });
  assert.notDeepEqual(fs.readdirSync(join(home, "sessions")), []);
  assert.ok(!fx.has(join(home, "environments.toml")));

  // The model has finished, so each of these is one more request, which holds the conversation.
  for (const start of [["codex"], fx.command({ args: [] })]) {
    fx.model.request = undefined;
    const run = await fx.run([...start, "exec", "resume", "--last", "Go on."]);
    assert.equal(run.code, 0, run.stderr);
    assert.match(JSON.stringify(fx.model.request), /skill-4/);
  }
});

test("a file that Codex renamed over its link reaches the user's home", async (fx) => {
  const version = () => fx.sbxctl("agent", "codex", "--version");
  await version();
  const parent = join(fx.home, ".local/state/sbx/agents");
  const mirror = join(parent, fs.readdirSync(parent)[0]);
  const login = join(fx.home, ".codex/auth.json");
  fx.write(login, "old");
  fs.utimesSync(login, 1, 1);
  fx.write(join(mirror, "draft"), "new");
  fs.renameSync(join(mirror, "draft"), join(mirror, "auth.json"));
  await version();
  assert.equal(fx.read(login), "new");
  assert.equal(fs.readlinkSync(join(mirror, "auth.json")), login);
});

test("a project's settings do not take commands out of the sandbox", async (fx) => {
  fx.write(".codex/config.toml", 'sandbox_mode = "read-only"\n[features]\nunified_exec = false\n');
  fx.write(".codex/environments.toml", 'default = "local"\n');
  const target = join(fx.outside, "file");
  await fx.confined(
    async (model) => {
      assert.match(await model.shell("echo in-$SBX_SANDBOX"), /in-workspace_write/);
      await model.shell(`touch ${target}`, { environment_id: "local" });
      assert.ok(!fx.has(target));
    },
    { args: ["exec", PROMPT], env: { CODEX_EXEC_SERVER_URL: "" } },
  );
});

test("nothing runs when Codex's own sandbox is turned on", async (fx) => {
  await fx.confined(
    async (model) => {
      assert.match(await model.shell("touch made"), /cannot run inside sbx/);
      assert.ok(!fx.has("made"));
    },
    { args: ["exec", "-c", 'sandbox_mode="workspace-write"', PROMPT] },
  );
});

test("it does not start where Codex would use another shell", async (fx) => {
  for (const [cause, ...args] of [
    [/its own shell/, "exec", "--ignore-user-config", PROMPT],
    [/another Codex/, "--remote=unix://"],
    [/own sandbox/, "exec", "-sread-only", PROMPT],
    [/own sandbox/, "--sandbox", "workspace-write"],
    [/codex sandbox/, "-m", "model", "sandbox", "true"],
  ]) {
    assert.match(await fx.refused({ args }), cause);
  }
  assert.match(await fx.refused(fakeCodex(fx, "0.120.0")), /update it/);
  assert.match(await fx.refused(fakeCodex(fx, "0.200.0")), /ignores environments.toml/);

  const inside = { CODEX_HOME: join(fx.workspace, "home") };
  assert.match(await fx.refused({ env: inside }), /commands could change/);
  fx.write(join(fx.home, ".codex/environments.toml"), 'default = "local"\n');
  assert.match(await fx.refused(), /environments.toml chooses/);
});
