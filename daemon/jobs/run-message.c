/* Builds a command's environment, and the CONTROL_RUN message that carries it. */
#include "daemon/jobs/run-message.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/process.h"
#include "src/plan/bwrap.h"
#include "src/plan/command.h"
#include "src/plan/copies.h"
#include "src/policy/bindings.h"
#include "src/policy/ca-variables.h"
#include "src/policy/environment.h"
#include "src/policy/suggest.h"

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

static void add_git_settings(const struct facts *facts, struct strv *entries)
{
    bool has_copy = false;
    for (size_t i = 0; i < facts->count; i++)
        has_copy |=
            facts->items[i].role == FACT_SUBSTITUTE && facts->items[i].origin == ORIGIN_ENV_FILE;
    /* A copy of a .env file has an inode of its own. Git would take it for changed, and `reset
     * --hard` would fail to replace it. And `gc` would fail to write into the read-only `info` the
     * list of refs that only a server without git needs. */
    if (has_copy || facts->git_writable)
        strv_addf(entries, "GIT_CONFIG_PARAMETERS=%s%s%s",
                  has_copy ? "'core.checkstat=minimal'" : "",
                  has_copy && facts->git_writable ? " " : "",
                  facts->git_writable ? "'repack.updateserverinfo=false'" : "");
}

static void add_workarounds(const struct sandbox_env *sandbox_env, struct strv *entries)
{
    const struct facts *facts = sandbox_env->facts;
    if (facts->gnupg_home)
        strv_addf(entries, "GNUPGHOME=%s", facts->gnupg_home);
    if (sandbox_env->confinement == CONFINEMENT_SEATBELT)
        copies_plan(facts, sandbox_env->temp_dir, entries, NULL);
    if (sandbox_env->confinement != CONFINEMENT_BUBBLEWRAP)
        return;
    /* The cache is a mount of its own, so uv's hard links fail, with a warning each time. */
    strv_add(entries, "UV_LINK_MODE=copy");
    add_git_settings(facts, entries);
    /* Go takes any directory named .git for a repository, and then fails to describe it. */
    for (size_t i = 0; i < facts->count; i++)
        if (is_git_placeholder_around(&facts->items[i], facts->workspace))
            strv_add(entries, "GOFLAGS=-buildvcs=false");
}

static void add_git_logins(const struct rules *rules, struct strv *entries)
{
    static const char prefix[] = "GIT_CONFIG_PARAMETERS=";
    AUTO_BUF struct buf settings = {0};
    if (rules->secrets.count == 0)
        return;
    for (size_t i = 0; i < entries->count; i++)
        if (text_starts_with(entries->items[i], prefix))
            buf_puts(&settings, entries->items[i] + strlen(prefix));
    bindings_git_settings(rules, &settings);
    entries->failed |= settings.failed;
    strv_addf(entries, "%s%s", prefix, buf_text(&settings));
}

void run_message_list_ca_files(const struct job_policy *policy, struct strv *files)
{
    ca_variables_list_files(&policy->env, environ, policy->rules.cwd, files);
}

/* A plan shows where a bundle would be, without making one. */
static bool add_ca_variables(const struct sandbox_env *sandbox_env, struct strv *env,
                             struct error *err)
{
    const char *parent = sandbox_env->facts->bundles_dir;
    if (!parent)
        return true;
    AUTO_FREE char *example = path_join(parent, "XXXXXX");
    if (example)
        ca_variables_apply(sandbox_env->ca_bundle ? sandbox_env->ca_bundle : example, env);
    return (example && !env->failed) || error_no_memory(err);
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
    add_git_logins(&policy->rules, &entries);
    suggest_no_retries(&policy->rules, &entries);
    const struct environment_input input = {
        .policy = current_policy(),
        .rules = &policy->rules,
        .inherited = environ,
        .added = &entries,
        .requested = &policy->env,
        .cwd = strstr(policy->rules.cwd, "/..") ? NULL : policy->rules.cwd,
        .temp_dir = temp_dir,
        .cache_dir = facts->cache_dir ? facts->cache_dir : temporary_cache,
        .tool_paths = &sandbox_env->tool_paths,
        .proxy_port = sandbox_env->proxy_port,
        .proxy_credential = sandbox_env->credential,
        .seatbelt = sandbox_env->confinement == CONFINEMENT_SEATBELT,
        .terminal = request->tty.rows > 0};
    if (!environment_build(&input, env, err) || !add_ca_variables(sandbox_env, env, err))
        return false;
    secrets_environment(policy->secrets, &policy->rules, env);
    return !env->failed || error_no_memory(err);
}

static uint64_t process_rlimit(const struct limit_plan *limits, const struct launch *launch)
{
    if (!limits->values.processes)
        return 0;
    if (limits->processes == LIMIT_HEADROOM)
        return limits->values.processes + launch->tasks;
    return limits->processes == LIMIT_RLIMIT ? limits->values.processes + SUPERVISOR_TASKS : 0;
}

/* The kernel counts descriptors in flight on Unix sockets for the whole user, and compares that
 * with each sender's own limit. So a command's hard limit is kept below the daemon's, or it could
 * stop the daemon from passing any. Root is exempt, but sbx-init is not. */
static void keep_descriptors_back(struct resource_limit *limit)
{
    const uint64_t most = this_host->descriptors - min_size(this_host->descriptors / 2, 2048);
    limit->soft = limit->soft < most ? limit->soft : most;
    limit->hard = limit->hard < most ? limit->hard : most;
}

/* No command can have a lower niceness or a higher hard limit than the daemon. */
static struct process_state inherit(const struct job_policy *policy, struct sandbox_use *use)
{
    AUTO_STRV struct strv unreached = {0};
    struct process_state own = {.nice = process_nice()};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        own.limits[resource] = process_limit(resource);
    struct process_state state = caller_resolve(&policy->process, &own, &unreached);
    if (use->plan->confinement == CONFINEMENT_BUBBLEWRAP)
        keep_descriptors_back(&state.limits[RESOURCE_NOFILE]);
    for (size_t i = 0; i < unreached.count; i++)
        findings_warn(&use->findings, "process", unreached.items[i]);
    return state;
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
                       struct sandbox_use *use, const struct limit_plan *limits, struct buf *out,
                       struct error *err)
{
    const struct launch *launch = &use->sandbox->supervisor->launch;
    const struct sandbox_env sandbox_env = {
        &use->plan->facts,
        use->plan->confinement,
        launch->temp_dir,
        launch->proxy_port,
        *launch->credential ? launch->credential : NULL,
        tool_places_in_use(&launch->plan->facts, &use->sandbox->supervisor->mount_report.overlays),
        use->ca_bundle};
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv env = {0};
    if (!command_plan(request, &argv, err) ||
        !run_message_environment(request, policy, &sandbox_env, &env, err))
        return false;
    AUTO_STRV struct strv files = {0};
    if (sandbox_env.confinement == CONFINEMENT_SEATBELT)
        copies_plan(sandbox_env.facts, sandbox_env.temp_dir, NULL, &files);
    const struct control_run run = {.process = inherit(policy, use),
                                    .memory =
                                        limits->memory == LIMIT_RLIMIT ? limits->values.memory : 0,
                                    .processes = process_rlimit(limits, launch),
                                    .cpu_seconds = (limits->values.cpu_time_ms + 999) / 1000,
                                    .file_size = limits->values.file_size,
                                    .argument_count = (uint32_t)argv.count,
                                    .variable_count = (uint32_t)env.count,
                                    .file_count = (uint32_t)files.count / 2,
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
    for (size_t i = 0; i < files.count; i++)
        add_text(out, files.items[i]);
    return !(out->failed || files.failed) || error_no_memory(err);
}
