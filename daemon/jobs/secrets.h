/* Gets the values of a request's secrets, and keeps them out of all that a command or a person
 * sees. A list of secrets is as in src/net/secret.h, or NULL when it is empty. For the loop only.
 */
#pragma once

#include "daemon/loop/worker.h"
#include "src/policy/rules.h"

/* Source commands that run at once. */
#define SECRETS_COMMANDS_MAX 4

/* For all of a request's sources together, with the wait for their turn. */
#define SECRETS_TIMEOUT_MS 150000
#define SECRETS_TIMEOUT_TEXT                                                                       \
    "the secrets' files and commands did not answer in time, so nothing ran"

struct secrets_task;

/* Set `done`, and zero the rest. */
struct secrets_waiter {
    /* `err` is NULL unless it failed. Take a reference to keep `secrets`. */
    void (*done)(struct secrets_waiter *waiter, json_t *secrets, const struct error *err);
    struct secrets_task *task;
};

/* Gets the secrets that `rules` names, which must not be none. `done` follows, never from within
 * this call. False when memory ran out. */
bool secrets_fetch(const struct request *request, const struct rules *rules,
                   struct secrets_waiter *waiter);

/* Ends a running source; `done` will not be called. Does nothing to a waiter that is not waiting.
 */
void secrets_abandon(struct secrets_waiter *waiter);

/* Those whose values are known without reading a file or running a command. */
json_t *secrets_at_hand(const struct request *request);

/* Each puts the stand-in wherever a value occurs: in a list, or in a command and its variables. */
void secrets_conceal(const json_t *secrets, struct strv *texts);
void secrets_conceal_request(const json_t *secrets, struct request *request);

/* Sets the variable of each secret that `rules` names, and conceals the values in all others. */
void secrets_environment(const json_t *secrets, const struct rules *rules, struct strv *env);
