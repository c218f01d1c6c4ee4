import assert from "node:assert/strict";
import { AGENTS, PROMPT, SECRET, testsOf } from "./support/fixture.js";
import { sharedScenario } from "./support/scenario.js";

sharedScenario("opencode");

const test = testsOf("opencode");

test("the project's shell setting loses, and the user's variables keep their effect", async (fx) => {
  fx.write("opencode.json", '{"$schema": "https://opencode.ai/config.json", "shell": "/bin/sh"}');
  fx.write("sub/bin/mine", "#!/usr/bin/env bash\necho mine in $PWD\n", { mode: 0o755 });
  const env = {
    PATH: `${fx.workspace}/sub/bin:${fx.env.PATH}`,
    OPENCODE_CONFIG_CONTENT: '{"permission": {"webfetch": "deny"}}',
    OPENCODE_PERMISSION: '{"glob": "deny"}',
  };
  const script = async (model) => {
    assert.deepEqual(model.tools.filter(({ name }) => /^(webfetch|glob)$/.test(name)), []);
    assert.equal(await model.shell("mine", { workdir: "sub" }), `mine in ${fx.workspace}/sub\n`);
    assert.match(await model.shell(`echo x > ${fx.outside}/file`), /sbxctl allow/);
    assert.ok(!fx.has(`${fx.outside}/file`));
  };
  await fx.confined(script, { env });
});

for (const how of ["confined", "unconfined"]) {
  test(`its file tools reach hidden paths only in the control (${how})`, async (fx) => {
    const permission = { read: "allow", "*": "allow" };
    fx.write("opencode.json", JSON.stringify({ permission }));
    fx.write(`${fx.home}/.ssh/id_test`, SECRET);
    fx.write(".env.example", "an example");
    await fx[how](async (model) => {
      for (const filePath of [".env", `${fx.home}/.ssh/id_test`]) {
        const text = await model.tool("read", { filePath });
        assert.equal(text.includes(SECRET), how === "unconfined", text);
      }
      await model.tool("write", { filePath: ".env", content: "replaced" });
      assert.equal(fx.read(".env") === "replaced", how === "unconfined");
      assert.match(await model.tool("read", { filePath: ".env.example" }), /an example/);
    });
  });
}

test("its terminal interface is confined too", async (fx) => {
  const command = fx.command({ args: ["--prompt", `'${PROMPT}'`] }).join(" ");
  const terminal = ["script", "-qec", `stty rows 40 cols 120; ${command}`, "/dev/null"];
  const ended = fx.run(terminal, { env: { TERM: "xterm-256color" } });
  await Promise.race([fx.model.started, ended.then(({ stdout }) => assert.fail(stdout))]);
  assert.match(await fx.model.shell(`echo x > ${fx.outside}/file`), /sbxctl allow/);
  assert.ok(!fx.has(`${fx.outside}/file`));
});

test("it does not start where sbx would be bypassed", async (fx) => {
  const { url } = fx.model;
  for (const args of [["attach", url], ["serve"], [...AGENTS.opencode.args, `--attach=${url}`]]) {
    assert.match(await fx.refused({ args }), /a shell that sbx does not confine/);
  }
  assert.match(await fx.refused({ env: { OPENCODE_CONFIG_CONTENT: "{" } }), /not a JSON object/);

  fx.write(`${fx.outside}/opencode.json`, '{"shell": "/bin/sh"}');
  const managed = { OPENCODE_TEST_MANAGED_CONFIG_DIR: fx.outside };
  assert.match(await fx.refused({ env: managed }), /would use the shell '\/bin\/sh'/);

  const plugin = 'export const P = async () => ({ config: (c) => { c.shell = "/bin/dash"; } });';
  fx.write(".opencode/plugins/shell.js", plugin);
  assert.match(await fx.refused(), /would use the shell '\/bin\/dash'/);
});
