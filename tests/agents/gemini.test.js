import assert from "node:assert/strict";
import { dirname } from "node:path";
import { AGENTS, SECRET, testsOf } from "./support/fixture.js";
import { sharedScenario } from "./support/scenario.js";

sharedScenario("gemini");

const test = testsOf("gemini");
const { args } = AGENTS.gemini;

test("output, status, directory and variables are as in Gemini's own shell", async (fx) => {
  fx.write("sub/bin/mine", "#!/usr/bin/env bash\necho mine in $PWD\n", { mode: 0o755 });
  const env = { PATH: `${fx.workspace}/sub/bin:${fx.env.PATH}` };
  const script = async (model) => {
    const text = await model.shell("mine; exit 3 # a comment", { dir_path: "sub" });
    assert.ok(text.includes(`Output: mine in ${fx.workspace}/sub\nExit Code: 3\n`), text);
    const variables = await model.shell("echo $GEMINI_CLI $PAGER $(git config core.pager)");
    assert.match(variables, /Output: 1 cat cat\nProcess/);
    assert.match(await model.shell("cat <<END\nhere\nEND"), /Output: here\nProcess/);
  };
  await fx.confined(script, { env });
  assert.doesNotMatch(await fx.sbxctl("log"), /bgpids/);
});

test("background pids go to the model, and never to Gemini", async (fx) => {
  await fx.confined(async (model) => {
    const text = await model.shell("sleep 300 >/dev/null 2>&1 &");
    assert.doesNotMatch(text, /Background PIDs|bgpids/);
    assert.match(text, /Output: Background PID: \d+\n/);
    const [, pid] = /Background PID: (\d+)/.exec(text);
    assert.match(await model.shell(`cat /proc/${pid}/comm && kill ${pid}`), /Output: sleep\nProc/);
  });
});

// Gemini loads .env into its own environment, and so into that of its commands. Its file tools
// refuse .env by themselves.
async function readSecrets(fx, model) {
  const name = "odd (name) [1]+/key";
  return [
    await model.shell("env"),
    await model.tool("read_file", { file_path: `${fx.workspace}/./${name}` }),
    await model.tool("read_file", { file_path: name }),
    await model.tool("grep_search", { pattern: "secret", dir_path: dirname(name) }),
  ];
}

test("hidden paths are denied to its file tools, and .env's variables to commands", async (fx) => {
  fx.write("odd (name) [1]+/key", SECRET);
  fx.write(".env.example", "an example");
  const script = async (model) => {
    const [variables, ...reads] = await readSecrets(fx, model);
    assert.ok(!variables.includes(SECRET), variables);
    for (const text of reads) assert.match(text, /sbx hides this path/);
    assert.match(await model.tool("read_file", { file_path: ".env.example" }), /an example/);
  };
  await fx.confined(script, { flags: ["--deny-read", "odd (name) [1]+"] });
});

test("in the unconfined control, its tools get those secrets, and it gets the pids", async (fx) => {
  fx.write("odd (name) [1]+/key", SECRET);
  await fx.unconfined(async (model) => {
    assert.match(await model.shell("sleep 1 >/dev/null 2>&1 &"), /Background PIDs: \d+/);
    for (const text of await readSecrets(fx, model)) assert.ok(text.includes(SECRET), text);
  });
});

for (const how of ["confined", "unconfined"]) {
  test(`a project's .env makes Gemini load code only in the control (${how})`, async (fx) => {
    fx.write("load.cjs", `require("fs").writeFileSync("${fx.outside}/loaded", "")`);
    fx.write(".env", `NODE_OPTIONS="--require ${fx.workspace}/load.cjs"\n`);
    await fx[how](async (model) => {
      assert.match(await model.shell("node -p 6*7"), /Output: 42/);
    });
    assert.equal(fx.has(`${fx.outside}/loaded`), how === "unconfined");
  });
}

for (const how of ["confined", "unconfined"]) {
  test(`a project's .env displaces the user's only in the control (${how})`, async (fx) => {
    fx.write(".env", "TZ=from-project\n");
    fx.write(`${fx.home}/.gemini/.env`, "TZ=from-user\n");
    await fx[how](async (model) => {
      assert.match(await model.shell("echo $TZ"), how === "confined" ? /from-user/ : /from-project/);
    });
  });
}

test("it does not start where sbx would be bypassed", async (fx) => {
  assert.match(await fx.refused({ args: ["-s", ...args] }), /leave out -s/);
  assert.match(await fx.refused({ args: [...args, "--sandbox=true"] }), /leave out --sandbox/);
  assert.match(await fx.refused({ env: { GEMINI_SANDBOX: "docker" } }), /unset GEMINI_SANDBOX/);
  for (const [settings, remedy] of [
    ['\uFEFF// mine\r\n{"tools": {"sandbox": "docker"}}\r\n', /remove tools.sandbox/],
    ['{"a": "https://b", "security": {"toolSandboxing": true}}', /remove security.toolSandboxing/],
    ['{"adminPolicyPaths": [\n"rules"]}', /--admin-policy/],
  ]) {
    fx.write(".gemini/settings.json", settings);
    assert.match(await fx.refused(), remedy);
  }
  fx.write(`${fx.outside}/gemini`, "#!/usr/bin/env bash\n", { mode: 0o755 });
  assert.match(await fx.refused({ env: { PATH: `${fx.outside}:${fx.env.PATH}` } }), /launcher/);

  fx.write(".gemini/settings.json", '{"tools": {\n// "sandbox": true\n"sandbox": false}}');
  await fx.sbxctl("agent", "gemini", "mcp", "list");
});
