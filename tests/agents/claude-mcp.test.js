import { PROMPT } from "./support/fixture.js";
import { mcpScenario } from "./support/mcp.js";

mcpScenario("claude", {
  heading: "Claude Code",
  args: ["-p", PROMPT],
  tool: "mcp__sbx__shell",
  load: (model) => model.tool("ToolSearch", { query: "select:mcp__sbx__shell", max_results: 1 }),
});
