/* sbxctl log: filters and follows the audit log. */
#include "client/ctl/audit-reader.h"
#include "client/ctl/ctl.h"
#include "client/ctl/record.h"
#include "client/ctl/system.h"
#include "client/ctl/verbs.h"
#include "src/base/path.h"
#include "src/os/dirs.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define USAGE(err, ...) error_set(err, ERROR_INVALID_PARAMS, __VA_ARGS__)
#define PRINT_SIZE (64 * KIB)
#define ALL_LINES UINT64_MAX

enum { FOLLOW_MS = 100, FOLLOW_LINES = 10 };

struct listing {
    struct record_filter filter;
    char since[40];
    char *workspace, *path;
    bool as_json;
    uint64_t last;    /* how many of the records so far to show */
    struct strv kept; /* those records; once it is full, a ring that starts at `oldest` */
    size_t oldest;
    json_t *running;
    struct buf out;
};

static void listing_free(struct listing *listing)
{
    free(listing->workspace);
    free(listing->path);
    strv_free(&listing->kept);
    json_decref(listing->running);
    buf_free(&listing->out);
}

/* Whether `text` is a date, or a date and the start of a time. */
static bool is_time(const char *text, size_t length)
{
    static const char shape[] = "0000-00-00T00:00:00.000";
    if (length < strlen("0000-00-00") || length > strlen(shape) || shape[length - 1] != '0' ||
        shape[length] == '0')
        return false;
    for (size_t i = 0; i < length; i++)
        if (shape[i] == '0' ? text[i] < '0' || text[i] > '9'
                            : text[i] != shape[i] && !(shape[i] == 'T' && text[i] == ' '))
            return false;
    return true;
}

static bool read_since(const struct args *args, struct listing *listing, struct error *err)
{
    const char *text = args_value(args, "since");
    if (!text)
        return true;
    listing->filter.since = listing->since;
    const size_t length = strlen(text) - (*text && text[strlen(text) - 1] == 'Z');
    if (is_time(text, length)) {
        for (size_t i = 0; i < length; i++)
            listing->since[i] = (char)(text[i] == ' ' ? 'T' : text[i]);
        return true;
    }
    uint64_t ms = 0;
    if (!args_duration(args, "since", &ms, err))
        return USAGE(err,
                     "--since needs a duration such as 2h, or a UTC time such as 2025-03-01 or "
                     "2025-03-01T14:30, not '%s'",
                     text);
    const time_t now = time(NULL);
    const time_t then = ms / 1000 < (uint64_t)now ? now - (time_t)(ms / 1000) : 0;
    struct tm parts;
    strftime(listing->since, sizeof(listing->since), "%Y-%m-%dT%H:%M:%S", gmtime_r(&then, &parts));
    return true;
}

/* Records hold the workspace's resolved path. The workspace itself may no longer exist. */
static bool read_workspace(const struct args *args, struct listing *listing, struct error *err)
{
    const char *given = args_value(args, "workspace");
    if (!given)
        return true;
    listing->workspace = realpath(given, NULL);
    if (!listing->workspace && *given) {
        AUTO_FREE char *absolute = dirs_absolute(given);
        listing->workspace = absolute ? path_fold(absolute) : NULL;
    }
    listing->filter.workspace = listing->workspace;
    return listing->workspace || USAGE(err, "cannot find --workspace '%s'", given);
}

/* Asks a running daemon for the log's path first: a service may use another state directory than
 * this shell. */
static bool find_log(const struct args *args, struct listing *listing, struct error *err)
{
    const char *given = args_value(args, "file");
    if (given && access(given, R_OK) != 0)
        return USAGE(err, "cannot read --file '%s': %s", given, strerror(errno));
    AUTO_JSON json_t *status = given ? NULL : ctl_peek(args_value(args, "socket"), "status", NULL);
    const char *known = given ? given : ctl_text(json_object_get(status, "audit"), "path");
    AUTO_FREE char *state = *known ? NULL : dirs_state();
    listing->path = *known ? strdup(known) : state ? path_join(state, "audit.jsonl") : NULL;
    return listing->path ||
           error_set(err, ERROR_EXECUTION, "cannot find the state directory; set HOME");
}

static bool configure(const struct args *args, struct listing *listing, struct error *err)
{
    listing->filter = (struct record_filter){
        .job = args_value(args, "job"),
        .event = args_value(args, "event"),
        .mode = args_value(args, "mode"),
        .command = args_value(args, "grep"),
        .denied = args_has(args, "denied"),
        .failed = args_has(args, "failed"),
    };
    listing->as_json = args_has(args, "json");
    listing->last = args_has(args, "follow") && !args_has(args, "since") ? FOLLOW_LINES : ALL_LINES;
    listing->running = json_object();
    return args_choice(args, "event", "start|end|refused|denial|allow|revoke", err) &&
           args_choice(args, "mode", ARGS_MODES, err) &&
           args_count(args, "lines", &listing->last, err) && read_since(args, listing, err) &&
           read_workspace(args, listing, err) && find_log(args, listing, err);
}

static void keep(struct listing *listing, char *text)
{
    if (listing->kept.count < listing->last || !text) {
        strv_adopt(&listing->kept, text);
        return;
    }
    free(listing->kept.items[listing->oldest]);
    listing->kept.items[listing->oldest] = text;
    listing->oldest = (listing->oldest + 1) % listing->kept.count;
}

static void add_line(struct listing *listing, const char *line, size_t length)
{
    AUTO_JSON json_t *record = json_loadb(line, length, 0, NULL);
    if (!json_is_object(record))
        return;
    record_add_command(record, listing->running);
    if (listing->last == 0 || listing->kept.failed || !record_matches(record, &listing->filter))
        return;
    struct buf text = {0};
    struct buf *out = listing->last == ALL_LINES ? &listing->out : &text;
    if (listing->as_json) {
        buf_append(out, line, length);
        buf_putc(out, '\n');
    } else {
        record_show(out, record);
    }
    if (out == &text)
        keep(listing, buf_take(&text));
}

static int flush(struct listing *listing)
{
    const int status = ctl_print(&listing->out);
    buf_truncate(&listing->out, 0);
    return status;
}

/* From here on, every record is shown as it comes. */
static int catch_up(struct listing *listing)
{
    const struct strv *kept = &listing->kept;
    for (size_t i = 0; i < kept->count; i++)
        buf_puts(&listing->out, kept->items[(listing->oldest + i) % kept->count]);
    listing->out.failed |= kept->failed;
    strv_free(&listing->kept);
    listing->last = ALL_LINES;
    return flush(listing);
}

/* False once nothing reads stdout. */
static bool wait_for_more(void)
{
    struct pollfd reader = {.fd = STDOUT_FILENO};
    system_poll(&reader, 1, FOLLOW_MS);
    return !(reader.revents & (POLLERR | POLLHUP));
}

static int run(const struct args *args)
{
    CLEANUP(listing_free) struct listing listing = {0};
    struct error err;
    if (!configure(args, &listing, &err))
        return ctl_refuse(args, &err);
    CLEANUP(audit_reader_free) struct audit_reader reader = {.path = listing.path};
    for (int status = EXIT_SUCCESS;;) {
        const char *line = NULL;
        size_t length = 0;
        const enum audit_reader_status found = audit_reader_next(&reader, &line, &length, &err);
        if (found == AUDIT_READER_LINE)
            add_line(&listing, line, length);
        if (found != AUDIT_READER_LINE)
            status = catch_up(&listing);
        else if (listing.out.length >= PRINT_SIZE)
            status = flush(&listing);
        if (found == AUDIT_READER_FAILED)
            return ctl_refuse(args, &err);
        if (status != EXIT_SUCCESS ||
            (found == AUDIT_READER_CAUGHT_UP && !(args_has(args, "follow") && wait_for_more())))
            return status;
    }
}

static const struct flag flags[] = {
    {"follow", 'f', NULL, "keep showing new records"},
    {"lines", 'n', "COUNT", "only the last COUNT records (default: all; with -f, 10)"},
    {"since", 0, "TIME", "from a UTC time such as 2025-03-01T14:30, or from 2h ago"},
    {"workspace", 0, "DIR", "only workspaces at or under DIR"},
    {"mode", 'm', "MODE", "only this mode"},
    {"job", 0, "JOB", "only this job"},
    {"event", 0, "start|end|refused|denial|allow|revoke", "only this kind of record"},
    {"grep", 0, "TEXT", "only commands that contain TEXT"},
    {"denied", 0, NULL, "only refused commands, and records with denials"},
    {"failed", 0, NULL, "only commands that were refused or did not exit with 0"},
    {"file", 0, "FILE", "read this log in place of the daemon's"},
    {"json", 0, NULL, "print the records as they are stored, one a line"},
    {0},
};

const struct verb verb_log = {
    .name = "log",
    .summary = "Show the audit log",
    .details =
        "Reads the rotated files too, and needs no daemon. A record is shown when it passes\n"
        "every filter.\n",
    .flags = {flags, ctl_socket_flags},
    .run = run,
};
