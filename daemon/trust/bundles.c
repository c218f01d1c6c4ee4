/* Each bundle is a directory that its daemon keeps locked, so that any daemon can tell which were
 * left behind. Bundles never change; other contents make another bundle. */
#include "daemon/trust/bundles.h"

#include "daemon/trust/authority.h"
#include "daemon/trust/certificates.h"
#include "src/base/list.h"
#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/policy/ca-variables.h"
#include "src/survey/unwritable.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/x509.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define DIRECTORY_TRIES 8

struct bundle {
    struct link link;
    char digest[SHA256_HEX_SIZE]; /* of what it was made from; empty once its file is lost */
    char *directory;
    int locked;
    atomic_size_t holders; /* rises only under the lock */
    struct strv warnings;
};

/* The contents of the files that a bundle is made from. */
struct sources {
    const char *roots_path;
    struct buf roots;
    struct buf *others; /* one for each of the task's `ca_files`; empty if unreadable */
    size_t other_count;
    char digest[SHA256_HEX_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct buf certificate, key; /* of the authority */
    struct link bundles;         /* the one that was used longest ago is first */
    char roots_digest[SHA256_HEX_SIZE];
    struct buf roots; /* the certificates alone of the latest roots */
} state;

static const char *find_system_roots(void)
{
    /* Debian and Arch, Fedora, openSUSE, then macOS and Alpine. */
    static const char *const stores[] = {"/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        if (access(stores[i], R_OK) == 0)
            return stores[i];
    return X509_get_default_cert_file();
}

static bool fail_roots(const char *path, const char *why, struct error *err)
{
    return error_set(err, ERROR_EXECUTION,
                     "cannot verify servers with the certificates in %s (%s), so nothing ran; "
                     "install ca-certificates, or start sbxd with SSL_CERT_FILE naming a PEM file",
                     path, why);
}

static void add_digest(struct buf *digests, const struct buf *text)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(buf_text(text), text->length, digest);
    buf_puts(digests, digest);
}

/* The proxy sends secrets to whoever these vouch for, so no command may have chosen them. */
static bool read_roots(struct bundle_task *task, struct sources *sources)
{
    const char *named = getenv("SSL_CERT_FILE");
    const bool is_named = named && *named;
    const char *path = sources->roots_path = is_named ? named : find_system_roots();
    if (path[0] != '/')
        return fail_roots(path, "the path is not absolute", &task->err);
    /* The system's roots stay usable for a read-only command whose workspace is above them. */
    AUTO_FREE char *real = unwritable_resolve(task->own, is_named ? task->rules : NULL, path);
    if (!real)
        return error_set(&task->err, ERROR_EXECUTION,
                         "cannot verify servers with the certificates in %s, since a command could "
                         "have written that file or a link to it, so nothing ran; start sbxd with "
                         "SSL_CERT_FILE naming a copy outside every workspace and write grant",
                         path);
    return file_read_direct(real, BUNDLE_SOURCE_MAX, &sources->roots) ||
           fail_roots(path, strerror(errno), &task->err);
}

static bool read_sources(struct bundle_task *task, struct sources *sources)
{
    AUTO_BUF struct buf digests = {0};
    if (!read_roots(task, sources))
        return false;
    add_digest(&digests, &sources->roots);
    if (!(sources->others = calloc(task->ca_files.count + 1, sizeof(*sources->others))))
        return error_no_memory(&task->err);
    for (size_t i = 0; i < task->ca_files.count; i++) {
        const char *path = task->ca_files.items[i];
        struct buf *text = &sources->others[sources->other_count++];
        if (strcmp(path, sources->roots_path) == 0)
            continue;
        if (!file_read(path, BUNDLE_SOURCE_MAX, text)) {
            strv_addf(&task->warnings, "%s, which a CA variable names, cannot be read (%s)", path,
                      strerror(errno));
            buf_free(text);
        } else if (text->length > 0) {
            add_digest(&digests, text);
        }
    }
    sha256_hex(buf_text(&digests), digests.length, sources->digest);
    return !digests.failed || error_no_memory(&task->err);
}

static void free_sources(struct sources *sources)
{
    for (size_t i = 0; i < sources->other_count; i++)
        buf_free(&sources->others[i]);
    free(sources->others);
    buf_free(&sources->roots);
}

static void remove_bundle(struct bundle *bundle)
{
    if (bundle->directory) {
        file_remove_tree(bundle->directory);
        fd_close(&bundle->locked);
    }
    free(bundle->directory);
    strv_free(&bundle->warnings);
    list_remove(&bundle->link);
    free(bundle);
}

/* Returns a descriptor that holds the lock, or -1. */
static int lock_directory(const char *path, int kind)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && flock(fd, kind | LOCK_NB) == 0 ? fd_take(&fd) : -1;
}

static void remove_abandoned(const char *parent)
{
    DIR *listing = opendir(parent);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = entry->d_name[0] == '.' ? NULL : path_join(parent, entry->d_name);
        AUTO_CLOSE int fd = path ? lock_directory(path, LOCK_EX) : -1;
        if (fd >= 0)
            file_remove_tree(path);
    }
    if (listing)
        closedir(listing);
}

/* Another daemon can take a new directory for abandoned before it is locked. */
static bool make_directory(const char *parent, struct bundle *bundle)
{
    for (int tries = 0; tries < DIRECTORY_TRIES; tries++) {
        AUTO_FREE char *path = path_join(parent, "XXXXXX");
        if (!path || !mkdtemp(path))
            return false;
        AUTO_CLOSE int fd = lock_directory(path, LOCK_SH);
        if (fd >= 0 && access(path, F_OK) == 0 && (bundle->directory = strdup(path))) {
            bundle->locked = fd_take(&fd);
            return true;
        }
    }
    return false;
}

static bool write_file(const struct bundle *bundle, const char *name, const struct buf *text)
{
    AUTO_CLOSE int fd = openat(bundle->locked, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return fd >= 0 && fd_write_all(fd, text->data, text->length);
}

static bool make_bundle(struct bundle_task *task, const struct sources *sources,
                        struct bundle *bundle)
{
    AUTO_CERTIFICATES struct certificates set = {0};
    AUTO_BUF struct buf keystore = {0};
    certificates_add(&set, &state.certificate, false);
    certificates_add(&set, &sources->roots, false);
    for (size_t i = 0; i < sources->other_count; i++)
        if (sources->others[i].length > 0 && certificates_add(&set, &sources->others[i], true) == 0)
            strv_addf(&bundle->warnings, "%s, which a CA variable names, has no PEM certificate",
                      task->ca_files.items[i]);
    certificates_write_keystore(&set, CA_KEYSTORE_PASSWORD, &keystore);
    if (!certificates_complete(&set) || keystore.failed)
        return error_no_memory(&task->err);
    remove_abandoned(task->parent);
    memcpy(bundle->digest, sources->digest, sizeof(bundle->digest));
    return (make_directory(task->parent, bundle) && write_file(bundle, CA_BUNDLE_FILE, &set.pem) &&
            write_file(bundle, CA_KEYSTORE_FILE, &keystore)) ||
           error_set(&task->err, ERROR_EXECUTION,
                     "cannot write the certificates that commands must trust to %s (%s), so "
                     "nothing ran; make room there",
                     task->parent, strerror(errno));
}

static void remove_unused(void)
{
    size_t unused = 0;
    LIST_EACH (bundle, &state.bundles, struct bundle, link)
        unused += bundle->holders == 0;
    LIST_EACH (bundle, &state.bundles, struct bundle, link)
        if (unused >= BUNDLES_UNUSED_MAX && bundle->holders == 0) {
            remove_bundle(bundle);
            unused--;
        }
}

static struct bundle *find_bundle(const char *digest)
{
    LIST_EACH (bundle, &state.bundles, struct bundle, link) {
        if (strcmp(bundle->digest, digest) != 0)
            continue;
        if (faccessat(bundle->locked, CA_BUNDLE_FILE, R_OK, 0) == 0)
            return bundle;
        bundle->digest[0] = '\0';
    }
    return NULL;
}

static struct bundle *add_bundle(struct bundle_task *task, const struct sources *sources)
{
    remove_unused();
    struct bundle *bundle = calloc(1, sizeof(*bundle));
    if (!bundle) {
        error_no_memory(&task->err);
        return NULL;
    }
    if (!make_bundle(task, sources, bundle)) {
        remove_bundle(bundle);
        return NULL;
    }
    list_append(&state.bundles, &bundle->link);
    return bundle;
}

/* Finds or makes the bundle, and adds it to those that the sandbox holds. */
static struct bundle *get_bundle(struct bundle_task *task, const struct sources *sources)
{
    struct bundle_holds *holds = task->holds;
    struct bundle *bundle = find_bundle(sources->digest);
    for (size_t i = 0; i < holds->count; i++)
        if (holds->items[i] == bundle)
            return bundle;
    if (holds->count == BUNDLES_HELD_MAX) {
        error_format(&task->err, ERROR_LIMIT,
                     "this sandbox has had %d different sets of certificates, so nothing ran; stop "
                     "changing the files that CA variables name, or open a new sandbox",
                     BUNDLES_HELD_MAX);
        return NULL;
    }
    if (!bundle && !(bundle = add_bundle(task, sources)))
        return NULL;
    bundle->holders++;
    holds->items[holds->count++] = bundle;
    return bundle;
}

static bool update_roots(const struct sources *sources, struct error *err)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(buf_text(&sources->roots), sources->roots.length, digest);
    if (strcmp(digest, state.roots_digest) == 0)
        return true;
    AUTO_CERTIFICATES struct certificates set = {0};
    if (certificates_add(&set, &sources->roots, false) == 0)
        return fail_roots(sources->roots_path, "it has none in PEM", err);
    if (!certificates_complete(&set))
        return error_no_memory(err);
    buf_free(&state.roots);
    state.roots = set.pem;
    set.pem = (struct buf){0};
    memcpy(state.roots_digest, digest, sizeof(digest));
    return true;
}

static bool have_authority(struct error *err)
{
    if (state.key.length > 0 || authority_make(&state.certificate, &state.key, err))
        return true;
    buf_free(&state.certificate);
    buf_free(&state.key);
    return false;
}

static void deliver(struct bundle_task *task, struct bundle *bundle)
{
    list_remove(&bundle->link);
    list_append(&state.bundles, &bundle->link);
    strv_extend(&task->warnings, &bundle->warnings);
    task->directory = strdup(bundle->directory);
    task->tls = json_pack("{s:s, s:s, s:s}", "certificate", state.certificate.data, "key",
                          state.key.data, "roots", state.roots.data);
    if (!task->directory || !task->tls)
        error_no_memory(&task->err);
}

void bundle_task_run(struct bundle_task *task)
{
    /* The caller's files are read outside the lock, since their file system may hang. */
    CLEANUP(free_sources) struct sources sources = {0};
    if (!task->parent || task->ca_files.failed)
        error_no_memory(&task->err);
    if (task->err.code || !read_sources(task, &sources))
        return;
    pthread_mutex_lock(&lock);
    struct bundle *bundle = update_roots(&sources, &task->err) && have_authority(&task->err)
                                ? get_bundle(task, &sources)
                                : NULL;
    if (bundle)
        deliver(task, bundle);
    pthread_mutex_unlock(&lock);
}

void bundle_task_free(struct bundle_task *task)
{
    free(task->parent);
    free(task->directory);
    strv_free(&task->ca_files);
    strv_free(&task->warnings);
    json_decref(task->tls);
    *task = (struct bundle_task){0};
}

void bundles_release(struct bundle_holds *holds)
{
    while (holds->count > 0)
        holds->items[--holds->count]->holders--;
}

void bundles_remove(void)
{
    /* If a worker is stuck on the disk, the next daemon removes them. */
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    LIST_EACH (bundle, &state.bundles, struct bundle, link)
        file_remove_tree(bundle->directory);
    pthread_mutex_unlock(&lock);
}
