#include "daemon/init/linux/landlock.h"

#include "daemon/init/link.h"
#include "src/base/fd.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's ABI, spelt out because distributions' headers lag behind it. */
enum {
    ACCESS_WRITE_FILE = 1 << 1,
    ACCESS_REFER = 1 << 13,
    RULE_PATH_BENEATH = 1,
};

struct __attribute__((packed)) beneath {
    uint64_t access;
    int32_t fd;
};

/* A path that is not there needs no rule. */
static bool allow(int ruleset, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC | O_NOFOLLOW);
    const struct beneath rule = {access, fd};
    return fd < 0 || syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0;
}

void landlock_apply(const struct settings *settings)
{
    if (settings->config.landlock == 0)
        return;
    const uint64_t handled = ACCESS_WRITE_FILE | ACCESS_REFER;
    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    /* Any ruleset forbids renames between directories unless they are allowed again. */
    bool ok = ruleset >= 0 && allow(ruleset, "/", ACCESS_REFER);
    for (char *const *root = settings->roots; ok && *root; root++)
        ok = allow(ruleset, *root, ACCESS_WRITE_FILE);
    if (!ok || syscall(SYS_landlock_restrict_self, ruleset, 0) != 0)
        link_fail("cannot apply the Landlock rules");
}
