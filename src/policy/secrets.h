/* The files that are hidden from every sandbox by default. */
#pragma once

#include <stdbool.h>

/* ".env" and ".env.*", except names that end in ".example", ".sample" or ".template". */
bool secrets_is_env_file(const char *name);

/* Whether a workspace is searched for this name: a .env file's, or ".git". */
bool secrets_is_sought(const char *name);

/* Credential stores, relative to the home directory, for Linux and macOS. NULL-terminated. An
 * entry under ".config/" or ".local/share/" also applies under its XDG directory. */
extern const char *const secrets_in_home[];

enum settings_format {
    FORMAT_NPM,
    FORMAT_YARN_CLASSIC,
    FORMAT_PIP,
    FORMAT_PROPERTIES,
    FORMAT_TOML,
    FORMAT_XML,
    FORMAT_YAML,
};

/* Every rule drops the settings that are named like credentials, and the logins in URLs. */
enum settings_rule {
    RULE_NAMES,   /* nothing more */
    RULE_GRADLE,  /* of properties with text, it keeps only the known ones and repositories */
    RULE_MAVEN,   /* the same in <properties>; and it drops a server's <configuration> */
    RULE_BUNDLER, /* of settings with text, it keeps only the known ones */
};

/* A file that mixes settings with credentials. */
struct mixed_file {
    const char *path; /* as in secrets_in_home */
    enum settings_format format;
    enum settings_rule rule;
    const char *variable; /* that makes the tool read another file instead, or NULL */
};

/* Ends with a NULL path. */
extern const struct mixed_file secrets_mixed[];
