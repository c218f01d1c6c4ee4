/* Builds a command's environment from an allowlist, the sandbox's variables and the request. */
#include "src/policy/environment.h"

#include "src/policy/settings.h"
#include "src/policy/toolchain.h"

#include <ctype.h>
#include <string.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

/* In these lists, a final "*" stands for any ending. The allowlist must not name a variable that
 * the sandbox sets: sbxctl would send its caller's value, which would override the sandbox's. */
static const char *const allowed[] = {
    /* Who, where and in what language */
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ", "XDG_CONFIG_HOME",
    "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_DIRS", "LOCALE_ARCHIVE",
    "__CF_USER_TEXT_ENCODING",
    /* Terminals */
    "TERM", "TERMINFO", "TERMINFO_DIRS", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CLICOLOR",
    "CLICOLOR_FORCE", "CI",
    /* Where toolchains are */
    "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT", "PYENV_VERSION", "VIRTUAL_ENV",
    "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "NVM_DIR", "VOLTA_HOME", "PNPM_HOME", "BUN_INSTALL",
    "RBENV_ROOT", "GEM_HOME", "GEM_PATH", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR",
    "DOTNET_ROOT", "ANDROID_HOME", "SDKROOT", "DEVELOPER_DIR", "HOMEBREW_PREFIX", "PKG_CONFIG_PATH",
    /* Certificate bundles */
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE", NULL};

/* Inherited only in danger_full_access: they name directories that a sandbox cannot write. */
static const char *const unconfined[] = {"TMPDIR",  "XDG_CACHE_HOME", "GOPATH",
                                         "GOCACHE", "GOMODCACHE",     NULL};

static const char *const proxies[] = {"http_proxy", "https_proxy", "all_proxy",
                                      "no_proxy",   "HTTP_PROXY",  "HTTPS_PROXY",
                                      "ALL_PROXY",  "NO_PROXY",    NULL};

/* What a service manager tells the daemon. No policy passes these on. */
static const char *const private_to_daemon[] = {
    "LISTEN_*",         "NOTIFY_SOCKET",     "WATCHDOG_*",
    "JOURNAL_STREAM",   "INVOCATION_ID",     "MANAGERPID",
    "SYSTEMD_EXEC_PID", "MEMORY_PRESSURE_*", NULL};

/* Of the allowlist, what a program needs to find its user's login and to reach its server. */
static const char *const kept_for_sources[] = {"HOME",
                                               "USER",
                                               "LOGNAME",
                                               "SHELL",
                                               "LANG",
                                               "LANGUAGE",
                                               "LC_*",
                                               "TZ",
                                               "XDG_*",
                                               "__CF_USER_TEXT_ENCODING",
                                               "SSL_CERT_*",
                                               "CURL_CA_BUNDLE",
                                               "REQUESTS_CA_BUNDLE",
                                               "NODE_EXTRA_CA_CERTS",
                                               "NIX_SSL_CERT_FILE",
                                               NULL};

/* Besides the toolchain's variables, those that make a loader or an interpreter run other code. */
static const char *const load_code[] = {
    "LD_*",    "DYLD_*",         "GCONV_PATH",    "BASH_ENV",         "BASH_FUNC_*",
    "ENV",     "ZDOTDIR",        "PYTHON*",       "PERL5*",           "PERLLIB",
    "RUBYOPT", "BUNDLE_GEMFILE", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "DOTNET_STARTUP_HOOKS",
    NULL};

static bool is_listed(const char *const *patterns, const char *name, size_t length)
{
    for (; patterns && *patterns; patterns++) {
        const char *pattern = *patterns;
        size_t same = 0;
        while (same < length && pattern[same] != '\0' && pattern[same] == name[same])
            same++;
        if (pattern[same] == '*' || (pattern[same] == '\0' && same == length))
            return true;
    }
    return false;
}

bool environment_allows(const char *name, size_t length)
{
    return is_listed(allowed, name, length);
}

bool environment_suits_source(const char *name, size_t length)
{
    return is_listed(kept_for_sources, name, length) ||
           !(environment_allows(name, length) || is_listed(private_to_daemon, name, length) ||
             is_listed(load_code, name, length) ||
             toolchain_kind_of(name, length) != TOOLCHAIN_NONE);
}

/* The position of the entry that sets a name, or the position of the list's final NULL. */
static size_t find(char *const *entries, const char *name, size_t length)
{
    size_t i = 0;
    while (entries && entries[i] &&
           (strncmp(entries[i], name, length) != 0 || entries[i][length] != '='))
        i++;
    return i;
}

/* NULL when the variable is unset or empty. */
static const char *look_up(char *const *entries, const char *name)
{
    const size_t length = strlen(name);
    const char *entry = entries ? entries[find(entries, name, length)] : NULL;
    return entry && entry[length + 1] ? entry + length + 1 : NULL;
}

void environment_apply(struct strv *env, const char *entry)
{
    const size_t length = strcspn(entry, "=");
    const size_t old = find(env->items, entry, length);
    if (old < env->count)
        strv_remove(env, old);
    if (entry[length] == '=')
        strv_add(env, entry);
}

static void apply_all(struct strv *env, const struct strv *entries)
{
    env->failed |= entries->failed;
    for (size_t i = 0; i < entries->count; i++)
        environment_apply(env, entries->items[i]);
}

static bool is_removed(const struct policy *policy, const char *name, size_t length)
{
    return is_listed((const char *const *)policy->env_remove.items, name, length);
}

static bool is_source_in(const struct profile *profile, const char *name, size_t length)
{
    const char *secret = NULL;
    const json_t *binding = NULL;
    json_object_foreach (profile->secrets, secret, binding) {
        const char *source = json_string_value(json_object_get(binding, "env"));
        if (source && strlen(source) == length && memcmp(source, name, length) == 0)
            return true;
    }
    return false;
}

static bool holds_secret(const struct policy *policy, const char *name, size_t length)
{
    for (size_t i = 0; i < policy->profile_count; i++)
        if (is_source_in(&policy->profiles[i], name, length))
            return true;
    return is_source_in(&policy->base, name, length);
}

static bool is_inherited(const struct environment_input *input, const char *entry)
{
    const size_t length = strcspn(entry, "=");
    if (entry[length] != '=' || is_removed(input->policy, entry, length) ||
        is_listed(private_to_daemon, entry, length) || holds_secret(input->policy, entry, length))
        return false;
    const bool added = is_listed((const char *const *)input->policy->env_add.items, entry, length);
    /* A proxy's URL can hold a password, which is passed on only when the policy names it. */
    if (is_listed(proxies, entry, length))
        return input->rules->network.mode == NETWORK_FULL && (added || !strchr(entry, '@'));
    return added || environment_allows(entry, length) ||
           (input->rules->mode == MODE_DANGER_FULL_ACCESS && is_listed(unconfined, entry, length));
}

static void add_defaults(const struct environment_input *input, const struct strv *env,
                         struct strv *own)
{
    if (!look_up(env->items, "PATH"))
        strv_add(own, "PATH=" DEFAULT_PATH);
    if (!look_up(env->items, "TERM"))
        strv_add(own, input->terminal ? "TERM=xterm-256color" : "TERM=dumb");
    if (!look_up(env->items, "HOME") && input->rules->home &&
        !is_removed(input->policy, "HOME", strlen("HOME")))
        strv_addf(own, "HOME=%s", input->rules->home);
}

static void append_url_path(struct buf *out, const char *path, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (isalnum((unsigned char)path[i]) || strchr("/._-~", path[i]))
            buf_putc(out, path[i]);
        else
            buf_printf(out, "%%%02X", (unsigned char)path[i]);
    }
}

/* Points GOPROXY at the user's module cache, which has a proxy's layout. Without a network, Go can
 * then copy modules from there into the workspace's own cache. */
static void add_go_proxy(const struct environment_input *input, struct strv *own)
{
    const char *modules = look_up(input->inherited, "GOMODCACHE");
    const char *go_path = look_up(input->inherited, "GOPATH");
    const char *home = input->rules->home;
    struct buf entry = {0};
    if (!modules && !go_path && !home)
        return;
    buf_puts(&entry, "GOPROXY=file://");
    if (modules) {
        append_url_path(&entry, modules, strlen(modules));
    } else if (go_path) {
        append_url_path(&entry, go_path, strcspn(go_path, ":"));
        buf_puts(&entry, "/pkg/mod");
    } else {
        append_url_path(&entry, home, strlen(home));
        buf_puts(&entry, "/go/pkg/mod");
    }
    buf_puts(&entry, "/cache/download");
    strv_adopt(own, buf_take(&entry));
}

static void add_caches(const struct environment_input *input, struct strv *own)
{
    tool_dirs_environment(input->cache_dir, input->tool_paths, own);
    if (input->seatbelt)
        tool_dirs_macos_environment(input->cache_dir, own);
    if (input->rules->network.mode == NETWORK_NONE)
        add_go_proxy(input, own);
}

static void add_own(const struct environment_input *input, struct strv *own)
{
    const struct rules *rules = input->rules;
    strv_addf(own, "SBX_SANDBOX=%s", mode_name(rules->mode));
    if (input->cwd)
        strv_addf(own, "PWD=%s", input->cwd);
    if (input->temp_dir)
        strv_addf(own, "TMPDIR=%s", input->temp_dir);
    /* zsh's here-documents and xcrun's cache do not follow TMPDIR. */
    if (input->temp_dir && input->seatbelt) {
        strv_addf(own, "TMPPREFIX=%s/zsh", input->temp_dir);
        strv_addf(own, "xcrun_db=%s/xcrun_db", input->temp_dir);
    }
    if (input->cache_dir)
        add_caches(input, own);
    /* Keeps `git status` from trying to refresh an index that it cannot write. */
    if (rules->mode != MODE_DANGER_FULL_ACCESS && !rules->git_commit)
        strv_add(own, "GIT_OPTIONAL_LOCKS=0");
    if (input->proxy_port)
        network_environment(&rules->network, input->proxy_port, input->proxy_credential, own);
}

static void apply_joined(const struct strv *own, const char *entry, struct strv *env)
{
    const size_t length = strcspn(entry, "=");
    const char *separator = entry[length] ? toolchain_separator(entry, length) : NULL;
    const size_t at = separator ? find(own->items, entry, length) : own->count;
    AUTO_BUF struct buf joined = {0};
    if (at < own->count)
        buf_printf(&joined, "%s%s%s", own->items[at], entry[length + 1] ? separator : "",
                   entry + length + 1);
    env->failed |= joined.failed;
    environment_apply(env, joined.length ? joined.data : entry);
}

/* The policy's `environment.remove` applies to the request's variables too. Otherwise a removed
 * variable would come back, because sbxctl puts its caller's allowlisted variables in the request.
 */
static void apply_requested(const struct environment_input *input, const struct strv *own,
                            struct strv *env)
{
    for (size_t i = 0; input->requested && i < input->requested->count; i++) {
        const char *entry = input->requested->items[i];
        const size_t length = strcspn(entry, "=");
        if (entry[length] != '=' || !is_removed(input->policy, entry, length))
            apply_joined(own, entry, env);
    }
}

bool environment_build(const struct environment_input *input, struct strv *env, struct error *err)
{
    for (char *const *entry = input->inherited; entry && *entry; entry++)
        if (is_inherited(input, *entry))
            environment_apply(env, *entry);
    AUTO_STRV struct strv own = {0};
    add_defaults(input, env, &own);
    add_own(input, &own);
    for (size_t i = 0; input->added && i < input->added->count; i++)
        if (!is_removed(input->policy, input->added->items[i],
                        strcspn(input->added->items[i], "=")))
            environment_apply(&own, input->added->items[i]);
    own.failed |= input->added && input->added->failed;
    apply_all(env, &own);
    apply_requested(input, &own, env);
    return !env->failed || error_no_memory(err);
}
