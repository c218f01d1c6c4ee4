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
    ".vault-token", ".pg_service.conf", ".mylogin.cnf", ".msmtprc", ".config/1Password",
    ".config/rbw", ".local/share/gopass", ".android/adbkey", ".step/secrets", ".config/op",
    ".config/sops", ".config/age", ".config/Bitwarden CLI",
    /* Clouds and containers */
    ".aws", ".azure", ".oci", ".config/gcloud", ".config/doctl", ".config/hcloud", ".config/rclone",
    ".config/.wrangler", ".wrangler", ".config/netlify", ".local/share/com.vercel.cli",
    ".fly/config.yml", ".boto", ".s3cfg", ".terraformrc", ".terraform.d/credentials.tfrc.json",
    ".pulumi/credentials.json", ".kube", ".docker/config.json", ".dockercfg",
    ".config/containers/auth.json", ".config/helm/registry", ".config/helm/repositories.yaml",
    ".config/argocd", ".talos", ".databrickscfg", ".snowflake", ".dbt/profiles.yml", ".aliyun",
    ".config/scw", ".config/linode-cli", ".config/openstack", ".cloudflared", ".config/ngrok",
    ".config/stripe", ".config/configstore/firebase-tools.json", ".railway",
    ".supabase/access-token", ".sentryclirc", ".mc/config.json",
    /* Git and its hosts */
    ".git-credentials", ".git-credential-cache", ".config/git/credentials", ".config/gh",
    ".config/hub", ".config/glab-cli", ".config/tea", ".config/graphite", ".subversion/auth",
    ".cache/git/credential", ".gcm",
    /* Package registries */
    ".config/pnpm/auth.ini", "Library/Preferences/pnpm/auth.ini", ".pypirc",
    "Library/Application Support/pypoetry/auth.toml", ".config/anaconda", ".anaconda/keyring",
    ".continuum/anaconda-client/tokens", ".mamba/auth", ".rattler/credentials.json",
    ".ivy2/.credentials", ".sbt/.credentials", ".lein/credentials.clj.gpg", ".hex/hex.config",
    ".config/dart/pub-credentials.json", ".config/dart/pub-tokens.json", ".jfrog", ".kaggle",
    ".config/kaggle", ".modal.toml", ".config/pypoetry/auth.toml", ".local/share/uv/credentials",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
    ".local/share/gem/credentials", ".m2/settings-security.xml", ".composer/auth.json",
    ".config/composer/auth.json", ".cache/huggingface/token", ".cache/huggingface/stored_tokens",
    ".huggingface/token",
    /* Coding agents */
    ".claude.json", ".claude/.credentials.json", ".claude/projects", ".claude/history.jsonl",
    ".codex/auth.json", ".codex/.credentials.json", ".codex/sessions", ".codex/history.jsonl",
    ".gemini", ".config/github-copilot", ".copilot", ".config/cursor/auth.json", ".config/Cursor",
    ".config/Code/User/globalStorage", ".local/share/opencode/auth.json", ".aider.conf.yml",
    ".continue", ".config/goose/secrets.yaml",
    /* The same on macOS */
    "Library/Application Support/sops", "Library/Application Support/Cursor",
    "Library/Application Support/Code/User/globalStorage",
    "Library/Application Support/Bitwarden CLI", "Library/Application Support/rbw",
    "Library/Application Support/doctl", "Library/Application Support/com.vercel.cli",
    "Library/Application Support/ngrok", "Library/Application Support/glab-cli",
    "Library/Application Support/tea", "Library/Application Support/dart/pub-credentials.json",
    "Library/Application Support/dart/pub-tokens.json", "Library/Preferences/pypoetry/auth.toml",
    "Library/Preferences/.wrangler", "Library/Preferences/netlify",
    "Library/Preferences/helm/registry", "Library/Preferences/helm/repositories.yaml",
    "Library/Group Containers/2BUA8C4S2C.com.1password",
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
    "Library/Application Support/Vivaldi", "Library/Application Support/com.operasoftware.Opera",
    "Library/Thunderbird", "Library/Mail",
    /* Histories */
    ".bash_history", ".zsh_history", ".zhistory", ".histfile", ".sh_history", ".history",
    ".zsh_sessions", ".bash_sessions", ".local/share/fish/fish_history", ".local/share/atuin",
    ".python_history", ".node_repl_history", ".psql_history", ".mysql_history", ".sqlite_history",
    ".rediscli_history", NULL};

/* Of the rows with one variable, the file whose settings win comes last. */
const struct mixed_file secrets_mixed[] = {
    {".npmrc", FORMAT_NPM, RULE_NAMES, "NPM_CONFIG_USERCONFIG"},
    {".config/pnpm/rc", FORMAT_NPM, RULE_NAMES, NULL},
    {"Library/Preferences/pnpm/rc", FORMAT_NPM, RULE_NAMES, NULL},
    {".yarnrc", FORMAT_YARN_CLASSIC, RULE_NAMES, NULL},
    {".yarnrc.yml", FORMAT_YAML, RULE_NAMES, NULL},
    {".bunfig.toml", FORMAT_TOML, RULE_NAMES, NULL},
    {".config/.bunfig.toml", FORMAT_TOML, RULE_NAMES, NULL},
    {".pip/pip.conf", FORMAT_PIP, RULE_NAMES, "PIP_CONFIG_FILE"},
    {".config/pip/pip.conf", FORMAT_PIP, RULE_NAMES, "PIP_CONFIG_FILE"},
    {"Library/Application Support/pip/pip.conf", FORMAT_PIP, RULE_NAMES, "PIP_CONFIG_FILE"},
    {".config/uv/uv.toml", FORMAT_TOML, RULE_NAMES, NULL},
    {".condarc", FORMAT_YAML, RULE_NAMES, "CONDARC"},
    {".gradle/gradle.properties", FORMAT_PROPERTIES, RULE_GRADLE, NULL},
    {".m2/settings.xml", FORMAT_XML, RULE_MAVEN, NULL},
    {".nuget/NuGet/NuGet.Config", FORMAT_XML, RULE_NAMES, NULL},
    {".config/NuGet/NuGet.Config", FORMAT_XML, RULE_NAMES, NULL},
    {".bundle/config", FORMAT_YAML, RULE_BUNDLER, "BUNDLE_USER_CONFIG"},
    {".gemrc", FORMAT_YAML, RULE_NAMES, "GEMRC"},
    {0},
};

bool secrets_is_sought(const char *name)
{
    return strcmp(name, ".git") == 0 || secrets_is_env_file(name);
}
