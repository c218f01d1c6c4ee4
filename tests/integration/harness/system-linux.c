#include "tests/integration/harness/system.h"

#include "src/os/file.h"
#include "tests/integration/harness/value.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

/* Appends a directory's positive numeric names as pid_t values, and counts all numeric ones. */
static size_t list_numbers(const char *path, struct buf *out)
{
    DIR *listing = opendir(path);
    REQUIRE(listing, "cannot list %s", path);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char *end = NULL;
        const pid_t number = (pid_t)strtol(entry->d_name, &end, 10);
        count += *end == '\0';
        if (number > 0)
            buf_append(out, &number, sizeof(number));
    }
    closedir(listing);
    return count;
}

const pid_t *system_processes(void)
{
    struct buf pids = {0};
    list_numbers("/proc", &pids);
    buf_append(&pids, &(pid_t){0}, sizeof(pid_t));
    return keep(buf_take(&pids));
}

size_t system_descriptor_count(pid_t pid)
{
    AUTO_BUF struct buf numbers = {0};
    return list_numbers(fmt("/proc/%d/fd", pid), &numbers);
}

static bool read_entry(pid_t pid, const char *name, struct buf *out)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return file_read(path, 8 * MIB, out);
}

/* The fields that follow the program's name, from the state on; NULL when it is gone. */
static const char *read_stat(pid_t pid, struct buf *stat)
{
    const char *name_end = read_entry(pid, "stat", stat) ? strrchr(buf_text(stat), ')') : NULL;
    return name_end ? name_end + 2 : NULL;
}

pid_t system_parent(pid_t pid)
{
    AUTO_BUF struct buf stat = {0};
    const char *fields = read_stat(pid, &stat);
    return fields ? (pid_t)strtol(fields + 2, NULL, 10) : 0;
}

bool system_alive(pid_t pid)
{
    AUTO_BUF struct buf stat = {0};
    const char *fields = read_stat(pid, &stat);
    return fields && !strchr("ZX", fields[0]);
}

const char *system_command_line(pid_t pid)
{
    AUTO_BUF struct buf line = {0};
    read_entry(pid, "cmdline", &line);
    for (size_t i = 0; i + 1 < line.length; i++)
        if (line.data[i] == '\0')
            line.data[i] = ' ';
    return fmt("%s", buf_text(&line));
}

void system_adopt_orphans(void)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "cannot become a subreaper");
}

bool system_orphan_in(pid_t pid, const char *root)
{
    (void)pid;
    (void)root;
    return false;
}
