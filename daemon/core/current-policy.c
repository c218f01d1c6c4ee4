/* Holds the policy in force, and where it came from. */
#include "daemon/core/current-policy.h"

#include "daemon/loop/worker.h"
#include "src/base/json.h"

static struct {
    struct policy *policy;
    uint64_t generation;
    const char *path;
    bool from_file;
    struct error failure;
} current;

const struct policy *current_policy(void)
{
    ASSERT_ON_LOOP();
    return current.policy;
}

const char *current_policy_file(void)
{
    ASSERT_ON_LOOP();
    return current.from_file ? current.path : NULL;
}

uint64_t current_policy_generation(void)
{
    ASSERT_ON_LOOP();
    return current.generation;
}

const struct policy_daemon *daemon_limits(void)
{
    return policy_daemon(current_policy());
}

uint64_t file_system_timeout_ms(void)
{
    return 2 * daemon_limits()->setup_timeout_ms + 4000;
}

void current_policy_replace(struct policy *policy, const char *path, bool from_file)
{
    ASSERT_ON_LOOP();
    if (current.policy)
        policy_free(current.policy);
    current.policy = policy;
    current.generation++;
    current.path = path;
    current.from_file = from_file;
    current.failure = (struct error){0};
}

void current_policy_note_failure(const struct error *err)
{
    current.failure = *err;
}

json_t *current_policy_status(void)
{
    return json_pack("{s:o, s:b, s:I, s:o}", "path", json_text(current.path), "loaded",
                     current.from_file, "generation", (json_int_t)current.generation, "error",
                     json_text(current.failure.code ? current.failure.text : NULL));
}
