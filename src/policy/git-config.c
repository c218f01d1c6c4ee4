#include "src/policy/git-config.h"

#include "src/base/text.h"

#include <string.h>

#define BLANKS " \t\r"

/* Appends a run of letters, digits and the bytes of `more`, in lower case. */
static void take_word(struct git_config *config, const char *more)
{
    for (char byte; (byte = *config->at); config->at++) {
        const bool letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
        if (!letter && !(byte >= '0' && byte <= '9') && !strchr(more, byte))
            return;
        buf_putc(&config->name, (char)(letter ? byte | 0x20 : byte));
    }
}

/* Reads `[section]` or `[section "subsection"]`. */
static bool take_header(struct git_config *config)
{
    buf_truncate(&config->name, 0);
    config->header = config->at++;
    take_word(config, "-.");
    config->at += strspn(config->at, BLANKS);
    if (*config->at == '"') {
        buf_putc(&config->name, '.');
        for (config->at++; *config->at != '"'; config->at++) {
            config->at += *config->at == '\\';
            if (!*config->at || *config->at == '\n')
                return false;
            buf_putc(&config->name, *config->at);
        }
        config->at++;
    }
    buf_putc(&config->name, '.');
    config->section = config->name.length;
    if (*config->at != ']')
        return false;
    config->header_end = ++config->at;
    return true;
}

/* Reads what follows a backslash in a value. */
static bool take_escape(struct git_config *config)
{
    static const char written[] = "ntb\\\"";
    config->at += text_starts_with(config->at, "\r\n");
    const char *known = *config->at ? strchr(written, *config->at) : NULL;
    if (known)
        buf_putc(&config->value, "\n\t\b\\\""[known - written]);
    else if (*config->at && *config->at != '\n')
        return false;
    config->at += *config->at != '\0';
    return true;
}

static bool take_value(struct git_config *config)
{
    bool quoted = false;
    size_t kept = 0; /* the length without trailing blanks */
    while (*config->at && *config->at != '\n' && (quoted || !strchr("#;", *config->at))) {
        const char byte = *config->at++;
        const bool blank = !quoted && strchr(BLANKS, byte);
        if (byte == '"')
            quoted = !quoted;
        else if (byte == '\\' && !take_escape(config))
            return false;
        else if (byte != '\\' && (!blank || config->value.length > 0))
            buf_putc(&config->value, byte);
        kept = blank ? kept : config->value.length;
    }
    buf_truncate(&config->value, kept);
    return !quoted;
}

static bool take_setting(struct git_config *config)
{
    config->start = config->at;
    buf_truncate(&config->name, config->section);
    buf_truncate(&config->value, 0);
    take_word(config, "-");
    config->at += strspn(config->at, BLANKS);
    if (config->name.length == config->section)
        return false;
    if (*config->at == '=') {
        config->at++;
        return take_value(config);
    }
    buf_puts(&config->value, "true");
    return !*config->at || *config->at == '\n';
}

bool git_config_next(struct git_config *config)
{
    if (!config->name.data && text_starts_with(config->at, "\xef\xbb\xbf"))
        config->at += 3;
    while (!config->malformed && *(config->at += strspn(config->at, BLANKS "\n"))) {
        if (strchr("#;", *config->at))
            config->at += strcspn(config->at, "\n");
        else if (*config->at == '[')
            config->malformed = !take_header(config);
        else if (take_setting(config))
            return !config->name.failed && !config->value.failed;
        else
            config->malformed = true;
    }
    return false;
}

void git_config_get(const char *text, const char *name, struct buf *value)
{
    AUTO_GIT_CONFIG struct git_config config = {.at = text};
    while (git_config_next(&config)) {
        if (strcmp(config.name.data, name) == 0) {
            buf_truncate(value, 0);
            buf_puts(value, buf_text(&config.value));
        }
    }
}

void git_config_free(struct git_config *config)
{
    buf_free(&config->name);
    buf_free(&config->value);
}

void git_parse_line(const char *text, struct buf *path)
{
    size_t length = strlen(text);
    while (length > 0 && strchr("\r\n", text[length - 1]))
        length--;
    buf_append(path, text, length);
}

void git_parse_gitdir_file(const char *text, struct buf *path)
{
    static const char prefix[] = "gitdir: ";
    if (text_starts_with(text, prefix))
        git_parse_line(text + strlen(prefix), path);
}

void git_parse_core_worktree(const char *text, struct buf *path)
{
    git_config_get(text, "core.worktree", path);
}
