/* What the formats share. */
#pragma once

#include "src/filter/filter.h"

#define FILTER_DEPTH_MAX 32

struct filter {
    enum settings_rule rule;
    const char *text; /* except for XML: no BOM and no NUL, and every line ends in LF */
    size_t length;
    struct buf *out;
    struct filter_fault *fault;
};

/* Both return false. `at` points into the text. */
bool filter_fail(const struct filter *filter, const char *at, const char *reason);
bool filter_no_memory(const struct filter *filter);

/* Sets `out` to the text between the two, without white space at either end, and returns it. */
const char *filter_trim(struct buf *out, const char *start, const char *end);

bool filter_npm(const struct filter *filter);
bool filter_yarn_classic(const struct filter *filter);
bool filter_pip(const struct filter *filter);
bool filter_properties(const struct filter *filter);
bool filter_toml(const struct filter *filter);
bool filter_xml(const struct filter *filter);
bool filter_yaml(const struct filter *filter);

/* rule.c. `parent` names the group that holds `name`, and is "" at the top. */

bool rule_keeps_group(enum settings_rule rule, const char *parent, const char *name);

/* Sets `kept` to the value without its logins. If one cannot be taken out, sets the fault. */
bool rule_keeps(const struct filter *filter, const char *parent, const char *name,
                const char *value, struct buf *kept);

/* Gives the last value of `name` in an .npmrc whose lines all end in "\n". False if it is empty. */
bool filter_npm_find(const char *text, const char *name, struct buf *value);
