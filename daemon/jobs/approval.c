/* Asks for approvals, and remembers each "always" by a digest of what was approved. */
#include "daemon/jobs/approval.h"

#include "daemon/core/current-policy.h"
#include "daemon/jobs/describe.h"
#include "src/base/json.h"
#include "src/base/sha256.h"

#include <string.h>

static size_t pending;

/* Fingerprints, as the keys of an object, the oldest first. Each value is a digest of the
 * resolved workspace and directory that the command first ran in, or null until it has run. */
static json_t *remembered;

static void add_texts(struct buf *out, const struct strv *list)
{
    buf_append(out, &list->count, sizeof(list->count));
    for (size_t i = 0; i < list->count; i++)
        buf_append(out, list->items[i], strlen(list->items[i]) + 1);
}

/* The fingerprint covers everything that decides what the command does, so that an answer never
 * applies to another command. Its input cannot be known in advance: only whether it has stdin or a
 * terminal is covered, and the person is shown both. */
static bool take_fingerprint(struct job *job)
{
    const struct request *request = &job->request;
    AUTO_BUF struct buf all = {0};
    rules_key(&job->policy.rules, &all);
    add_texts(&all, &job->policy.remembered);
    add_texts(&all, &job->policy.env);
    add_texts(&all, &request->argv);
    buf_printf(&all, "%d %d %d %s", job->policy.inside, request->stdin_mode != STDIN_CLOSED,
               request->tty.rows > 0, request->script ? request->script : "");
    if (!all.failed)
        sha256_hex(buf_text(&all), all.length, job->fingerprint);
    return !all.failed;
}

bool approval_check(struct job *job, struct error *err)
{
    if (job->policy.gate != GATE_DENY)
        return true;
    job->approval = APPROVAL_DENIED;
    return error_set(err, ERROR_POLICY_DENIED,
                     "with the approval gate on, read_only runs only safe commands, and this one "
                     "is unsafe: %s; use workspace_write, which asks for approval",
                     job->policy.verdict.reason);
}

bool approval_is_needed(struct job *job)
{
    if (job->policy.gate != GATE_ASK)
        return false;
    if (!take_fingerprint(job) || !json_object_get(remembered, job->fingerprint))
        return true;
    job->approval = APPROVAL_REMEMBERED;
    return false;
}

static void remember(const struct job *job)
{
    if (!remembered)
        remembered = json_object();
    if (json_object_size(remembered) >= APPROVALS_REMEMBERED_MAX)
        json_object_del(remembered, json_object_iter_key(json_object_iter(remembered)));
    if (*job->fingerprint)
        json_object_set_new(remembered, job->fingerprint, json_null());
}

bool approval_confirm(struct job *job, const struct facts *facts, struct error *err)
{
    const char *key = job->fingerprint;
    char place[SHA256_HEX_SIZE];
    const bool answered = job->approval == APPROVAL_ALWAYS;
    if (!answered && job->approval != APPROVAL_REMEMBERED)
        return true;
    AUTO_BUF struct buf paths = {0};
    buf_append(&paths, facts->workspace, strlen(facts->workspace) + 1);
    buf_puts(&paths, facts->cwd);
    if (paths.failed)
        return error_no_memory(err);
    sha256_hex(paths.data, paths.length, place);
    const json_t *known = json_object_get(remembered, key);
    if (json_is_null(known))
        return json_object_set_new(remembered, key, json_string(place)) == 0 ||
               error_no_memory(err);
    if (answered || (known && strcmp(json_string_value(known), place) == 0))
        return true;
    json_object_del(remembered, key);
    job->approval = APPROVAL_DENIED;
    return error_set(err, ERROR_POLICY_DENIED,
                     "the approval for this command does not hold in %s, so nothing ran; send "
                     "it again to be asked",
                     facts->cwd);
}

static void stop_waiting(struct job *job)
{
    assert(pending > 0);
    pending--;
    timer_clear(job->timer);
}

void approval_release(struct job *job)
{
    if (job->state == JOB_AWAITING_APPROVAL)
        stop_waiting(job);
    if (job->approval == APPROVAL_ALWAYS &&
        json_is_null(json_object_get(remembered, job->fingerprint)))
        json_object_del(remembered, job->fingerprint);
}

void approval_ask(struct job *job)
{
    job_set_state(job, JOB_AWAITING_APPROVAL);
    job->approval = APPROVAL_PENDING;
    job->expires_at = event_now_ms() + daemon_limits()->approval_timeout_ms;
    pending++;
    timer_set(job->timer, daemon_limits()->approval_timeout_ms);
    job->owner->ops->notify(job->owner, "approval", approval_describe(job));
}

bool approval_answer(struct job *job, enum approval_answer answer, struct error *err)
{
    assert(job->state == JOB_AWAITING_APPROVAL);
    switch (answer) {
    case ANSWER_ONCE:
        job->approval = APPROVAL_ONCE;
        stop_waiting(job);
        return true;
    case ANSWER_ALWAYS:
        job->approval = APPROVAL_ALWAYS;
        remember(job);
        stop_waiting(job);
        return true;
    case ANSWER_DENY:
        break;
    }
    job->approval = APPROVAL_DENIED;
    return error_set(err, ERROR_POLICY_DENIED,
                     "approval was denied, so nothing ran; it was needed because %s",
                     job->policy.verdict.reason);
}

void approval_expire(struct job *job, struct error *err)
{
    job->approval = APPROVAL_EXPIRED;
    error_format(err, ERROR_POLICY_DENIED,
                 "no approval came in time, so nothing ran; send it again, and answer with "
                 "`sbxctl approve`");
}

size_t approval_count(void)
{
    return pending;
}

static json_t *describe_env(const struct strv *entries)
{
    json_t *env = json_object();
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i];
        const size_t length = strcspn(entry, "=");
        AUTO_FREE char *name = strndup(entry, length);
        json_object_set_new(env, name, json_text(entry[length] ? entry + length + 1 : NULL));
    }
    return env;
}

json_t *approval_describe(const struct job *job)
{
    const uint64_t now = event_now_ms();
    json_t *entry = describe_basics(job);
    json_object_update_new(
        entry, json_pack("{s:o, s:o, s:o, s:o, s:s, s:I}", "cwd", json_text(job->policy.rules.cwd),
                         "command", describe_command(&job->request), "env",
                         describe_env(&job->policy.env), "grants", describe_grants(job), "reason",
                         job->policy.verdict.reason, "expires_in_ms",
                         (json_int_t)(job->expires_at > now ? job->expires_at - now : 0)));
    json_object_set_new(entry, "stdin", json_boolean(job->request.stdin_mode != STDIN_CLOSED));
    json_object_set_new(entry, "tty", json_boolean(job->request.tty.rows > 0));
    return entry;
}
