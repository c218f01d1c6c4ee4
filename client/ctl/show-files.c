/* Formats changed files, checkpoints and patches for people. */
#include "client/ctl/show-files.h"

#include "client/ctl/ctl.h"
#include "client/ctl/show.h"
#include "client/ctl/style.h"

#include <string.h>
#include <time.h>

enum { BRIEF_NAMES = 5, LABEL_WIDTH = 10, NAME_WIDTH_MAX = 60, COUNTS_WIDTH = 12 };

static const struct change {
    const char *name, *count;
    char sign;
    enum style style;
} changes[] = {
    {"added", "added_count", '+', STYLE_GREEN},
    {"modified", "modified_count", '~', STYLE_YELLOW},
    {"removed", "removed_count", '-', STYLE_RED},
};

static long long number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *array, size_t index)
{
    const char *text = json_string_value(json_array_get(array, index));
    return text ? text : "";
}

/* Appends `text` in a style, and pads it to `width`, with one space at least. */
static void put_column(struct buf *out, bool colour, enum style style, const char *text,
                       size_t width)
{
    style_put(out, colour, style, text);
    buf_printf(out, "%*s", strlen(text) < width ? (int)(width - strlen(text)) : 1, "");
}

void show_reason(struct buf *out, const char *reason)
{
    static const struct {
        const char *reason, *words;
    } reasons[] = {
        {"too_large", "too large"},    {"secret", "a masked file"},
        {"time", "not saved in time"}, {"space", "no space to save it"},
        {"special", "a special file"}, {"repository", "part of the repository"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (strcmp(reason, reasons[i].reason) == 0) {
            buf_puts(out, reasons[i].words);
            return;
        }
    text_escape(out, reason);
}

/* A path, or an item of `unsaved`. */
static void put_item(struct buf *out, const json_t *item)
{
    show_word(out, json_is_string(item) ? json_string_value(item) : ctl_text(item, "path"));
    if (*ctl_text(item, "reason")) {
        buf_puts(out, " (");
        show_reason(out, ctl_text(item, "reason"));
        buf_putc(out, ')');
    }
}

static void put_first_items(struct buf *out, const json_t *items, long long total)
{
    const size_t shown = min_size(json_array_size(items), BRIEF_NAMES);
    for (size_t i = 0; i < shown; i++) {
        buf_puts(out, i > 0 ? ", " : "");
        put_item(out, json_array_get(items, i));
    }
    if (total > (long long)shown)
        buf_printf(out, " and %lld more", total - (long long)shown);
}

void show_files_briefly(struct buf *out, const json_t *files)
{
    const size_t start = out->length;
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        const long long total = number(files, changes[i].count);
        if (total == 0)
            continue;
        buf_printf(out, "%s%s ", out->length > start ? "; " : "", changes[i].name);
        put_first_items(out, json_object_get(files, changes[i].name), total);
    }
}

void show_unsaved_briefly(struct buf *out, const json_t *files)
{
    put_first_items(out, json_object_get(files, "unsaved"), number(files, "unsaved_count"));
}

/* A line for each item of the list that `kind` names, and one for those that were cut from it. */
static void put_lines(struct buf *out, const json_t *files, const struct change *kind, bool colour)
{
    const json_t *items = json_object_get(files, kind->name);
    for (size_t i = 0; i < json_array_size(items); i++) {
        put_column(out, colour, kind->style, kind->name, LABEL_WIDTH);
        put_item(out, json_array_get(items, i));
        buf_putc(out, '\n');
    }
    const long long more = number(files, kind->count) - (long long)json_array_size(items);
    if (more > 0) {
        put_column(out, colour, kind->style, kind->name, LABEL_WIDTH);
        buf_printf(out, "... and %lld more\n", more);
    }
}

static void put_kept(struct buf *out, const json_t *kept, bool colour)
{
    put_column(out, colour, STYLE_CYAN, "kept", LABEL_WIDTH);
    show_word(out, ctl_text(kept, "path"));
    if (*ctl_text(kept, "moved_to")) {
        buf_puts(out, " as ");
        show_word(out, ctl_text(kept, "moved_to"));
    }
    buf_putc(out, '\n');
}

void show_restored(struct buf *out, const json_t *result, const char *verb, bool colour)
{
    static const struct change unsaved = {"unsaved", "unsaved_count", '!', STYLE_BOLD};
    const json_t *files = json_object_get(result, "files");
    const json_t *kept = json_object_get(result, "kept");
    const json_t *reverted = json_object_get(result, "reverted");
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        put_lines(out, files, &changes[i], colour);
    for (size_t i = 0; i < json_array_size(kept); i++)
        put_kept(out, json_array_get(kept, i), colour);
    put_lines(out, files, &unsaved, colour);

    buf_puts(out, verb);
    for (size_t i = 0; i < json_array_size(reverted); i++) {
        buf_puts(out, i > 0 ? ", " : " ");
        show_word(out, text_at(reverted, i));
    }
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        buf_printf(out, "%s %lld %s", i > 0 ? "," : ":", number(files, changes[i].count),
                   changes[i].name);
    if (number(files, unsaved.count) > 0)
        buf_printf(out, "; %lld unsaved, which cannot be brought back",
                   number(files, unsaved.count));
    buf_puts(out, ".\n");
}

static void put_time(struct buf *out, time_t when)
{
    char text[32] = "";
    struct tm parts;
    if (localtime_r(&when, &parts))
        strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S", &parts);
    buf_printf(out, "%-19s  ", text);
}

static void put_counts(struct buf *out, const json_t *checkpoint, bool colour)
{
    size_t used = 0;
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        AUTO_BUF struct buf count = {0};
        if (number(checkpoint, changes[i].name) > 0)
            buf_printf(&count, "%c%lld ", changes[i].sign, number(checkpoint, changes[i].name));
        style_put(out, colour, changes[i].style, buf_text(&count));
        used += count.length;
    }
    buf_printf(out, "%*s", used < COUNTS_WIDTH ? (int)(COUNTS_WIDTH - used) : 1, "");
}

/* What sbx says of a checkpoint has a column of its own, so that no command can imitate it. */
static void put_notes(struct buf *out, const json_t *checkpoint)
{
    static const char *const flags[] = {"undone", "overlapped"};
    if (strcmp(ctl_text(checkpoint, "kind"), "command") != 0)
        text_escape(out, ctl_text(checkpoint, "kind"));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (json_is_true(json_object_get(checkpoint, flags[i])))
            buf_printf(out, "%s%s", out->length ? ", " : "", flags[i]);
    if (number(checkpoint, "unsaved") > 0)
        buf_printf(out, "%s%lld unsaved", out->length ? ", " : "", number(checkpoint, "unsaved"));
}

static size_t widen(size_t width, size_t length)
{
    return length + 2 > width ? length + 2 : width;
}

void show_history(struct buf *out, const json_t *checkpoints, bool colour)
{
    size_t id_width = widen(0, strlen("ID"));
    size_t notes_width = widen(0, strlen("NOTES"));
    size_t index = 0;
    const json_t *checkpoint = NULL;
    json_array_foreach (checkpoints, index, checkpoint) {
        AUTO_BUF struct buf notes = {0};
        put_notes(&notes, checkpoint);
        id_width = widen(id_width, strlen(ctl_text(checkpoint, "id")));
        notes_width = widen(notes_width, notes.length);
    }
    buf_printf(out, "%-*s%-21s%-*s%-*sCOMMAND\n", (int)id_width, "ID", "TIME", COUNTS_WIDTH,
               "FILES", (int)notes_width, "NOTES");
    json_array_foreach (checkpoints, index, checkpoint) {
        AUTO_BUF struct buf id = {0};
        AUTO_BUF struct buf notes = {0};
        text_escape(&id, ctl_text(checkpoint, "id"));
        put_notes(&notes, checkpoint);
        put_column(out, colour, STYLE_BOLD, buf_text(&id), id_width);
        put_time(out, (time_t)number(checkpoint, "time"));
        put_counts(out, checkpoint, colour);
        put_column(out, colour, STYLE_CYAN, buf_text(&notes), notes_width);
        text_escape(out, ctl_text(checkpoint, "command"));
        buf_putc(out, '\n');
        out->failed |= id.failed || notes.failed;
    }
}

static void put_line_counts(struct buf *out, long long insertions, long long deletions, bool colour)
{
    AUTO_BUF struct buf count = {0};
    buf_printf(&count, "+%lld", insertions);
    put_column(out, colour, STYLE_GREEN, buf_text(&count), 0);
    buf_truncate(&count, 0);
    buf_printf(&count, "-%lld", deletions);
    style_put(out, colour, STYLE_RED, buf_text(&count));
}

static void put_stat_line(struct buf *out, const json_t *file, size_t width, bool colour)
{
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (strcmp(ctl_text(file, "change"), changes[i].name) == 0)
            put_column(out, colour, changes[i].style, changes[i].name, LABEL_WIDTH);
    const size_t start = out->length;
    show_word(out, ctl_text(file, "path"));
    show_pad(out, start, width);
    if (*ctl_text(file, "omitted"))
        show_reason(out, ctl_text(file, "omitted"));
    else if (json_is_true(json_object_get(file, "binary")))
        buf_puts(out, "binary");
    else
        put_line_counts(out, number(file, "insertions"), number(file, "deletions"), colour);
    buf_putc(out, '\n');
}

void show_stat(struct buf *out, const json_t *files, bool colour)
{
    size_t width = 0;
    long long insertions = 0;
    long long deletions = 0;
    size_t index = 0;
    const json_t *file = NULL;
    json_array_foreach (files, index, file) {
        width = widen(width, min_size(strlen(ctl_text(file, "path")), NAME_WIDTH_MAX));
        insertions += number(file, "insertions");
        deletions += number(file, "deletions");
    }
    json_array_foreach (files, index, file)
        put_stat_line(out, file, width, colour);
    const size_t count = json_array_size(files);
    buf_printf(out, "%zu file%s changed, ", count, count == 1 ? "" : "s");
    put_line_counts(out, insertions, deletions, colour);
    buf_putc(out, '\n');
}

/* text_escape for a line that may hold tabs, which stay, and NULs. */
static void escape_line(struct buf *out, const char *line, size_t length)
{
    AUTO_BUF struct buf part = {0};
    for (size_t start = 0, at = 0; at <= length; at++) {
        if (at < length && line[at] != '\t' && line[at] != '\0')
            continue;
        buf_truncate(&part, 0);
        buf_append(&part, line + start, at - start);
        text_escape(out, buf_text(&part));
        if (at < length)
            buf_puts(out, line[at] ? "\t" : "\\x00");
        start = at + 1;
    }
    out->failed |= part.failed;
}

/* Within a hunk, "--- a" is a removed line and not a header. */
static enum style line_style(const char *line, bool *in_hunk)
{
    if (text_starts_with(line, "@@ ")) {
        *in_hunk = true;
        return STYLE_CYAN;
    }
    if (text_starts_with(line, "diff "))
        *in_hunk = false;
    if (!*in_hunk)
        return STYLE_BOLD;
    return line[0] == '+' ? STYLE_GREEN : line[0] == '-' ? STYLE_RED : STYLE_PLAIN;
}

void show_patch(struct buf *out, const struct buf *patch, bool *in_hunk, bool colour)
{
    AUTO_BUF struct buf escaped = {0};
    for (size_t at = 0; at < patch->length;) {
        const char *line = patch->data + at;
        const char *end = memchr(line, '\n', patch->length - at);
        const size_t length = end ? (size_t)(end - line) : patch->length - at;
        buf_truncate(&escaped, 0);
        escape_line(&escaped, line, length);
        style_put(out, colour, line_style(buf_text(&escaped), in_hunk), buf_text(&escaped));
        buf_puts(out, end ? "\n" : "");
        at += length + 1;
    }
    out->failed |= escaped.failed || patch->failed;
}
