/* Makes, reads and expires the directories of kept jobs. */
#include "daemon/kept/store.h"

#include "daemon/core/host.h"
#include "daemon/kept/log.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/policy/field.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define RECORD "job.json"
#define RECORD_MAX (256 * MIB)

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

static char *root_path(void)
{
    return this_host->own.state_dir ? path_join(this_host->own.state_dir, "jobs") : NULL;
}

char *kept_store_path(const char *name)
{
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    AUTO_FREE char *root = name[0] == 'j' && !name[length] && length < 64 ? root_path() : NULL;
    return root ? path_join(root, name) : NULL;
}

int kept_store_create(const char *directory)
{
    int fd = file_make_directories(directory) ? open(directory, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 && flock(fd, LOCK_EX) != 0)
        fd_close(&fd);
    return fd;
}

static bool is_running(const char *directory)
{
    AUTO_CLOSE int fd = open(directory, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool kept_store_save(const char *directory, const char *text)
{
    AUTO_FREE char *draft = path_join(directory, RECORD ".new");
    AUTO_FREE char *path = path_join(directory, RECORD);
    if (!draft || !path)
        return false;
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && fd_write_all(fd, text, strlen(text)) && rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}

json_t *kept_store_load(const char *name, struct error *err)
{
    AUTO_FREE char *directory = kept_store_path(name);
    AUTO_FREE char *path = directory ? path_join(directory, RECORD) : NULL;
    AUTO_BUF struct buf text = {0};
    const bool running = directory && is_running(directory);
    if (!path || !file_read(path, RECORD_MAX, &text)) {
        if (path && errno != ENOENT && errno != ENOTDIR)
            error_format(err, ERROR_EXECUTION, "cannot read %s: %s", path, strerror(errno));
        else
            error_format(err, ERROR_NOT_FOUND,
                         "nothing is kept of a job \"%s\"; it may have expired, and only a job "
                         "started with `detach` or `keep_output` is kept",
                         field_show(name).text);
        return NULL;
    }
    AUTO_JSON json_t *record = json_loadb(buf_text(&text), text.length, JSON_ALLOW_NUL, NULL);
    const bool ended = json_object_get(record, "result") || json_object_get(record, "error");
    if (json_integer_value(json_object_get(record, "v")) != KEPT_VERSION)
        error_format(err, ERROR_EXECUTION,
                     "%s is damaged, or from a later version of sbx; read it with that version",
                     path);
    else if (!ended && running)
        error_format(err, ERROR_NOT_FOUND,
                     "job %s is running under another daemon; ask through that one's socket", name);
    else if (!ended &&
             json_object_set_new(
                 record, "error",
                 json_pack("{s:s, s:s}", "code", error_name(ERROR_EXECUTION), "message",
                           "the job died with its daemon, so it has no result, and its last "
                           "output may be missing; start it again")) != 0)
        error_no_memory(err);
    else
        return json_incref(record);
    return NULL;
}

/* A job's directory, or a file in one. */
struct item {
    char *path;
    uint64_t changed_ns, size;
};

struct items {
    struct item *items;
    size_t count, capacity;
};

static void items_free(struct items *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
}

static void add_entries(struct items *list, const char *directory)
{
    DIR *listing = directory ? opendir(directory) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat info;
        if (entry->d_name[0] == '.' ||
            fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (list->count == list->capacity) {
            struct item *grown = realloc(list->items, (2 * list->count + 16) * sizeof(*grown));
            if (!grown)
                break;
            list->items = grown;
            list->capacity = 2 * list->count + 16;
        }
        const struct item item = {path_join(directory, entry->d_name),
                                  (uint64_t)info.st_mtim.tv_sec * 1000000000 +
                                      (uint64_t)info.st_mtim.tv_nsec,
                                  (uint64_t)info.st_size};
        if (item.path)
            list->items[list->count++] = item;
    }
    if (listing)
        closedir(listing);
}

static const char *name_of(const struct item *item)
{
    return strrchr(item->path, '/') + 1;
}

/* Within a tick of the file system's clock, the numbers in the names give the order. */
static int compare_items(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;
    if (a->changed_ns != b->changed_ns)
        return a->changed_ns > b->changed_ns ? 1 : -1;
    const int longer = (int)strlen(a->path) - (int)strlen(b->path);
    return longer ? longer : strcmp(a->path, b->path);
}

static void sort_by_age(struct items *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(*list->items), compare_items);
}

/* Each job's directory, with the time and the size of its record, the oldest first. */
static struct items list_jobs(void)
{
    struct items jobs = {0};
    AUTO_FREE char *root = root_path();
    add_entries(&jobs, root);
    for (size_t i = 0; i < jobs.count; i++) {
        struct item *job = &jobs.items[i];
        AUTO_FREE char *path = path_join(job->path, RECORD);
        struct stat info;
        job->size = 0;
        if (!path || stat(path, &info) != 0)
            continue;
        job->size = (uint64_t)info.st_size;
        job->changed_ns =
            (uint64_t)info.st_mtim.tv_sec * 1000000000 + (uint64_t)info.st_mtim.tv_nsec;
    }
    sort_by_age(&jobs);
    return jobs;
}

json_t *kept_store_list(void)
{
    CLEANUP(items_free) struct items jobs = list_jobs();
    json_t *list = json_array();
    for (size_t i = jobs.count; i > 0 && json_array_size(list) < KEPT_LISTED_MAX; i--) {
        struct error err;
        AUTO_JSON json_t *record = kept_store_load(name_of(&jobs.items[i - 1]), &err);
        json_t *listing = json_object_get(record, "listing");
        if (!listing)
            continue;
        if (!json_object_get(record, "bytes"))
            json_object_set_new(listing, "state", json_string("died"));
        json_array_insert(list, 0, listing);
    }
    return list;
}

void kept_store_sweep(uint64_t size, uint64_t age_ms)
{
    CLEANUP(items_free) struct items jobs = list_jobs();
    CLEANUP(items_free) struct items files = {0};
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    uint64_t records = 0;
    for (size_t i = 0; i < jobs.count; i++)
        records += jobs.items[i].size;
    for (size_t i = 0; i < jobs.count; i++) {
        const struct item *job = &jobs.items[i];
        /* Records, which may hold captured output, leave at least half of the room to logs. */
        const bool expired = job->changed_ns / 1000000 + age_ms < now_ms ||
                             jobs.count - i > KEPT_JOBS_MAX ||
                             (job->size > 0 && records > size / 2);
        if (expired && !is_running(job->path) && file_remove_tree(job->path))
            records -= job->size;
        else
            add_entries(&files, job->path);
    }
    sort_by_age(&files);
    uint64_t total = records;
    for (size_t i = files.count; i > 0; i--) {
        const struct item *file = &files.items[i - 1];
        struct log_position start;
        if (log_parse_name(name_of(file), &start) && (total += file->size) > size)
            unlink(file->path);
    }
}
