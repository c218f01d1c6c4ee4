/* Turns bindings into values and stand-ins. */
#include "daemon/jobs/secrets.h"

#include "daemon/core/current-policy.h"
#include "daemon/jobs/secret-source.h"
#include "src/base/json.h"
#include "src/base/sha256.h"
#include "src/policy/bindings.h"
#include "src/policy/environment.h"

#include <string.h>
#include <uv.h>

/* For `plan`, which reads no file and runs no command. */
#define SAMPLE_STAND_IN "STAND-IN"

struct secrets_task {
    struct work work;
    struct secrets_waiter *waiter; /* NULL once abandoned */
    json_t *bindings;              /* its own copy; the worker adds each `value` */
    struct rules rules;
    bool runs_command;
    struct link in_queue;
    atomic_bool cancelled;
    bool ok;
    struct error err;
};

/* Tasks that run a command take turns, so that slow ones leave threads for everything else. Each
 * that waits belongs to a job or an open sandbox, whose limits bound the queue. */
static struct link queue;
static size_t running;

static void start_queued(void)
{
    for (; running < SECRETS_COMMANDS_MAX && !list_empty(&queue); running++)
        worker_submit(&CONTAINER_OF(list_pop(&queue), struct secrets_task, in_queue)->work);
}

/* Follows from the name and a number that is drawn once for each daemon, so it tells nothing of the
 * value but its length. It stays the same from one command to the next, and so still works if a
 * tool has saved it. */
static json_t *make_stand_in(const char *name, size_t length)
{
    static unsigned char seed[32];
    static bool seeded;
    if (!seeded && !(seeded = uv_random(NULL, NULL, seed, sizeof(seed), 0, NULL) == 0))
        return NULL;
    AUTO_BUF struct buf text = {0};
    while (text.length < length && !text.failed) {
        AUTO_BUF struct buf input = {0};
        char hash[SHA256_HEX_SIZE];
        buf_append(&input, seed, sizeof(seed));
        buf_printf(&input, "%zu %zu %s", text.length, length, name);
        sha256_hex(buf_text(&input), input.length, hash);
        buf_puts(&text, hash);
        text.failed |= input.failed;
    }
    return text.failed ? NULL : json_stringn(text.data, length);
}

static bool add_secret(json_t *secrets, const char *name, const char *value, const json_t *binding)
{
    return json_array_append_new(secrets,
                                 json_pack("{s:s, s:o, s:s, s:O, s:O}", "name", name, "stand_in",
                                           make_stand_in(name, strlen(value)), "value", value,
                                           "hosts", json_object_get(binding, "hosts"), "headers",
                                           json_object_get(binding, "headers"))) == 0;
}

json_t *secrets_at_hand(const struct request *request)
{
    AUTO_JSON json_t *bindings = bindings_select(current_policy(), request);
    json_t *secrets = bindings ? json_array() : NULL;
    const char *name = NULL;
    const json_t *binding = NULL;
    json_object_foreach (bindings, name, binding) {
        const char *value = secret_source_at_hand(binding);
        if (value && !bindings_value_fault(value, strlen(value)))
            add_secret(secrets, name, value, binding);
    }
    return secrets;
}

static void read_sources(struct work *work)
{
    struct secrets_task *task = CONTAINER_OF(work, struct secrets_task, work);
    const char *name = NULL;
    json_t *binding = NULL;
    json_object_foreach (task->bindings, name, binding) {
        AUTO_BUF struct buf value = {0};
        if (task->cancelled ||
            !secret_source_read(name, binding, &task->rules, &task->cancelled, &value, &task->err))
            return;
        if (json_object_set_new(binding, "value", json_string(buf_text(&value))) != 0) {
            error_no_memory(&task->err);
            return;
        }
    }
    task->ok = true;
}

static void free_task(struct secrets_task *task)
{
    json_decref(task->bindings);
    rules_free(&task->rules);
    free(task);
}

static void deliver(struct work *work)
{
    struct secrets_task *task = CONTAINER_OF(work, struct secrets_task, work);
    AUTO_JSON json_t *secrets = json_array();
    const char *name = NULL;
    const json_t *binding = NULL;
    json_object_foreach (task->bindings, name, binding)
        task->ok =
            task->ok && (add_secret(secrets, name, secret_source_at_hand(binding), binding) ||
                         error_no_memory(&task->err));
    if (task->waiter) {
        task->waiter->task = NULL;
        task->waiter->done(task->waiter, secrets, task->ok ? NULL : &task->err);
    }
    running -= task->runs_command;
    free_task(task);
    start_queued();
}

bool secrets_fetch(const struct request *request, const struct rules *rules,
                   struct secrets_waiter *waiter)
{
    AUTO_JSON json_t *bindings = bindings_select(current_policy(), request);
    struct secrets_task *task = calloc(1, sizeof(*task));
    if (!task)
        return false;
    if (!(task->bindings = json_deep_copy(bindings)) || !rules_copy(&task->rules, rules)) {
        free_task(task);
        return false;
    }
    task->work = (struct work){.run = read_sources, .done = deliver};
    const char *name = NULL;
    const json_t *binding = NULL;
    json_object_foreach (bindings, name, binding)
        task->runs_command |= json_object_get(binding, "command") != NULL;
    task->waiter = waiter;
    waiter->task = task;
    if (task->runs_command)
        list_append(&queue, &task->in_queue);
    else
        worker_submit(&task->work);
    start_queued();
    return true;
}

void secrets_abandon(struct secrets_waiter *waiter)
{
    struct secrets_task *task = waiter->task;
    if (!task)
        return;
    waiter->task = NULL;
    task->waiter = NULL;
    task->cancelled = true;
    if (list_linked(&task->in_queue)) {
        list_remove(&task->in_queue);
        free_task(task);
    }
}

static const char *text_of(const json_t *secret, const char *key)
{
    return json_string_value(json_object_get(secret, key));
}

static void conceal(const json_t *secrets, char *text)
{
    size_t index = 0;
    const json_t *secret = NULL;
    json_array_foreach (secrets, index, secret) {
        const char *value = text_of(secret, "value");
        const size_t length = strlen(value);
        for (char *at = text; (at = strstr(at, value)); at += length)
            memcpy(at, text_of(secret, "stand_in"), length);
    }
}

void secrets_conceal(const json_t *secrets, struct strv *texts)
{
    for (size_t i = 0; secrets && i < texts->count; i++)
        conceal(secrets, texts->items[i]);
}

void secrets_conceal_request(const json_t *secrets, struct request *request)
{
    if (request->script)
        conceal(secrets, request->script);
    secrets_conceal(secrets, &request->argv);
    secrets_conceal(secrets, &request->env);
}

static const char *find_stand_in(const json_t *secrets, const char *name)
{
    size_t index = 0;
    const json_t *secret = NULL;
    json_array_foreach (secrets, index, secret)
        if (strcmp(text_of(secret, "name"), name) == 0)
            return text_of(secret, "stand_in");
    return SAMPLE_STAND_IN;
}

void secrets_environment(const json_t *secrets, const struct rules *rules, struct strv *env)
{
    secrets_conceal(secrets, env);
    for (size_t i = 0; i < rules->secrets.count; i++) {
        AUTO_BUF struct buf entry = {0};
        buf_append(&entry, rules->secrets.items[i], strcspn(rules->secrets.items[i], "@"));
        buf_printf(&entry, "=%s", find_stand_in(secrets, buf_text(&entry)));
        env->failed |= entry.failed;
        environment_apply(env, buf_text(&entry));
    }
}
