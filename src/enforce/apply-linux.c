/* The steps run under mount_run_in, and must not allocate. They go by descriptor, follow no symlink
 * and create nothing outside the sandbox's own /dev, so a path that is swapped or removed
 * meanwhile can misdirect nothing. */
#include "src/enforce/apply.h"

#include "src/base/path.h"
#include "src/enforce/git-copy.h"
#include "src/enforce/git-mounts-linux.h"
#include "src/enforce/overlays.h"
#include "src/enforce/substitute-linux.h"
#include "src/os/fd.h"
#include "src/os/mount-linux.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Holds the empty files that masks show, and the pins. Commands cannot enter it. */
#define STAGE "/dev/.sbx"
#define TRIES_MAX 16
#define FIRST_PAUSE_US 50U /* doubled each time, to 1.6 s in all */

/* The two slots alternate, so that new pins are mounted before the old ones are removed. */
static const char *const pin_slots[] = {STAGE "/pins-a", STAGE "/pins-b"};

struct applier {
    int inotify;
    const struct mounts *mounts;
    enum apply_pass pass;
    struct apply_report *report;
    char size[24];
    struct overlay_copies overlays;

    int stage;
    dev_t stage_device;
    int pins;                         /* the copy of a root in which pins are being placed */
    const struct mount_step *pinning; /* the first that was */
    unsigned slot;                    /* where this pass keeps its copies */
    bool repin;

    const struct mount_step *step; /* the one that failed, or NULL */
};

static bool has_vanished(int error)
{
    return error == ENOENT || error == ENOTDIR || error == ELOOP || error == ENAMETOOLONG;
}

static bool build_stage(void)
{
    return mount_make_private("/") && mkdir(STAGE, 0) == 0 && mkdir(GIT_COPY_DIRECTORY, 0) == 0 &&
           mknod(STAGE "/file", S_IFREG | 0444, 0) == 0 && mkdir(STAGE "/directory", 0555) == 0 &&
           mknod(STAGE "/closed-file", S_IFREG, 0) == 0 &&
           mkdir(STAGE "/closed-directory", 0) == 0 && mkdir(pin_slots[0], 0) == 0 &&
           mkdir(pin_slots[1], 0) == 0 && mkdir(STAGE "/layers", 0) == 0 &&
           mkdir(STAGE "/substitutes", 0) == 0;
}

static bool cover(const struct applier *applier, int target, bool closed)
{
    static const char *const names[2][2] = {{"file", "directory"},
                                            {"closed-file", "closed-directory"}};
    struct stat info;
    return fstat(target, &info) == 0 &&
           mount_attach(mount_copy(applier->stage, names[closed][S_ISDIR(info.st_mode)]), target);
}

static bool mask(struct applier *applier, int target, bool closed)
{
    struct stat info;
    if (fstat(target, &info) != 0)
        return false;
    if (info.st_dev == applier->stage_device)
        return true;
    applier->repin |= applier->step->pinned;
    return cover(applier, target, closed);
}

/* What is no longer a regular file is masked instead. */
static bool substitute(struct applier *applier, const struct mount_step *step, int target)
{
    struct stat info;
    if (fstat(target, &info) != 0 || !S_ISREG(info.st_mode))
        return mask(applier, target, true);
    bool mounted = false;
    const bool done = substitute_file(applier->stage, "substitutes", step, target, &mounted);
    applier->repin |= mounted && step->pinned;
    return done;
}

/* A directory that cannot be searched now could be opened later, so it is masked whole. */
static bool mask_obstacle(struct applier *applier, const char *path)
{
    char way[PATH_MAX];
    snprintf(way, sizeof(way), "%s", path);
    for (char *slash; (slash = strrchr(way, '/')) && slash != way;) {
        *slash = '\0';
        AUTO_CLOSE int obstacle = mount_reach(AT_FDCWD, way);
        if (obstacle >= 0 || errno != EACCES)
            return obstacle >= 0 && mask(applier, obstacle, true);
    }
    return false;
}

static bool make_read_only(struct applier *applier, int target)
{
    if (mount_is_read_only(target))
        return true;
    applier->repin |= applier->step->pinned;
    AUTO_CLOSE int copy = mount_copy(target, "");
    return mount_make_read_only(copy, true) && mount_attach_open(copy, target);
}

static bool is_surveyed(const struct mount_step *step, int target)
{
    struct stat info;
    return fstat(target, &info) == 0 && info.st_dev == step->device && info.st_ino == step->inode;
}

/* What the host itself has mounted read-only stays so. */
static bool make_writable(const struct mount_step *step, int target)
{
    if (!mount_is_read_only(target) || !is_surveyed(step, target))
        return true;
    AUTO_CLOSE int copy = mount_copy(target, "");
    return mount_make_writable(copy) ? mount_attach_open(copy, target) : errno == EPERM;
}

static bool is_process_entry(const struct dirent64 *entry)
{
    return entry->d_type == DT_LNK || entry->d_name[0] == '.' ||
           (entry->d_name[0] >= '0' && entry->d_name[0] <= '9');
}

/* In /dev, the nodes are the host's own; pts and shm are the sandbox's. */
static bool seal_entry(struct applier *applier, int directory, const char *name, bool devices)
{
    if (devices && (strcmp(name, "pts") == 0 || strcmp(name, "shm") == 0))
        return true;
    AUTO_CLOSE int entry = mount_reach(directory, name);
    if (entry < 0)
        return errno == ENOENT;
    if (mount_is_root(entry))
        return mount_make_read_only(entry, true);
    return devices || make_read_only(applier, entry);
}

static bool seal(struct applier *applier, const struct mount_step *step, int target)
{
    const bool devices = strcmp(step->path, "/dev") == 0;
    AUTO_CLOSE int directory = openat(target, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[4 * KIB];
    ssize_t got = -1;
    while (directory >= 0 && (got = getdents64(directory, entries, sizeof(entries))) > 0) {
        for (ssize_t at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (!is_process_entry(entry) && !seal_entry(applier, directory, entry->d_name, devices))
                return false;
            at += entry->d_reclen;
        }
    }
    return got == 0 && (!devices || mount_make_read_only(target, false));
}

static bool is_scratch_in(const struct applier *applier, const struct mount_step *step,
                          const struct mount_step *overlay)
{
    return step < applier->mounts->steps + applier->mounts->count &&
           step->action == MOUNT_SCRATCH && path_below(step->path, overlay->path);
}

/* Lays the directory over a private one that holds an empty directory for each scratch name. */
static bool add_overlay(const struct applier *applier, const struct mount_step *overlay, int target)
{
    struct statfs system;
    /* An overlay remembers missing names, until it is reconfigured. */
    if (applier->pass != APPLY_FIRST && fstatfs(target, &system) == 0 &&
        system.f_type == OVERLAYFS_SUPER_MAGIC)
        mount_reconfigure(target, NULL, NULL);
    bool needed = false;
    for (const struct mount_step *step = overlay + 1; is_scratch_in(applier, step, overlay); step++)
        needed |= faccessat(target, path_name(step->path), F_OK, 0) != 0;
    if (!needed)
        return true;

    AUTO_CLOSE int place = mount_reach(applier->stage, "layers");
    AUTO_CLOSE int layer = mount_create("tmpfs", (const char *const[]){"mode", "755", NULL});
    for (const struct mount_step *step = overlay + 1; is_scratch_in(applier, step, overlay); step++)
        mkdirat(layer, path_name(step->path), 0755);
    if (fchdir(target) != 0 || !mount_make_read_only(layer, false) ||
        !mount_attach_open(layer, place))
        return false;
    AUTO_CLOSE int merged =
        mount_create("overlay", (const char *const[]){"lowerdir", ".:" STAGE "/layers", NULL});
    /* The overlay has its own hold on the layer, which so ends with it. */
    mount_detach(STAGE "/layers");
    return mount_make_read_only(merged, false) && mount_attach_open(merged, target);
}

static bool add_scratch(const struct applier *applier, int target)
{
    const char *const options[] = {"mode", "755", "size", applier->size, NULL};
    if (applier->step->layered && mount_is_read_only(target)) {
        const bool mounted = git_mount_scratch(target, STAGE "/layers", applier->size);
        mount_detach(STAGE "/layers");
        return mounted;
    }
    return !mount_is_read_only(target) || mount_attach(mount_create("tmpfs", options), target);
}

static bool is_slot_taken(unsigned slot)
{
    AUTO_CLOSE int top = mount_reach(AT_FDCWD, pin_slots[slot]);
    return mount_is_root(top);
}

static bool copy_root(struct applier *applier, const struct mount_step *step)
{
    char root[PATH_MAX];
    snprintf(root, sizeof(root), "%.*s", (int)step->root_length, step->path);
    if (applier->pins < 0)
        applier->slot = is_slot_taken(0);
    AUTO_CLOSE int top = mount_reach(AT_FDCWD, pin_slots[applier->slot]);
    AUTO_CLOSE int source = mount_reach(AT_FDCWD, root);
    AUTO_CLOSE int copy = source < 0 ? -1 : mount_copy(source, "");
    if (!mount_make_read_only(copy, true) || !mount_attach_open(copy, top))
        return false;
    fd_close(&applier->pins);
    applier->pins = fd_take(&copy);
    applier->pinning = step;
    return true;
}

/* The kernel will not rename or remove a mount point, wherever in the namespace it is mounted.
 * Mounting in a copy of the writable root therefore pins a name without putting a mount boundary,
 * and with it EXDEV, in the command's way. */
static bool pin(struct applier *applier, const struct mount_step *step)
{
    const struct mount_step *copied = applier->pinning;
    if ((!copied || copied->root_length != step->root_length ||
         strncmp(copied->path, step->path, step->root_length) != 0) &&
        !copy_root(applier, step))
        return false;
    AUTO_CLOSE int target = mount_reach(applier->pins, step->path + step->root_length + 1);
    return target >= 0 ? cover(applier, target, true) : has_vanished(errno) || errno == EACCES;
}

/* The copy is covered, since a mask that falls off is not restored in it. */
static bool finish_pins(const struct applier *applier)
{
    if (applier->pins < 0)
        return true;
    while (applier->pass != APPLY_FIRST && mount_detach(pin_slots[!applier->slot]))
        continue;
    return cover(applier, applier->pins, true);
}

static bool verify(const struct applier *applier, const struct mount_step *step)
{
    if (applier->pass == APPLY_RESTORE || (applier->pass == APPLY_AGAIN && !step->lasting))
        return true;
    AUTO_CLOSE int target = mount_reach(AT_FDCWD, step->path);
    if (target < 0 && !has_vanished(errno))
        return false;
    /* A root inside another is no mount of its own, and the host's may be read-only. */
    applier->report->stale =
        target < 0 || !is_surveyed(step, target) ||
        (step->writable && mount_is_read_only(target) && !mount_is_root(target));
    errno = ESTALE;
    return !applier->report->stale;
}

static bool act(struct applier *applier, const struct mount_step *step, int target)
{
    const bool first = applier->pass == APPLY_FIRST;
    switch (step->action) {
    case MOUNT_SIZE:
        return !first || mount_reconfigure(target, "size", applier->size);
    case MOUNT_SEAL:
        return !first || seal(applier, step, target);
    case MOUNT_READ_ONLY:
        return make_read_only(applier, target);
    case MOUNT_WRITABLE:
        return make_writable(step, target);
    case MOUNT_MASK:
        return step->text ? substitute(applier, step, target)
                          : mask(applier, target, step->look.mode == 0);
    case MOUNT_SUBSTITUTE:
        return substitute(applier, step, target);
    case MOUNT_OVERLAY:
        applier->report->no_scratch |= !add_overlay(applier, step, target);
        return true;
    case MOUNT_SCRATCH:
        applier->report->no_scratch |= !add_scratch(applier, target);
        return true;
    default:
        return !applier->repin || pin(applier, step);
    }
}

/* The private file systems must be there. Any other path can go after the survey. */
static bool may_vanish(const struct mount_step *step)
{
    return step->action != MOUNT_SIZE && step->action != MOUNT_SEAL;
}

static bool take_step(struct applier *applier, const struct mount_step *step)
{
    if (step->action == MOUNT_VERIFY)
        return verify(applier, step);
    /* A tool whose overlay cannot be had is sent to the workspace's cache instead. */
    if (step->action == MOUNT_TOOL) {
        if (step->root_length == 0 || applier->report->overlays.has[step->tool])
            applier->report->overlays.has[step->tool] |= overlays_attach(step, &applier->overlays);
        return true;
    }
    for (int tries = 0; tries < TRIES_MAX; tries++) {
        /* It is being removed or replaced. Until whoever does that gets to run again, the name is
         * still found and takes no mount. */
        if (tries > 0)
            usleep(FIRST_PAUSE_US << (tries - 1));
        AUTO_CLOSE int target = mount_reach(AT_FDCWD, step->path);
        if (target < 0 && may_vanish(step) && has_vanished(errno)) {
            applier->report->no_scratch |=
                step->action == MOUNT_SCRATCH && errno == ENOENT && applier->pass == APPLY_FIRST;
            return true;
        }
        if (target < 0)
            return errno == EACCES && mask_obstacle(applier, step->path);
        if (act(applier, step, target))
            return true;
        if (errno != ENOENT)
            return false;
    }
    errno = ENOENT;
    return false;
}

/* The step opens the file itself, so its watch is deaf meanwhile. */
static bool take_watched_step(struct applier *applier, const struct mount_step *step)
{
    struct apply_watches *watches = &applier->report->watches;
    if (!step->reported || applier->inotify < 0 || watches->count == APPLY_WATCHES_MAX)
        return take_step(applier, step);
    if (applier->pass != APPLY_FIRST)
        substitute_watch(applier->inotify, STAGE "/substitutes", step, IN_DELETE_SELF);
    if (!take_step(applier, step))
        return false;
    const int id = substitute_watch(applier->inotify, STAGE "/substitutes", step, IN_OPEN);
    if (id >= 0) {
        watches->items[watches->count].id = id;
        watches->items[watches->count++].step = (uint32_t)(step - applier->mounts->steps);
    }
    return true;
}

static bool take_steps(void *context)
{
    struct applier *applier = context;
    struct stat info;
    if ((applier->pass == APPLY_FIRST && !build_stage()) ||
        (applier->stage = mount_reach(AT_FDCWD, STAGE)) < 0 || fstat(applier->stage, &info) != 0)
        return false;
    applier->stage_device = info.st_dev;
    for (size_t i = 0; i < applier->mounts->count; i++) {
        applier->step = &applier->mounts->steps[i];
        if (!take_watched_step(applier, applier->step))
            return false;
    }
    applier->step = NULL;
    return finish_pins(applier);
}

bool apply_mounts(int namespace, int inotify, const struct mounts *mounts, enum apply_pass pass,
                  struct apply_report *report, struct error *err)
{
    *report = (struct apply_report){0};
    struct applier applier = {.inotify = inotify,
                              .mounts = mounts,
                              .pass = pass,
                              .report = report,
                              .stage = -1,
                              .pins = -1,
                              .repin = pass == APPLY_FIRST || mounts->bare_pins};
    snprintf(applier.size, sizeof(applier.size), "%llu", (unsigned long long)mounts->size);

    /* An overlay that remembers a secret as missing would keep its mask from being mounted. */
    if (!overlays_prepare(mounts, pass == APPLY_FIRST ? namespace : -1, &applier.overlays)) {
        overlays_close_copies(&applier.overlays);
        return error_set(err, ERROR_EXECUTION, "cannot refresh the overlays in %s",
                         mounts->overlay_dir);
    }

    const bool finished = mount_run_in(namespace, take_steps, &applier);
    const int error = errno;
    fd_close(&applier.stage);
    fd_close(&applier.pins);
    overlays_close_copies(&applier.overlays);
    if (finished)
        return true;
    if (report->stale)
        return error_set(err, ERROR_EXECUTION, "%s was replaced while its sandbox was in use",
                         applier.step->path);
    return error_set(err, ERROR_EXECUTION, "cannot %s%s%s: %s%s",
                     applier.step ? "apply the " : "prepare the sandbox's mounts",
                     applier.step ? "rule for " : "", applier.step ? applier.step->path : "",
                     strerror(error), error == ENOSYS ? " (sbx needs Linux 5.12 or later)" : "");
}
