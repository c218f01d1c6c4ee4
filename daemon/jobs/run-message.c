/* Builds a command's environment, and the CONTROL_RUN message that carries it. */
#include "daemon/jobs/run-message.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "src/base/path.h"
#include "src/plan/bwrap.h"
#include "src/plan/command.h"
#include "src/policy/environment.h"

#include <string.h>

/* sbx-init and its broker count against a sandbox's RLIMIT_NPROC. */
#define SUPERVISOR_TASKS 2

extern char **environ;

static bool is_git_placeholder_around(const struct fact *fact, const char *workspace)
{
    if (fact->role != FACT_PLACEHOLDER || strcmp(path_name(fact->path), ".git") != 0)
        return false;
    AUTO_FREE char *directory = path_parent(fact->path);
    return !directory || path_within(workspace, directory);
}

static void add_workarounds(const struct sandbox_env *sandbox_env, struct strv *entries)
{
    const struct facts *facts = sandbox_env->facts;
    if (facts->gnupg_home)
        strv_addf(entries, "GNUPGHOME=%s", facts->gnupg_home);
    if (sandbox_env->confinement != CONFINEMENT_BUBBLEWRAP)
        return;
    /* The cache is a mount of its own, so uv's hard links fail, with a warning each time. */
    strv_add(entries, "UV_LINK_MODE=copy");
    /* A copy of a .env file has an inode of its own. Git would take it for changed, and `reset
     * --hard` would fail to replace it. */
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_SUBSTITUTE && facts->items[i].origin == ORIGIN_ENV_FILE)
            strv_add_unique(entries, "GIT_CONFIG_PARAMETERS='core.checkstat=minimal'");
    /* Go takes any directory named .git for a repository, and then fails to describe it. */
    for (size_t i = 0; i < facts->count; i++)
        if (is_git_placeholder_around(&facts->items[i], facts->workspace))
            strv_add(entries, "GOFLAGS=-buildvcs=false");
}

bool run_message_environment(const struct request *request, const struct job_policy *policy,
                             const struct sandbox_env *sandbox_env, struct strv *env,
                             struct error *err)
{
    const struct facts *facts = sandbox_env->facts;
    const char *temp_dir = sandbox_env->confinement == CONFINEMENT_BUBBLEWRAP
                               ? bwrap_temp_dir(facts)
                               : sandbox_env->temp_dir;
    AUTO_FREE char *temporary_cache =
        temp_dir && !facts->cache_dir ? path_join(temp_dir, ".cache") : NULL;
    AUTO_STRV struct strv entries = {0};
    add_workarounds(sandbox_env, &entries);
    strv_extend(&entries, &policy->env);
    const struct environment_input input = {
        .policy = current_policy(),
        .rules = &policy->rules,
        .inherited = environ,
        .requested = &entries,
        .cwd = strstr(policy->rules.cwd, "/..") ? NULL : policy->rules.cwd,
        .temp_dir = temp_dir,
        .cache_dir = facts->cache_dir ? facts->cache_dir : temporary_cache,
        .tool_paths = &sandbox_env->tool_paths,
        .proxy_port = sandbox_env->proxy_port,
        .proxy_credential = sandbox_env->credential,
        .terminal = request->tty.rows > 0};
    return environment_build(&input, env, err);
}

static uint64_t process_rlimit(const struct limit_plan *limits, const struct launch *launch)
{
    if (!limits->values.processes)
        return 0;
    if (limits->processes == LIMIT_HEADROOM)
        return limits->values.processes + launch->tasks;
    return limits->processes == LIMIT_RLIMIT ? limits->values.processes + SUPERVISOR_TASKS : 0;
}

static void add_text(struct buf *out, const char *text)
{
    buf_append(out, text, strlen(text) + 1);
}

/* If the survey resolved this very `cwd`, its result is used: a path with ".." may pass through
 * directories that the sandbox does not show. */
static const char *directory_of(const struct job_policy *policy, const struct sandbox_use *use)
{
    const char *cwd = policy->rules.cwd;
    return strcmp(cwd, use->sandbox->cache->rules.cwd) == 0 ? use->plan->facts.cwd : cwd;
}

bool run_message_write(const struct request *request, const struct job_policy *policy,
                       const struct sandbox_use *use, const struct limit_plan *limits,
                       struct buf *out, struct error *err)
{
    const struct launch *launch = &use->sandbox->supervisor->launch;
    const struct sandbox_env sandbox_env = {
        &use->plan->facts,
        use->plan->confinement,
        launch->temp_dir,
        launch->proxy_port,
        *launch->credential ? launch->credential : NULL,
        tool_places_in_use(&launch->plan->facts, &use->sandbox->supervisor->mount_report.overlays)};
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv env = {0};
    if (!command_plan(request, &argv, err) ||
        !run_message_environment(request, policy, &sandbox_env, &env, err))
        return false;
    const struct control_run run = {.memory =
                                        limits->memory == LIMIT_RLIMIT ? limits->values.memory : 0,
                                    .processes = process_rlimit(limits, launch),
                                    .cpu_seconds = (limits->values.cpu_time_ms + 999) / 1000,
                                    .file_size = limits->values.file_size,
                                    .argument_count = (uint32_t)argv.count,
                                    .variable_count = (uint32_t)env.count,
                                    .rows = request->tty.rows,
                                    .cols = request->tty.cols,
                                    .watch_input = request->stdin_mode == STDIN_ON_DEMAND,
                                    .merge_stderr = request->merge_stderr};
    buf_append(out, &run, sizeof(run));
    add_text(out, directory_of(policy, use));
    add_text(out, request->script ? this_host->shell : argv.items[0]);
    for (size_t i = 0; i < argv.count; i++)
        add_text(out, argv.items[i]);
    for (size_t i = 0; i < env.count; i++)
        add_text(out, env.items[i]);
    return !out->failed || error_no_memory(err);
}
