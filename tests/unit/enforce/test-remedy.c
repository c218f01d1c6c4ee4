#include "src/enforce/remedy.h"
#include "tests/unit/unit.h"

#include <string.h>

#define BWRAP "/usr/bin/bwrap"

/* What bubblewrap prints. */
#define NO_PERMISSION                                                                              \
    "bwrap: No permissions to create a new namespace, likely because the kernel does not allow "   \
    "non-privileged user namespaces."
#define NOT_PERMITTED "bwrap: Creating new namespace failed: Operation not permitted"
#define NO_SPACE                                                                                   \
    "bwrap: Creating new namespace failed: nesting depth or /proc/sys/user/max_*_namespaces "      \
    "exceeded (ENOSPC)"
#define UID_MAP "bwrap: setting up uid map: Permission denied"
#define LOOPBACK "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
#define PROC "bwrap: Can't mount proc on /newroot/proc: Operation not permitted"

static const struct {
    struct remedy_host host;
    const char *program, *output, *expected;
} cases[] = {
    {{.os_release = "NAME=x\nID=debian\n"}, NULL, NULL, "`sudo apt install bubblewrap`"},
    {{.os_release = "ID=rocky\nID_LIKE=\"rhel centos\""}, NULL, "", "`sudo dnf install bubblew"},
    {{.os_release = "ID=arch\nHOME_URL=debian\n"}, NULL, "", "`sudo pacman -S bubblewrap`"},
    {{.os_release = "ID=nixos\nNAME=research\n"}, NULL, "", "Install bubblewrap, or name"},
    {{0}, BWRAP, "bwrap: Unknown option --clearenv", "needs 0.6 or later"},

    {{.kernel = "4.4.0-19041-Microsoft"}, NULL, "", "wsl --set-version NAME 2"},
    {{.kernel = "5.15.167.4-microsoft-standard-WSL2"}, NULL, "", "Install bubblewrap"},
    {{.kernel = "5.11.22"}, BWRAP, "", "Linux 5.12 or later, and this is 5.11.22."},
    {{.kernel = "4.19.0"}, BWRAP, "", "Linux 5.12 or later"},
    {{.kernel = "5.12.0"}, BWRAP, "", "Check that"},
    {{.kernel = "6.1.0"}, BWRAP, "", "Check that"},

    {{.apparmor_restricts = true, .apparmor_profile = "/my prefix/sbx-bwrap"},
     BWRAP,
     UID_MAP,
     "`sudo install -m 644 '/my prefix/sbx-bwrap' /etc/apparmor.d/sbx-bwrap && sudo "
     "apparmor_parser -r /etc/apparmor.d/sbx-bwrap`."},
    {{.apparmor_restricts = true, .seccomp = true}, BWRAP, LOOPBACK, "apparmor/sbx-bwrap"},
    {{.apparmor_restricts = true}, "/opt/bwrap", UID_MAP, "line to /opt/bwrap."},
    {{.apparmor_restricts = true}, BWRAP, "bwrap: execvp x: Permission denied", "Check that"},
    {{.apparmor_restricts = true, .container = true}, BWRAP, UID_MAP, "sbx-bwrap, there."},

    {{.clone_disabled = true}, BWRAP, NO_PERMISSION, "-w kernel.unprivileged_userns_clone=1`"},
    {{.zero_limit = "max_user_namespaces"}, BWRAP, NO_SPACE, "-w user.max_user_namespaces=16384`"},
    {{0}, BWRAP, NO_SPACE, "as many namespaces as the kernel allows"},
    {{0}, BWRAP, "likely because the kernel does not support user namespaces.", "CONFIG_USER_NS"},

    {{.container = true, .seccomp = true}, BWRAP, NO_PERMISSION, "seccomp=unconfined"},
    {{.container = true}, BWRAP, "bwrap: Failed to make / slave: Permission denied", "apparmor="},
    {{.container = true}, BWRAP, PROC, "refuses a fresh /proc"},
    {{.container = true}, BWRAP, "Segmentation fault", "Check that"},
    {{.seccomp = true}, BWRAP, NOT_PERMITTED, "outside any other sandbox"},

    {{0}, "/a b/bwrap", NULL, "`'/a b/bwrap' --unshare-all"},
    {{.darwin = true}, NULL, "sandbox_apply: Operation not permitted", "does not nest"},
    {{.darwin = true}, NULL, "", "/usr/bin/sandbox-exec"},
};

START_TEST(each_obstacle_gets_its_own_remedy)
{
    AUTO_BUF struct buf out = {0};
    remedy_choose(&cases[_i].host, cases[_i].program, cases[_i].output, &out);
    const char *text = buf_text(&out);
    ck_assert_msg(strstr(text, cases[_i].expected), "no \"%s\" in: %s", cases[_i].expected, text);
    ck_assert_int_eq(text[out.length - 1], '.');
    ck_assert_msg(!strstr(text, "apparmor_restrict"), "suggests lifting the restriction: %s", text);
}
END_TEST

START_TEST(the_real_host_is_read_and_the_remedy_appended)
{
    AUTO_BUF struct buf out = {0};
    buf_puts(&out, "Cause. ");
    remedy_explain(NULL, NULL, &out);
#ifdef __APPLE__
    ck_assert_ptr_eq(strstr(out.data, "Cause. Check that `/usr/bin/sandbox-exec"), out.data);
#else
    ck_assert_ptr_eq(strstr(out.data, "Cause. Install bubblewrap"), out.data);
#endif
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, each_obstacle_gets_its_own_remedy, 0, COUNT_OF(cases));
    tcase_add_test(tests, the_real_host_is_read_and_the_remedy_appended);
}
