#include "client/ctl/diagnosis.h"

#include "client/ctl/ctl.h"
#include "client/ctl/hints.h"
#include "src/policy/symptoms.h"

#include <signal.h>
#include <string.h>

enum { EXIT_SIGNAL_BASE = 128 };

/* Leaves out NULs, and the sequences that colour text. */
static void add_plain(struct buf *out, const char *data, size_t length)
{
    for (size_t at = 0; at < length; at++) {
        const size_t start = at;
        while (at < length && data[at] != '\0' && data[at] != '\033')
            at++;
        buf_append(out, data + start, at - start);
        if (at + 1 < length && data[at] == '\033' && data[at + 1] == '[')
            for (at += 2; at < length && data[at] >= ' ' && data[at] < '@';)
                at++;
    }
}

static void add_stream(struct buf *out, const struct capture *stream)
{
    const size_t kept = stream->head.length + stream->tail.length;
    const size_t head = min_size(stream->head.length, DIAGNOSIS_KEPT / 2);
    const size_t tail = min_size(stream->tail.length, DIAGNOSIS_KEPT / 2);
    /* A large capture has the end of a short stream in its head. */
    const size_t more =
        kept == stream->total ? min_size(stream->head.length - head, DIAGNOSIS_KEPT / 2 - tail) : 0;
    add_plain(out, buf_text(&stream->head), head);
    if (head + more + tail < stream->total)
        buf_putc(out, '\n');
    add_plain(out, buf_text(&stream->head) + stream->head.length - more, more);
    add_plain(out, buf_text(&stream->tail) + stream->tail.length - tail, tail);
    buf_putc(out, '\n');
}

static bool has_crashed(const json_t *result)
{
    return json_integer_value(json_object_get(result, "signal")) == SIGSEGV ||
           json_integer_value(json_object_get(result, "exit_code")) == EXIT_SIGNAL_BASE + SIGSEGV;
}

/* A diagnosis costs a survey. A masked read needs none, and happens in every run of some builds. */
static bool has_denial_to_judge(const json_t *result, enum diagnosis_scope scope)
{
    const json_t *denials = json_object_get(result, "denials");
    if (!hints_succeeded(result) || scope == DIAGNOSE_ALL)
        return json_array_size(denials) > 0;
    for (size_t i = 0; scope == DIAGNOSE_ANY_END && i < json_array_size(denials); i++)
        if (strcmp(ctl_text(json_array_get(denials, i), "rule"), "env_file") != 0 ||
            strcmp(ctl_text(json_array_get(denials, i), "kind"), "read") != 0)
            return true;
    return false;
}

json_t *diagnosis_params(const json_t *exec, const json_t *result, const struct capture streams[2],
                         enum diagnosis_scope scope)
{
    if (strcmp(ctl_text(result, "mode"), "danger_full_access") == 0)
        return NULL;
    AUTO_BUF struct buf output = {0};
    CLEANUP(symptoms_free) struct symptoms symptoms = {0};
    add_stream(&output, &streams[STREAM_STDERR]);
    add_stream(&output, &streams[STREAM_STDOUT]);
    symptoms_find(buf_text(&output), !hints_succeeded(result), &symptoms);
    json_t *denials = json_object_get(result, "denials");
    if (symptoms.count == 0 && !has_denial_to_judge(result, scope) && !has_crashed(result))
        return NULL;
    return json_pack("{s:o, s:{s:O, s:O?, s:O?}, s:o, s:b}", "exec", json_deep_copy(exec), "result",
                     "denials", denials, "exit_code", json_object_get(result, "exit_code"),
                     "signal", json_object_get(result, "signal"), "output",
                     json_text(buf_text(&output)), "all", scope == DIAGNOSE_ALL);
}

json_t *diagnosis_apply(json_t *result, json_t *diagnosis)
{
    json_t *merged = diagnosis ? json_copy(result) : NULL;
    if (merged && json_object_update(merged, diagnosis) == 0)
        return merged;
    json_decref(merged);
    return json_incref(result);
}
