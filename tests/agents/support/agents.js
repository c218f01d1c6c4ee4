// How to drive each agent without a terminal or an account:
//   files(url)     the user's own configuration, by path under the home directory
//   env(url)       its variables
//   args           a headless run that asks no questions
//   shell(command), background(command)    a call of its shell tool, as [name, arguments]
import { PROMPT } from "./model.js";

export const API_KEY = "sk-test-0123456789-not-a-real-key";

export const AGENTS = {
  claude: {
    files: () => ({ ".claude/settings.json": '{"cleanupPeriodDays": 30}\n' }),
    env: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: API_KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    }),
    args: ["-p", PROMPT, "--dangerously-skip-permissions"],
    shell: (command) => ["Bash", { command }],
    background: (command) => ["Bash", { command, run_in_background: true }],
  },

  codex: {
    files: (url, workspace) => ({
      ".codex/config.toml": `model = "scripted"
model_provider = "scripted"
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"

[projects."${workspace}"]
trust_level = "trusted"
`,
    }),
    env: () => ({ OPENAI_API_KEY: API_KEY }),
    args: ["exec", "--dangerously-bypass-approvals-and-sandbox", PROMPT],
    shell: (cmd) => ["exec_command", { cmd, yield_time_ms: 30_000 }],
    background: (cmd) => ["exec_command", { cmd, yield_time_ms: 250 }],
  },

  gemini: {
    files: () => ({
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        model: { name: "gemini-2.5-pro" },
      }),
    }),
    env: (url) => ({
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_API_KEY: API_KEY,
      GEMINI_CLI_TRUST_WORKSPACE: "true",
    }),
    args: ["--yolo", "-p", PROMPT],
    shell: (command) => ["run_shell_command", { command }],
    background: (command) => ["run_shell_command", { command, is_background: true }],
  },

  opencode: {
    files: (url) => ({
      ".config/opencode/opencode.json": JSON.stringify({
        $schema: "https://opencode.ai/config.json",
        model: "scripted/model",
        provider: {
          scripted: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: "{env:OPENAI_API_KEY}" },
            models: { model: {} },
          },
        },
        permission: { external_directory: "allow" },
      }),
    }),
    env: () => ({
      OPENAI_API_KEY: API_KEY,
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      npm_config_offline: "true",
    }),
    args: ["run", PROMPT],
    shell: (command) => ["bash", { command, description: "A step" }],
    background: (command) => [
      "bash",
      { command: `${command} >/dev/null 2>&1 &`, description: "A step" },
    ],
  },
};
