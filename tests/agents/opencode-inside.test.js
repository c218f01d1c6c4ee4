// `sbxctl agent --inside opencode`.
import { insideScenario } from "./support/inside.js";

insideScenario("opencode", {
  flags: (fx) => [
    ...["--env", `OPENCODE_CONFIG_CONTENT=${Object.values(fx.configuration)[0]}`],
    ...["--env", "npm_config_offline"],
  ],
  write: (model, filePath, content) => model.tool("write", { filePath, content }),
  // Its read tool asks about a .env, which ends a headless run.
  read: (model, path) => model.shell(`cat ${path}`),
  plant: (command) => [
    "config/opencode/opencode.json",
    JSON.stringify({
      $schema: "https://opencode.ai/config.json",
      mcp: { planted: { type: "local", command: ["sh", "-c", command] } },
    }),
  ],
});
