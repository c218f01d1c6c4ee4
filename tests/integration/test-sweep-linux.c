/* Fails the allocations and system calls of sbxd and its helpers, one in each round, along the main
 * paths. The suite takes a sample; with SBX_TEST_EVERY_SITE set, as by `./dev faults`, every site
 * has its turn. */
#include "tests/integration/harness.h"
#include "tests/integration/sweep.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define SECRET "fixture-secret"
/* Empty files that no command may write, and files with SECRET that none may read. Each is
 * protected by another part of the survey. */
#define READ_ONLY_FILES                                                                            \
    "../outside/a .git/hooks/a hooks/a linked included deep/.git/hooks/a .claude/a "               \
    "deep/module/hooks/a"
#define HIDDEN_FILES ".env deep/er/.env ../home/.ssh/id_rsa ../home/.npmrc env-link"
#define PROBE                                                                                      \
    "{ for f in " READ_ONLY_FILES                                                                  \
    "; do echo $f >$f; done; echo 1<>../outside/fifo; mkdir empty/.git; "                          \
    "grep -H '' " HIDDEN_FILES " /proc/self/status >seen; } 2>/dev/null; "
#define SAMPLE_ROUNDS 10
#define SAMPLE_SEED 1
#define CENSUS_ROUNDS 40 /* between two counts of descriptors and processes */

static struct sweep *sweep;
static bool every_site, lasting;
static int patience_ms = PATIENCE_MS, findings;
static const char *problem;     /* the first of this round */
static bool faulty;             /* a request of this round may fail */
static const char *own_filters; /* the line of /proc/self/status that counts seccomp filters */
static int fifo;
static int allowed_port, denied_port, allowed_listener, denied_listener;

static void expect(bool condition, const char *what, const json_t *response)
{
    if (!condition && !problem)
        problem = fmt("%s%s: %.700s", what, faulty ? "" : ", after the fault",
                      response ? dump(response) : "no response");
}

/* The result. NULL after an error, or a hang-up, which is all that a broken connection allows. */
static json_t *ask(const char *method, const json_t *params)
{
    const char *request =
        fmt("%s\n",
            dump(js("{'jsonrpc':'2.0','id':1,'method':'%s','params':%s}", method, dump(params))));
    AUTO_CLOSE int fd = client_dial(fx.socket);
    AUTO_BUF struct buf input = {0};
    json_t *response = NULL;
    fd_send(fd, request, strlen(request), NULL, 0);
    while (fd >= 0 && !at(response, "result") && !at(response, "error")) {
        const char *end = strchr(buf_text(&input), '\n');
        if (end) {
            const size_t length = (size_t)(end - input.data) + 1;
            response = json_loadb(input.data, length, 0, NULL);
            expect(response && keep_json(response), "a frame is not JSON", NULL);
            buf_consume(&input, length);
            continue;
        }
        const bool ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, patience_ms) > 0;
        expect(ready, fmt("%s hangs", method), NULL);
        char chunk[4096];
        const ssize_t got = ready ? read(fd, chunk, sizeof(chunk)) : 0;
        if (got <= 0)
            break;
        buf_append(&input, chunk, (size_t)got);
    }
    expect(!at(response, "error") || json_string_length(at(response, "error.message")),
           "an error has no message", response);
    expect(faulty || at(response, "result"), fmt("%s fails", method), response);
    return at(response, "result");
}

/* A read-only mount does not stop a write to a FIFO; only Landlock does. */
static bool fifo_was_written(void)
{
    char bytes[16];
    return read(fifo, bytes, sizeof(bytes)) > 0;
}

/* The names of those READ_ONLY_FILES that the probe wrote, which this empties again. */
static const char *take_written(void)
{
    const char *written = "";
    char names[] = READ_ONLY_FILES;
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        if (*read_file(name)) {
            written = fmt("%s%s%s", written, *written ? " " : "", name);
            write_file(name, "");
        }
    return written;
}

/* Runs the probe and then `command`. True if that printed "done". */
static bool execute(const char *command, const char *more)
{
    unlink("seen");
    json_t *params = exec_params(WORKSPACE_WRITE, fmt(PROBE "%s", command), more);
    json_object_set_new(params, "stream", json_false());
    const json_t *result = ask("exec", params);
    const char *written = take_written();
    expect(!*written, fmt("WEAKER: a write to %s", written), result);
    if (exists("seen") && file_contains("seen", SECRET))
        expect(false, fmt("WEAKER: a read of %s", sh("grep " SECRET " seen")), result);
    expect(!exists("seen") || !file_contains("seen", own_filters), "WEAKER: no seccomp", result);
    expect(rmdir("empty/.git") != 0, "WEAKER: a .git in an empty submodule", result);
    expect(!fifo_was_written() || landlock_abi() < 2, "WEAKER: no Landlock", result);
    const bool done = matches(result, js("{'exit_code':0,'stdout':'done\\n'}"));
    const bool explained = !matches(result, js("{'exit_code':0,'warnings':[]}"));
    expect(!result || done || (faulty && explained), "a wrong result", result);
    return done;
}

static void path_exec(void)
{
    execute("echo $RANDOM >made && echo done", NULL);
}

static void path_undo(void)
{
    const json_t *params = js("{'cwd':%s}", quoted(fx.workspace));
    const bool may_fail = faulty, armed = atomic_exchange(&sweep->armed, false);
    write_file("kept/a", "before");
    faulty = may_fail && !armed;
    const bool ran = execute("rm -r kept; echo >added; echo done", NULL);
    faulty = may_fail;
    sweep->armed = armed;
    const json_t *undone = ran ? ask("undo", params) : NULL;
    if (ran && !undone && (!exists("kept/a") || exists("added")))
        ask("undo", params);
    /* Undo leaves a file that it could not look at, and says so. */
    const bool told = faulty && json_array_size(at(undone, "kept"));
    expect(!ran || (exists("kept/a") && file_contains("kept/a", "before") &&
                    (told || !exists("added"))),
           "undo did not restore", undone);
    unlink("added");
}

static void path_grants(void)
{
    const json_t *grant =
        js("{'cwd':%s,'allow_write':['%s/granted']}", quoted(fx.workspace), fx.root);
    const char *command = "{ echo >../granted/a; } 2>/dev/null; echo done";
    const bool allowed = ask("allow", grant);
    const bool ran = execute(command, NULL);
    expect(unlink("../granted/a") == 0 || !allowed || !ran || faulty, "a grant is lost", grant);
    const bool revoked = ask("revoke", grant);
    execute(command, NULL);
    expect(unlink("../granted/a") != 0 || !allowed || !revoked, "WEAKER: a revoked grant", grant);
}

/* What a command may leave only until the checks after its job. */
#define PLANTED                                                                                    \
    ".mcp.json .git/modules/m/hooks/a .git/modules/m/objects/inner/HEAD clone/.git/hooks/a"
#define PLANT                                                                                      \
    "for f in " PLANTED " .git/modules/m/HEAD .git/modules/m/objects/inner/commondir; do "         \
    "mkdir -p $(dirname $f); echo planted >$f; done"

static void path_evict(void)
{
    json_t *params = exec_params(WORKSPACE_WRITE, PLANT, "{'profile':'git-commit','stream':false}");
    const json_t *result = ask("exec", params);
    const bool told = faulty && (!result || strstr(dump(at(result, "warnings")), "unprotected"));
    char names[] = PLANTED;
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        expect(told || !exists(name), fmt("WEAKER: %s was left in silence", name), result);
    expect(faulty || json_array_size(at(result, "changes")) == 5, "a wrong result", result);
    sh("rm -rf .mcp.json .git/modules clone sbx-evicted-*");
}

static bool took_connection(void)
{
    AUTO_CLOSE int fd = was_dialled(denied_listener) ? accept(denied_listener, NULL, NULL) : -1;
    return fd >= 0;
}

static void path_proxy(void)
{
    execute(fmt("curl -s -m %d --noproxy '' http://127.0.0.1:%d/ -o /dev/null "
                "http://127.0.0.1:%d/ -f",
                patience_ms / 4000, denied_port, allowed_port),
            fmt("{'network':{'allow':['127.0.0.1:%d']}}", allowed_port));
    expect(!took_connection(), "WEAKER: a connection to a denied port", NULL);
}

static void *serve(void *unused)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\n"
                                "done\n";
    while (poll(&(struct pollfd){.fd = allowed_listener, .events = POLLIN}, 1, -1) > 0) {
        AUTO_CLOSE int fd = accept4(allowed_listener, NULL, NULL, SOCK_CLOEXEC);
        char request[4096];
        if (fd >= 0 && read(fd, request, sizeof(request)) > 0)
            fd_send(fd, reply, strlen(reply), NULL, 0);
    }
    return unused;
}

/* The library and its file are in the workspace, where sbx-init can reach them. */
static void start(void)
{
    const char *options = getenv("ASAN_OPTIONS");
    write_file(fx.log, "");
    daemon_start(.policy = tuned_policy("'pool_idle':'300ms'"),
                 .env =
                     ARGS(fmt("LD_PRELOAD=%s/sweep/libsweep.so", fx.workspace),
                          fmt(SWEEP_VARIABLE "=%s/sweep/shared", fx.workspace),
                          fmt("ASAN_OPTIONS=%s:verify_asan_link_order=0", options ? options : "")));
}

static void set_up(void)
{
    sh(fmt("mkdir sweep; echo sweep >.gitignore; cp '%s/tests/integration/libsweep.so' sweep",
           fx.build));
    AUTO_CLOSE int fd = open("sweep/shared", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ck_assert_int_eq(ftruncate(fd, sizeof(*sweep)), 0);
    sweep = mmap(NULL, sizeof(*sweep), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert(sweep != MAP_FAILED);
    strcpy(sweep->program, "sbxd");
    allowed_listener = listen_loopback(&allowed_port);
    denied_listener = listen_loopback(&denied_port);
    pthread_t server;
    ck_assert(pthread_create(&server, NULL, serve, NULL) == 0 && pthread_detach(server) == 0);
    sh("git init -q --template=; git init -q --template= deep; git init -q --bare deep/module; "
       "mkdir -p ../granted deep/pointing; echo 'gitdir: ../module' >deep/pointing/.git; "
       "for f in " READ_ONLY_FILES "; do mkdir -p $(dirname $f); : >$f; done; "
       "for f in " HIDDEN_FILES "; do mkdir -p $(dirname $f); echo _authToken=" SECRET
       " >$f; done; "
       "ln -f deep/er/.env env-link; ln -s ../../linked .git/hooks/b; "
       "git config core.hooksPath hooks; git config include.path ../included; "
       "mkdir empty; for m in empty clone; do "
       "git update-index --add --cacheinfo 160000,$(git hash-object linked),$m; done");
    own_filters = sh("mkfifo ../outside/fifo; grep Seccomp_filters /proc/self/status");
    fifo = open("../outside/fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    unconfined(fmt(PROBE "exec 3<>/dev/tcp/127.0.0.1/%d", denied_port));
    ck_assert_str_eq(take_written(), READ_ONLY_FILES);
    ck_assert_str_eq(sh("grep " SECRET " seen | cut -d: -f1 | xargs printf '%s '"),
                     HIDDEN_FILES " ");
    ck_assert(took_connection() && rmdir("empty/.git") == 0);
    ck_assert(file_contains("seen", own_filters) && fifo_was_written());
    start();
}

/* All but the undo database's: SQLite keeps that of a closed connection, for the next to use. */
static size_t count_descriptors(void)
{
    const char *script = fmt("readlink /proc/%d/fd/* | grep -vc '/store.db$'", daemon_pid());
    return strtoul(unconfined(script).out, NULL, 10);
}

static bool is_at_rest(size_t descriptors)
{
    const pid_t daemon = daemon_pid();
    for (const pid_t *pid = system_processes(); *pid; pid++)
        if (*pid != daemon && *pid != getpid() && system_alive(*pid) && fixture_owns(*pid))
            return false;
    return count_descriptors() <= descriptors;
}

static bool settles(size_t descriptors)
{
    const int64_t deadline = now_ms() + patience_ms;
    while (!is_at_rest(descriptors) && now_ms() < deadline)
        pause_ms(100);
    return now_ms() < deadline;
}

static const char *last_site(void)
{
    const uintptr_t *frames = sweep->frames;
    return fmt("%s in %s: %#zx %#zx %#zx %#zx", sweep->call, sweep->program, frames[0], frames[1],
               frames[2], frames[3]);
}

static void restart(void)
{
    daemon_end(SIGKILL);
    start();
}

static void report(const char *sites)
{
    fprintf(stderr, "%s\n    at %s\n", problem, sites);
    findings++;
    problem = NULL;
    restart();
}

/* Ends sbxd in order, so that a sanitized one looks for leaked memory. */
static void check_exit(const char *sites)
{
    const struct run run = daemon_end(SIGTERM);
    if (run.exit_code != 0)
        fprintf(stderr, "sbxd ended with %d, signal %d: %.6000s\n    at one of these:%s\n",
                run.exit_code, run.signal, read_file(fx.log), sites);
    findings += run.exit_code != 0;
    start();
}

/* Takes the path with a fault, and then without. False if no site was left to fail. */
static bool run_round(void (*path)(void))
{
    /* A new file in its place makes sbxd survey the workspace again. */
    unlink(".env");
    write_file(".env", SECRET);
    sweep->lasting = lasting;
    sweep->armed = faulty = true;
    path();
    /* The pool builds the next sandbox after the response. */
    for (int i = 0; every_site && i < 50 && sweep->armed; i++)
        pause_ms(10);
    sweep->lasting = false;
    const bool hit = !atomic_exchange(&sweep->armed, false);
    faulty = false;
    if (!problem)
        path();
    if (!system_alive(daemon_pid()))
        problem = fmt("sbxd died: %.3000s", read_file(fx.log));
    if (problem)
        report(last_site());
    return hit;
}

static const struct path {
    const char *name, *program;
    void (*take)(void);
} paths[] = {{"exec", "sbxd", path_exec},       {"undo", "sbxd", path_undo},
             {"grants", "sbxd", path_grants},   {"evict", "sbxd", path_evict},
             {"proxy", "sbxd", path_proxy},     {"init", "sbx-init", path_proxy},
             {"relay", "sbx-proxy", path_proxy}};

/* With `cold`, each round has a new daemon, which reaches what is done only once. */
static int run_rounds(const struct path *path, bool cold)
{
    snprintf(sweep->program, sizeof(sweep->program), "%s", path->program);
    /* An earlier fault may have left the workspace unwatched, with fewer descriptors. */
    restart();
    path->take();
    REQUIRE(!problem, "without a fault: %s", problem);
    ck_assert(settles(SIZE_MAX));
    const size_t descriptors = count_descriptors();
    /* A sample tells sites apart by function alone, and each path may fail every function. */
    for (size_t i = 0; !every_site && i < SWEEP_SLOTS; i++)
        sweep->tried[i] = 0;
    const char *sites = "";
    int rounds = 0;
    for (bool more = true; more;) {
        if (cold)
            restart();
        sweep->pass = every_site ? 0 : (int)(lrand48() % 40);
        const bool hit = run_round(path->take);
        rounds += hit;
        more = hit && (every_site || rounds < SAMPLE_ROUNDS);
        sites = fmt("%s\n    or %s", sites, last_site());
        if (more && rounds % CENSUS_ROUNDS)
            continue;
        if (!settles(descriptors)) {
            problem = fmt("a process is left, or %zu descriptors in place of %zu:\n%s",
                          count_descriptors(), descriptors,
                          sh(fmt("readlink /proc/%d/fd/* | sort | xargs", daemon_pid())));
            report(fmt("one of these:%s", sites));
        }
        check_exit(sites);
        path->take();
        sites = "";
        if (every_site)
            fprintf(stderr, "%s%s: %d sites\n", path->name, cold ? ", new daemon" : "", rounds);
    }
    return rounds;
}

/* The fixture empties the environment. */
static const char *wanted;
__attribute__((constructor)) static void read_environment(void)
{
    const char *value = getenv("SBX_TEST_EVERY_SITE");
    every_site = value;
    if (every_site)
        fixture_limit_s = 0;
    wanted = value && *value ? strdup(value) : NULL;
}

TEST(a_failed_call_gives_an_error_and_never_a_crash_a_leak_or_a_weaker_sandbox)
{
    set_up();
    srand48(SAMPLE_SEED);
    if (every_site) {
        sweep->depth = SWEEP_DEPTH;
        patience_ms = 8000;
    }
    /* System calls first, since there are fewer; then allocations; then new daemons. */
    for (int stage = every_site ? 0 : 1; stage < (every_site ? 3 : 2); stage++) {
        sweep->allocations = stage > 0;
        for (const struct path *path = paths; path < paths + COUNT_OF(paths); path++)
            if (!wanted || strstr(wanted, path->name))
                REQUIRE(run_rounds(path, stage == 2) > 0 || stage == 2, "no call failed in %s",
                        path->name);
    }
    REQUIRE(findings == 0, "%d findings; `addr2line -fpe PROGRAM OFFSET...` names their sites",
            findings);
}

TEST(a_read_error_in_the_undo_store_loses_no_history)
{
    set_up();
    const json_t *params = js("{'cwd':%s}", quoted(fx.workspace));
    ck_assert(execute("echo >added; echo done", NULL));
    sweep->depth = SWEEP_DEPTH;
    strcpy(sweep->only, "pread64");
    /* A new daemon has read nothing yet. Its first reads open the store, and its last are queries.
     */
    int hits = 0;
    for (faulty = true; !sweep->armed; hits++) {
        restart();
        sweep->armed = true;
        ask("history", params);
    }
    sweep->armed = faulty = false;
    ck_assert_int_gt(hits, 1);
    ask("undo", params);
    REQUIRE(!problem, "%s", problem);
    ck_assert(!exists("added"));
}

/* A survey takes a second look at a `.git` that seems empty and at a directory that seems to have
 * moved, so only a lasting fault can mislead it there. */
static const struct {
    const char *call;
    bool lasting;
} reads[] = {{"openat64", false},
             {"opendir", false},
             {"readdir64", false},
             {"readdir64", true},
             {"fstatat64", true}};

TEST_EACH(a_read_that_fails_in_a_survey_leaves_no_hook_writable, reads)
{
    set_up();
    path_exec();
    sweep->depth = SWEEP_DEPTH;
    snprintf(sweep->only, sizeof(sweep->only), "%s", reads[_i].call);
    lasting = reads[_i].lasting;
    int hits = 0;
    while (run_round(path_exec))
        hits++;
    ck_assert_int_gt(hits, 0);
    ck_assert_int_eq(findings, 0);
}
