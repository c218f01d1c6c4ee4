import { PROMPT } from "./support/fixture.js";
import { mcpScenario } from "./support/mcp.js";

mcpScenario("gemini", {
  heading: "Gemini CLI",
  args: ["-p", PROMPT],
  tool: "mcp_sbx_shell",
  extra: { wait_for_previous: true },
});
