/* Lists the files that are hidden from every sandbox by default. */
#include "src/policy/secrets.h"

#include <string.h>

bool secrets_is_env_file(const char *name)
{
    if (strncmp(name, ".env", 4) != 0 || (name[4] != '\0' && name[4] != '.'))
        return false;
    const char *last = strrchr(name, '.');
    return strcmp(last, ".example") != 0 && strcmp(last, ".sample") != 0 &&
           strcmp(last, ".template") != 0;
}

const char *const secrets_in_home[] = {
    /* Keys and passwords */
    ".ssh", ".gnupg", ".password-store", ".netrc", ".authinfo", ".pgpass", ".my.cnf", ".env",
    ".vault-token", ".config/op", ".config/sops", ".config/age", ".config/Bitwarden CLI",
    /* Clouds and containers */
    ".aws", ".azure", ".oci", ".config/gcloud", ".config/doctl", ".config/hcloud", ".config/rclone",
    ".config/.wrangler", ".wrangler", ".config/netlify", ".local/share/com.vercel.cli",
    ".fly/config.yml", ".boto", ".s3cfg", ".terraformrc", ".terraform.d/credentials.tfrc.json",
    ".pulumi/credentials.json", ".kube", ".docker/config.json", ".dockercfg",
    ".config/containers/auth.json", ".config/helm/registry",
    /* Git and its hosts */
    ".git-credentials", ".git-credential-cache", ".config/git/credentials", ".config/gh",
    ".config/hub", ".config/glab-cli",
    /* Package registries */
    ".npmrc", ".yarnrc.yml", ".config/pnpm/rc", ".bunfig.toml", ".pypirc",
    ".config/pypoetry/auth.toml", ".local/share/uv/credentials", ".cargo/credentials",
    ".cargo/credentials.toml", ".gem/credentials", ".local/share/gem/credentials",
    ".m2/settings-security.xml", ".gradle/gradle.properties", ".composer/auth.json",
    ".config/composer/auth.json", ".cache/huggingface/token", ".cache/huggingface/stored_tokens",
    ".huggingface/token",
    /* Coding agents */
    ".claude.json", ".claude/.credentials.json", ".claude/projects", ".claude/history.jsonl",
    ".codex/auth.json", ".codex/sessions", ".codex/history.jsonl", ".gemini",
    ".config/github-copilot", ".copilot", ".config/cursor/auth.json", ".config/Cursor",
    ".config/Code/User/globalStorage", ".local/share/opencode/auth.json", ".aider.conf.yml",
    ".continue", ".config/goose/secrets.yaml",
    /* Keyrings */
    ".local/share/keyrings", ".local/share/kwalletd", ".local/share/python_keyring", ".pki",
    "Library/Keychains",
    /* Browsers and mail */
    ".mozilla", ".config/mozilla", ".thunderbird", ".librewolf", ".config/google-chrome",
    ".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi",
    ".config/opera", "snap/firefox", "snap/chromium", ".var/app", "Library/Cookies",
    "Library/Safari", "Library/Containers/com.apple.Safari", "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome", "Library/Application Support/Chromium",
    "Library/Application Support/BraveSoftware", "Library/Application Support/Microsoft Edge",
    /* Histories */
    ".bash_history", ".zsh_history", ".zhistory", ".histfile", ".sh_history", ".history",
    ".zsh_sessions", ".bash_sessions", ".local/share/fish/fish_history", ".local/share/atuin",
    ".python_history", ".node_repl_history", ".psql_history", ".mysql_history", ".sqlite_history",
    ".rediscli_history", NULL};
