import { PROMPT } from "./support/fixture.js";
import { mcpScenario } from "./support/mcp.js";

mcpScenario("opencode", {
  heading: "opencode",
  args: ["run", PROMPT],
  tool: "sbx_shell",
});
