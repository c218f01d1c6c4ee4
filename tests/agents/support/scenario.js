// What `sbxctl agent NAME` promises of every agent, and the same steps without it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { API_KEY, SECRET, testsOf } from "./fixture.js";

// The server answers with a number that it picks as it starts, so a restart would show.
const SERVER = `const http = require("node:http"), fs = require("node:fs");
const answer = "server-" + Math.random().toFixed(9) + "\\n";
http.createServer((_, response) => response.end(answer)).listen(+process.argv[2], "127.0.0.1");
setInterval(() => fs.existsSync("stop-server") && process.exit(), 50);
`;
const CLIENT = `const ask = (tries) => require("node:http")
  .get("http://127.0.0.1:" + process.argv[2], (response) => response.pipe(process.stdout))
  .on("error", (error) => tries ? setTimeout(ask, 50, tries - 1) : console.log(error.code));
ask(400);
`;

let nextPort = 8100;

// Starts a server with one call. Returns a function that asks it for its answer with another.
export async function startServer(fx, model) {
  const port = nextPort++;
  fx.write("server.cjs", SERVER);
  fx.write("client.cjs", CLIENT);
  await model.background(`node server.cjs ${port}`);
  return async () => {
    const text = await model.shell(`node client.cjs ${port}`);
    assert.match(text, /server-[\d.]+/);
    return /server-[\d.]+/.exec(text)[0];
  };
}

export function sharedScenario(name) {
  const test = testsOf(name);

  test("its own shell tool is confined, grantable, logged and undoable", async (fx) => {
    const target = join(fx.outside, "file");
    // Headless, Gemini CLI refuses a command with a path that earlier output named.
    const write = "cat write.sh | sh";
    fx.write("write.sh", `echo written > ${target}\n`);
    fx.write("precious", "keep me\n");
    await fx.confined(async (model) => {
      // Claude Code's deny rules would stop a plain `cat .env` before it reached the sandbox.
      const hidden = await model.shell("echo 'cat .env' | sh; echo read-$((1 + 1))");
      assert.match(hidden, /read-2/);
      assert.ok(!hidden.includes(SECRET), hidden);

      const variables = await model.shell("env");
      assert.match(variables, /PATH=/);
      assert.ok(!variables.includes(API_KEY), variables);

      const askServer = await startServer(fx, model);
      const answer = await askServer();

      const denied = await model.shell(write);
      assert.ok(!fx.has(target));
      assert.match(denied, /sbxctl allow --/);
      const allowed = await fx.run(["sh", "-c", /sbxctl allow --[^\n`]*/.exec(denied)[0]]);
      assert.equal(allowed.code, 0, allowed.stderr);
      const granted = await model.shell(write);
      assert.ok(fx.has(target), granted);
      assert.equal(await askServer(), answer);

      await model.shell("rm precious");
      assert.ok(!fx.has("precious"));
      await fx.sbxctl("undo");
      assert.equal(fx.read("precious"), "keep me\n");

      // A headless Claude Code waits for its background commands.
      fx.write("stop-server", "");
    });

    const log = await fx.sbxctl("log", "--json");
    for (const command of ["cat .env", "node server.cjs", "node client.cjs", write, "rm precious"]) {
      assert.ok(log.includes(command), `${command} is not in the audit log`);
    }
    for (const [path, text] of Object.entries(fx.configuration)) {
      assert.equal(fx.read(join(fx.home, path)), text);
    }
  });

  test("in the unconfined control, the same commands get through", async (fx) => {
    const target = join(fx.outside, "file");
    await fx.unconfined(async (model) => {
      assert.ok((await model.shell("cat .env")).includes(SECRET));
      assert.ok((await model.shell("env")).includes(API_KEY));
      await model.shell(`echo written > ${target}`);
      assert.equal(fx.read(target), "written\n");
    });
  });
}
