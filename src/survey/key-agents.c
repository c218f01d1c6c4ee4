/* The `ssh` and `sign` profiles: commands use the user's keys through the agent that holds them,
 * and see only the public halves. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define AGENT_TIMEOUT_MS 5000

static const char *const public_ssh_files[] = {"config", "known_hosts*", "*.pub",
                                               "allowed_signers*", NULL};
static const char *const public_gpg_files[] = {"pubring.kbx", "pubring.gpg", "trustdb.gpg", NULL};

static bool matches(const char *const *patterns, const char *name)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool is_denied(const struct survey *survey, const struct found *store, const char *path)
{
    const struct strv *denied = &survey->policy_deny_read;
    for (size_t i = 0; i < denied->count; i++)
        if (path_within(path, denied->items[i]) && !path_below(store->path, denied->items[i]))
            return true;
    return survey_holder(&survey->request_deny_read, path) != NULL;
}

/* Shows one file of a credential store, unless `deny_read` names it or it holds a private key. */
static bool show_public(struct survey *survey, const struct found *store, const char *name)
{
    static const struct strv none;
    AUTO_FOUND struct found found = {0};
    AUTO_BUF struct buf text = {0};
    if (!survey_find(survey, store, name, &found))
        return false;
    if (found.kind != FILE_REGULAR || is_denied(survey, store, found.path) ||
        (matches(public_ssh_files, name) &&
         (!resolve_contents(survey->watch, &found, RESOLVE_CONFIG_MAX, &text) ||
          strstr(buf_text(&text), "PRIVATE KEY"))))
        return true;
    survey_open(survey, trust_grant(survey, &found, &none), OPEN_VISIBLE, ORIGIN_GRANT);
    return true;
}

static bool show_all_public(struct survey *survey, const struct found *store,
                            const char *const *patterns)
{
    DIR *listing = survey_list(survey, store->path);
    bool ok = true;
    for (const struct dirent *entry; ok && listing && (entry = reading_next(listing, store->path));)
        ok = !matches(patterns, entry->d_name) || show_public(survey, store, entry->d_name);
    if (listing)
        closedir(listing);
    return ok;
}

/* The request names the socket, and must not get Docker's or sbxd's by calling it an agent. So this
 * asks for the list of keys, which only an agent answers in this way. */
static bool is_ssh_agent(const char *path)
{
    static const char request_identities[] = {0, 0, 0, 1, 11};
    enum { IDENTITIES_ANSWER = 12 };
    struct sockaddr_un address;
    struct error err;
    unsigned char answer[5];
    AUTO_CLOSE int fd = fd_socket(AF_UNIX, SOCK_STREAM);
    return fd >= 0 && fd_set_nonblocking(fd) && dirs_socket_address(path, &address, &err) &&
           connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
           fd_send(fd, request_identities, sizeof(request_identities), NULL, 0) > 0 &&
           poll(&(struct pollfd){fd, POLLIN, 0}, 1, AGENT_TIMEOUT_MS) == 1 &&
           read(fd, answer, sizeof(answer)) == sizeof(answer) && answer[0] == 0 &&
           answer[4] == IDENTITIES_ANSWER;
}

static bool open_ssh_agent(struct survey *survey)
{
    const char *path = survey->rules->ssh_agent;
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, NULL, path, &found))
        return false;
    const struct trusted *trusted = trust_path(survey, &found, NULL);
    if (!trusted || (!survey->input->dry && !is_ssh_agent(found.path)))
        return error_set(survey->err, ERROR_INVALID_PARAMS, "SSH_AUTH_SOCK is %s, %s", path,
                         trusted ? "where no ssh agent answers; start one, or unset the variable"
                                 : "a symlink that a command may have planted; give its target");
    survey_open(survey, trusted, OPEN_SOCKET, ORIGIN_GRANT);
    return !survey->home.path || (survey_find(survey, &survey->home, ".ssh", &found) &&
                                  show_all_public(survey, &found, public_ssh_files));
}

/* Makes a home for gpg that holds only links to the public files and the agent's socket. */
static bool make_gnupg_home(const char *path, const char *store, const char *socket,
                            const char *settings)
{
    AUTO_CLOSE int home =
        file_make_directories(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    bool ok = home >= 0 && (symlinkat(socket, home, "S.gpg-agent") == 0 || errno == EEXIST);
    for (const char *const *name = public_gpg_files; ok && *name; name++) {
        AUTO_FREE char *target = path_join(store, *name);
        ok = target && (symlinkat(target, home, *name) == 0 || errno == EEXIST);
    }
    AUTO_CLOSE int file = ok ? openat(home, "gpg.conf", O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    return file >= 0 && fd_write_all(file, settings, strlen(settings));
}

/* gpg-agent's ordinary socket can export private keys. Its "extra" socket only uses them, so gpg
 * gets a home in which that stands for the ordinary one. The home is named by its contents. */
static bool open_gpg_agent(struct survey *survey, const struct found *store)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    const char *cache_dir = survey->input->own->cache_dir;
    AUTO_FOUND struct found socket = {0};
    AUTO_FOUND struct found found = {0};
    AUTO_BUF struct buf text = {0};
    AUTO_FREE char *other = path_join(runtime ? runtime : "/", "gnupg/S.gpg-agent.extra");
    if (!survey_find(survey, store, "S.gpg-agent.extra", &socket) ||
        (socket.kind != FILE_OTHER && other && other[0] == '/' &&
         !survey_find(survey, NULL, other, &socket)) ||
        !survey_find(survey, store, "gpg.conf", &found))
        return false;
    if (socket.kind != FILE_OTHER || !cache_dir) {
        if (!survey->rules->ssh_agent)
            strv_add(
                &survey->facts->warnings,
                "agent no gpg-agent is running and SSH_AUTH_SOCK is not set, so nothing can be "
                "signed; run `gpgconf --launch gpg-agent`, or start an ssh agent");
        return true;
    }
    const struct trusted *trusted = trust_path(survey, &found, NULL);
    buf_printf(&text, "# %s %s\n", store->path, socket.path);
    if (found.kind == FILE_REGULAR && trusted && !is_denied(survey, store, found.path))
        resolve_contents(survey->watch, &found, RESOLVE_CONFIG_MAX, &text);
    buf_puts(&text, "\nlock-never\nno-autostart\nno-auto-check-trustdb\nno-random-seed-file\n");
    char hash[SHA256_HEX_SIZE];
    sha256_hex(buf_text(&text), text.length, hash);
    AUTO_BUF struct buf home = {0};
    buf_printf(&home, "%s/gnupg/v1-%.12s", cache_dir, hash);
    if (text.failed || home.failed)
        return error_no_memory(survey->err);
    if (!survey->input->dry && !make_gnupg_home(home.data, store->path, socket.path, text.data))
        return error_set(survey->err, ERROR_EXECUTION,
                         "cannot make a home for gpg in %s: %s; nothing ran. Make room there",
                         home.data, strerror(errno));
    if (!survey_find(survey, NULL, home.data, &found))
        return false;
    survey_open(survey, trust_own(&found), OPEN_VISIBLE, ORIGIN_SBX);
    survey_open(survey, trust_path(survey, &socket, NULL), OPEN_SOCKET, ORIGIN_GRANT);
    survey->facts->gnupg_home = strdup(found.path);
    return (survey->facts->gnupg_home || error_no_memory(survey->err)) &&
           show_all_public(survey, store, public_gpg_files);
}

bool survey_key_agents(struct survey *survey)
{
    const struct rules *rules = survey->rules;
    AUTO_FOUND struct found store = {0};
    if (rules->ssh && !rules->ssh_agent)
        return error_set(survey->err, ERROR_INVALID_PARAMS,
                         "the ssh profile needs SSH_AUTH_SOCK in `env`; start an agent with "
                         "`eval $(ssh-agent)` and give it your key with `ssh-add`");
    return (!rules->ssh_agent || open_ssh_agent(survey)) &&
           (!rules->sign || !survey->home.path ||
            (survey_find(survey, &survey->home, ".gnupg", &store) &&
             open_gpg_agent(survey, &store)));
}
