/* The mounts are made by a short-lived child on the caller's memory, as in apply-linux.c, which
 * must not allocate. In the overlays' directory, which no command can see, each overlay has
 * NAME-INODE/{upper,work,merged}. INODE is the host directory's, so that a directory which the host
 * has replaced starts afresh. Only the kernel ever looks inside `upper`. */
#include "src/enforce/overlays.h"

#include "src/base/list.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/mount-linux.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STACK (128 * KIB)

struct overlays {
    struct link link;
    unsigned holds;
    int directory; /* locked while `namespace` is open */
    dev_t device;
    ino_t inode;

    pthread_mutex_t lock; /* for the rest */
    int namespace;        /* where the overlays are mounted, or -1 */
    struct strv mounted;  /* the NAME-INODE directory of each, in full */
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link registry;

/* What the child is to do, and what came of it. */
struct task {
    struct overlays *overlays;
    int sandbox;                 /* a mount namespace, or -1 */
    const struct mounts *mounts; /* or NULL, only to forget */
    char *places[TOOL_DIRS_MAX]; /* the NAME-INODE directory of each row that is wanted */
    struct tool_set made;        /* the rows that it mounted */
    struct overlay_copies *copies;
    bool forgot;
};

static bool is_overlay_step(const struct mount_step *step)
{
    return step->action == MOUNT_TOOL && step->root_length == 0;
}

static int reach_in(const char *place, const char *name)
{
    AUTO_CLOSE int directory = mount_reach(AT_FDCWD, place);
    return directory < 0 ? -1 : mount_reach(directory, name);
}

/* The first sandbox lends its user namespace, so the daemon needs no right to create one. */
static bool enter(struct task *task)
{
    int *namespace = &task->overlays->namespace;
    AUTO_CLOSE int owner = ioctl(*namespace >= 0 ? *namespace : task->sandbox, NS_GET_USERNS);
    if (owner < 0 || setns(owner, CLONE_NEWUSER) != 0)
        return false;
    if (*namespace >= 0)
        return setns(*namespace, CLONE_NEWNS) == 0;
    return unshare(CLONE_NEWNS) == 0 &&
           (*namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) >= 0;
}

/* "volatile" spares the sync of the whole file system that unmounting would otherwise cause. */
static bool mount_overlay(const struct mount_step *step, const char *place)
{
    AUTO_CLOSE int lower = mount_reach(AT_FDCWD, step->path);
    AUTO_CLOSE int upper = reach_in(place, "upper");
    AUTO_CLOSE int work = reach_in(place, "work");
    AUTO_CLOSE int merged = reach_in(place, "merged");
    struct stat info;
    if (fstat(lower, &info) != 0 || info.st_dev != step->device || info.st_ino != step->inode)
        return false;
    const int layers[] = {lower, upper, work};
    char paths[COUNT_OF(layers)][32];
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        snprintf(paths[i], sizeof(paths[i]), "/proc/self/fd/%d", layers[i]);
    const char *const options[] = {"lowerdir",  paths[0], "upperdir", paths[1], "workdir", paths[2],
                                   "userxattr", NULL,     "volatile", NULL,     NULL};
    return mount_attach(mount_create("overlay", options), merged);
}

static bool forget(const struct overlays *overlays)
{
    bool all = true;
    for (size_t i = 0; i < overlays->mounted.count; i++) {
        AUTO_CLOSE int merged = reach_in(overlays->mounted.items[i], "merged");
        all &= mount_reconfigure(merged, NULL, NULL);
    }
    return all;
}

static int run_child(void *context)
{
    struct task *task = context;
    if (!enter(task))
        return 0;
    task->forgot = forget(task->overlays);
    for (size_t i = 0; task->mounts && i < task->mounts->count; i++) {
        const struct mount_step *step = &task->mounts->steps[i];
        const char *place = is_overlay_step(step) ? task->places[step->tool] : NULL;
        if (!place || (!strv_contains(&task->overlays->mounted, place) &&
                       !(task->made.has[step->tool] = mount_overlay(step, place))))
            continue;
        AUTO_CLOSE int merged = reach_in(place, "merged");
        if (mount_is_root(merged))
            task->copies->of[step->tool] = mount_copy(merged, "");
    }
    return 0;
}

/* It sends no SIGCHLD, so the daemon's reaper never sees it. */
static void run_task(struct task *task)
{
    _Alignas(16) char stack[CHILD_STACK];
    const pid_t child =
        clone(run_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES, task);
    if (child > 0)
        waitpid(child, NULL, (int)__WCLONE);
}

static bool forget_all(struct overlays *overlays)
{
    struct task task = {.overlays = overlays, .sandbox = -1};
    pthread_mutex_lock(&overlays->lock);
    task.forgot = overlays->mounted.count == 0;
    if (!task.forgot)
        run_task(&task);
    pthread_mutex_unlock(&overlays->lock);
    return task.forgot;
}

/* Makes no parent, so that a cache which is being pruned does not come back. */
static bool make_directory(const char *path)
{
    return path && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

/* A volatile overlay leaves a mark in `work` that would refuse the next mount. A command may have
 * changed the mode of `upper`, which is the overlay's root. */
static bool make_place(const char *place)
{
    AUTO_FREE char *upper = path_join(place, "upper");
    AUTO_FREE char *work = path_join(place, "work");
    AUTO_FREE char *merged = path_join(place, "merged");
    if (work)
        file_remove_tree(work);
    return make_directory(place) && make_directory(upper) && chmod(upper, 0700) == 0 &&
           make_directory(work) && make_directory(merged);
}

static char *prepare_place(const struct overlays *overlays, const char *directory,
                           const struct mount_step *step)
{
    AUTO_BUF struct buf place = {0};
    buf_printf(&place, "%s/", directory);
    for (const char *letter = tool_dirs[step->tool].name; *letter; letter++)
        buf_putc(&place, (char)(*letter == '/' ? '_' : *letter));
    buf_printf(&place, "-%llu", (unsigned long long)step->inode);
    if (place.failed || (!strv_contains(&overlays->mounted, place.data) && !make_place(place.data)))
        return NULL;
    return buf_take(&place);
}

static bool mount_all(struct overlays *overlays, const struct mounts *mounts, int sandbox,
                      struct overlay_copies *copies)
{
    struct task task = {
        .overlays = overlays, .sandbox = sandbox, .mounts = mounts, .copies = copies};
    pthread_mutex_lock(&overlays->lock);
    task.forgot = overlays->mounted.count == 0;
    /* If the list of mounts is incomplete, one more could be a second on the same directory. */
    if (!overlays->mounted.failed && flock(overlays->directory, LOCK_EX | LOCK_NB) == 0) {
        for (const struct mount_step *step = mounts->steps; step < mounts->steps + mounts->count;
             step++)
            if (is_overlay_step(step))
                task.places[step->tool] = prepare_place(overlays, mounts->overlay_dir, step);
        run_task(&task);
    }
    for (size_t row = 0; row < tool_dir_count; row++) {
        if (task.made.has[row])
            strv_add(&overlays->mounted, task.places[row]);
        free(task.places[row]);
    }
    pthread_mutex_unlock(&overlays->lock);
    return task.forgot;
}

/* A directory is known by its inode, since pruning makes a new one at the same path. */
static struct overlays *hold(const char *path, bool create)
{
    struct stat info;
    if (!path || (create && !make_directory(path)))
        return NULL;
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 || fstat(directory, &info) != 0)
        return NULL;
    struct overlays *found = NULL;
    pthread_mutex_lock(&registry_lock);
    LIST_EACH (overlays, &registry, struct overlays, link)
        if (overlays->device == info.st_dev && overlays->inode == info.st_ino)
            found = overlays;
    if (!found && create && (found = malloc(sizeof(*found)))) {
        *found = (struct overlays){.directory = fd_take(&directory),
                                   .device = info.st_dev,
                                   .inode = info.st_ino,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .namespace = -1};
        list_append(&registry, &found->link);
    }
    if (found)
        found->holds++;
    pthread_mutex_unlock(&registry_lock);
    return found;
}

/* The last hold unmounts while the entry is still listed, so that a new sandbox waits for that and
 * then mounts again, instead of finding the directory locked. */
static void drop(struct overlays *overlays)
{
    pthread_mutex_lock(&overlays->lock);
    pthread_mutex_lock(&registry_lock);
    if (overlays->holds == 1) {
        pthread_mutex_unlock(&registry_lock);
        fd_close(&overlays->namespace);
        strv_free(&overlays->mounted);
        flock(overlays->directory, LOCK_UN);
        pthread_mutex_lock(&registry_lock);
    }
    const bool last = --overlays->holds == 0;
    if (last)
        list_remove(&overlays->link);
    pthread_mutex_unlock(&overlays->lock);
    pthread_mutex_unlock(&registry_lock);
    if (!last)
        return;
    fd_close(&overlays->directory);
    pthread_mutex_destroy(&overlays->lock);
    free(overlays);
}

struct overlays *overlays_hold(const struct mounts *mounts)
{
    return hold(mounts->overlay_dir, true);
}

void overlays_release(struct overlays **overlays)
{
    if (!*overlays)
        return;
    forget_all(*overlays);
    drop(*overlays);
    *overlays = NULL;
}

bool overlays_prepare(const struct mounts *mounts, int namespace, struct overlay_copies *copies)
{
    for (size_t row = 0; row < TOOL_DIRS_MAX; row++)
        copies->of[row] = -1;
    struct overlays *overlays = hold(mounts->overlay_dir, false);
    if (!overlays)
        return true;
    const bool forgot =
        namespace < 0 ? forget_all(overlays) : mount_all(overlays, mounts, namespace, copies);
    drop(overlays);
    return forgot;
}

/* Commands write the cache, so each directory on the way is made and opened without following. */
static int make_mount_point(const struct mount_step *step)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s", step->path) >= (int)sizeof(path))
        return -1;
    path[step->root_length] = '\0';
    int directory = mount_reach(AT_FDCWD, path);
    char *rest = path + step->root_length + 1;
    for (const char *name; directory >= 0 && (name = strsep(&rest, "/"));) {
        AUTO_CLOSE int parent = directory;
        mkdirat(parent, name, 0700);
        directory = mount_reach(parent, name);
    }
    return directory;
}

bool overlays_attach(const struct mount_step *step, const struct overlay_copies *copies)
{
    const int overlay = copies->of[step->tool];
    if (overlay < 0)
        return false;
    AUTO_CLOSE int target =
        is_overlay_step(step) ? mount_reach(AT_FDCWD, step->path) : make_mount_point(step);
    return is_overlay_step(step) ? mount_attach_open(overlay, target)
                                 : mount_attach(mount_copy(overlay, ""), target);
}

void overlays_close_copies(struct overlay_copies *copies)
{
    for (size_t row = 0; row < TOOL_DIRS_MAX; row++)
        fd_close(&copies->of[row]);
}
