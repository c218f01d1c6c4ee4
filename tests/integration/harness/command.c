#include "tests/integration/harness/command.h"

#include "src/os/dirs.h"

#include <string.h>

const char *const all_modes[3] = {READ_ONLY, WORKSPACE_WRITE, FULL_ACCESS};
const char *const sandboxed_modes[2] = {READ_ONLY, WORKSPACE_WRITE};

const char *start_supervision(int index, const char *settings)
{
    const bool portable = index == COUNT_OF(all_modes);
    daemon_start(.policy = tuned_policy(settings),
                 .args = portable ? ARGS("--platform", "other") : NULL);
    return portable ? FULL_ACCESS : all_modes[index];
}

json_t *exec_params(const char *mode, const char *command, const char *extra)
{
    json_t *params = mode ? js("{'mode':'%s','cwd':%s}", mode, quoted(fx.workspace)) : js("{}");
    if (command)
        REQUIRE(json_object_set_new(params, "command", json_string(command)) == 0,
                "a command must be UTF-8: %s", command);
    if (extra)
        REQUIRE(json_object_update(params, parse(tighten(extra))) == 0, "not an object: %s", extra);
    return params;
}

struct run run_params(const json_t *params)
{
    struct client *client = client_open();
    const struct run ended = client_finish(client, client_request(client, "exec", params));
    client_close(client);
    return ended;
}

struct run run_with(const char *mode, const char *command, const char *extra)
{
    return run_params(exec_params(mode, command, extra));
}

struct run run(const char *mode, const char *command)
{
    return run_with(mode, command, NULL);
}

int client_exec(struct client *client, const char *mode, const char *command, const char *extra)
{
    return client_request(client, "exec", exec_params(mode, command, extra));
}

int client_exec_ready(struct client *client, const char *mode, const char *command,
                      const char *extra)
{
    const int id = client_exec(client, mode, command, extra);
    client_await(client, id, "ready");
    return id;
}

json_t *client_act(struct client *client, const char *method, int id, const char *extra)
{
    json_t *params = exec_params(NULL, NULL, extra);
    json_object_set_new(params, "id", json_integer(id));
    return client_call(client, method, params);
}

void client_type(struct client *client, int id, const char *text)
{
    assert_json(client_act(client, "write", id, fmt("{'data':%s}", quoted(text))),
                "{'result':{'written':%zu}}", strlen(text));
}

const char *client_sandbox(struct client *client, const char *mode, const char *extra)
{
    return text_at(client_result(client, "sandbox.open", exec_params(mode, NULL, extra)),
                   "sandbox");
}

struct run client_run_in(struct client *client, const char *sandbox, const char *command)
{
    return client_finish(client,
                         client_exec(client, NULL, command, fmt("{'sandbox':'%s'}", sandbox)));
}

json_t *daemon_call(const char *method, const json_t *params)
{
    struct client *client = client_open();
    json_t *result = client_result(client, method, params);
    client_close(client);
    return result;
}

json_t *daemon_status(void)
{
    return daemon_call("status", NULL);
}

int64_t daemon_counter(const char *name)
{
    return int_at(at(daemon_status(), "counters"), name);
}

int64_t landlock_abi(void)
{
    return int_at(daemon_status(), "features.landlock");
}

/* A command that was refused, or that the sandbox could not find, proves nothing. */
static bool really_ran(struct run confined)
{
    return (confined.exit_code >= 0 && confined.exit_code != 127) ||
           matches(confined.result, js("{'status':'signaled'}"));
}

struct run assert_denied_at(const char *file, int line, const char *mode, const char *command,
                            const char *extra)
{
    const struct run confined = run_with(mode, command, extra);
    REQUIRE_AT(file, line, really_ran(confined) && confined.exit_code != 0,
               "wanted %s to run and deny %s", mode ? mode : "the sandbox", describe(confined));
    const struct run control = unconfined(command);
    REQUIRE_AT(file, line, control.exit_code == 0, "the control failed too: %s", describe(control));
    return confined;
}

static bool printed(struct run ended, const char *text)
{
    return memmem(ended.out, ended.out_length, text, strlen(text)) ||
           memmem(ended.err, ended.err_length, text, strlen(text));
}

struct run assert_hidden_at(const char *file, int line, const char *mode, const char *command,
                            const char *extra, const char *secret)
{
    const struct run confined = run_with(mode, command, extra);
    REQUIRE_AT(file, line, really_ran(confined) && !printed(confined, secret),
               "wanted %s to hide \"%s\" from %s", mode ? mode : "the sandbox", secret,
               describe(confined));
    const struct run control = unconfined(command);
    REQUIRE_AT(file, line, printed(control, secret), "the control does not see it either: %s",
               describe(control));
    return confined;
}

const char *in_directory(const char *path)
{
    return fmt("{'cwd':%s}", quoted(keep(dirs_absolute(path))));
}
