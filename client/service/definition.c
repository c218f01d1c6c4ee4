/* Fills in the templates of the systemd units and the launchd plist. */
#include "client/service/definition.h"

#include "client/service/templates.h"
#include "src/base/text.h"

#include <string.h>

static bool check_text(const char *text, struct error *err)
{
    const size_t length = strlen(text);
    for (size_t at = 0; at < length;) {
        uint32_t character;
        const size_t used = text_decode(text + at, length - at, &character);
        if (used == 0 || character < ' ' || character == 0x7f) {
            AUTO_BUF struct buf shown = {0};
            text_escape(&shown, text);
            return error_set(err, ERROR_INVALID_PARAMS,
                             "a service file cannot hold control characters or invalid UTF-8; "
                             "use another path than %s",
                             buf_text(&shown));
        }
        at += used;
    }
    return true;
}

bool definition_check(const struct definition *definition, struct error *err)
{
    if (!check_text(definition->program, err) || !check_text(definition->socket, err) ||
        !check_text(definition->log, err))
        return false;
    for (size_t i = 0; i < definition->environment.count; i++)
        if (!check_text(definition->environment.items[i], err))
            return false;
    /* ListenStream takes no quotes: these would be trimmed, or join the next line. */
    if (strchr(" \\", definition->socket[strlen(definition->socket) - 1]))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "a service's socket path cannot end in a space or a backslash; choose "
                         "another with --socket or SBX_SOCKET");
    return true;
}

enum field { FIELD_COMMAND, FIELD_PROGRAM, FIELD_LISTEN, FIELD_LOG, FIELD_ENVIRONMENT, FIELDS };

/* Fills in a template in one pass, so that a value is never taken for a field. Frees `values`. */
static void expand(const char *pattern, struct buf values[FIELDS], struct buf *out)
{
    static const char *const names[FIELDS] = {"@COMMAND@", "@PROGRAM@", "@LISTEN@", "@LOG@",
                                              "@ENVIRONMENT@"};
    while (*pattern) {
        size_t field = 0;
        while (field < FIELDS && !text_starts_with(pattern, names[field]))
            field++;
        if (field == FIELDS) {
            buf_putc(out, *pattern++);
        } else {
            buf_puts(out, buf_text(&values[field]));
            pattern += strlen(names[field]);
        }
    }
    for (size_t field = 0; field < FIELDS; field++) {
        out->failed |= values[field].failed;
        buf_free(&values[field]);
    }
}

/* Appends `text` with each character that is in `special` written twice. */
static void put_doubling(struct buf *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            buf_putc(out, *text);
        buf_putc(out, *text);
    }
}

/* One quoted word of a unit. `expanded` holds the characters that systemd expands there. */
static void put_word(struct buf *out, const char *text, const char *expanded)
{
    buf_puts(out, out->length ? " \"" : "\"");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buf_putc(out, '\\');
        put_doubling(out, (const char[]){*text, '\0'}, expanded);
    }
    buf_putc(out, '"');
}

void definition_socket_unit(const struct definition *definition, struct buf *out)
{
    struct buf values[FIELDS] = {0};
    put_doubling(&values[FIELD_LISTEN], definition->socket, "%");
    expand(TEMPLATE_SOCKET, values, out);
}

void definition_service_unit(const struct definition *definition, struct buf *out)
{
    struct buf values[FIELDS] = {0};
    struct buf *command = &values[FIELD_COMMAND];
    /* systemd takes these characters in an argument, but not in a program's name. */
    if (strpbrk(definition->program, "\"'\\$*?["))
        buf_puts(command, "/bin/sh -c 'exec \"$$0\" \"$$@\"'");
    put_word(command, definition->program, "%$");
    buf_puts(command, " --socket");
    put_word(command, definition->socket, "%$");
    for (size_t i = 0; i < definition->environment.count; i++)
        put_word(&values[FIELD_ENVIRONMENT], definition->environment.items[i], "%");
    expand(TEMPLATE_SERVICE, values, out);
}

static void put_xml(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>", *text))
            buf_printf(out, "&#%d;", *text);
        else
            buf_putc(out, *text);
    }
}

void definition_plist(const struct definition *definition, struct buf *out)
{
    struct buf values[FIELDS] = {0};
    put_xml(&values[FIELD_PROGRAM], definition->program);
    put_xml(&values[FIELD_LISTEN], definition->socket);
    put_xml(&values[FIELD_LOG], definition->log);
    for (size_t i = 0; i < definition->environment.count; i++) {
        const char *entry = definition->environment.items[i];
        const size_t name = strcspn(entry, "=");
        buf_printf(&values[FIELD_ENVIRONMENT], "<key>%.*s</key><string>", (int)name, entry);
        put_xml(&values[FIELD_ENVIRONMENT], entry + name + 1);
        buf_puts(&values[FIELD_ENVIRONMENT], "</string>");
    }
    expand(TEMPLATE_PLIST, values, out);
}
