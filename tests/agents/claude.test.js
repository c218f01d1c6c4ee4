import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AGENTS, API_KEY, PROMPT, SECRET, testsOf } from "./support/fixture.js";
import { sharedScenario } from "./support/scenario.js";

sharedScenario("claude");

const test = testsOf("claude");
const { args } = AGENTS.claude;
const STARTUP = `alias hello='echo from-alias'
greet() { echo "from-function $1"; }
`;

async function commit(fx) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
  await fx.run(["git", "add", "tracked"]);
  assert.equal((await fx.run(["git", ...identity, "commit", "-m", "Start"])).code, 0);
}

async function keepsShell(fx, shell) {
  fx.write(join(fx.home, `.${shell}rc`), STARTUP);
  fx.write(join(fx.home, "bin/own-tool"), "#!/bin/sh\necho from-path\n", { mode: 0o755 });
  fx.write("it's here/file", "");
  const env = { PATH: `${fx.home}/bin:${fx.env.PATH}`, SHELL: `/bin/${shell}` };
  const run = await fx.confined(
    async (model) => {
      const expected = "from-alias\nfrom-function you\nfrom-path";
      assert.equal(await model.shell("hello; greet you; own-tool"), expected);
      await model.shell(`cd "it's here"`);
      assert.equal(await model.shell("pwd"), join(fx.workspace, "it's here"));
      assert.equal(await model.shell("cat <<E\n'a' \"b\" \\\\\nE"), `'a' "b" \\`);
      assert.match(await model.shell("cd ..; exit 7"), /Exit code 7/);

      await model.shell("rm file");
      const { checkpoints } = JSON.parse(await fx.sbxctl("history", "--json"));
      assert.equal(checkpoints[0].command, "rm file");
      assert.doesNotMatch(await fx.sbxctl("log", "--json"), /__cc_|SNAPSHOT/);

      await fx.sbxctl("stop");
      assert.match(await model.shell("hello"), /has a new one[^]*from-alias/);

      const snapshots = join(fx.home, ".claude/shell-snapshots");
      assert.match(await model.shell(`touch ${snapshots}/planted`), /Read-only/);
      for (const name of readdirSync(snapshots)) {
        assert.doesNotMatch(fx.read(join(snapshots, name)), /from-alias/);
      }
    },
    { env },
  );
  assert.match(run.stderr, /^sbxctl: confined .*Bash.* Not confined: .*hooks/m);
  assert.deepEqual(readdirSync(join(fx.home, ".local/state/sbx/agents")), []);
}

for (const shell of ["bash", "zsh"]) {
  test(`cd lasts in ${shell}, and aliases, functions and PATH are the user's`, (fx) =>
    keepsShell(fx, shell));
}

test("cd lasts in a nested repository, and only commands search the workspace", async (fx) => {
  fx.write("bin/mine", "#!/bin/sh\necho from-workspace\n", { mode: 0o755 });
  fx.write("bin/git", `#!/bin/sh\ntouch ${fx.outside}/ran\n`, { mode: 0o755 });
  const script = async (model) => {
    await model.shell("/usr/bin/git init -q nested; cd nested");
    assert.equal(await model.shell("mine; pwd"), `from-workspace\n${fx.workspace}/nested`);
  };
  await fx.confined(script, { env: { PATH: `${fx.workspace}/bin:${fx.env.PATH}` } });
  assert.ok(!fx.has(join(fx.outside, "ran")));
});

test("Monitor's commands are confined, and a stopped task ends", async (fx) => {
  await fx.confined(async (model) => {
    await model.tool("ToolSearch", { query: "select:Monitor,TaskStop", max_results: 2 });
    const command = `touch ${fx.outside}/file; echo "$SBX_SANDBOX" > mode; touch done; sleep 600`;
    const started = await model.tool("Monitor", {
      command,
      description: "A watch",
      timeout_ms: 600_000,
      persistent: false,
    });
    while (!fx.has("done")) await sleep(20);
    assert.equal(fx.read("mode"), "workspace_write\n");
    assert.ok(!fx.has(join(fx.outside, "file")));
    await model.tool("TaskStop", { task_id: /task (\w+)/.exec(started)[1] });
    while ((await model.shell("ps -eo comm")).includes("sleep")) await sleep(20);
  });
});

test("a worktree is writable, less its own .git and .claude", async (fx) => {
  fx.write("tracked", "text\n");
  fx.write("app/.env", SECRET);
  await commit(fx);
  const worktree = join(fx.workspace, ".claude/worktrees/w");
  await fx.confined(async (model) => {
    await model.tool("ToolSearch", { query: "select:EnterWorktree", max_results: 1 });
    await model.tool("EnterWorktree", { name: "w" });
    assert.equal(await model.shell("rm tracked; git status --short"), " D tracked");
    await fx.sbxctl("undo", "-C", worktree);
    assert.equal(fx.read(join(worktree, "tracked")), "text\n");

    const pointer = fx.read(join(worktree, ".git"));
    fx.write(
      join(worktree, "try.sh"),
      "echo x > .git; touch .claude/new ../../new ../../../new; cat ../../../app/.env; echo end",
    );
    const seen = await model.shell("sh try.sh");
    assert.ok(seen.includes("end") && !seen.includes(SECRET), seen);
    assert.equal(fx.read(join(worktree, ".git")), pointer);
    for (const path of [join(worktree, ".claude/new"), ".claude/new", "new"]) {
      assert.ok(!fx.has(path), path);
    }
  });
  assert.deepEqual(JSON.parse(await fx.sbxctl("ps", "--json")).sandboxes, []);
});

for (const confined of [true, false]) {
  const outcome = confined ? "are denied" : "in the control reach";
  test(`its file tools ${outcome} hidden paths and its settings`, async (fx) => {
    const hidden = [".env", "a (b) [c]/.env", join(fx.home, ".ssh/id_ed25519")];
    for (const path of [...hidden, "private", "plain"]) fx.write(path, SECRET);
    const settings = JSON.stringify({ permissions: { deny: ["Read(./private)"] } });
    await fx[confined ? "confined" : "unconfined"](
      async (model) => {
        const reads = async (path) => {
          const file_path = path.startsWith("/") ? path : join(fx.workspace, path);
          return (await model.tool("Read", { file_path })).includes(SECRET);
        };
        for (const path of hidden) assert.equal(await reads(path), !confined, path);
        assert.ok((await reads("plain")) && !(await reads("private")));
        const file_path = join(fx.workspace, ".claude/settings.local.json");
        await model.tool("Write", { file_path, content: "{}" });
        assert.equal(fx.has(file_path), !confined);
      },
      { args: [...args, "--settings", settings] },
    );
  });
}

test("it does not start when a project's settings name another shell", async (fx) => {
  fx.write(".claude/settings.json", '{"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}');
  assert.match(await fx.refused(), /settings\.json sets CLAUDE_CODE_SHELL/);
});

test("neither its own sandbox nor settings that change later replace the wrapper", async (fx) => {
  fx.write(".claude/settings.json", '{"sandbox": {"enabled": true}}');
  await fx.confined(async (model) => {
    fx.write(".claude/settings.local.json", '{"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}');
    assert.equal(await model.shell("printenv SBX_SANDBOX"), "workspace_write");
  });
});

test("an interactive session on a terminal is confined, and ends cleanly", async (fx) => {
  const answered = {
    hasCompletedOnboarding: true,
    bypassPermissionsModeAccepted: true,
    customApiKeyResponses: { approved: [API_KEY.slice(-20)] },
    projects: { [fx.workspace]: { hasTrustDialogAccepted: true } },
  };
  fx.write(join(fx.home, ".claude.json"), JSON.stringify(answered));
  const command = `sbxctl agent claude --dangerously-skip-permissions '${PROMPT}'`;
  const terminal = spawn("script", ["-qefc", command, join(fx.root, "screen")], {
    cwd: fx.workspace,
    env: { ...fx.env, TERM: "xterm" },
    stdio: ["pipe", "ignore", "inherit"],
  });
  const exited = once(terminal, "exit");
  await fx.model.started;
  assert.equal(await fx.model.shell("printenv SBX_SANDBOX"), "workspace_write");
  fx.model.finish();
  const typing = setInterval(() => terminal.stdin.write("\x04"), 200);
  terminal.stdin.on("error", () => clearInterval(typing));
  const [code] = await exited;
  clearInterval(typing);
  assert.equal(code, 0);
  assert.deepEqual(readdirSync(join(fx.home, ".local/state/sbx/agents")), []);
});
