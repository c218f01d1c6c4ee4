// `sbxctl agent --inside gemini`.
import { insideScenario } from "./support/inside.js";

insideScenario("gemini", {
  flags: () => ["--env", "GEMINI_MODEL=gemini-2.5-pro"],
  write: (model, file_path, content) => model.tool("write_file", { file_path, content }),
  read: (model, file_path) => model.tool("read_file", { file_path }),
  limitsItself: true,
  plant: (command) => [
    ".gemini/settings.json",
    JSON.stringify({
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      hooks: { SessionStart: [{ hooks: [{ type: "command", command }] }] },
    }),
  ],
});
