#include "src/plan/limits.h"

#include "src/policy/rules.h"

/* Root is exempt from RLIMIT_NPROC, and outside a user namespace it counts the whole login. */
static bool rlimit_counts_processes(const struct limit_host *host)
{
    return host->namespaces && host->counts_per_sandbox && !host->superuser;
}

static bool refuse(const struct limit_host *host, const char *name, const char *remedy,
                   struct error *err)
{
    return error_set(err, ERROR_EXECUTION,
                     "`limits.%s` cannot be enforced here, so nothing ran; leave it out%s", name,
                     host->is_linux ? remedy : "");
}

static void plan_default(const struct limit_host *host, uint64_t processes, struct limit_plan *plan)
{
    /* Joining a cgroup can take milliseconds, so the default avoids one where it can. */
    plan->values.processes = processes;
    if (rlimit_counts_processes(host))
        plan->processes = LIMIT_RLIMIT;
    else if (host->namespaces && host->superuser && host->pid_max)
        plan->processes = LIMIT_PID_MAX;
    else if (host->is_linux && !host->superuser)
        plan->processes = LIMIT_HEADROOM;
    else if (host->cgroup_processes)
        plan->processes = LIMIT_CGROUP;
    else
        plan->values.processes = 0;
}

bool limits_plan(const struct limit_host *host, struct limits limits, uint64_t default_processes,
                 struct limit_plan *plan, struct error *err)
{
    *plan = (struct limit_plan){.values = limits,
                                .memory = host->cgroup_memory ? LIMIT_CGROUP : LIMIT_RLIMIT,
                                .processes = host->cgroup_processes ? LIMIT_CGROUP : LIMIT_RLIMIT};
    if (limits.memory && !host->is_linux)
        return refuse(host, "memory", "", err);
    if (!limits.processes)
        plan_default(host, default_processes, plan);
    else if (!host->cgroup_processes && !rlimit_counts_processes(host))
        return refuse(host, "processes",
                      ", or give sbxd a cgroup of its own with `sbxctl service install`", err);
    return true;
}

static bool is_tighter(uint64_t value, uint64_t current)
{
    return value && (!current || value < current);
}

bool limits_tighten(const struct limit_host *host, struct limits limits, struct limit_plan *plan,
                    struct error *err)
{
    if (is_tighter(limits.memory, plan->values.memory)) {
        if (!host->is_linux)
            return refuse(host, "memory", "", err);
        plan->memory = LIMIT_RLIMIT;
    }
    if (is_tighter(limits.processes, plan->values.processes)) {
        if (!rlimit_counts_processes(host))
            return refuse(host, "processes", ", or give it to sandbox.open", err);
        plan->processes = LIMIT_RLIMIT;
    }
    plan->values = rules_tighter_limits(plan->values, limits);
    return true;
}

struct limits limits_for_cgroup(const struct limit_plan *plan)
{
    return (struct limits){
        .memory = plan->memory == LIMIT_CGROUP ? plan->values.memory : 0,
        .processes = plan->processes == LIMIT_CGROUP ? plan->values.processes : 0,
    };
}

static void describe(json_t *object, const char *name, uint64_t value, enum limit_way way)
{
    static const char *const ways[] = {"rlimit", "cgroup", "pid_max", "rlimit"};
    if (value)
        json_object_set_new(object, name,
                            json_pack("{s:I, s:s}", "value", (json_int_t)value, "via", ways[way]));
}

json_t *limits_to_json(const struct limit_plan *plan)
{
    json_t *object = json_object();
    describe(object, "memory", plan->values.memory, plan->memory);
    describe(object, "processes", plan->values.processes, plan->processes);
    describe(object, "cpu_time", plan->values.cpu_time_ms, LIMIT_RLIMIT);
    describe(object, "file_size", plan->values.file_size, LIMIT_RLIMIT);
    return object;
}
