/* Decides which settings a command may see, whatever their format. */
#include "src/filter/internal.h"

#include "src/base/text.h"
#include "src/policy/credentials.h"

#include <string.h>
#include <strings.h>

/* Groups whose members the user names. A scope called "@secret" is no secret, and to drop it would
 * send its private names to the public registry. */
static const char *const labelled[] = {
    "npmScopes",      "npmRegistries",       "networkSettings",        "scopes", "custom_channels",
    "packageSources", "activePackageSource", "disabledPackageSources", NULL};

/* Prefixes of the properties that Gradle, Maven and the JVM define. Any other may be a password
 * under a name of the user's choosing. */
static const char *const known_properties[] = {"org.gradle.",
                                               "android.",
                                               "kotlin.",
                                               "kapt.",
                                               "ksp.",
                                               "maven.",
                                               "project.build.",
                                               "systemProp.http.",
                                               "systemProp.https.",
                                               "systemProp.socks",
                                               "systemProp.java.",
                                               "systemProp.javax.net.",
                                               "systemProp.jdk.",
                                               "systemProp.file.",
                                               "systemProp.org.gradle.",
                                               NULL};

/* Bundler's settings that take text, after "BUNDLE_". */
static const char *const known_to_bundler[] = {
    "BIN",           "CACHE_PATH",     "CONSOLE",     "GEM__CI",
    "GEM__LINTER",   "GEM__TEST",      "GEMFILE",     "ONLY",
    "PATH",          "SHEBANG",        "SSL_CA_CERT", "SSL_CLIENT_CERT",
    "SYSTEM_BINDIR", "TRUST___POLICY", "USER_AGENT",  "VERSION",
    "WITH",          "WITHOUT",        NULL};

static bool is_one_of(const char *const *names, const char *name)
{
    for (; *names; names++)
        if (strcasecmp(*names, name) == 0)
            return true;
    return false;
}

static bool ends_with(const char *text, const char *ending)
{
    const size_t length = strlen(text);
    return length >= strlen(ending) && strcasecmp(text + length - strlen(ending), ending) == 0;
}

static bool is_boolean(const char *value)
{
    return is_one_of((const char *const[]){"true", "false", "yes", "no", "on", "off", NULL}, value);
}

/* Too short to be a password. */
static bool is_trivial(const char *value)
{
    return is_boolean(value) || (strlen(value) <= 3 && !value[strspn(value, "0123456789")]);
}

static bool is_known_property(const char *name, const char *value)
{
    for (const char *const *prefix = known_properties; *prefix; prefix++)
        if (text_starts_with(name, *prefix) && !strstr(name, "org.gradle.project."))
            return true;
    return strstr(value, "://") && (ends_with(name, "url") || strcasestr(name, "repo"));
}

/* Bundler keeps a login under its host's name, which can start like one of its families of
 * settings. So in those the value's form decides. */
static bool is_known_to_bundler(const char *name, const char *value)
{
    if (!text_starts_with(name, "BUNDLE_"))
        return false;
    name += strlen("BUNDLE_");
    if (text_starts_with(name, "MIRROR__"))
        return strstr(value, "://") != NULL;
    if (text_starts_with(name, "BUILD__"))
        return value[0] == '-';
    if (text_starts_with(name, "LOCAL__"))
        return value[0] && strchr("/~.", value[0]);
    return is_one_of(known_to_bundler, name);
}

static bool rule_allows(enum settings_rule rule, const char *parent, const char *name,
                        const char *value)
{
    switch (rule) {
    case RULE_GRADLE:
        return is_known_property(name, value);
    case RULE_MAVEN:
        return strcmp(parent, "properties") != 0 || is_known_property(name, value);
    case RULE_BUNDLER:
        return is_known_to_bundler(name, value);
    case RULE_NAMES:
        break;
    }
    return true;
}

bool rule_keeps_group(enum settings_rule rule, const char *parent, const char *name)
{
    /* A Maven server's configuration holds its HTTP headers. */
    if (rule == RULE_MAVEN && strcmp(name, "configuration") == 0)
        return false;
    return credentials_are_absent(name) &&
           (is_one_of(labelled, parent) || !credentials_name_is_secret(name));
}

bool rule_keeps(const struct filter *filter, const char *parent, const char *name,
                const char *value, struct buf *kept)
{
    buf_truncate(kept, 0);
    const bool proxy = strcasestr(name, "proxy") || strcasestr(parent, "proxy");
    if (!credentials_scrub(value, proxy, kept) || !credentials_are_absent(name))
        return false;
    /* A switch is no secret. But one that insists on a login would only fail without it. */
    if (is_boolean(value))
        return !ends_with(name, "auth");
    if (!rule_keeps_group(filter->rule, parent, name) ||
        !(is_trivial(value) || rule_allows(filter->rule, parent, name, value)))
        return false;
    if (!credentials_login_remains(buf_text(kept)))
        return true;
    /* To drop a registry in silence would send its private names to the public one. */
    *filter->fault = (struct filter_fault){"it has a login that is not in a plain URL", 0};
    return false;
}
