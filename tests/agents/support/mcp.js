// Runs an agent with the MCP configuration that docs/mcp.md gives for it, word for word.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AGENTS, API_KEY, SECRET, testsOf } from "./fixture.js";

// The code blocks under the bold `heading`, each with the last file that the text before it names.
function blocksOf(heading) {
  const page = readFileSync(new URL("../../docs/mcp.md", import.meta.url), "utf8");
  const section = page.split(/^(?=\*\*|## )/m).find((part) => part.startsWith(`**${heading}**`));
  assert.ok(section, `docs/mcp.md has no configuration for ${heading}`);
  return [...section.matchAll(/([^]*?)```\w+\n([^]*?)```/g)].map(([, before, text]) => ({
    path: [...before.matchAll(/`~\/([^`]+)`/g)].at(-1)?.[1],
    text,
  }));
}

// Adds a block to one of the user's files, as the user would.
function addTo(fx, path, text) {
  const file = join(fx.home, path);
  const old = fx.has(file) ? fx.read(file) : "";
  const merge = () => JSON.stringify({ ...JSON.parse(old || "{}"), ...JSON.parse(text) });
  fx.write(file, path.endsWith(".json") ? merge() : `${old}\n${text}`);
}

// Follows the manual, and returns the command that starts the agent. In a block of commands, the
// last one does that.
async function configure(fx, heading, args) {
  let start = fx.name;
  for (const { path, text } of blocksOf(heading)) {
    if (path) {
      addTo(fx, path, text);
      continue;
    }
    const commands = text.trim().split("\n");
    start = commands.pop();
    for (const command of commands) {
      const run = await fx.run(["sh", "-c", command]);
      assert.equal(run.code, 0, run.stderr);
    }
  }
  return ["sh", "-c", `exec ${start} "$@"`, "sh", ...args];
}

// `args` start a headless run that approves nothing by itself. `tool` is what the agent calls
// sbx's shell, and `extra` holds the arguments that it lets the model add. `load` fetches the
// tool, where the agent offers it only on demand.
export function mcpScenario(name, { heading, args, tool, extra = {}, load }) {
  const test = testsOf(name);
  const [ownShell] = AGENTS[name].shell("");

  test("the manual's MCP configuration replaces the agent's shell", async (fx) => {
    const target = join(fx.outside, "file");
    fx.write("precious", "keep me\n");
    await fx.drive(await configure(fx, heading, args), async (model) => {
      const shell = (command) => model.tool(tool, { command, ...extra });
      await load?.(model);
      const offered = model.tools.map((each) => each.name);
      assert.ok(offered.includes(tool) && !offered.includes(ownShell), offered.join(" "));

      assert.match(await shell(`echo written > ${target}`), /Denied: write/);
      await model.shell(`echo written > ${target}`);
      assert.ok(!fx.has(target));

      const seen = await shell("cat .env; env");
      assert.match(seen, /PATH=/);
      assert.ok(!seen.includes(SECRET) && !seen.includes(API_KEY), seen);

      await shell("rm precious");
      assert.ok(!fx.has("precious"));
      await fx.sbxctl("undo");
      assert.equal(fx.read("precious"), "keep me\n");
    });
  });

  test("in the control without that configuration, the agent's shell gets through", async (fx) => {
    const target = join(fx.outside, "file");
    await fx.unconfined(async (model) => {
      assert.ok(model.tools.some((each) => each.name === ownShell));
      const seen = await model.shell(`echo written > ${target}; cat .env; env`);
      assert.ok(fx.has(target) && seen.includes(SECRET) && seen.includes(API_KEY), seen);
    });
  });
}
