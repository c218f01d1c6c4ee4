/* Preloaded into sbx's programs: fails one allocation or system call, at a site that has not failed
 * yet. Calls by libuv are left alone, since it aborts when its own fail. */
#include "tests/integration/sweep.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

struct range {
    uintptr_t start, end;
};

struct trace {
    int count;
    uintptr_t frames[SWEEP_DEPTH];
};

static struct sweep *sweep;
static struct range program, libuv;

/* sbxd starts its helpers with no environment. They get this one, which loads the library. */
static const char *const passed_on[] = {"LD_PRELOAD", SWEEP_VARIABLE, "ASAN_OPTIONS"};
static char variables[3][1024];
static char *const helper_environment[] = {variables[0], variables[1], variables[2], NULL};

static int find_ranges(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct range range = {object->dlpi_addr, object->dlpi_addr};
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++)
        if (at->p_type == PT_LOAD)
            range.end = range.start + at->p_vaddr + at->p_memsz;
    if (!program.end)
        program = range;
    else if (strstr(object->dlpi_name, "/libuv."))
        libuv = range;
    return 0;
}

__attribute__((constructor)) static void attach(void)
{
    if (strcmp(program_invocation_short_name, "bwrap") == 0)
        return;
    for (size_t i = 0; helper_environment[i]; i++)
        snprintf(variables[i], sizeof(variables[i]), "%s=%s", passed_on[i], getenv(passed_on[i]));
    const char *path = getenv(SWEEP_VARIABLE);
    const int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof(*sweep), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
    dl_iterate_phdr(find_ranges, NULL);
    unsetenv("LD_PRELOAD");
    sweep = shared;
}

static bool holds(struct range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    struct trace *trace = data;
    const uintptr_t address = _Unwind_GetIP(context);
    if (holds(program, address))
        trace->frames[trace->count++] = address - program.start - 1;
    return trace->count < SWEEP_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* `variant` tells apart the calls that go through syscall(). */
static bool fails(const char *call, long variant, const void *caller, int error)
{
    static _Thread_local bool unwinding __attribute__((tls_model("initial-exec")));
    static _Thread_local bool just_failed __attribute__((tls_model("initial-exec")));
    if (just_failed && strcmp(call, sweep->only) == 0) {
        just_failed = false;
        if (sweep->lasting && !sweep->armed) {
            errno = error;
            return true;
        }
    }
    if (!sweep || !sweep->armed || unwinding || holds(libuv, (uintptr_t)caller) ||
        strcmp(program_invocation_short_name, sweep->program) != 0 ||
        (*sweep->only && strcmp(call, sweep->only) != 0))
        return false;
    struct trace trace = {0};
    unwinding = true;
    _Unwind_Backtrace(add_frame, &trace);
    unwinding = false;
    /* A sanitizer's own set-up of a thread. */
    if (trace.count == 0)
        return false;

    uint64_t site = (uint64_t)variant;
    for (const char *letter = call; *letter; letter++)
        site = (site ^ (uint64_t)*letter) * 0x9e3779b97f4a7c15U;
    for (int i = 0; i < sweep->depth; i++)
        site = (site ^ trace.frames[i]) * 0x9e3779b97f4a7c15U;
    size_t slot = (site >> 32) % SWEEP_SLOTS;
    while (sweep->tried[slot] && sweep->tried[slot] != site)
        slot = (slot + 1) % SWEEP_SLOTS;
    if (sweep->tried[slot] || sweep->pass-- > 0 || !atomic_exchange(&sweep->armed, false))
        return false;
    sweep->tried[slot] = site;
    just_failed = true;
    memcpy(sweep->frames, trace.frames, sizeof(trace.frames));
    memcpy(sweep->call, call, strlen(call) + 1);
    errno = error;
    return true;
}

/* Each of these functions takes at most seven integers or pointers and returns one, so one
 * prototype passes them all on. The label gives it the name without libc's declaration. */
typedef long function(long, long, long, long, long, long, long);
#define WRAP_IF(call, condition, variant, failure, error)                                          \
    __attribute__((visibility("default"))) function wrap_##call __asm__(#call);                    \
    long wrap_##call(long a, long b, long c, long d, long e, long f, long g)                       \
    {                                                                                              \
        static function *_Atomic real;                                                             \
        if (!real)                                                                                 \
            real = __extension__(function *) dlsym(RTLD_NEXT, #call);                              \
        return (condition) && fails(#call, variant, __builtin_return_address(0), error)            \
                   ? (failure)                                                                     \
                   : real(a, b, c, d, e, f, g);                                                    \
    }
#define ALLOCATES(call) WRAP_IF(call, sweep && sweep->allocations, 0, 0, ENOMEM)
#define GIVES_NULL(call) WRAP_IF(call, true, 0, 0, ENOMEM)
#define GIVES_ERRNO(call) WRAP_IF(call, true, 0, EAGAIN, EAGAIN)
#define SETS_ERRNO(call, error) WRAP_IF(call, true, 0, -1, error)

__attribute__((visibility("default"))) function wrap_posix_spawn __asm__("posix_spawn");
long wrap_posix_spawn(long a, long b, long c, long d, long e, long f, long g)
{
    function *real = __extension__(function *) dlsym(RTLD_NEXT, "posix_spawn");
    if (fails("posix_spawn", 0, __builtin_return_address(0), EAGAIN))
        return EAGAIN;
    const bool follows = sweep && strcmp(sweep->program, "sbxd") != 0;
    return real(a, b, c, d, e, follows ? (long)helper_environment : f, g);
}

/* Left out: calls that cannot fail when their arguments are right, such as close, kill, waitpid
 * and a futex. */
ALLOCATES(malloc)
ALLOCATES(calloc)
ALLOCATES(realloc)
ALLOCATES(strdup)
ALLOCATES(strndup)
GIVES_NULL(opendir)
GIVES_NULL(fdopendir)
GIVES_NULL(fopen64)
GIVES_NULL(mkdtemp)
GIVES_NULL(realpath)
GIVES_NULL(readdir64)
GIVES_ERRNO(pthread_create)
WRAP_IF(syscall, a != SYS_futex, a, -1, ENOMEM)
SETS_ERRNO(accept4, ENOMEM)
SETS_ERRNO(access, EIO)
SETS_ERRNO(bind, ENOMEM)
SETS_ERRNO(chdir, EIO)
SETS_ERRNO(chmod, EIO)
SETS_ERRNO(clone, ENOMEM)
SETS_ERRNO(connect, ENOMEM)
SETS_ERRNO(dup2, EMFILE)
SETS_ERRNO(faccessat, EIO)
SETS_ERRNO(fchdir, EIO)
SETS_ERRNO(fchmod, EIO)
SETS_ERRNO(fchmodat, EIO)
WRAP_IF(fcntl64, (int)b == F_DUPFD_CLOEXEC, 0, -1, EMFILE)
SETS_ERRNO(flock, ENOLCK)
SETS_ERRNO(fstat64, EIO)
SETS_ERRNO(fstatat64, EIO)
SETS_ERRNO(fstatfs64, EIO)
SETS_ERRNO(fstatvfs64, EIO)
SETS_ERRNO(ftruncate64, EIO)
SETS_ERRNO(futimens, EIO)
SETS_ERRNO(getdents64, EIO)
SETS_ERRNO(getentropy, EIO)
SETS_ERRNO(getifaddrs, ENOMEM)
SETS_ERRNO(getsockname, ENOBUFS)
SETS_ERRNO(getsockopt, ENOBUFS)
SETS_ERRNO(inotify_add_watch, ENOSPC)
SETS_ERRNO(inotify_init1, EMFILE)
SETS_ERRNO(link, ENOSPC)
SETS_ERRNO(listen, ENOMEM)
SETS_ERRNO(lstat64, EIO)
SETS_ERRNO(memfd_create, EMFILE)
SETS_ERRNO(mkdir, ENOSPC)
SETS_ERRNO(mkdirat, ENOSPC)
SETS_ERRNO(mknod, ENOSPC)
SETS_ERRNO(mkostemp64, EMFILE)
SETS_ERRNO(open64, EMFILE)
SETS_ERRNO(openat64, EMFILE)
SETS_ERRNO(pipe2, EMFILE)
SETS_ERRNO(poll, ENOMEM)
SETS_ERRNO(prctl, ENOMEM)
SETS_ERRNO(pread64, EIO)
SETS_ERRNO(pwrite64, ENOSPC)
SETS_ERRNO(process_vm_readv, ENOMEM)
SETS_ERRNO(process_vm_writev, ENOMEM)
SETS_ERRNO(read, EIO)
SETS_ERRNO(readlink, EIO)
SETS_ERRNO(readlinkat, EIO)
SETS_ERRNO(recv, ENOMEM)
SETS_ERRNO(recvmsg, ENOMEM)
SETS_ERRNO(rename, EIO)
SETS_ERRNO(renameat, EIO)
SETS_ERRNO(rmdir, EIO)
SETS_ERRNO(send, ENOMEM)
SETS_ERRNO(sendmsg, ENOMEM)
SETS_ERRNO(setns, ENOMEM)
SETS_ERRNO(setrlimit64, EPERM)
SETS_ERRNO(setsid, EPERM)
SETS_ERRNO(setsockopt, ENOMEM)
SETS_ERRNO(socket, EMFILE)
SETS_ERRNO(socketpair, EMFILE)
SETS_ERRNO(splice, ENOMEM)
SETS_ERRNO(stat64, EIO)
SETS_ERRNO(statfs64, EIO)
SETS_ERRNO(statx, EIO)
SETS_ERRNO(symlink, ENOSPC)
SETS_ERRNO(symlinkat, ENOSPC)
SETS_ERRNO(timer_create, EAGAIN)
SETS_ERRNO(unlink, EIO)
SETS_ERRNO(unlinkat, EIO)
SETS_ERRNO(unshare, ENOMEM)
SETS_ERRNO(write, ENOSPC)
