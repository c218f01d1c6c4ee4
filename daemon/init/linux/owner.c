/* Finds out through sock_diag whether a Unix socket belongs to this sandbox. */
#include "daemon/init/linux/owner.h"

#include "daemon/init/linux/tree.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/unix-diag-linux.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct wanted {
    const char *name; /* abstract; or NULL, to match the file */
    size_t length;
    int type;
    int fd;
    struct stat file;
};

/* The sockets of one network namespace that could be the wanted one. */
struct matches {
    size_t all, held; /* by our processes; counted only on request */
    bool complete;
};

/* A socket's inode number can come round again. Its cookie cannot. */
static bool has_cookie(pid_t pid, const char *number, const struct unix_diag_msg *entry)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_getfd, pidfd, (int)strtol(number, NULL, 10), 0);
    uint64_t cookie = 0;
    return getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)}) == 0 &&
           cookie == ((uint64_t)entry->udiag_cookie[1] << 32 | entry->udiag_cookie[0]);
}

static bool holds(pid_t pid, const struct unix_diag_msg *wanted)
{
    char path[64];
    char description[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    snprintf(description, sizeof(description), "socket:[%u]", wanted->udiag_ino);
    DIR *fds = opendir(path);
    if (!fds)
        return false;
    const size_t length = strlen(description);
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(fds));)
        found = readlinkat(dirfd(fds), entry->d_name, path, sizeof(path)) == (ssize_t)length &&
                memcmp(path, description, length) == 0 && has_cookie(pid, entry->d_name, wanted);
    closedir(fds);
    return found;
}

static bool held_by_us(const struct unix_diag_msg *entry)
{
    const struct pids pids = tree_collect(0);
    bool found = false;
    for (size_t i = 0; !found && i < pids.count; i++)
        found = holds(pids.items[i], entry);
    free(pids.items);
    return found;
}

/* On btrfs and overlayfs, stat gives a device of its own making; sock_diag gives the mount's. */
static dev_t mount_device(int fd)
{
    char text[256];
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    tree_read(getpid(), name, text, sizeof(text));
    const unsigned long long id = tree_field(text, "mnt_id:", 10);
    AUTO_BUF struct buf table = {0};
    file_read("/proc/self/mountinfo", 64 * MIB, &table);
    for (char *line = table.data; line; line = strchr(line, '\n')) {
        if (strtoull(line, &line, 10) == id && id != 0) {
            (void)strtoul(line, &line, 10);
            const unsigned long major = strtoul(line, &line, 10);
            return makedev((unsigned)major, (unsigned)strtoul(line + 1, NULL, 10));
        }
        if (*line == '\n')
            break;
    }
    return 0;
}

static bool attribute_matches(const struct wanted *wanted, const struct rtattr *attribute)
{
    if (wanted->name)
        return attribute->rta_type == UNIX_DIAG_NAME && RTA_PAYLOAD(attribute) == wanted->length &&
               memcmp(RTA_DATA(attribute), wanted->name, wanted->length) == 0;
    struct unix_diag_vfs file;
    if (attribute->rta_type != UNIX_DIAG_VFS || RTA_PAYLOAD(attribute) < sizeof(file))
        return false;
    memcpy(&file, RTA_DATA(attribute), sizeof(file));
    const dev_t device = makedev(file.udiag_vfs_dev >> 20, file.udiag_vfs_dev & 0xfffff);
    return file.udiag_vfs_ino == (uint32_t)wanted->file.st_ino &&
           (device == wanted->file.st_dev || device == mount_device(wanted->fd));
}

static bool entry_matches(const struct wanted *wanted, const struct nlmsghdr *header)
{
    const struct unix_diag_msg *entry = NLMSG_DATA(header);
    /* An accepted connection repeats its listener's name, and proves nothing. */
    if (entry->udiag_type != SOCK_DGRAM && entry->udiag_state == TCP_ESTABLISHED)
        return false;
    if (wanted->name && entry->udiag_type != wanted->type)
        return false;
    const char *end = (const char *)header + header->nlmsg_len;
    for (const char *at = (const char *)(entry + 1); at + sizeof(struct rtattr) <= end;) {
        const struct rtattr *attribute = (const void *)at;
        if (attribute->rta_len < sizeof(*attribute))
            break;
        if (attribute_matches(wanted, attribute))
            return true;
        at += RTA_ALIGN(attribute->rta_len);
    }
    return false;
}

/* Reads the answer to its end, so that `diag` can be asked again. */
static struct matches search(int diag, uint32_t sequence, const struct wanted *wanted,
                             bool count_held)
{
    struct matches matches = {0};
    /* Most sockets are connected, and only a datagram socket can be dialled then. */
    const uint32_t states = wanted->type == SOCK_DGRAM ? ~0U : ~(1U << TCP_ESTABLISHED);
    if (!unix_diag_ask(diag, sequence, states, wanted->name ? UDIAG_SHOW_NAME : UDIAG_SHOW_VFS))
        return matches;
    for (;;) {
        _Alignas(struct nlmsghdr) char reply[16 * KIB];
        struct sockaddr_nl sender = {0};
        socklen_t size = sizeof(sender);
        const ssize_t got =
            recvfrom(diag, reply, sizeof(reply), 0, (struct sockaddr *)&sender, &size);
        if (got <= 0)
            return matches;
        for (size_t at = 0; sender.nl_pid == 0 && at + sizeof(struct nlmsghdr) <= (size_t)got;) {
            const struct nlmsghdr *header = (const void *)(reply + at);
            if (header->nlmsg_len < NLMSG_LENGTH(sizeof(int)) ||
                at + header->nlmsg_len > (size_t)got)
                return matches;
            at += NLMSG_ALIGN(header->nlmsg_len);
            if (header->nlmsg_seq != sequence)
                continue;
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY ||
                header->nlmsg_len < NLMSG_LENGTH(sizeof(struct unix_diag_msg))) {
                matches.complete =
                    header->nlmsg_type == NLMSG_DONE && *(const int *)NLMSG_DATA(header) == 0;
                return matches;
            }
            if (entry_matches(wanted, header)) {
                matches.all++;
                matches.held += count_held && held_by_us(NLMSG_DATA(header));
            }
        }
    }
}

static struct matches search_host(const struct settings *settings, const struct wanted *wanted,
                                  bool count_held)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint32_t sequence;
    pthread_mutex_lock(&lock);
    const struct matches matches = search(settings->lister, ++sequence, wanted, count_held);
    pthread_mutex_unlock(&lock);
    return matches;
}

/* The kernel names a socket's file by its file system and 32 bits of its inode number, which btrfs
 * repeats in each subvolume. So one match of ours is not enough: none may be the host's. */
static bool is_ours(const struct settings *settings, const struct wanted *wanted)
{
    if (settings->config.flags & CONTROL_HOST_NETWORK) {
        const struct matches shared = search_host(settings, wanted, true);
        return shared.complete && shared.held > 0 && shared.held == shared.all;
    }
    AUTO_CLOSE int diag = unix_diag_open();
    if (search(diag, 0, wanted, false).all == 0)
        return false;
    const struct matches outside = search_host(settings, wanted, false);
    return outside.complete && outside.all == 0;
}

bool owner_of_file(const struct settings *settings, int type, int fd)
{
    struct wanted wanted = {.type = type, .fd = fd};
    struct statvfs mount;
    /* Nothing in here can have bound a socket on a read-only mount. */
    return fstat(fd, &wanted.file) == 0 && fstatvfs(fd, &mount) == 0 &&
           !(mount.f_flag & ST_RDONLY) && is_ours(settings, &wanted);
}

bool owner_of_abstract(const struct settings *settings, int type, const char *name, size_t length)
{
    return is_ours(settings, &(struct wanted){.name = name, .length = length, .type = type});
}
