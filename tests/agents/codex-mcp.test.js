import { PROMPT } from "./support/fixture.js";
import { mcpScenario } from "./support/mcp.js";

mcpScenario("codex", {
  heading: "Codex",
  args: ["exec", PROMPT],
  tool: "shell",
});
