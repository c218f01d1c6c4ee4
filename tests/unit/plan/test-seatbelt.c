/* What the Seatbelt plan permits in each mode, judged by the model in sbpl.c. */
#include "src/plan/seatbelt.h"
#include "tests/unit/plan/sbpl.h"
#include "tests/unit/policy/support.h"

#define TEMP "/state/tmp/1"
#define INIT HOME "/libexec/sbx-init"
#define READ "file-read-data"
#define STAT "file-read-metadata"
#define WRITE "file-write-data"
#define CREATE "file-write-create"
#define UNLINK "file-write-unlink"
#define CONNECT "network-outbound"

/* clang-format off */
#define FACT(at, as, why, is) \
    {.path = (char *)(at), .role = FACT_##as, .origin = ORIGIN_##why, .kind = FILE_##is}
#define MAY(permitted, operation, target) {permitted, {operation, target, NULL}}
#define MAY_AS(permitted, operation, target, trait) {permitted, {operation, target, trait}}
/* clang-format on */

static const struct fact survey[] = {
    FACT("/w/.git", READ_ONLY, REPOSITORY, DIRECTORY),
    FACT("/w/a/b/.git", READ_ONLY, REPOSITORY, REGULAR),
    FACT("/w/.env", HIDDEN, ENV_FILE, REGULAR),
    FACT("/w/node_modules", READ_ONLY, CARVE_OUT, DIRECTORY),
    FACT("/w/node_modules/.vite", SCRATCH, CARVE_OUT, MISSING),
    FACT("/other/node_modules/.vite", SCRATCH, CARVE_OUT, DIRECTORY),
    FACT("/w/.mcp.json", READ_ONLY, CARVE_OUT, MISSING),
    FACT("/w/data/agent-sessions", READ_ONLY, CARVE_OUT, MISSING),
    FACT("/w/.codex", PLACEHOLDER, CARVE_OUT, MISSING),
    FACT("/w/.claude", LINK, CARVE_OUT, SYMLINK),
    FACT("/w/shared/claude", READ_ONLY, CARVE_OUT, DIRECTORY),
    FACT("/w/etc/policy.json", READ_ONLY, SBX, MISSING),
    FACT(HOME "/.ssh", HIDDEN, CREDENTIAL, DIRECTORY),
    FACT("/state", HIDDEN, SBX, DIRECTORY),
    FACT("/caches", HIDDEN, SBX, DIRECTORY),
    FACT("/caches/w", WRITABLE, CACHE, DIRECTORY),
    FACT("/srv/sbx/sbx.sock", READ_ONLY, SBX, OTHER),
};

struct scene {
    const char *policy, *request; /* further members */
    const char *workspace;        /* default /w */
    const char *cwd;
    struct fact facts[4]; /* besides `survey` */
    uint16_t proxy_port;
};

static struct seatbelt_input *stage(const struct scene *scene, enum mode mode)
{
    struct rules *rules = keep(calloc(1, sizeof(*rules)));
    ck_assert(rules_copy(rules, rules_with(policy_with(scene->policy ? scene->policy : ""),
                                           scene->request ? scene->request : "")));
    rules->mode = mode;
    struct facts *facts = keep(calloc(1, sizeof(*facts)));
    facts->workspace = strdup(scene->workspace ? scene->workspace : "/w");
    facts->cwd = scene->cwd ? strdup(scene->cwd) : NULL;
    facts_add(facts, &(struct fact){
                         .path = facts->workspace,
                         .role = mode == MODE_READ_ONLY ? FACT_READABLE : FACT_WRITABLE,
                         .kind = FILE_DIRECTORY,
                     });
    for (size_t i = 0; i < COUNT_OF(survey); i++)
        facts_add(facts, &survey[i]);
    for (size_t i = 0; i < COUNT_OF(scene->facts) && scene->facts[i].path; i++)
        facts_add(facts, &scene->facts[i]);
    facts_sort(facts);
    struct seatbelt_input *input = keep(malloc(sizeof(*input)));
    *input = (struct seatbelt_input){rules, facts, INIT, TEMP, scene->proxy_port};
    return input;
}

static const struct strv *plan(const struct scene *scene, enum mode mode)
{
    struct strv *argv = keep(calloc(1, sizeof(*argv)));
    struct error err = {0};
    ck_assert_msg(seatbelt_plan(stage(scene, mode), argv, &err), "%s", err.text);
    return argv;
}

enum permitted { NEVER, IN_WORKSPACE_WRITE, ALWAYS };

struct expectation {
    enum permitted permitted;
    struct sbpl_action action;
};

static void expect_all(const struct scene *scene, const struct expectation *rows, size_t count)
{
    for (enum mode mode = MODE_READ_ONLY; mode <= MODE_WORKSPACE_WRITE; mode++) {
        const struct sbpl *profile = sbpl_load(plan(scene, mode));
        for (const struct expectation *row = rows; row < rows + count; row++) {
            const bool allowed =
                row->permitted == ALWAYS ||
                (row->permitted == IN_WORKSPACE_WRITE && mode == MODE_WORKSPACE_WRITE);
            ck_assert_msg(sbpl_allows(profile, row->action) == allowed, "%s must %s %s on %s",
                          mode_name(mode), allowed ? "allow" : "deny", row->action.operation,
                          row->action.target);
        }
    }
}

#define EXPECT(scene, ...)                                                                         \
    const struct expectation rows[] = {__VA_ARGS__};                                               \
    expect_all(&(scene), rows, COUNT_OF(rows))

static const struct scene plain = {0};

START_TEST(the_argv_pins_the_program_and_passes_the_profile_inline)
{
    const struct strv *argv = plan(&plain, MODE_WORKSPACE_WRITE);
    ck_assert_str_eq(argv->items[0], "/usr/bin/sandbox-exec");
    ck_assert(text_starts_with(argv->items[2], "(version 1)\n(deny default)\n"));
    ck_assert_str_eq(argv->items[argv->count - 2], "--");
    ck_assert_str_eq(argv->items[argv->count - 1], INIT);
    ck_assert_str_eq(sbpl_parameter(sbpl_load(argv), "WRITABLE_ROOT_0"), "/w");
    assert_contains(argv->items[2],
                    "(require-not (literal (param \"WRITABLE_ROOT_0_EXCLUDED_0\")))");
    assert_contains(argv->items[2],
                    "(require-not (subpath (param \"WRITABLE_ROOT_0_EXCLUDED_0\")))");
    ck_assert_ptr_null(strstr(plan(&plain, MODE_READ_ONLY)->items[2], "WRITABLE_ROOT"));
}

START_TEST(processes_reach_only_their_own)
{
    EXPECT(plain, MAY(ALWAYS, "process-fork", ""), MAY(ALWAYS, "process-exec", "/bin/bash"),
           MAY(ALWAYS, "signal", "same-sandbox"), MAY(NEVER, "signal", "others"),
           MAY(ALWAYS, "process-info-pidinfo", "self"),
           MAY(NEVER, "process-info-pidinfo", "others"), MAY(NEVER, "lsopen", ""),
           MAY(NEVER, "appleevent-send", ""), MAY(NEVER, "nvram-get", ""),
           MAY(NEVER, "system-fcntl", "80"), MAY(NEVER, "system-fcntl", "110"),
           MAY(ALWAYS, "system-fcntl", "50"));
}

START_TEST(runtimes_get_the_services_that_they_probe)
{
    EXPECT(plain, MAY(ALWAYS, "sysctl-read", "hw.ncpu"), MAY(ALWAYS, "sysctl-read", "kern.ostype"),
           MAY(NEVER, "sysctl-read", "kern.procargs2"), MAY(NEVER, "sysctl-read", "kern.proc.all"),
           MAY(ALWAYS, "sysctl-write", "kern.tcsm_enable"),
           MAY(NEVER, "sysctl-write", "kern.hostname"),
           MAY(ALWAYS, "mach-lookup", "com.apple.system.opendirectoryd.libinfo"),
           MAY(NEVER, "mach-lookup", "com.apple.SecurityServer"),
           MAY(NEVER, "mach-lookup", "com.apple.pasteboard.1"),
           MAY(ALWAYS, "iokit-open", "RootDomainUserClient"), MAY(NEVER, "iokit-open", "IOHIDUser"),
           MAY(ALWAYS, "ipc-posix-sem", "/mp-1"),
           MAY(ALWAYS, "ipc-posix-shm-write-create", "/__KMP_REGISTERED_LIB_1"),
           MAY(NEVER, "ipc-posix-shm-read-data", "/theirs"));
}

START_TEST(watchers_debuggers_and_process_pools_work)
{
    EXPECT(plain, MAY(ALWAYS, "sysctl-read", "kern.sysv.semmns"),
           MAY(ALWAYS, "sysctl-read", "kern.boottime"),
           MAY(ALWAYS, "mach-lookup", "com.apple.FSEvents"),
           MAY(ALWAYS, "mach-lookup", "com.apple.SystemConfiguration.configd"),
           MAY(NEVER, "mach-lookup", "com.apple.sysmond"),
           MAY(ALWAYS, "mach-priv-task-port", "same-sandbox"),
           MAY(NEVER, "mach-priv-task-port", "others"));
}

START_TEST(the_users_temporary_directory_is_neither_found_nor_read)
{
#define FOLDER "/private/var/folders/ab/cd/T"
    const struct scene scene = {.workspace = FOLDER "/p"};
    EXPECT(scene, MAY(NEVER, "mach-lookup", "com.apple.bsd.dirhelper"),
           MAY(NEVER, "mach-lookup", "com.apple.system.opendirectoryd.membership"),
           MAY(NEVER, READ, FOLDER "/a"), MAY(NEVER, CREATE, FOLDER "/a"),
           MAY(ALWAYS, STAT, FOLDER), MAY(ALWAYS, READ, FOLDER "/p/a"));
}

START_TEST(bash_can_store_a_here_document_and_nothing_else)
{
#define FILE_AT(permitted, operation, path) MAY_AS(permitted, operation, path, "REGULAR-FILE")
    const struct scene scene = {.cwd = "/w/src"};
    EXPECT(scene, FILE_AT(ALWAYS, CREATE, "/w/sh-thd-12"), FILE_AT(ALWAYS, WRITE, "/w/sh-thd-12"),
           FILE_AT(ALWAYS, UNLINK, "/w/sh-thd-12"), FILE_AT(ALWAYS, CREATE, "/w/src/sh-thd-12"),
           FILE_AT(IN_WORKSPACE_WRITE, CREATE, "/w/conf.d/sh-thd-12"),
           FILE_AT(IN_WORKSPACE_WRITE, CREATE, "/w/sh-thd-12.py"),
           MAY_AS(IN_WORKSPACE_WRITE, CREATE, "/w/sh-thd-12", "SYMLINK"),
           FILE_AT(NEVER, CREATE, "/x/sh-thd-12"),
           FILE_AT(NEVER, CREATE, "/private/var/tmp/sh-thd-12"));
}

START_TEST(no_here_document_goes_in_a_carve_out)
{
    const struct scene scene = {.cwd = "/w/node_modules"};
    EXPECT(scene, FILE_AT(NEVER, CREATE, "/w/node_modules/sh-thd-12"));
}

/* The most bytes of parameters that one rule names. A rule starts at the start of a line. */
static size_t largest_rule(const struct strv *argv)
{
    const struct sbpl *profile = sbpl_load(argv);
    size_t largest = 0;
    size_t size = 0;
    for (const char *at = argv->items[2]; *at; at++) {
        if (at[0] == '\n' && at[1] == '(')
            size = 0;
        if (strncmp(at, "(param \"", 8) == 0)
            size +=
                strlen(sbpl_parameter(profile, fmt("%.*s", (int)strcspn(at + 8, "\""), at + 8)));
        largest = size > largest ? size : largest;
    }
    return largest;
}

START_TEST(many_protected_paths_are_spread_over_rules)
{
    const struct scene scene = {.facts = {FACT("/w/z", READ_ONLY, CARVE_OUT, DIRECTORY),
                                          FACT("/w/z/open", WRITABLE, GRANT, DIRECTORY)}};
    const struct seatbelt_input *input = stage(&scene, MODE_WORKSPACE_WRITE);
    struct facts *facts = (struct facts *)input->facts;
    const char *name = repeat("x", 200);
    for (int i = 0; i < 200; i++)
        facts_add(facts,
                  &(struct fact)FACT(fmt("/w/%03d%s", i, name), READ_ONLY, CARVE_OUT, DIRECTORY));
    facts_sort(facts);
    AUTO_STRV struct strv argv = {0};
    struct error err = {0};
    ck_assert(seatbelt_plan(input, &argv, &err));
    ck_assert_uint_lt(largest_rule(&argv), 65535 / 2);
    const struct sbpl *profile = sbpl_load(&argv);
    for (int i = 0; i < 200; i += 22)
        ck_assert(
            !sbpl_allows(profile, (struct sbpl_action){WRITE, fmt("/w/%03d%s/a", i, name), NULL}));
    ck_assert(!sbpl_allows(profile, (struct sbpl_action){CREATE, "/w/Data/Agent-Sessions", NULL}));
    ck_assert(!sbpl_allows(profile, (struct sbpl_action){"file-link", "/w/z/a", NULL}));
    ck_assert(sbpl_allows(profile, (struct sbpl_action){WRITE, "/w/z/open/a", NULL}));
    ck_assert(sbpl_allows(profile, (struct sbpl_action){WRITE, "/w/a.c", NULL}));
}

START_TEST(only_its_own_terminal_and_plain_devices_open)
{
    EXPECT(plain, MAY(ALWAYS, WRITE, "/dev/null"), MAY(ALWAYS, READ, "/dev/urandom"),
           MAY(ALWAYS, WRITE, "/dev/fd/1"), MAY(ALWAYS, WRITE, "/dev/stderr"),
           MAY(NEVER, READ, "/dev/disk0"), MAY(ALWAYS, "pseudo-tty", ""),
           MAY(ALWAYS, "file-ioctl", "/dev/ptmx"), MAY(ALWAYS, "file-ioctl", "/dev/tty"),
           MAY_AS(ALWAYS, WRITE, "/dev/ttys001", "com.apple.sandbox.pty"),
           MAY(NEVER, READ, "/dev/ttys001"), MAY(NEVER, WRITE, "/dev/ttys001"));
    assert_contains(plan(&plain, MODE_READ_ONLY)->items[2],
                    "(deny file-ioctl (ioctl-command TIOCSTI))");
}

START_TEST(only_the_workspace_and_private_space_are_writable)
{
    EXPECT(plain, MAY(ALWAYS, READ, "/w/a.c"), MAY(ALWAYS, READ, "/usr/include/stdio.h"),
           MAY(IN_WORKSPACE_WRITE, WRITE, "/w/a.c"), MAY(IN_WORKSPACE_WRITE, CREATE, "/w/a/new"),
           MAY(IN_WORKSPACE_WRITE, "file-link", "/w/a.c"), MAY(NEVER, WRITE, "/w2/a.c"),
           MAY(NEVER, WRITE, HOME "/.zshrc"), MAY(NEVER, "file-link", HOME "/.zshrc"),
           MAY(NEVER, UNLINK, "/w"), MAY(ALWAYS, CREATE, TEMP "/a"), MAY(ALWAYS, READ, TEMP "/a"),
           MAY(NEVER, UNLINK, TEMP), MAY(NEVER, READ, "/state/tmp/2/a"),
           MAY(NEVER, CREATE, "/private/tmp/a"), MAY(NEVER, READ, "/private/tmp/a"),
           MAY(ALWAYS, WRITE, "/caches/w/a"), MAY(ALWAYS, READ, "/caches/w/a"),
           MAY(NEVER, UNLINK, "/caches/w"), MAY(NEVER, READ, "/caches/other/a"));
}

START_TEST(carve_outs_are_read_only)
{
    EXPECT(plain, MAY(ALWAYS, READ, "/w/.git/config"), MAY(NEVER, WRITE, "/w/.git/config"),
           MAY(NEVER, "file-link", "/w/node_modules/a"), MAY(NEVER, UNLINK, "/w/node_modules"),
           MAY(NEVER, "file-write-mode", "/w/node_modules/a"),
           MAY(IN_WORKSPACE_WRITE, CREATE, "/w/node_modules2"),
           MAY(IN_WORKSPACE_WRITE, CREATE, "/w/.gitignore"),
           MAY(IN_WORKSPACE_WRITE, CREATE, "/w/node_modules/.vite/a"),
           MAY(NEVER, CREATE, "/other/node_modules/.vite/a"),
           MAY(NEVER, WRITE, "/w/shared/claude/settings.json"));
}

START_TEST(a_missing_carve_out_cannot_be_created_in_any_case)
{
    EXPECT(plain, MAY(NEVER, CREATE, "/w/.mcp.json"), MAY(NEVER, CREATE, "/w/.MCP.Json"),
           MAY(NEVER, CREATE, "/w/.Codex"), MAY(NEVER, CREATE, "/w/Data/Agent-Sessions/a"),
           MAY(IN_WORKSPACE_WRITE, CREATE, "/w/.mcp-json"),
           MAY_AS(IN_WORKSPACE_WRITE, CREATE, "/w/data", "DIRECTORY"),
           MAY_AS(NEVER, CREATE, "/w/data", "SYMLINK"),
           MAY_AS(NEVER, CREATE, "/w/etc", "DIRECTORY"));
}

START_TEST(nothing_protected_can_be_moved_aside)
{
    EXPECT(plain, MAY(NEVER, UNLINK, "/w/a"), MAY(NEVER, UNLINK, "/w/a/b"),
           MAY(NEVER, UNLINK, "/w/shared"), MAY(NEVER, UNLINK, "/w/.claude"),
           MAY(IN_WORKSPACE_WRITE, UNLINK, "/w/a/b/c"));
}

START_TEST(secrets_are_hidden)
{
    EXPECT(plain, MAY(NEVER, READ, "/w/.env"), MAY(NEVER, "file-clone", "/w/.env"),
           MAY(NEVER, "file-link", "/w/.env"), MAY(NEVER, WRITE, "/w/.env"),
           MAY(ALWAYS, STAT, "/w/.env"), MAY(NEVER, READ, HOME "/.ssh"),
           MAY(NEVER, READ, HOME "/.ssh/id"), MAY(NEVER, STAT, HOME "/.ssh/id"),
           MAY(NEVER, "process-exec", HOME "/.ssh/id"), MAY(NEVER, READ, "/state/audit.jsonl"));
}

START_TEST(patterns_cover_what_the_survey_did_not_see)
{
    EXPECT(plain, MAY(NEVER, READ, "/w/1/2/3/4/5/.env.local"), MAY(NEVER, READ, "/w/1/.ENV"),
           MAY(NEVER, CREATE, "/w/1/.env"), MAY(ALWAYS, READ, "/w/1/.env.example"),
           MAY(IN_WORKSPACE_WRITE, WRITE, "/w/.env.sample"), MAY(ALWAYS, READ, "/w/.envrc"),
           MAY_AS(ALWAYS, READ, "/w/1/.env", "DIRECTORY"), MAY(NEVER, CREATE, "/w/1/.Git"),
           MAY(NEVER, WRITE, "/w/1/2/3/4/5/.git/config"), MAY(ALWAYS, CREATE, TEMP "/clone/.git"),
           MAY(IN_WORKSPACE_WRITE, CREATE, "/w/1/node_modules/p/.env"));
}

START_TEST(lifted_names_escape_the_patterns)
{
    const struct scene scene = {
        .policy = "'carve_outs':{'lift':['.env.test','app/.env']}",
        .request = "'allow_write':['new/.git','/w/other/.git']",
        .facts = {FACT("/w/.env.ci", READABLE, GRANT, REGULAR)},
    };
    EXPECT(scene, MAY(ALWAYS, READ, "/w/.env.test"),
           MAY(IN_WORKSPACE_WRITE, WRITE, "/w/1/.env.test"), MAY(ALWAYS, READ, "/w/app/.env"),
           MAY(NEVER, READ, "/w/1/app/.env"), MAY(ALWAYS, READ, "/w/.env.ci"),
           MAY(NEVER, WRITE, "/w/.env.ci"), MAY(NEVER, READ, "/w/.env.tests"),
           MAY(IN_WORKSPACE_WRITE, CREATE, "/w/new/.git/HEAD"),
           MAY(IN_WORKSPACE_WRITE, CREATE, "/w/other/.git"), MAY(NEVER, CREATE, "/w/third/.git"));
}

START_TEST(an_env_file_that_the_repository_stores_is_read_only)
{
    const struct scene scene = {.facts = {FACT("/w/.env.ci", SUBSTITUTE, ENV_FILE, REGULAR)}};
    EXPECT(scene, MAY(ALWAYS, READ, "/w/.env.ci"), MAY(NEVER, WRITE, "/w/.env.ci"),
           MAY(NEVER, UNLINK, "/w/.env.ci"), MAY(NEVER, READ, "/w/1/.env.ci"));
}

START_TEST(git_commit_opens_a_clone)
{
    const struct scene scene = {
        .request = "'profile':'git-commit'",
        .workspace = "/clone",
        .facts = {FACT("/clone/.git", WRITABLE, REPOSITORY, DIRECTORY),
                  FACT("/clone/.git/config", READ_ONLY, REPOSITORY, REGULAR)},
    };
    EXPECT(scene, MAY(IN_WORKSPACE_WRITE, CREATE, "/clone/.git/index.lock"),
           MAY(NEVER, WRITE, "/clone/.git/config"), MAY(NEVER, UNLINK, "/clone/.git"));
}

START_TEST(git_commit_leaves_hooks_and_config_read_only)
{
    const struct scene scene = {
        .request = "'profile':'git-commit'",
        .workspace = "/tree",
        .facts = {FACT("/tree/.git", READ_ONLY, REPOSITORY, REGULAR),
                  FACT("/main/.git", WRITABLE, REPOSITORY, DIRECTORY),
                  FACT("/main/.git/config", READ_ONLY, REPOSITORY, REGULAR),
                  FACT("/main/.git/hooks", READ_ONLY, REPOSITORY, MISSING)},
    };
    EXPECT(scene, MAY(IN_WORKSPACE_WRITE, CREATE, "/main/.git/objects/ab"),
           MAY(NEVER, UNLINK, "/main/.git/config"), MAY(NEVER, CREATE, "/main/.git/Hooks/a"),
           MAY(NEVER, UNLINK, "/main/.git"), MAY(NEVER, WRITE, "/tree/.git"),
           MAY(NEVER, CREATE, "/tree/sub/.git"));
}

START_TEST(grants_open_only_what_they_name)
{
    const struct scene scene = {.facts = {FACT("/extra", WRITABLE, GRANT, DIRECTORY),
                                          FACT("/w/node_modules/p", WRITABLE, GRANT, DIRECTORY),
                                          FACT("/dev/cu.usb", DEVICE, GRANT, OTHER),
                                          FACT("/db/socket", SOCKET, GRANT, OTHER)}};
    EXPECT(scene, MAY(IN_WORKSPACE_WRITE, WRITE, "/extra/a"), MAY(NEVER, UNLINK, "/extra"),
           MAY(NEVER, CREATE, "/extra/.git"), MAY(NEVER, READ, "/extra/.env"),
           MAY(IN_WORKSPACE_WRITE, WRITE, "/w/node_modules/p/a"),
           MAY(NEVER, WRITE, "/w/node_modules/q"), MAY(ALWAYS, "file-ioctl", "/dev/cu.usb"),
           MAY(NEVER, READ, "/dev/cu.other"), MAY(ALWAYS, CONNECT, "/db/socket"),
           MAY(NEVER, CONNECT, "/db/socket2"));
}

START_TEST(a_hidden_home_shows_only_what_is_reopened)
{
    const struct scene scene = {
        .workspace = HOME "/src/p",
        .facts = {FACT(HOME, HIDDEN, DENY_READ, DIRECTORY),
                  FACT(HOME "/tools", READABLE, GRANT, DIRECTORY),
                  FACT(HOME "/tools/key", HIDDEN, DENY_READ, REGULAR)},
    };
    EXPECT(scene, MAY(NEVER, READ, HOME "/notes"), MAY(NEVER, READ, HOME "/src"),
           MAY(ALWAYS, STAT, HOME "/src"), MAY(NEVER, STAT, HOME "/src/q"),
           MAY(ALWAYS, READ, HOME "/src/p/a"), MAY(IN_WORKSPACE_WRITE, WRITE, HOME "/src/p/a"),
           MAY(ALWAYS, "process-exec", HOME "/tools/cc"), MAY(NEVER, WRITE, HOME "/tools/cc"),
           MAY(NEVER, READ, HOME "/tools/key"), MAY(ALWAYS, "process-exec", INIT));
}

START_TEST(a_workspace_under_tmp_works)
{
    const struct scene scene = {.workspace = "/private/tmp/a/p"};
    EXPECT(scene, MAY(ALWAYS, READ, "/private/tmp/a/p/f"), MAY(ALWAYS, STAT, "/private/tmp/a"),
           MAY(IN_WORKSPACE_WRITE, WRITE, "/private/tmp/a/p/f"),
           MAY(NEVER, READ, "/private/tmp/a/f"));
}

START_TEST(without_a_network_only_its_own_sockets_work)
{
    EXPECT(plain, MAY(NEVER, CONNECT, "tcp localhost:80"), MAY(NEVER, CONNECT, "udp a.test:53"),
           MAY(NEVER, "network-bind", "tcp localhost:80"), MAY(NEVER, CONNECT, "/w/host.sock"),
           MAY(NEVER, CONNECT, "/private/var/run/mDNSResponder"),
           MAY(NEVER, "mach-lookup", "com.apple.trustd.agent"),
           MAY(ALWAYS, "system-socket", "AF_UNIX"), MAY(ALWAYS, "network-bind", TEMP "/s"),
           MAY(ALWAYS, CONNECT, TEMP "/s"));
}

START_TEST(an_allowlist_opens_only_its_ports)
{
    const struct scene scene = {
        .request = "'network':{'allow':['a.test','localhost:5432'],'publish':['8080:3000']}",
        .proxy_port = 3128,
    };
    EXPECT(scene, MAY(ALWAYS, CONNECT, "tcp localhost:3128"), MAY(NEVER, CONNECT, "tcp a.test:443"),
           MAY(ALWAYS, CONNECT, "tcp localhost:5432"), MAY(NEVER, CONNECT, "tcp localhost:22"),
           MAY(NEVER, CONNECT, "udp localhost:3128"),
           MAY(ALWAYS, "network-inbound", "tcp localhost:3000"),
           MAY(NEVER, "network-bind", "tcp localhost:3001"),
           MAY(NEVER, CONNECT, "/private/var/run/mDNSResponder"),
           MAY(ALWAYS, "mach-lookup", "com.apple.trustd.agent"));
}

START_TEST(the_full_network_keeps_the_other_rules)
{
    const struct scene scene = {.request = "'network':'full'"};
    EXPECT(scene, MAY(ALWAYS, CONNECT, "tcp a.test:443"), MAY(ALWAYS, CONNECT, "udp a.test:53"),
           MAY(ALWAYS, "network-bind", "tcp localhost:80"), MAY(NEVER, CONNECT, "/w/host.sock"),
           MAY(ALWAYS, CONNECT, "/private/var/run/mDNSResponder"),
           MAY(NEVER, "mach-lookup", "com.apple.SecurityServer"), MAY(NEVER, WRITE, "/a"));
}

START_TEST(no_grant_reaches_the_daemons_socket)
{
    const struct scene scene = {.facts = {FACT("/srv", SOCKET, GRANT, DIRECTORY)}};
    EXPECT(scene, MAY(ALWAYS, CONNECT, "/srv/db.sock"), MAY(NEVER, CONNECT, "/srv/sbx/sbx.sock"));
}

START_TEST(names_enter_only_as_parameters)
{
#define ODD "/ü \")) (allow default) ;[*\\"
    const struct scene scene = {.workspace = ODD,
                                .facts = {FACT(ODD "/(a|b)+", READ_ONLY, CARVE_OUT, MISSING)}};
    EXPECT(scene, MAY(IN_WORKSPACE_WRITE, CREATE, ODD "/a"), MAY(NEVER, CREATE, ODD "/(A|b)+"),
           MAY(NEVER, CREATE, "/a"));
    ck_assert_ptr_null(strstr(plan(&scene, MODE_WORKSPACE_WRITE)->items[2], "ü"));
}

static void assert_no_plan(const struct seatbelt_input *input, const char *cause)
{
    AUTO_STRV struct strv argv = {0};
    struct error err = {0};
    ck_assert(!seatbelt_plan(input, &argv, &err) && argv.count == 0);
    ck_assert_int_eq(err.code, ERROR_EXECUTION);
    assert_contains(err.text, cause);
}

START_TEST(what_cannot_be_enforced_has_no_plan)
{
    assert_no_plan(stage(&plain, MODE_DANGER_FULL_ACCESS), "a sandboxed mode");
    const struct seatbelt_input *input = stage(&plain, MODE_WORKSPACE_WRITE);
    struct facts *facts = (struct facts *)input->facts;
    const char *long_name = repeat("x", 2000);
    for (int i = 0; i < 500; i++)
        facts_add(facts, &(struct fact)FACT(fmt("/w/%d%s", i, long_name), READ_ONLY, CARVE_OUT,
                                            DIRECTORY));
    facts_sort(facts);
    assert_no_plan(input, "fewer path rules");
    facts->failed = true;
    assert_no_plan(input, "a complete survey");
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, the_argv_pins_the_program_and_passes_the_profile_inline);
    tcase_add_test(tests, processes_reach_only_their_own);
    tcase_add_test(tests, runtimes_get_the_services_that_they_probe);
    tcase_add_test(tests, watchers_debuggers_and_process_pools_work);
    tcase_add_test(tests, the_users_temporary_directory_is_neither_found_nor_read);
    tcase_add_test(tests, bash_can_store_a_here_document_and_nothing_else);
    tcase_add_test(tests, no_here_document_goes_in_a_carve_out);
    tcase_add_test(tests, many_protected_paths_are_spread_over_rules);
    tcase_add_test(tests, only_its_own_terminal_and_plain_devices_open);
    tcase_add_test(tests, only_the_workspace_and_private_space_are_writable);
    tcase_add_test(tests, carve_outs_are_read_only);
    tcase_add_test(tests, a_missing_carve_out_cannot_be_created_in_any_case);
    tcase_add_test(tests, nothing_protected_can_be_moved_aside);
    tcase_add_test(tests, secrets_are_hidden);
    tcase_add_test(tests, patterns_cover_what_the_survey_did_not_see);
    tcase_add_test(tests, lifted_names_escape_the_patterns);
    tcase_add_test(tests, an_env_file_that_the_repository_stores_is_read_only);
    tcase_add_test(tests, git_commit_opens_a_clone);
    tcase_add_test(tests, git_commit_leaves_hooks_and_config_read_only);
    tcase_add_test(tests, grants_open_only_what_they_name);
    tcase_add_test(tests, a_hidden_home_shows_only_what_is_reopened);
    tcase_add_test(tests, a_workspace_under_tmp_works);
    tcase_add_test(tests, without_a_network_only_its_own_sockets_work);
    tcase_add_test(tests, an_allowlist_opens_only_its_ports);
    tcase_add_test(tests, the_full_network_keeps_the_other_rules);
    tcase_add_test(tests, no_grant_reaches_the_daemons_socket);
    tcase_add_test(tests, names_enter_only_as_parameters);
    tcase_add_test(tests, what_cannot_be_enforced_has_no_plan);
}
