/* What it costs to start `bash -c true`. */
#include "tests/bench/race.h"

#include <unistd.h>

#define PACE_MS 50
#define CLIENTS 8
#define TRUE "bash", "-c", "true"

/* The plain recipe: a read-only root, a writable workspace, read-only carve-outs. */
static const char *const *plain_bwrap(struct strv *argv, const char *workspace)
{
    static const char *const carve_outs[] = {
        ".git",    ".env",   ".env.local", "data/agent-sessions", "node_modules", ".next",
        ".agents", ".codex", ".claude",    ".mcp.json",
    };
    STRV_ADD(argv, "bwrap", "--new-session", "--die-with-parent", "--unshare-user", "--unshare-pid",
             "--unshare-net", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL", "--ro-bind",
             "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", workspace, workspace);
    for (size_t i = 0; i < COUNT_OF(carve_outs); i++) {
        AUTO_FREE char *path = fixture_format("%s/%s", workspace, carve_outs[i]);
        if (access(path, F_OK) == 0)
            STRV_ADD(argv, "--ro-bind", path, path);
    }
    STRV_ADD(argv, "--", TRUE);
    if (argv->failed)
        fixture_fail("out of memory");
    return (const char *const *)argv->items;
}

void bench_socket(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_STRV struct strv recipe = {0};
    const char *cwd = fixture.workspace;
    struct contender field[] = {
        {"bare bash", sample_process, ARGV(TRUE), .cwd = cwd},
        {"sbx, over the socket", sample_request, ARGV(TRUE), cwd, .session = &session},
        {"plain bwrap", sample_process, plain_bwrap(&recipe, cwd), .cwd = cwd},
    };
    race_run("socket", field, COUNT_OF(field), fixture_scale(200, 20), PACE_MS);
    race_compare("Request to result, repeat workspace ÷ bare", &field[1], &field[0], BOUND_AT_MOST,
                 1.2);
}

/* The user has Claude Code, and the project has no .claude. */
void bench_placeholder(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *cwd = fixture_format("%s/home/unconfigured", fixture.root);
    struct contender field[] = {
        {"bare bash", sample_process, ARGV(TRUE), .cwd = cwd},
        {"sbx, with a placeholder", sample_request, ARGV(TRUE), cwd, .session = &session},
    };
    race_run("placeholder", field, COUNT_OF(field), fixture_scale(200, 20), PACE_MS);
    race_compare("Request to result, where a placeholder is needed ÷ bare", &field[1], &field[0],
                 BOUND_NONE, 0);
}

#define ROTATION 32

static double sample_next_workspace(const struct contender *self)
{
    static unsigned turn;
    AUTO_FREE char *cwd = fixture_format("%s/../rotation/%u", self->cwd, turn++ % ROTATION);
    AUTO_FREE char *real = realpath(cwd, NULL);
    struct contender next = *self;
    if (!(next.cwd = real))
        fixture_fail("%s is missing", cwd);
    return sample_request(&next);
}

/* One after the other, since taking turns would make it a rotation of 33. */
void bench_rotation(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    const char *cwd = fixture.workspace;
    struct contender one = {"one workspace", sample_request, ARGV(TRUE), cwd, .session = &session};
    struct contender many = {"32 in turn", sample_next_workspace, ARGV(TRUE), cwd,
                             .session = &session};
    race_run("rotation", &one, 1, fixture_scale(96, 10), PACE_MS);
    for (int i = 0; i < 2 * ROTATION; i++) {
        sample_next_workspace(&many);
        clock_pause(PACE_MS);
    }
    race_run("rotation", &many, 1, fixture_scale(96, 10), PACE_MS);
    race_compare("32 workspaces in rotation ÷ one", &many, &one, BOUND_AT_MOST, 1.25);
}

void bench_cli(void)
{
    AUTO_STRV struct strv recipe = {0};
    const char *cwd = fixture.workspace;
    struct contender field[] = {
        {"bare bash", sample_process, ARGV(TRUE), .cwd = cwd},
        {"sbxctl exec", sample_process, ARGV(fixture.sbxctl, "exec", "--", TRUE), .cwd = cwd},
        {"plain bwrap", sample_process, plain_bwrap(&recipe, cwd), .cwd = cwd},
    };
    race_run("cli", field, COUNT_OF(field), fixture_scale(200, 20), PACE_MS);
    race_compare("`sbxctl exec` ÷ bare", &field[1], &field[0], BOUND_AT_MOST, 2);
}

/* The other sandboxes get a copy of the workspace: their placeholders would make sbx rebuild. */
void bench_peers(void)
{
    AUTO_FREE char *copy = fixture_format("%s/home/copies/0", fixture.root);
    const char *cwd = fixture.workspace, *codex = getenv("BENCH_CODEX"), *srt = getenv("BENCH_SRT");
    enum { BARE, OURS, CODEX, SRT };
    struct contender field[] = {
        [BARE] = {"bare bash", sample_process, ARGV(TRUE), .cwd = cwd},
        [OURS] = {"sbxctl exec", sample_process, ARGV(fixture.sbxctl, "exec", "--", TRUE),
                  .cwd = cwd},
        [CODEX] = {"codex sandbox", sample_process,
                   ARGV(codex, "sandbox", "-P", ":workspace", "--", TRUE), copy,
                   .absent = !codex || !*codex},
        [SRT] = {"srt", sample_process, ARGV(srt, "-c", "true"), copy, .absent = !srt || !*srt},
    };
    if (!field[CODEX].absent || !field[SRT].absent)
        race_run("peers", field, COUNT_OF(field), fixture_scale(50, 3), PACE_MS);
    race_compare("`codex sandbox` ÷ `sbxctl exec`", &field[CODEX], &field[OURS], BOUND_AT_LEAST,
                 15);
    race_compare("`srt` ÷ `sbxctl exec`", &field[SRT], &field[OURS], BOUND_NONE, 0);
}

static double sample_new_workspace(const struct contender *self)
{
    static size_t used;
    AUTO_FREE char *cwd = fixture_format("%s/home/copies/%zu", fixture.root, ++used);
    struct contender moved = *self;
    moved.cwd = cwd;
    return sample_request(&moved);
}

void bench_first(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_STRV struct strv recipe = {0};
    struct contender field[] = {
        {"plain bwrap", sample_process, plain_bwrap(&recipe, fixture.workspace),
         .cwd = fixture.workspace},
        {"sbx, a new workspace each time", sample_new_workspace, ARGV(TRUE), .session = &session},
    };
    race_run("first", field, COUNT_OF(field), fixture_scale(100, 10), PACE_MS);
    race_compare("First command in a workspace ÷ plain bwrap", &field[1], &field[0], BOUND_AT_MOST,
                 1.75);
}

/* The time that each command takes up when CLIENTS processes all run `client`. */
static double sample_crowd(const struct contender *self,
                           void (*client)(const struct contender *, size_t))
{
    const size_t commands = fixture_scale(50, 10);
    pid_t clients[CLIENTS];
    const double start = clock_ms();
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = process_fork();
        if (clients[i] == 0) {
            client(self, commands);
            _exit(EXIT_SUCCESS);
        }
    }
    for (size_t i = 0; i < CLIENTS; i++)
        process_finish(clients[i], self->name);
    return (clock_ms() - start) / (double)(CLIENTS * commands);
}

static void spawn_commands(const struct contender *self, size_t commands)
{
    while (commands--)
        sample_process(self);
}

static void request_commands(const struct contender *self, size_t commands)
{
    struct session session;
    session_open(&session);
    struct contender connected = *self;
    connected.session = &session;
    while (commands--)
        sample_request(&connected);
}

static const char *open_sandbox;

static void request_inside(const struct contender *self, size_t commands)
{
    (void)self;
    struct session session;
    session_open(&session);
    while (commands--) {
        AUTO_JSON json_t *result = session_call(
            &session, "exec", json_pack("{s:s,s:[sss]}", "sandbox", open_sandbox, "command", TRUE));
        exec_check(result);
    }
}

static double sample_spawning(const struct contender *self)
{
    return sample_crowd(self, spawn_commands);
}

static double sample_requesting(const struct contender *self)
{
    return sample_crowd(self, request_commands);
}

static double sample_inside(const struct contender *self)
{
    return sample_crowd(self, request_inside);
}

void bench_rate(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    const char *cwd = fixture.workspace;
    AUTO_JSON json_t *opened = session_call(
        &session, "sandbox.open",
        json_pack("{s:s,s:s,s:b}", "mode", "workspace_write", "cwd", cwd, "detached", true));
    open_sandbox = json_string_value(json_object_get(opened, "sandbox"));

    AUTO_STRV struct strv recipe = {0};
    enum { BARE, BWRAP, FRESH, INSIDE };
    struct contender field[] = {
        [BARE] = {"bare bash", sample_spawning, ARGV(TRUE), .cwd = cwd},
        [BWRAP] = {"plain bwrap", sample_spawning, plain_bwrap(&recipe, cwd), .cwd = cwd},
        [FRESH] = {"sbx, a sandbox each", sample_requesting, ARGV(TRUE), .cwd = cwd},
        [INSIDE] = {"sbx, one open sandbox", sample_inside, .cwd = cwd},
    };
    race_run("rate (per command)", field, COUNT_OF(field), fixture_scale(7, 3), 200);
    race_compare("Rate with 8 clients ÷ plain bwrap's", &field[BWRAP], &field[FRESH],
                 BOUND_AT_LEAST, 0.7);
    race_compare("Rate with 8 clients in an open sandbox ÷ bare", &field[BARE], &field[INSIDE],
                 BOUND_AT_LEAST, 0.8);
}
