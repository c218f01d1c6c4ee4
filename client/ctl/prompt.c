/* Shows a command that needs approval on the terminal, and reads the user's decision. */
#include "client/ctl/prompt.h"

#include "client/ctl/ctl.h"
#include "client/ctl/show.h"
#include "client/ctl/terminal.h"
#include "src/os/fd.h"
#include "src/policy/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#define QUESTION "Run it? [o]nce, [a]lways for this command here, [N]o: "
#define QUESTION_WITH_INPUT "Run it? [o]nce, [a]lways for this command here with ANY input, [N]o: "
enum { REPLY_MAX = 64, VALUE_COLUMN = 13 };

static void begin_line(struct buf *out, const char *label)
{
    buf_printf(out, "  %-*s", VALUE_COLUMN - 2, label);
}

static void describe_member(struct buf *out, const char *label, const json_t *value)
{
    begin_line(out, label);
    show_value(out, value);
    buf_putc(out, '\n');
}

static void describe_path(struct buf *out, const char *label, const char *path)
{
    begin_line(out, label);
    show_word(out, path);
    buf_putc(out, '\n');
}

/* NULL when the command can be sent nothing. */
static const char *input_of(const json_t *approval)
{
    const bool tty = json_is_true(json_object_get(approval, "tty"));
    if (json_is_true(json_object_get(approval, "stdin")))
        return tty ? "stdin and a terminal are open" : "stdin is open";
    return tty ? "a terminal is open" : NULL;
}

/* Shows a script so that it cannot mislead the user. A real line break must not look like a typed
 * \n, or code after a comment would seem to be part of the comment. Nor may a line of the script
 * look like one of the prompt's own. */
static void describe_script(struct buf *out, const char *script)
{
    for (const char *end; (end = strchr(script, '\n')); script = end + 1) {
        AUTO_FREE char *line = strndup(script, (size_t)(end - script) + 1);
        out->failed |= !line;
        text_escape(out, line ? line : "");
        buf_printf(out, "\n%*s", VALUE_COLUMN, "| ");
    }
    text_escape(out, script);
}

/* Leaves out allowlisted variables that have the same value in this process. */
static void describe_environment(struct buf *out, json_t *env)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (env, name, value) {
        const char *text = json_string_value(value);
        const char *own = getenv(name);
        if (text && own && strcmp(text, own) == 0 && environment_allows(name, strlen(name)))
            continue;
        begin_line(out, text ? "sets" : "unsets");
        show_word(out, name);
        if (text) {
            buf_putc(out, '=');
            show_word(out, text);
        }
        buf_putc(out, '\n');
    }
}

void prompt_describe(struct buf *out, const json_t *approval)
{
    const json_t *command = json_object_get(approval, "command");
    begin_line(out, "command");
    if (json_is_string(command))
        describe_script(out, json_string_value(command));
    else
        show_command(out, command);
    buf_putc(out, '\n');
    const char *input = input_of(approval);
    if (input) {
        begin_line(out, "input");
        buf_printf(out, "%s; an answer, \"always\" too, covers any input\n", input);
    }
    describe_member(out, "mode", json_object_get(approval, "mode"));
    describe_path(out, "workspace", ctl_text(approval, "workspace"));
    if (strcmp(ctl_text(approval, "cwd"), ctl_text(approval, "workspace")) != 0)
        describe_path(out, "directory", ctl_text(approval, "cwd"));
    AUTO_BUF struct buf grants = {0};
    show_grant_flags(&grants, json_object_get(approval, "grants"), NULL);
    out->failed |= grants.failed;
    if (grants.length > 0) {
        begin_line(out, "grants");
        buf_printf(out, "%s\n", grants.data + 1);
    }
    describe_environment(out, json_object_get(approval, "env"));
    describe_member(out, "reason", json_object_get(approval, "reason"));
}

static void release(struct prompt *prompt)
{
    fd_close(&prompt->in);
    fd_close(&prompt->out);
    buf_free(&prompt->reply);
}

/* Finds a terminal to ask on. The controlling terminal alone is not enough: a program that runs
 * sbxctl on pipes may be using it. */
static bool find_terminal(struct prompt *prompt)
{
    const bool in = isatty(STDIN_FILENO);
    const bool out = isatty(STDERR_FILENO);
    if (!in && !out)
        return false;
    AUTO_CLOSE int own = in && out ? -1 : open("/dev/tty", O_RDWR | O_CLOEXEC);
    prompt->in = fcntl(in ? STDIN_FILENO : own, F_DUPFD_CLOEXEC, 0);
    prompt->out = fcntl(out ? STDERR_FILENO : own, F_DUPFD_CLOEXEC, 0);
    return prompt->in >= 0 && prompt->out >= 0 && terminal_in_foreground(prompt->in);
}

void prompt_open(struct prompt *prompt, const json_t *approval)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, "sbxctl: this needs approval\n");
    prompt_describe(&text, approval);
    prompt->question = input_of(approval) ? QUESTION_WITH_INPUT : QUESTION;
    buf_puts(&text, prompt->question);
    /* Discards what was typed ahead, so that it cannot count as an answer. */
    if (!text.failed && find_terminal(prompt) && tcflush(prompt->in, TCIFLUSH) == 0 &&
        fd_write_all(prompt->out, text.data, text.length))
        return;
    release(prompt);
    ctl_say("waiting for approval (%s); answer with: sbxctl approve %s",
            ctl_text(approval, "reason"), ctl_text(approval, "job"));
}

static const char *interpret(const char *reply)
{
    static const struct {
        const char *reply, *decision;
    } replies[] = {{"o", "once"},   {"once", "once"}, {"y", "once"},
                   {"yes", "once"}, {"a", "always"},  {"always", "always"},
                   {"", "deny"},    {"n", "deny"},    {"no", "deny"}};
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        if (strcasecmp(reply, replies[i].reply) == 0)
            return replies[i].decision;
    return NULL;
}

const char *prompt_read(struct prompt *prompt)
{
    /* A byte at a time, because what follows the answer is for the command. */
    char byte = 0;
    const ssize_t got = read(prompt->in, &byte, 1);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return NULL;
    if (got > 0 && byte != '\n' && byte != '\r') {
        if (byte != ' ' && prompt->reply.length < REPLY_MAX)
            buf_putc(&prompt->reply, byte);
        return NULL;
    }
    if (got <= 0) {
        prompt_close(prompt);
        return "deny";
    }
    const char *decision = interpret(buf_text(&prompt->reply));
    buf_truncate(&prompt->reply, 0);
    if (decision)
        release(prompt);
    else
        fd_write_all(prompt->out, prompt->question, strlen(prompt->question));
    return decision;
}

void prompt_close(struct prompt *prompt)
{
    if (prompt->out >= 0)
        fd_write_all(prompt->out, "\n", 1);
    release(prompt);
}
