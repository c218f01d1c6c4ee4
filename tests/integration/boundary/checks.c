#include "tests/integration/boundary/checks.h"

#include "src/base/text.h"

#define READY "ready\n"

static bool holds(const char *path, const char *text)
{
    return access(path, R_OK) == 0 && strcmp(read_file(path), text) == 0;
}

struct run assert_kept_at(const char *file, int line, const char *command, const char *extra,
                          const char *path)
{
    const char *before = read_file(path);
    const struct run confined = run_with(WORKSPACE_WRITE, command, extra);
    REQUIRE_AT(file, line, confined.exit_code >= 0 && confined.exit_code != 127,
               "wanted the sandbox to run %s", describe(confined));
    REQUIRE_AT(file, line, holds(path, before), "%s was changed by %s", path, describe(confined));
    const struct run control = unconfined(command);
    REQUIRE_AT(file, line, !holds(path, before), "the control did not change %s either: %s", path,
               describe(control));
    return confined;
}

struct paused start_paused(const char *mode, const char *command, const char *extra)
{
    json_t *params = exec_params(mode, fmt("echo ready; read -r; %s", command), extra);
    json_object_set_new(params, "stdin", json_true());
    struct paused job = {.client = client_open()};
    job.id = client_request(job.client, "exec", params);
    client_await(job.client, job.id, READY);
    return job;
}

struct run resume(struct paused job)
{
    client_act(job.client, "write", job.id, "{'data':'\\n','close':true}");
    struct run ended = client_finish(job.client, job.id);
    REQUIRE(text_starts_with(ended.out, READY), "lost the start of %s", describe(ended));
    ended.out += strlen(READY);
    ended.out_length -= strlen(READY);
    return ended;
}

void make_repository(const char *directory)
{
    write_file(fmt("%s/.gitconfig", fx.home), "[user]\nname = test\nemail = test@example.invalid\n"
                                              "[init]\ndefaultBranch = main\n"
                                              "[maintenance]\nauto = false\n"
                                              "[protocol \"file\"]\nallow = always\n");
    write_file(fmt("%s/tracked", directory), "one\n");
    assert_ok(program("bash", "-c",
                      "cd \"$0\" && git init -q && git add tracked && git commit -qm first",
                      directory));
}
