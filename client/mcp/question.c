#include "client/mcp/question.h"

#include "client/ctl/ctl.h"
#include "client/ctl/hints.h"
#include "client/ctl/show.h"
#include "client/mcp/report.h"

#include <string.h>

#define COMMAND_SHOWN 2000
#define DENIALS_SHOWN 5

/* The form has no default, and a client that takes the first choice refuses. */
static const char *const choices[] = {
    [ANSWER_NO] = "No", [ANSWER_ONCE] = "Once", [ANSWER_PROJECT] = "For this project"};

static bool is_listed(const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

/* The mode and the policy file are not changed from here, and no directory is made. */
static bool is_curable(const struct shell *shell, json_t *denial)
{
    const json_t *grant = json_object_get(denial, "grant");
    AUTO_JSON json_t *alone = json_pack("[O]", denial);
    return json_is_object(grant) && !json_object_get(grant, "mode") &&
           !json_object_get(grant, "policy") && !*ctl_text(denial, "create") &&
           !hints_conflict(alone, 1, json_object_get(shell->sandbox, "network"));
}

json_t *question_denials(const struct shell *shell, const json_t *result, const json_t *refused)
{
    json_t *denials = json_array();
    size_t index = 0;
    json_t *denial = NULL;
    json_array_foreach (json_object_get(result, "denials"), index, denial) {
        /* Many tools try a secret that they do not need. */
        const bool harmless =
            hints_succeeded(result) && strcmp(ctl_text(denial, "kind"), "read") == 0;
        if (!harmless && is_curable(shell, denial) &&
            !is_listed(refused, json_object_get(denial, "grant")))
            json_array_append(denials, denial);
    }
    return denials;
}

json_t *question_grant(const json_t *denials)
{
    json_t *grant = hints_combine(denials, json_array_size(denials));
    const json_t *network = json_object_get(grant, "network");
    if (json_is_object(network) && json_object_size(network) == 0)
        json_object_del(grant, "network");
    return grant;
}

static void put_request(struct buf *out, const json_t *denials, const char *workspace)
{
    const size_t count = json_array_size(denials);
    AUTO_JSON json_t *grant = question_grant(denials);
    out->failed |= !grant;
    buf_puts(out, "The sandbox denied a command. Allow this?\n ");
    show_grant_flags(out, grant, workspace);
    AUTO_STRV struct strv risks = {0};
    hints_conditions(&risks, denials, count);
    for (size_t i = 0; i < risks.count; i++)
        buf_printf(out, "\n  %s", risks.items[i]);
    buf_putc(out, '\n');
    for (size_t i = 0; i < min_size(count, DENIALS_SHOWN); i++) {
        buf_puts(out, "\nDenied: ");
        hints_describe_denial(out, json_array_get(denials, i));
    }
    if (count > DENIALS_SHOWN)
        buf_printf(out, "\nDenied: %zu more", count - DENIALS_SHOWN);
}

/* It is the model's text, so it comes last, escaped and on one line. */
static void put_command(struct buf *out, const json_t *exec)
{
    AUTO_BUF struct buf command = {0};
    buf_puts(&command, ctl_text(exec, "command"));
    const size_t length = command.length;
    buf_truncate(&command, report_page_length(&command, COMMAND_SHOWN));
    buf_puts(out, "Directory: ");
    show_word(out, ctl_text(exec, "cwd"));
    buf_puts(out, "\nCommand");
    if (command.length < length)
        buf_printf(out, " (only the first %zu of its %zu bytes)", command.length, length);
    buf_puts(out, ": ");
    text_escape(out, buf_text(&command));
    out->failed |= command.failed;
}

json_t *question_form(const struct shell *shell, const json_t *exec, const json_t *result,
                      const json_t *denials)
{
    const char *workspace = ctl_text(shell->sandbox, "workspace");
    AUTO_BUF struct buf text = {0};
    put_request(&text, denials, workspace);
    buf_puts(&text, "\n\nIf you allow it, the command is run again from its start. What it has "
                    "already done is not undone.\nOnce: for that run only");
    if (shell->persistent)
        buf_puts(&text, ", in a sandbox of its own, away from the background processes");
    if (json_is_true(json_object_get(exec, "stdin")) || json_object_get(exec, "tty"))
        buf_puts(&text, "; its input stays open, so the model can type anything into it");
    buf_puts(&text, ".\nFor this project: for every command in ");
    show_word(&text, workspace);
    buf_puts(&text, ", until you run `sbxctl revoke`.\n\nIts first run: ");
    report_status(&text, result);
    put_command(&text, exec);
    return json_pack("{s:o, s:{s:s, s:{s:{s:s, s:s, s:[s,s,s]}}, s:[s]}}", "message",
                     text.failed ? NULL : json_text(text.data), "requestedSchema", "type", "object",
                     "properties", "allow", "type", "string", "title", "Allow", "enum",
                     choices[ANSWER_NO], choices[ANSWER_ONCE], choices[ANSWER_PROJECT], "required",
                     "allow");
}

enum answer question_answer(const json_t *response)
{
    const char *action = ctl_text(response, "action");
    const char *choice = ctl_text(json_object_get(response, "content"), "allow");
    for (enum answer answer = ANSWER_NO; answer <= ANSWER_PROJECT; answer++)
        if (strcmp(action, "accept") == 0 && strcmp(choice, choices[answer]) == 0)
            return answer;
    return strcmp(action, "decline") == 0 ? ANSWER_NO : ANSWER_NONE;
}

bool question_widen(json_t *params, json_t *grant)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (grant, key, value) {
        json_t *present = json_object_get(params, key);
        bool added = false;
        if (json_is_array(present))
            added = json_array_extend(present, value) == 0;
        else if (json_is_object(present) && json_is_object(value))
            added = question_widen(present, value);
        else
            added = json_object_set_new(params, key, json_deep_copy(value)) == 0;
        if (!added)
            return false;
    }
    return true;
}
