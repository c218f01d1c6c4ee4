#include "src/enforce/backend.h"

#include "src/base/text.h"
#include "src/enforce/remedy.h"
#include "src/plan/seatbelt.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define OPT_OUT "danger_full_access is the explicit opt-out: it runs a command with no sandbox."

/* Never a PATH, which a request or a workspace could steer. */
static const char *const bwrap_places[] = {"/usr/bin/bwrap", "/usr/local/bin/bwrap", "/bin/bwrap",
                                           "/run/current-system/sw/bin/bwrap"};

enum platform backend_host_platform(void)
{
#if defined(__linux__)
    return PLATFORM_LINUX;
#elif defined(__APPLE__)
    return PLATFORM_DARWIN;
#else
    return PLATFORM_OTHER;
#endif
}

const char *backend_platform_name(enum platform platform)
{
    return platform == PLATFORM_LINUX ? "linux" : platform == PLATFORM_DARWIN ? "darwin" : "other";
}

const char *backend_bwrap(const struct backend *backend)
{
    for (size_t i = 0; !backend->bwrap && i < COUNT_OF(bwrap_places); i++)
        if (access(bwrap_places[i], X_OK) == 0)
            return bwrap_places[i];
    return backend->bwrap ? backend->bwrap : bwrap_places[0];
}

bool backend_refuse(const char *cause, const char *program, const char *output, struct error *err)
{
    AUTO_BUF struct buf remedy = {0};
    AUTO_BUF struct buf said = {0};
    AUTO_FREE char *start = strndup(output, 300);
    for (size_t length = start ? strlen(start) : 0; length > 0 && start[length - 1] == '\n';)
        start[--length] = '\0';
    if (start && *start) {
        buf_puts(&said, ": ");
        text_escape(&said, start);
    }
    remedy_explain(program, output, &remedy);
    return error_set(
        err, ERROR_EXECUTION,
        "the sandbox could not be set up, so nothing ran: %.400s%.400s. %.550s " OPT_OUT, cause,
        buf_text(&said), buf_text(&remedy));
}

static bool refuse_host(const char *lack, const char *remedy, struct error *err)
{
    return error_set(err, ERROR_EXECUTION, "%s, so nothing ran. %s " OPT_OUT, lack, remedy);
}

bool backend_choose(const struct backend *backend, enum mode mode, enum confinement *confinement,
                    const char **program, struct error *err)
{
    *confinement = CONFINEMENT_NONE;
    *program = NULL;
    if (mode == MODE_DANGER_FULL_ACCESS)
        return true;
    if (backend->platform == PLATFORM_OTHER)
        return refuse_host("this platform is unsupported: sbx has no sandbox for it",
                           "Use Linux with bubblewrap, or macOS.", err);
    const bool is_linux = backend->platform == PLATFORM_LINUX;
    if (is_linux && !backend->kernel.seccomp)
        return refuse_host("this kernel cannot filter system calls",
                           "Use Linux 5.12 or later with seccomp; on Windows, WSL2.", err);
    const char *path = is_linux ? backend_bwrap(backend) : SEATBELT_PROGRAM;
    if (access(path, X_OK) != 0) {
        AUTO_BUF struct buf cause = {0};
        buf_printf(&cause, "%s %s at %s", is_linux ? "bubblewrap" : "sandbox-exec",
                   errno == ENOENT ? "was not found" : "cannot be executed", path);
        return backend_refuse(buf_text(&cause), NULL, "", err);
    }
    *confinement = is_linux ? CONFINEMENT_BUBBLEWRAP : CONFINEMENT_SEATBELT;
    *program = path;
    return true;
}
