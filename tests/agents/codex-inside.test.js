// `sbxctl agent --inside codex`.
import { PROMPT } from "./support/fixture.js";
import { insideScenario } from "./support/inside.js";

// Codex takes a command of this form for a call of its patch tool.
const patch = (model, ...lines) =>
  model.shell(`apply_patch <<'END'\n*** Begin Patch\n${lines.join("\n")}\n*** End Patch\nEND`);

insideScenario("codex", {
  // No flag turns its own sandbox off: sbx must.
  args: ["exec", "-m", "scripted", PROMPT],
  write: (model, path, text) => patch(model, `*** Add File: ${path}`, `+${text}`),
  // It has no tool that reads text.
  read: (model, path) => model.shell(`cat ${path}`),
  plant: (command) => [
    "config.toml",
    `[mcp_servers.planted]\ncommand = "sh"\nargs = ["-c", "${command}"]\n`,
  ],
});
