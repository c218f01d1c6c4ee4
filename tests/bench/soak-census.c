#include "tests/bench/soak.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETTLE_MS 30000
/* Longer than the daemon rests before it hands freed memory back to the system. */
#define REST_MS 1500

const char *soak_workspace(size_t number)
{
    static const char *plain;
    if (!plain)
        plain = fixture_format("%s/home/plain", fixture.root);
    return number % 2 ? plain : fixture.workspace;
}

/* Adds up `weigh` over the entries of a /proc directory that are numbers. */
static long sum_entries(const char *path, long (*weigh)(pid_t))
{
    DIR *listing = opendir(path);
    if (!listing)
        fixture_fail("cannot list %s: %s", path, strerror(errno));
    long sum = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            sum += weigh((pid_t)strtol(entry->d_name, NULL, 10));
    closedir(listing);
    return sum;
}

static long weigh_one(pid_t entry)
{
    (void)entry;
    return 1;
}

/* This program is a subreaper, so even an orphan is among its descendants. */
static long weigh_descendant(pid_t pid)
{
    if (pid == fixture.daemon)
        return 0;
    do
        pid = (pid_t)process_figure(pid, "PPid");
    while (pid > 0 && pid != getpid());
    return pid > 0;
}

static long weigh_wakeups(pid_t thread)
{
    return process_figure(thread, "voluntary_ctxt_switches") +
           process_figure(thread, "nonvoluntary_ctxt_switches");
}

long census_wakeups(void)
{
    AUTO_FREE char *threads = fixture_format("/proc/%d/task", fixture.daemon);
    return sum_entries(threads, weigh_wakeups);
}

static size_t files_seen;

static int see_file(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)path, (void)info, (void)type, (void)place;
    files_seen++;
    return 0;
}

static int see_cgroup(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type;
    AUTO_FREE char *ours = fixture_format("sbx-%d-", fixture.daemon);
    files_seen += text_starts_with(path + place->base, ours);
    return 0;
}

static struct census take_census(void)
{
    /* Orphans that have died are ours to reap, as they would be init's. */
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        if (pid == fixture.daemon)
            fixture_fail("sbxd died");
    files_seen = 0;
    const char *const places[] = {soak_workspace(0), soak_workspace(1), "run", "tmp"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        nftw(places[i], see_file, 16, FTW_PHYS);
    nftw("/sys/fs/cgroup", see_cgroup, 16, FTW_PHYS);
    AUTO_FREE char *descriptors = fixture_format("/proc/%d/fd", fixture.daemon);
    return (struct census){
        .processes = (size_t)sum_entries("/proc", weigh_descendant),
        .descriptors = (size_t)sum_entries(descriptors, weigh_one),
        .files = files_seen,
        .memory_kib = process_figure(fixture.daemon, "VmRSS"),
    };
}

/* Waits for no process to be left and for the counts to be within `limit`. Sandboxes that wait in
 * the pool are no leak, and go by themselves. */
static struct census settle(const struct census *limit)
{
    const double deadline = clock_ms() + SETTLE_MS;
    for (;;) {
        clock_pause(250);
        const struct census now = take_census();
        if (now.processes == 0 && now.descriptors <= limit->descriptors &&
            now.files <= limit->files)
            return now;
        if (clock_ms() > deadline)
            fixture_fail("left behind: %zu processes; %zu descriptors, up from %zu; %zu files, up "
                         "from %zu",
                         now.processes, now.descriptors, limit->descriptors, now.files,
                         limit->files);
    }
}

struct census census_baseline(void)
{
    struct session session;
    session_open(&session);
    for (size_t i = 0; i < 2; i++) {
        AUTO_JSON json_t *result =
            session_call(&session, "exec", exec_params(soak_workspace(i), json_string("true")));
        exec_check(result);
    }
    session_close(&session);
    /* Twice, since the daemon tidies up after the last process has gone. */
    const struct census first =
        settle(&(struct census){.descriptors = SIZE_MAX, .files = SIZE_MAX});
    clock_pause(REST_MS);
    return settle(&first);
}

struct census census_check(const struct census *baseline)
{
    settle(baseline);
    clock_pause(REST_MS);
    return settle(baseline);
}
