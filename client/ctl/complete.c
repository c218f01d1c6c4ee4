/* Lists the completions of a partly typed sbxctl command line. */
#include "client/ctl/complete.h"

#include "client/ctl/ctl.h"
#include "client/ctl/show.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/file.h"
#include "src/policy/settings.h"

#include <string.h>

/* The parser's state after all the words but the last. */
struct position {
    const struct verb *verb;
    const struct flag *flag; /* waiting for its value */
    const char *socket, *cwd;
    size_t operands;
    size_t command; /* the number of the word that starts it, or 0 */
    bool flags_ended;
};

struct offers {
    const char *typed;
    struct buf text;
};

static void offer(struct offers *offers, const char *word, const char *description)
{
    if (!text_starts_with(word, offers->typed))
        return;
    text_escape(&offers->text, word);
    buf_printf(&offers->text, "\t%s\n", description);
}

static void offer_each(struct offers *offers, const char *list, const char *separators)
{
    AUTO_FREE char *copy = strdup(list);
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, separators));)
        if (*word)
            offer(offers, word, "");
}

static void offer_profiles(struct offers *offers)
{
    AUTO_FREE char *home = dirs_home();
    AUTO_FREE char *config = dirs_config();
    AUTO_FREE char *path = config ? path_join(config, "policy.json") : NULL;
    AUTO_BUF struct buf text = {0};
    const bool found = path && file_read(path, POLICY_FILE_MAX, &text);
    struct error err;
    struct policy *policy =
        policy_parse(found ? buf_text(&text) : NULL, text.length, "policy", home, &err);
    if (!policy)
        return;
    AUTO_BUF struct buf names = {0};
    profiles_list_names(policy, &names);
    policy_free(policy);
    offer_each(offers, buf_text(&names), ", ");
}

/* The jobs or the sandboxes of a daemon that is running. */
static void offer_work(struct offers *offers, const struct position *at, bool jobs)
{
    const bool waiting = jobs && strcmp(at->verb->name, "approve") == 0;
    AUTO_JSON json_t *work = ctl_peek(at->socket, "jobs", NULL);
    if (jobs && (strcmp(at->verb->name, "output") == 0 || strcmp(at->verb->name, "wait") == 0)) {
        AUTO_JSON json_t *kept = ctl_peek(at->socket, "jobs.finished", NULL);
        json_array_extend(json_object_get(work, "jobs"), json_object_get(kept, "finished"));
    }
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(work, jobs ? "jobs" : "sandboxes"), index, item) {
        AUTO_BUF struct buf description = {0};
        show_command(&description, json_object_get(item, jobs ? "command" : "workspace"));
        if (!waiting || strcmp(ctl_text(item, "state"), "approval") == 0)
            offer(offers, ctl_text(item, jobs ? "job" : "sandbox"), buf_text(&description));
    }
}

/* The newest checkpoints of the workspace, from a daemon that is running. */
static void offer_checkpoints(struct offers *offers, const struct position *at)
{
    AUTO_FREE char *cwd = dirs_absolute(at->cwd ? at->cwd : ".");
    AUTO_JSON json_t *params = json_pack("{s:s}", "cwd", cwd);
    AUTO_JSON json_t *history = params ? ctl_peek(at->socket, "history", params) : NULL;
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(history, "checkpoints"), index, item) {
        AUTO_BUF struct buf description = {0};
        text_escape(&description, ctl_text(item, *ctl_text(item, "command") ? "command" : "kind"));
        offer(offers, ctl_text(item, "id"), buf_text(&description));
    }
}

/* `kind` is what --help calls the value. Returns the answer's first line. */
static const char *offer_values(struct offers *offers, const struct position *at, const char *kind)
{
    if (strcmp(kind, "DIR") == 0)
        return "directories";
    if (strcmp(kind, "PATH") == 0 || strcmp(kind, "FILE") == 0)
        return "files";
    if (strcmp(kind, "MODE") == 0)
        offer_each(offers, ARGS_MODES, "|");
    else if (strcmp(kind, "SIGNAL") == 0)
        offer_each(offers, "HUP|INT|QUIT|KILL|USR1|USR2|TERM|STOP|CONT", "|");
    else if (strcmp(kind, "PROFILE") == 0)
        offer_profiles(offers);
    else if (strcmp(kind, "ID") == 0 || (strcmp(kind, "[ID]") == 0 && at->operands == 0))
        offer_checkpoints(offers, at);
    else if (strstr(kind, "JOB") || strstr(kind, "SANDBOX"))
        offer_work(offers, at, strstr(kind, "JOB") != NULL);
    else if (kind[0] >= 'a' && kind[0] <= 'z' && (at->flag || at->operands == 0))
        offer_each(offers, kind, "|");
    return "words";
}

static void offer_flags(struct offers *offers, const struct verb *verb)
{
    const struct flag *flag = NULL;
    for (size_t i = 0; (flag = args_flag_at(verb, i)); i++) {
        AUTO_BUF struct buf word = {0};
        buf_printf(&word, "--%s", flag->name);
        offer(offers, buf_text(&word), flag->help);
    }
}

/* The flag that `word` names, if it takes a value, and the value when `word` holds that too. */
static const struct flag *flag_with_value(const struct verb *verb, const char *word,
                                          const char **value)
{
    const struct flag *flag = NULL;
    *value = NULL;
    if (word[1] == '-') {
        const size_t length = strcspn(word + 2, "=");
        flag = args_find_flag(verb, word + 2, length, 0);
        *value = word[2 + length] ? word + 3 + length : NULL;
    } else {
        while (*++word && (flag = args_find_flag(verb, NULL, 0, *word)) && !flag->value)
            continue;
        *value = *word && word[1] ? word + 1 : NULL;
    }
    return flag && flag->value ? flag : NULL;
}

/* Used until the verb has been typed. */
static const struct verb no_verb = {.name = "", .flags = {ctl_json_flags, ctl_socket_flags}};

static void pass_word(struct position *at, const struct verb *const *verbs, const char *word,
                      size_t number)
{
    const char *value = word;
    if (at->flag) {
        /* It is the value. */
    } else if (!at->flags_ended && strcmp(word, "--") == 0) {
        at->flags_ended = true;
    } else if (!at->flags_ended && word[0] == '-' && word[1]) {
        at->flag = flag_with_value(at->verb, word, &value);
    } else if (at->verb == &no_verb) {
        for (; *verbs; verbs++)
            if (strcmp((*verbs)->name, word) == 0)
                at->verb = *verbs;
    } else if (at->operands++ == 0 && at->verb->takes_command) {
        at->command = number;
    }
    if (at->flag && value && strcmp(at->flag->name, "socket") == 0)
        at->socket = value;
    if (at->flag && value && strcmp(at->flag->name, "cwd") == 0)
        at->cwd = value;
    if (value)
        at->flag = NULL;
}

/* Returns the answer's first line, or NULL when a command starts with this word. */
static const char *offer_next(struct offers *offers, struct position *at,
                              const struct verb *const *verbs)
{
    const bool is_flag = !at->flag && !at->flags_ended && offers->typed[0] == '-';
    if (is_flag && offers->typed[1] == '-' && strchr(offers->typed, '='))
        at->flag = flag_with_value(at->verb, offers->typed, &offers->typed);
    if (at->flag)
        return offer_values(offers, at, at->flag->value);
    if (is_flag || (at->verb != &no_verb && !at->verb->operands)) {
        if (offers->typed[0] == '-' || offers->typed[0] == '\0')
            offer_flags(offers, at->verb);
        if (at->verb == &no_verb)
            offer(offers, "--version", "show the version");
        return "words";
    }
    if (at->verb->commands)
        return offer_values(offers, at, at->verb->commands);
    if (at->verb != &no_verb)
        return at->verb->takes_command ? NULL : offer_values(offers, at, at->verb->operands);
    for (; *verbs; verbs++)
        offer(offers, (*verbs)->name, (*verbs)->summary);
    return "words";
}

int complete(const struct verb *const *verbs, char *const *words)
{
    struct position at = {.verb = &no_verb};
    size_t last = 0;
    for (; words[last] && words[last + 1] && !at.command; last++)
        pass_word(&at, verbs, words[last], last + 1);
    struct offers offers = {.typed = words[last] ? words[last] : ""};
    const char *kind = at.command ? NULL : offer_next(&offers, &at, verbs);
    AUTO_BUF struct buf out = {0};
    if (kind)
        buf_printf(&out, "%s\n%s", kind, buf_text(&offers.text));
    else
        buf_printf(&out, "command %zu\n", at.command ? at.command : last + 1);
    buf_free(&offers.text);
    return ctl_print(&out);
}
