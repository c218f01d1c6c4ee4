/* Prepares sbx-init's limits and configuration, spawns it, and cleans up after it. */
#include "daemon/sandbox/launch.h"

#include "daemon/core/host.h"
#include "daemon/loop/worker.h"
#include "src/base/path.h"
#include "src/enforce/overlays.h"
#include "src/enforce/share.h"
#include "src/net/dns.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/spawn.h"
#include "src/plan/bwrap.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

/* Outside the range that the kernel hands out, and no tool's default. */
#define PROXY_PORT 61080
/* Once pids have wrapped, the kernel skips those below this. */
#define RESERVED_PIDS 300

struct limit_host launch_limit_host(enum confinement confinement)
{
    return (struct limit_host){.is_linux = this_host->backend.platform == PLATFORM_LINUX,
                               .namespaces = confinement == CONFINEMENT_BUBBLEWRAP,
                               .superuser = geteuid() == 0,
                               .counts_per_sandbox = this_host->backend.kernel.counts_per_sandbox,
                               .pid_max = this_host->backend.kernel.pid_max,
                               .cgroup_memory = this_host->cgroups.memory,
                               .cgroup_processes = this_host->cgroups.processes};
}

static bool is_port_used(const struct network *network, uint16_t port)
{
    uint16_t ports[NETWORK_PORTS_MAX];
    size_t count = 0;
    struct error ignored;
    bool used = false;
    network_local_ports(network, ports, &count, &ignored);
    for (size_t i = 0; i < count; i++)
        used |= ports[i] == port;
    for (size_t i = 0; i < network->publish_count; i++)
        used |= network->publish[i].inside == port;
    return used;
}

uint16_t launch_proxy_port(const struct network *network)
{
    uint16_t port = PROXY_PORT;
    if (network->mode != NETWORK_ALLOWLIST)
        return 0;
    while (is_port_used(network, port))
        port++;
    return port;
}

/* The seccomp filter depends on three settings and takes a millisecond to build, so each form is
 * built once. */
static const struct buf *get_filter(const struct rules *rules, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct buf filters[2][2][2];
    const bool proxied = rules->network.mode == NETWORK_ALLOWLIST;
    struct buf *filter = &filters[rules->nested_userns][rules->explain][proxied];
    pthread_mutex_lock(&lock);
    const bool built =
        filter->length > 0 || kernel_filter(&this_host->backend.kernel, rules->nested_userns,
                                            rules->explain, proxied, filter, err);
    pthread_mutex_unlock(&lock);
    return built ? filter : NULL;
}

static uint32_t add_paths(struct buf *out, const struct facts *facts, enum fact_role role)
{
    uint32_t count = 0;
    for (size_t i = 0; i < facts->count; i++) {
        if (facts->items[i].role == role) {
            buf_append(out, facts->items[i].path, strlen(facts->items[i].path) + 1);
            count++;
        }
    }
    return count;
}

/* Scratch directories are mounted after Landlock is set up, so the Landlock rule goes on the
 * carve-out that holds them. Where an overlay will cover that carve-out, the rule of the writable
 * directory above it applies. */
static uint32_t add_scratch_roots(struct buf *out, const struct facts *facts)
{
    uint32_t count = 0;
    for (size_t i = 0; i < facts->count; i++) {
        if (facts->items[i].role != FACT_SCRATCH)
            continue;
        AUTO_FREE char *carve_out = path_parent(facts->items[i].path);
        out->failed |= !carve_out;
        if (carve_out)
            buf_append(out, carve_out, strlen(carve_out) + 1);
        count++;
    }
    return count;
}

static uint32_t add_overlays(struct buf *out, const struct facts *facts)
{
    uint32_t count = 0;
    for (size_t i = 0; i < facts->tool_count; i++) {
        if (tool_place_has_overlay(&facts->tools[i])) {
            buf_append(out, facts->tools[i].path, strlen(facts->tools[i].path) + 1);
            count++;
        }
    }
    return count;
}

static bool configure_namespaces(struct launch *launch, struct control_config *config,
                                 struct error *err)
{
    static const char private[] = "/dev\0/proc\0/tmp";
    const struct network *network = &launch->rules->network;
    const struct facts *facts = &launch->plan->facts;
    const struct buf *filter = get_filter(launch->rules, err);
    if (!filter || !network_local_ports(network, launch->ports, &launch->port_count, err))
        return false;
    if ((launch->proxy_port = launch_proxy_port(network)))
        launch->ports[launch->port_count++] = launch->proxy_port;
    config->port_count = (uint32_t)launch->port_count;
    config->flags |= CONTROL_CONFINED | (this_host->backend.kernel.broker ? CONTROL_BROKER : 0) |
                     (this_host->backend.kernel.datagrams ? CONTROL_DATAGRAMS : 0) |
                     (network->mode == NETWORK_FULL ? CONTROL_HOST_NETWORK : 0);
    config->proxy_port = launch->proxy_port;
    if (is_port_used(network, DNS_PORT))
        config->flags |= CONTROL_PORT_53_USED;
    /* Later generations use the first one's, which lasts as long as they do. */
    launch->serves_names = this_host->backend.kernel.broker && network->mode != NETWORK_FULL &&
                           (!launch->first.plan || launch->first.network < 0);
    if (launch->serves_names)
        config->flags |= CONTROL_NAME_SERVER;
    config->landlock = this_host->backend.kernel.landlock;
    if (launch->limits.processes == LIMIT_PID_MAX && launch->limits.values.processes)
        config->pid_max = (uint32_t)launch->limits.values.processes + RESERVED_PIDS + 1;

    config->filter_size = (uint32_t)filter->length;
    buf_append(&launch->config, filter->data, filter->length);
    buf_append(&launch->config, private, sizeof(private));
    config->root_count = 3 + add_paths(&launch->config, facts, FACT_WRITABLE) +
                         add_scratch_roots(&launch->config, facts);
    config->socket_count = add_paths(&launch->config, facts, FACT_SOCKET);
    config->overlay_count = add_overlays(&launch->config, facts);
    if (config->overlay_count > 0 || launch->first.plan)
        config->flags |= CONTROL_LATE_MOUNTS;
    return true;
}

static bool configure(struct launch *launch, struct error *err)
{
    struct control_config config = {
        .version = CONTROL_VERSION,
        .flags = (launch->shared ? CONTROL_SHARED : 0) |
                 (this_host->backend.platform == PLATFORM_LINUX ? 0 : CONTROL_PORTABLE)};
    buf_append(&launch->config, &config, sizeof(config));
    if (launch->plan->confinement == CONFINEMENT_BUBBLEWRAP &&
        !configure_namespaces(launch, &config, err))
        return false;
    if (launch->config.failed)
        return error_no_memory(err);
    memcpy(launch->config.data, &config, sizeof(config));
    return true;
}

static bool prepare_limits(struct launch *launch, struct error *err)
{
    const struct limit_host host = launch_limit_host(launch->plan->confinement);
    if (!limits_plan(&host, launch->rules->limits, launch->rules->default_processes,
                     &launch->limits, err))
        return false;
    if (launch->limits.processes == LIMIT_HEADROOM && !(launch->tasks = kernel_task_count()))
        launch->limits.values.processes = 0;
    if (launch->first.cgroup)
        return (launch->members = cgroup_members(&this_host->cgroups, launch->first.cgroup)) >= 0 ||
               error_set(err, ERROR_EXECUTION, "cannot join the cgroup %s: %s; nothing ran",
                         launch->first.cgroup, strerror(errno));
    const struct limits grouped = limits_for_cgroup(&launch->limits);
    return (!grouped.memory && !grouped.processes) ||
           (launch->cgroup = cgroup_create(&this_host->cgroups, grouped, &launch->members, err));
}

static bool open_host_proxy(struct launch *launch)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    const int fd = launch->proxy_listener = fd_socket(AF_INET, SOCK_STREAM);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return false;
    launch->proxy_port = ntohs(address.sin_port);
    return true;
}

/* Even without a proxy, since a grant can give a later generation one. */
static bool make_credential(struct launch *launch)
{
    unsigned char secret[LAUNCH_CREDENTIAL_SIZE / 2];
    if (getentropy(secret, sizeof(secret)) != 0)
        return false;
    for (size_t i = 0; i < sizeof(secret); i++)
        snprintf(launch->credential + 2 * i, 3, "%02x", secret[i]);
    return true;
}

static bool plan_seatbelt(struct launch *launch, struct strv *argv, struct error *err)
{
    char made[] = "/private/tmp/sbx.XXXXXXXX";
    const char *temp_dir = launch->first.plan ? launch->first.temp_dir : mkdtemp(made);
    if (!temp_dir || !(launch->temp_dir = strdup(temp_dir)) ||
        (!*launch->credential && !make_credential(launch)) ||
        (launch->rules->network.mode == NETWORK_ALLOWLIST && !open_host_proxy(launch)))
        return error_set(err, ERROR_EXECUTION,
                         "cannot make the sandbox's temporary directory or proxy: %s; nothing ran",
                         strerror(errno));
    return plan_seatbelt_argv(launch->plan, launch->rules, launch->temp_dir, launch->proxy_port,
                              argv, err);
}

static bool spawn(struct launch *launch, char *const *argv, struct error *err)
{
    int control[2] = {-1, -1};
    int diagnostics[2] = {-1, -1};
    const bool brokered =
        launch->plan->confinement == CONFINEMENT_BUBBLEWRAP && this_host->backend.kernel.broker;
    if ((!brokered || (launch->lister = kernel_socket_lister()) >= 0) && fd_socketpair(control) &&
        fd_pipe(diagnostics) && fd_set_nonblocking(diagnostics[0]))
        launch->pid = spawn_supervisor(argv, control[1], diagnostics[1],
                                       launch->first.plan ? launch->first.network : -1);
    launch->control = control[0];
    launch->diagnostics = diagnostics[0];
    fd_close(&control[1]);
    fd_close(&diagnostics[1]);
    if (launch->pid > 0)
        return true;
    if (errno == EMFILE || errno == ENFILE || errno == EAGAIN || errno == ENOMEM)
        return error_set(err, ERROR_LIMIT,
                         "the daemon is out of descriptors, processes or memory (%s), so nothing "
                         "ran; try again when fewer jobs are running, or raise its limits",
                         strerror(errno));
    AUTO_BUF struct buf cause = {0};
    buf_printf(&cause, "cannot be started: %s", strerror(errno));
    launch_explain(launch, buf_text(&cause), err);
    return false;
}

bool launch_start(struct launch *launch, struct error *err)
{
    ASSERT_ON_WORKER();
    const struct plan *plan = launch->plan;
    AUTO_STRV struct strv argv = {0};
    if (!prepare_limits(launch, err) || !configure(launch, err))
        return false;
    switch (plan->confinement) {
    case CONFINEMENT_BUBBLEWRAP:
        launch->overlays = overlays_hold(&plan->mounts);
        if (!launch->first.plan || launch->first.network < 0)
            return spawn(launch, plan->argv.items, err);
        STRV_ADD(&argv, this_host->own.init_program, CONTROL_JOIN_FLAG);
        bwrap_join(&plan->argv, geteuid(), getegid(), &argv);
        return (!argv.failed || error_no_memory(err)) && spawn(launch, argv.items, err);
    case CONFINEMENT_SEATBELT:
        return plan_seatbelt(launch, &argv, err) && spawn(launch, argv.items, err);
    case CONFINEMENT_NONE:
        return spawn(launch, (char *const[]){(char *)this_host->own.init_program, NULL}, err);
    }
    abort();
}

bool launch_bind_names(int fd)
{
    struct sockaddr_storage at;
    const socklen_t size = address_to_socket(&address_loopbacks[0], DNS_PORT, &at);
    return bind(fd, (const struct sockaddr *)&at, size) == 0;
}

bool launch_share(const struct launch *launch, int namespace, struct error *err)
{
    static const char *const paths[] = {"/tmp", "/dev/shm"};
    for (size_t i = 0; launch->first.plan && i < COUNT_OF(paths); i++)
        if (!bwrap_replaces(&launch->first.plan->facts, paths[i]) &&
            !bwrap_replaces(&launch->plan->facts, paths[i]) &&
            !share_directory(launch->first.mounts, namespace, paths[i], err))
            return false;
    return true;
}

void launch_explain(const struct launch *launch, const char *cause, struct error *err)
{
    char output[1024] = {0};
    if (launch->diagnostics >= 0 && read(launch->diagnostics, output, sizeof(output) - 1) < 0)
        *output = '\0';
    const char *program = launch->plan->program;
    AUTO_BUF struct buf whole = {0};
    buf_printf(&whole, "%s %s", program ? program : this_host->own.init_program, cause);
    if (program)
        backend_refuse(buf_text(&whole), program, output, err);
    else
        error_format(err, ERROR_EXECUTION, "%s, so nothing ran; run `sbxctl doctor`. %s",
                     buf_text(&whole), output);
}

void launch_clean_up(struct launch *launch)
{
    ASSERT_ON_WORKER();
    fd_close(&launch->control);
    fd_close(&launch->diagnostics);
    fd_close(&launch->members);
    fd_close(&launch->lister);
    fd_close(&launch->proxy_listener);
    buf_free(&launch->config);
    overlays_release(&launch->overlays);
    /* The kernel may take a moment to notice that the group's last process is gone. */
    for (int tries = 0;
         launch->cgroup && rmdir(launch->cgroup) != 0 && errno == EBUSY && tries < 50; tries++)
        poll(NULL, 0, 2);
    if (launch->first.plan) {
        fd_close(&launch->first.mounts);
        fd_close(&launch->first.network);
    } else if (launch->temp_dir) {
        file_remove_tree(launch->temp_dir);
    }
    free(launch->first.cgroup);
    free(launch->first.temp_dir);
    free(launch->cgroup);
    free(launch->temp_dir);
    launch->cgroup = launch->temp_dir = NULL;
}
