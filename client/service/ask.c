/* Calls the daemon with a time limit. */
#include "client/service/ask.h"

#include "client/lib/failure.h"

#define TIMEOUT_S 45

json_t *ask(struct sbx_client *client, const char *method, const json_t *params,
            struct sbx_error *error)
{
    if (ctl_send(client, method, params, error) < 0)
        return NULL;
    const struct sbx_event *event = NULL;
    int got;
    while ((got = sbx_next(client, TIMEOUT_S * 1000, &event, error)) > 0) {
        if (event->kind == SBX_EVENT_ERROR) {
            *error = *event->error;
            return NULL;
        }
        if (event->kind == SBX_EVENT_APPROVAL)
            ctl_say("the policy wants this approved: run 'sbxctl approve' in another terminal");
        if (event->kind == SBX_EVENT_RESULT) {
            json_t *result = json_loads(event->json, JSON_ALLOW_NUL, NULL);
            if (!result)
                failure_no_memory(error);
            return result;
        }
    }
    if (got == 0)
        failure_format(error, FAILURE_CONNECTION, "sbxd did not answer `%s` in %d s", method,
                       TIMEOUT_S);
    return NULL;
}
