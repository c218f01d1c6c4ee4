#include "daemon/sandbox/git-session.h"

#include "daemon/core/host.h"
#include "daemon/sandbox/git-check.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static bool open_session(struct git_session *session, const struct facts *facts, struct error *err)
{
    const struct git_facts *git = &facts->git;
    *session = (struct git_session){
        .common = strdup(git->common),
        .data = strdup(git->data),
        .repository = open(git->common, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
        .directory = -1};
    strv_extend(&session->closed, &git->closed);
    if (session->common && session->data && session->repository >= 0 && !session->closed.failed &&
        git_submodules_begin(&session->submodules, facts) &&
        git_notice_post(&session->notice, this_host->own.state_dir, git->common, facts->workspace,
                        &git->closed))
        return true;
    error_format(
        err, ERROR_EXECUTION,
        "cannot record in %s/opened that commands can commit to %s: %s; make room there or "
        "mend its permissions",
        this_host->own.state_dir, git->common, strerror(errno));
    git_session_close(session);
    return false;
}

static bool add_copy(struct git_session *session, const char *path)
{
    for (size_t i = 0; i < session->count; i++)
        if (strcmp(session->copies[i].path, path) == 0)
            return true;
    struct git_copy *grown = realloc(session->copies, (session->count + 1) * sizeof(*grown));
    if (!grown)
        return false;
    session->copies = grown;
    struct git_copy *copy = &grown[session->count];
    *copy = (struct git_copy){.path = strdup(path)};
    sha256_hex(path, strlen(path), copy->name);
    session->count += copy->path != NULL;
    return copy->path != NULL;
}

bool git_session_update(struct git_session *session, const struct facts *facts, int namespace,
                        struct error *err)
{
    const struct git_facts *git = &facts->git;
    if (!git->common)
        return true;
    if (!git_session_is_open(session) && !open_session(session, facts, err))
        return false;
    if (strcmp(session->common, git->common) != 0 || strcmp(session->data, git->data) != 0)
        return error_set(err, ERROR_EXECUTION, "the workspace's repository is no longer %s",
                         session->data);
    for (size_t i = 0; i < git->configs.count; i++)
        if (!add_copy(session, git->configs.items[i]))
            return error_no_memory(err);
    bool fresh = false;
    const int directory = git_copy_mount(namespace, session->copies, session->count, &fresh);
    if (directory < 0)
        return error_set(err, ERROR_EXECUTION, "cannot mount a private copy of %s/config: %s",
                         git->common, strerror(errno));
    fd_close(&session->directory);
    session->directory = directory;
    for (struct git_copy *copy = session->copies; copy < session->copies + session->count; copy++) {
        copy->written &= !fresh;
        if (!git_copy_refresh(copy, directory) && strv_contains(&git->configs, copy->path))
            return error_set(err, ERROR_EXECUTION,
                             "cannot make a private copy of %s; it must be readable text, and "
                             "an open sandbox's " GIT_COPY_DIRECTORY " must have room for it",
                             copy->path);
    }
    return true;
}

/* Where `path` is, now that the repository is at `common`. */
static char *relocate(const struct git_session *session, const char *common, const char *path)
{
    if (path_below(path, session->common))
        return reading_join(common, path + strlen(session->common) + 1);
    return reading_join("/", strcmp(path, session->common) == 0 ? common : path);
}

void git_session_settle(struct git_session *session, const struct facts *facts,
                        struct findings *findings)
{
    if (!git_session_is_open(session))
        return;
    AUTO_FREE char *moved = reading_locate(session->repository, session->common);
    const char *common = moved ? moved : session->common;
    for (struct git_copy *copy = session->copies; copy < session->copies + session->count; copy++) {
        AUTO_FREE char *path = relocate(session, common, copy->path);
        git_copy_merge(copy, session->directory, path ? path : copy->path, findings);
    }
    AUTO_FREE char *data = relocate(session, common, session->data);
    git_check_entries(common, data ? data : session->data, &session->closed, facts, findings);
    git_submodules_check(&session->submodules, common, data ? data : session->data,
                         &session->closed, facts, findings);
}

void git_session_close(struct git_session *session)
{
    git_notice_remove(&session->notice);
    fd_close(&session->repository);
    fd_close(&session->directory);
    for (size_t i = 0; i < session->count; i++) {
        free(session->copies[i].path);
        buf_free(&session->copies[i].base);
    }
    free(session->copies);
    free(session->common);
    free(session->data);
    git_submodules_free(&session->submodules);
    strv_free(&session->closed);
    *session = (struct git_session){0};
}
