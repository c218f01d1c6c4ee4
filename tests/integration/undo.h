/* What the tests of undo share. */
#pragma once

#include "tests/integration/harness.h"

/* Everything that undo promises to restore in the workspace, as text. */
static inline const char *snapshot(void)
{
    return sh("find . -mindepth 1 -printf '%p %y %m %l\\n' | LC_ALL=C sort;"
              "find . -type f -exec cksum {} + | LC_ALL=C sort");
}

/* The response to one of undo's methods in the workspace. `members` is loose JSON. */
static inline json_t *ask(const char *method, const char *members)
{
    struct client *client = client_open();
    json_t *response = client_call(
        client, method,
        js("{'cwd':%s%s%s}", quoted(fx.workspace), *members ? "," : "", tighten(members)));
    client_close(client);
    return response;
}

/* Its result, which must be there. */
static inline json_t *must(const char *method, const char *members)
{
    json_t *response = ask(method, members);
    REQUIRE(json_object_get(response, "result"), "%s failed: %s", method, dump(response));
    return json_object_get(response, "result");
}
