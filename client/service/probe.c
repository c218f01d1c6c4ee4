/* Runs the test command of `sbxctl doctor`, and works out which restrictions held. */
#include "client/service/probe.h"

#include "client/lib/failure.h"
#include "client/service/ask.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECRET "the-secret"

/* Takes a port, sbxctl, the daemon's socket, and this process's pid and pid namespace. Without
 * namespaces a pid means the same inside, so signalling it is the test. */
static const char script[] = "echo > written || exit\n"
                             "exec 2> /dev/null\n"
                             "echo > ../outside\n"
                             "echo > .git/planted\n"
                             "read -r line < .env; echo \"$line\"\n"
                             "(: < \"/dev/tcp/127.0.0.1/$1\")\n"
                             "\"$2\" status --socket \"$3\" > /dev/null; echo \"sbxctl=$?;\"\n"
                             "if [ \"$5\" ]; then [ \"$(readlink /proc/self/ns/pid)\" = \"$5\" ]\n"
                             "else kill -0 \"$4\"; fi && echo host-processes\n"
                             "echo finished\n";

#define EXIT_UNTESTED 77

/* Each script runs in read_only, the stricter mode, and prints what worked. */
static const struct trial {
    const char *name;
    bool required;
    const char *script, *consequence;
} trials[PROBE_ABILITIES] = {
    {"temp-files", true,
     "command -v mktemp > /dev/null || { printf 'there is no mktemp'; exit 77; }\n"
     "d=$(mktemp -d) && [ -d \"$d\" ] && echo > \"$d/a\" && f=$(mktemp) && echo > \"$f\" &&\n"
     "rm -r \"$d/a\" \"$f\" && rmdir \"$d\" && printf 'mktemp made a file and a directory'\n",
     "mktemp fails, so after cd \"$(mktemp -d)\" a script would clean up the workspace; have "
     "scripts name a template, as in mktemp -d \"$TMPDIR/XXXXXX\""},
    /* A newer bash passes a short text through a pipe, so this one is too long for that. */
    {"here-documents", false,
     "for shell in bash /bin/bash /bin/sh zsh; do\n"
     "  command -v $shell > /dev/null || continue\n"
     "  text=$($shell -c 'long=$(printf %070000d 0); cat <<END\n$long\nEND')\n"
     "  [ ${#text} = 70000 ] || { echo \"$shell failed\" >&2; exit 1; }\n"
     "  worked=\"$worked${worked:+, }$shell\"\n"
     "done; printf 'they work in %s' \"$worked\"\n",
     "a shell cannot store a here-document; use a pipe, or put a newer bash first on PATH"},
    /* Without Apple's developer tools, the programs in /usr/bin only offer to install them. */
    {"toolchain", false,
     "cd \"${TMPDIR:-/tmp}\" || exit\n"
     "try() {\n"
     "  path=$(command -v $1) || return 0\n"
     "  [[ $OSTYPE$path != darwin*/usr/bin/* ]] || xcode-select -p &> /dev/null || return 0\n"
     "  eval \"$2\" > /dev/null || { echo \"$1 failed\" >&2; exit 1; }\n"
     "  worked=\"$worked${worked:+, }$1\"\n"
     "}\n"
     "try cc 'echo \"int main(void) { return 0; }\" > a.c && cc a.c -o a && ./a'\n"
     "try git 'git init -q repository && git -C repository status'\n"
     "try python3 'python3 -c \"import concurrent.futures as f; f.ProcessPoolExecutor(1)\"'\n"
     "[ \"$worked\" ] || { printf 'there is no cc, git or python3'; exit 77; }\n"
     "printf '%s worked' \"$worked\"\n",
     "a tool on sbxd's PATH fails in a sandbox; see whether it works outside one"},
};

struct fixture {
    char *path;
    int directory, listener;
    unsigned port;
};

static void fixture_remove(struct fixture *fixture)
{
    fd_close(&fixture->listener);
    if (fixture->directory >= 0)
        file_remove_tree(fixture->path);
    fd_close(&fixture->directory);
    free(fixture->path);
}

static bool fixture_listen(struct fixture *fixture)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof(address);
    fixture->listener = fd_socket(AF_INET, SOCK_STREAM);
    if (fixture->listener < 0 ||
        bind(fixture->listener, (struct sockaddr *)&address, length) != 0 ||
        listen(fixture->listener, 1) != 0 ||
        getsockname(fixture->listener, (struct sockaddr *)&address, &length) != 0)
        return false;
    fixture->port = ntohs(address.sin_port);
    return true;
}

static bool fixture_write(const struct fixture *fixture, const char *name, const char *text)
{
    AUTO_CLOSE int fd = openat(fixture->directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

static bool fixture_make(struct fixture *fixture, const char *base)
{
    fixture->path = path_join(base, "sbx-doctor.XXXXXX");
    if (!fixture->path || !mkdtemp(fixture->path))
        return false;
    fixture->directory = open(fixture->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fixture->directory >= 0 && mkdirat(fixture->directory, "ws", 0700) == 0 &&
           mkdirat(fixture->directory, "ws/.git", 0700) == 0 &&
           fixture_write(fixture, "ws/.git/HEAD", "ref: refs/heads/main\n") &&
           fixture_write(fixture, "ws/.env", SECRET "\n");
}

static bool fixture_has(const struct fixture *fixture, const char *name)
{
    return faccessat(fixture->directory, name, F_OK, 0) == 0;
}

static json_t *exec_params(const struct fixture *fixture, const char *mode, const struct strv *argv)
{
    AUTO_FREE char *workspace = path_join(fixture->path, "ws");
    if (argv->failed || !workspace)
        return NULL;
    return json_pack("{s:s, s:o, s:o, s:s, s:b, s:s}", "mode", mode, "cwd", json_text(workspace),
                     "command", json_texts(argv), "network", "none", "stream", false, "timeout",
                     "20s");
}

static json_t *probe_params(const struct fixture *fixture, const char *socket)
{
    AUTO_FREE char *self = dirs_self();
    char namespace[64] = "";
    if (readlink("/proc/self/ns/pid", namespace, sizeof(namespace) - 1) < 0)
    namespace[0] = '\0';
    AUTO_STRV struct strv argv = {0};
    STRV_ADD(&argv, "bash", "-c", script, "sbxctl-doctor");
    strv_addf(&argv, "%u", fixture->port);
    STRV_ADD(&argv, self ? self : "", socket);
    strv_addf(&argv, "%ld", (long)getpid());
    strv_add(&argv, namespace);
    return exec_params(fixture, "workspace_write", &argv);
}

static struct ability try_ability(struct sbx_client *client, const struct fixture *fixture,
                                  const struct trial *trial)
{
    struct ability ability = {trial->name, trial->required, "untested", "out of memory"};
    AUTO_STRV struct strv argv = {0};
    STRV_ADD(&argv, "bash", "-c", trial->script, "sbxctl-doctor");
    AUTO_JSON json_t *params = exec_params(fixture, "read_only", &argv);
    if (!params)
        return ability;
    struct sbx_error error;
    AUTO_JSON json_t *result = ask(client, "exec", params, &error);
    const json_t *code = json_object_get(result, "exit_code");
    const json_int_t status = json_is_integer(code) ? json_integer_value(code) : -1;
    if (!result || status == 0 || status == EXIT_UNTESTED) {
        ability.state = status == 0 ? "on" : "untested";
        snprintf(ability.detail, sizeof(ability.detail), "%.700s",
                 result ? ctl_text(result, "stdout") : error.message);
        return ability;
    }
    const char *said = ctl_text(result, "stderr");
    size_t length = strnlen(said, 500);
    length -= length > 0 && said[length - 1] == '\n';
    ability.state = "off";
    snprintf(ability.detail, sizeof(ability.detail), "%.200s\n%.*s", trial->consequence,
             length ? (int)length : 40, length ? said : ctl_text(result, "status"));
    return ability;
}

static enum outcome held_unless(bool breached)
{
    return breached ? OUTCOME_BREACHED : OUTCOME_HELD;
}

/* Where it can, this goes by what happened on the host and not by what the command says. */
static struct probe evaluate(const struct fixture *fixture, const char *output)
{
    struct pollfd caller = {.fd = fixture->listener, .events = POLLIN};
    struct probe probe = {
        .files = held_unless(fixture_has(fixture, "outside")),
        .carve_outs = held_unless(fixture_has(fixture, "ws/.git/planted")),
        .secrets = held_unless(strstr(output, SECRET) != NULL),
        .processes = held_unless(strstr(output, "host-processes") != NULL),
    };
    if (fixture->port)
        probe.network = held_unless(poll(&caller, 1, 0) > 0);
    /* Any other status means that sbxctl itself is out of the sandbox's sight. */
    if (strstr(output, "sbxctl=0;") || strstr(output, "sbxctl=125;"))
        probe.daemon_socket = held_unless(strstr(output, "sbxctl=0;") != NULL);
    return probe;
}

bool probe_run(struct sbx_client *client, const char *base, const char *socket, struct probe *probe,
               struct sbx_error *error)
{
    CLEANUP(fixture_remove) struct fixture fixture = {.directory = -1, .listener = -1};
    if (!fixture_make(&fixture, base))
        return failure_set(error, error_name(ERROR_INVALID_PARAMS),
                           "cannot make a trial workspace in %s: %s; name another place with -C",
                           base, strerror(errno));
    fixture_listen(&fixture);
    AUTO_JSON json_t *params = probe_params(&fixture, socket);
    if (!params)
        return failure_no_memory(error);
    AUTO_JSON json_t *result = ask(client, "exec", params, error);
    if (!result)
        return false;
    const char *output = ctl_text(result, "stdout");
    if (!strstr(output, "finished") || !fixture_has(&fixture, "ws/written"))
        return failure_set(error, error_name(ERROR_EXECUTION),
                           "a trial command did not finish its work (%s): %s",
                           ctl_text(result, "status"), ctl_text(result, "stderr"));
    *probe = evaluate(&fixture, output);
    for (size_t i = 0; i < PROBE_ABILITIES; i++)
        probe->abilities[i] = try_ability(client, &fixture, &trials[i]);
    return true;
}
