#include "src/policy/ca-variables.h"

#include "src/base/path.h"
#include "src/policy/environment.h"

#include <string.h>

static const char *const names[] = {
    "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",      "GIT_SSL_CAINFO",      "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
    "DENO_CERT",     "NIX_SSL_CERT_FILE",   "npm_config_cafile"};

/* The value of the last entry for `name`, "" if that unsets it, or NULL if there is none. */
static const char *value_in(char *const *entries, const char *name)
{
    const size_t length = strlen(name);
    const char *value = NULL;
    for (; entries && *entries; entries++)
        if (strncmp(*entries, name, length) == 0 && strcspn(*entries, "=") == length)
            value = (*entries)[length] ? *entries + length + 1 : "";
    return value;
}

void ca_variables_list_files(const struct strv *requested, char *const *inherited, const char *cwd,
                             struct strv *files)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = value_in(requested->items, names[i]);
        if (!value)
            value = value_in(inherited, names[i]);
        if (!value || !*value)
            continue;
        AUTO_FREE char *path = *value == '/' ? strdup(value) : path_join(cwd, value);
        files->failed |= !path;
        if (path)
            strv_add_unique(files, path);
    }
}

static void set(struct strv *env, struct buf *entry)
{
    env->failed |= entry->failed;
    if (!entry->failed)
        environment_apply(env, entry->data);
    buf_truncate(entry, 0);
}

void ca_variables_apply(const char *directory, struct strv *env)
{
    AUTO_BUF struct buf entry = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buf_printf(&entry, "%s=%s/" CA_BUNDLE_FILE, names[i], directory);
        set(env, &entry);
    }

    /* The JVM splits its options at spaces outside quotes. Those already set come later, and win.
     */
    const char *others = value_in(env->items, "JAVA_TOOL_OPTIONS");
    buf_puts(&entry, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=");
    for (const char *at = directory; *at; at++)
        buf_printf(&entry,
                   *at == '"'                    ? "'%c'"
                   : strchr("' \t\n\v\f\r", *at) ? "\"%c\""
                                                 : "%c",
                   *at);
    buf_printf(&entry, "/" CA_KEYSTORE_FILE "%s%s", others && *others ? " " : "",
               others ? others : "");
    set(env, &entry);
}
