#include "tests/unit/plan/sbpl.h"

#include "src/base/path.h"
#include "tests/unit/policy/support.h"

#include <fnmatch.h>
#include <regex.h>

/* An atom has `text`; a list has `first`. */
struct node {
    const char *text;
    const struct node *first, *next;
};

struct sbpl {
    const struct node *rules;
    const struct strv *argv;
};

const char *sbpl_parameter(const struct sbpl *profile, const char *name)
{
    const size_t length = strlen(name);
    for (char *const *arg = profile->argv->items + 3; strcmp(*arg, "-D") == 0; arg += 2)
        if (strncmp(arg[1], name, length) == 0 && arg[1][length] == '=')
            return arg[1] + length + 1;
    return NULL;
}

static bool is(const struct node *node, const char *text)
{
    return node && node->text && strcmp(node->text, text) == 0;
}

static const char *read_atom(const char **at)
{
    *at += **at == '#';
    const bool quoted = **at == '"';
    const char *start = *at + quoted;
    const size_t length = strcspn(start, quoted ? "\"" : " \n()");
    ck_assert(start[length] != '\0');
    *at = start + length + quoted;
    return fmt("%.*s", (int)length, start);
}

/* Reads up to `end`. (param "NAME") becomes its value. */
static const struct node *read_nodes(const struct sbpl *profile, const char **at, char end)
{
    while (*(*at += strspn(*at, " \n")) == ';')
        *at += strcspn(*at, "\n");
    if (**at == '\0' || **at == ')') {
        ck_assert_msg(*(*at)++ == end, "unbalanced parentheses");
        return NULL;
    }
    struct node *node = keep(calloc(1, sizeof(*node)));
    if (**at == '(') {
        ++*at;
        node->first = read_nodes(profile, at, ')');
        ck_assert_ptr_nonnull(node->first);
    } else {
        node->text = read_atom(at);
    }
    if (is(node->first, "param")) {
        node->text = sbpl_parameter(profile, node->first->next->text);
        ck_assert_msg(node->text != NULL, "%s is not defined", node->first->next->text);
    }
    node->next = read_nodes(profile, at, end);
    return node;
}

const struct sbpl *sbpl_load(const struct strv *argv)
{
    struct sbpl *profile = keep(calloc(1, sizeof(*profile)));
    ck_assert_str_eq(argv->items[1], "-p");
    const char *text = argv->items[2];
    profile->argv = argv;
    profile->rules = read_nodes(profile, &text, '\0');
    return profile;
}

static bool matches_regex(const char *pattern, const char *text)
{
    regex_t regex;
    ck_assert_msg(pattern[0] == '^' && pattern[strlen(pattern) - 1] == '$' &&
                      regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) == 0,
                  "not an anchored regex: %s", pattern);
    const bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static bool matches_value(const char *filter, const char *value, struct sbpl_action action)
{
    static const char exact[] = " literal global-name sysctl-name target fcntl-command "
                                "ioctl-command socket-domain socket-protocol "
                                "iokit-registry-entry-class ";
    if (strcmp(filter, "subpath") == 0)
        return path_within(action.target, value);
    if (strcmp(filter, "regex") == 0)
        return matches_regex(value, action.target);
    if (strcmp(filter, "vnode-type") == 0 || strcmp(filter, "extension") == 0)
        return action.trait && strcmp(action.trait, value) == 0;
    if (strcmp(filter, "sysctl-name-prefix") == 0 || strcmp(filter, "ipc-posix-name-prefix") == 0)
        return text_starts_with(action.target, value);
    ck_assert_msg(strstr(exact, fmt(" %s ", filter)) != NULL, "unknown filter %s", filter);
    return strcmp(action.target, value) == 0;
}

static bool matches(const struct node *filter, struct sbpl_action action);

/* (remote …) and (local …). An outbound socket is unbound, so any (local ip …) matches it. */
static bool matches_address(const struct node *side, struct sbpl_action action)
{
    const struct node *kind = side->next;
    if (is(kind, "unix-socket"))
        return matches(kind->next, action);
    const char *address = kind->next->text;
    ck_assert(text_starts_with(address, "localhost:") || text_starts_with(address, "*:"));
    if (action.target[0] == '/')
        return false;
    if (is(side, "local") && strcmp(action.operation, "network-outbound") == 0)
        return true;
    return fnmatch(fmt("%s %s", is(kind, "ip") ? "*" : kind->text, address), action.target, 0) == 0;
}

static bool matches(const struct node *filter, struct sbpl_action action)
{
    const struct node *head = filter->first;
    if (is(head, "remote") || is(head, "local"))
        return matches_address(head, action);
    size_t count = 0;
    size_t matched = 0;
    for (const struct node *item = head->next; item; item = item->next, count++)
        matched +=
            item->text ? matches_value(head->text, item->text, action) : matches(item, action);
    ck_assert_uint_gt(count, 0);
    if (is(head, "require-not"))
        return matched == 0;
    return is(head, "require-all") ? matched == count : matched > 0;
}

/* 0 when the rule does not apply. A named operation beats a wildcard; then a filter beats none. */
static int strength(const struct node *rule, struct sbpl_action action)
{
    static const char missed_by_default[] =
        " process-info-pidinfo nvram-get system-fcntl file-link ";
    int best = 0;
    const struct node *item = rule->first->next;
    for (; item && item->text; item = item->next) {
        if (is(item, action.operation))
            best = 5;
        else if (best < 3 && fnmatch(item->text, action.operation, 0) == 0)
            best = 3;
        else if (is(item, "default") && !strstr(missed_by_default, action.operation))
            best = 1;
    }
    if (best == 0 || !item)
        return best;
    for (; item; item = item->next)
        if (matches(item, action))
            return best + 1;
    return 0;
}

bool sbpl_allows(const struct sbpl *profile, struct sbpl_action action)
{
    bool allowed = true;
    int strongest = 1;
    ck_assert(is(profile->rules->first, "version"));
    for (const struct node *form = profile->rules->next; form; form = form->next) {
        const struct node *rule = is(form->first, "if") ? form->first->next->next : form;
        ck_assert(is(rule->first, "allow") || is(rule->first, "deny"));
        const int own = strength(rule, action);
        if (own >= strongest) {
            strongest = own;
            allowed = is(rule->first, "allow");
        }
    }
    return allowed;
}
