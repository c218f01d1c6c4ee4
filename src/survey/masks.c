/* Settles what each mask shows, once it is known what commands can read and write. A .env file
 * that its repository already stores is shown. Any other mask is kept out of version control. */
#include "src/survey/checkouts.h"

#include "src/base/path.h"
#include "src/survey/ignore.h"
#include "src/survey/objects.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMPARED_MAX 256 /* .env files in one survey */
#define ENV_FILE_MAX (128 * KIB)
#define IGNORE_FILE_MAX (256 * KIB)
#define TRACKED_LIST_MAX (32 * MIB)
#define GIT_NAME_MAX 256 /* once escaped, it still fits a line of git's attributes */

/* Git stops with an error, rather than read a file whose encoding is set but has no value. Unlike
 * a failing filter, this needs no configuration, so a cleared environment does not undo it. */
#define REFUSING_ATTRIBUTE "working-tree-encoding"

static bool look_up(struct survey *survey, const struct checkout *checkout, const char *path,
                    const struct buf *content, bool *held)
{
    if (*held || !checkout->store_readable)
        return true;
    return checkout->vcs == VCS_MERCURIAL
               ? objects_mercurial_holds(survey, &checkout->store,
                                         checkout_relative(checkout, path), content, held)
               : objects_git_holds(survey, &checkout->store, content, held);
}

/* A checkout may have CRLF where the repository stores LF. */
static bool find_content(struct survey *survey, const struct checkout *nearest, const char *path,
                         const struct buf *content, bool *held)
{
    AUTO_BUF struct buf normalized = {0};
    for (const char *at = buf_text(content); *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            buf_putc(&normalized, *at);
    if (normalized.failed)
        return error_no_memory(survey->err);
    for (const struct checkout *checkout = nearest; checkout; checkout = checkout->outer)
        if (!look_up(survey, checkout, path, content, held) ||
            (normalized.length != content->length &&
             !look_up(survey, checkout, path, &normalized, held)))
            return false;
    return true;
}

/* A command could learn an id from a repository whose objects are hidden, and list that id in a
 * repository of its own. So one hidden store rules out the others too. */
static bool has_hidden_store(const struct checkout *checkout)
{
    while (checkout && !checkout->store_hidden)
        checkout = checkout->outer;
    return checkout != NULL;
}

/* Commands get a copy of the very bytes that were compared, so a later edit cannot reach them. */
static bool show_if_stored(struct survey *survey, const struct checkout *nearest, struct fact *fact)
{
    const struct found file = {.path = fact->path};
    AUTO_BUF struct buf content = {0};
    struct stat info;
    bool held = false;
    if (has_hidden_store(nearest) ||
        !resolve_contents(survey->watch, &file, ENV_FILE_MAX, &content) ||
        strlen(buf_text(&content)) != content.length || lstat(fact->path, &info) != 0)
        return true;
    if (!find_content(survey, nearest, fact->path, &content, &held))
        return false;
    if (!held)
        return true;
    if (!(fact->target = strdup(buf_text(&content))))
        return error_no_memory(survey->err);
    fact->role = FACT_SUBSTITUTE;
    fact->look.mode = S_IRUSR | (info.st_mode & 0777);
#ifdef __APPLE__
    fact->look.modified = info.st_mtimespec;
#else
    fact->look.modified = info.st_mtim;
#endif
    return true;
}

/* The dirstate and jj's tree state both put a name's length before it. In doubt, true. */
static bool is_tracked(struct survey *survey, struct checkout *checkout, const char *name,
                       bool *tracked)
{
    struct buf *list = &checkout->tracked;
    if (!checkout->tracked_read) {
        AUTO_FOUND struct found file = {0};
        if (!survey_find(survey, &checkout->data,
                         checkout->vcs == VCS_JJ ? "working_copy/tree_state" : "dirstate", &file))
            return false;
        checkout->tracked_read = true;
        if (file.kind != FILE_MISSING &&
            (!resolve_contents(survey->watch, &file, TRACKED_LIST_MAX, list) ||
             strncmp(buf_text(list), "dirstate-v2", strlen("dirstate-v2")) == 0))
            list->failed = true;
    }
    AUTO_BUF struct buf entry = {0};
    if (strlen(name) < 0x80)
        buf_putc(&entry, (char)strlen(name));
    buf_puts(&entry, name);
    *tracked = list->failed || entry.failed ||
               memmem(buf_text(list), list->length, entry.data, entry.length);
    return survey_spend(survey, list->length / (64 * KIB));
}

/* Mercurial has one ignore file, at the root. jj reads one in each directory on the way. */
static bool is_ignored(struct survey *survey, const struct checkout *checkout, const char *name,
                       bool *ignored)
{
    const bool mercurial = checkout->vcs == VCS_MERCURIAL;
    *ignored = false;
    for (const char *rest = name; rest;) {
        AUTO_BUF struct buf path = {0};
        AUTO_BUF struct buf text = {0};
        AUTO_FOUND struct found file = {0};
        buf_printf(&path, "%.*s%s", (int)(rest - name), name,
                   mercurial ? ".hgignore" : ".gitignore");
        if (!survey_find(survey, &checkout->root, buf_text(&path), &file))
            return false;
        if (file.kind != FILE_MISSING)
            *ignored = found_is_direct(&file) &&
                       resolve_contents(survey->watch, &file, IGNORE_FILE_MAX, &text) &&
                       ignore_applies(buf_text(&text), mercurial ? IGNORE_MERCURIAL : IGNORE_GIT,
                                      rest, *ignored);
        if (!survey_spend(survey, text.length / 256))
            return false;
        rest = mercurial ? NULL : strchr(rest, '/');
        rest = rest ? rest + 1 : NULL;
    }
    return true;
}

/* Neither tool can be told to refuse a file, so a mask that they would pick up is unreadable. */
static bool keep_from_mercurial_or_jj(struct survey *survey, struct checkout *checkout,
                                      struct fact *fact)
{
    const char *name = checkout_relative(checkout, fact->path);
    bool tracked = false;
    bool ignored = false;
    if (!is_tracked(survey, checkout, name, &tracked) ||
        !is_ignored(survey, checkout, name, &ignored))
        return false;
    fact->tracked |= tracked;
    fact->unreadable |= tracked || !ignored;
    return true;
}

/* The exclusion makes `git add -A` pass the mask by. The attribute stops whatever else reads it. */
static bool keep_from_git(struct survey *survey, struct checkout *checkout, struct fact *fact)
{
    const char *name = checkout_relative(checkout, fact->path);
    AUTO_FOUND struct found info = {0};
    AUTO_FOUND struct found attributes = {0};
    if (!survey_find(survey, &checkout->data, "info", &info) ||
        !survey_find(survey, &info, "attributes", &attributes))
        return false;
    const bool can_add = found_is_directory(&info) && !survey_is_vacant(&info, NULL) &&
                         attributes.hops.count == 0 &&
                         (attributes.kind == FILE_REGULAR ||
                          (attributes.kind == FILE_MISSING && access(info.path, W_OK) == 0));
    if (!can_add || strlen(name) > GIT_NAME_MAX || strpbrk(name, "\r\n")) {
        fact->unreadable = true;
        return true;
    }
    buf_puts(&checkout->excludes, "/");
    buf_puts(&checkout->attributes, "\"/");
    for (; *name; name++) {
        const bool special = strchr("\\*?[ ", *name) != NULL;
        buf_printf(&checkout->excludes, "%s%c", special ? "\\" : "", *name);
        buf_printf(&checkout->attributes, "%s%s%c", special ? "\\\\" : "",
                   *name == '"' || *name == '\\' ? "\\" : "", *name);
    }
    buf_puts(&checkout->excludes, "\n");
    buf_puts(&checkout->attributes, "\" " REFUSING_ATTRIBUTE "\n");
    return true;
}

/* An empty directory would look as if its files had been deleted, so it is unreadable. */
static bool keep_out(struct survey *survey, struct checkout *checkout, struct fact *fact)
{
    if (!checkout->writable || path_within(fact->path, checkout->data.path))
        return true;
    checkout->holds_env_file |= fact->origin == ORIGIN_ENV_FILE;
    if (!fact_conceals(fact))
        return true;
    if (fact->kind != FILE_REGULAR) {
        fact->unreadable = true;
        return true;
    }
    return checkout->vcs == VCS_GIT ? keep_from_git(survey, checkout, fact)
                                    : keep_from_mercurial_or_jj(survey, checkout, fact);
}

/* Shows commands the file `name` of a repository's `info` with `lines` at its end. */
static bool extend_info(struct survey *survey, const struct found *info, const char *name,
                        const struct buf *lines)
{
    AUTO_FOUND struct found file = {0};
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf extended = {0};
    if (!survey_find(survey, info, name, &file))
        return false;
    if (file.hops.count > 0 || (file.kind != FILE_REGULAR && file.kind != FILE_MISSING))
        return true;
    if (file.kind == FILE_MISSING && access(info->path, W_OK) != 0) {
        reading_note(info->path);
        return true;
    }
    if (file.kind == FILE_REGULAR &&
        !resolve_contents(survey->watch, &file, RESOLVE_CONFIG_MAX, &text) && errno != ENOENT)
        return error_set(survey->err, ERROR_EXECUTION,
                         "cannot read %s: %s; git could commit a masked file as empty, so nothing "
                         "ran. Make it readable and smaller than 8 MiB",
                         file.path, strerror(errno));
    buf_printf(&extended, "%s\n%s", buf_text(&text), buf_text(lines));
    if (extended.failed || lines->failed)
        return error_no_memory(survey->err);
    /* A mount needs a file to stand on. */
    if (text.length == 0 && !survey_hold(survey, &file, "", ORIGIN_REPOSITORY))
        return false;
    survey_substitute(survey, &file, extended.data, ORIGIN_REPOSITORY);
    return survey_spend(survey, extended.length / KIB);
}

/* This is done even when every .env file is shown, so that an open sandbox loses the lines of one
 * that was masked before. */
static bool instruct_git(struct survey *survey, const struct checkout *checkout)
{
    AUTO_FOUND struct found info = {0};
    AUTO_BUF struct buf attributes = {0};
    AUTO_BUF struct buf excludes = {0};
    /* Worktrees of one repository share these files. */
    for (const struct checkout *other = checkout; other; other = other->next) {
        if (strcmp(other->data.path, checkout->data.path) != 0)
            continue;
        buf_puts(&attributes, buf_text(&other->attributes));
        buf_puts(&excludes, buf_text(&other->excludes));
        attributes.failed |= other->attributes.failed || other->excludes.failed;
    }
    return survey_find(survey, &checkout->data, "info", &info) &&
           (!found_is_directory(&info) || survey_is_vacant(&info, NULL) ||
            (extend_info(survey, &info, "attributes", &attributes) &&
             extend_info(survey, &info, "exclude", &excludes)));
}

/* Whether a rule other than the one for .env files hides `path`, such as a credential store that a
 * planted link named .env leads into. */
static bool is_closed_otherwise(const struct survey *survey, const char *path)
{
    return survey_holder(&survey->stores, path) ||
           survey_holder(&survey->request_deny_read, path) ||
           strv_contains(&survey->policy_deny_read, path);
}

bool survey_masks(struct survey *survey)
{
    struct facts *facts = survey->facts;
    CLEANUP(checkouts_free) struct checkouts checkouts = {0};
    AUTO_STRV struct strv instructed = {0};
    size_t compared = 0;
    /* Looking around can add facts, which moves them, so each is changed in a copy. */
    for (size_t i = 0, count = facts->count; i < count; i++) {
        struct fact fact = facts->items[i];
        struct checkout *nearest = NULL;
        if (!fact_conceals(&fact) || fact.kind == FILE_MISSING)
            continue;
        fact.revealable =
            fact.origin != ORIGIN_SBX && !survey_holder(&survey->request_deny_read, fact.path);
        bool ok = checkouts_around(survey, &checkouts, fact.path, &nearest);
        if (ok && nearest && fact.origin == ORIGIN_ENV_FILE && fact.kind == FILE_REGULAR &&
            !is_closed_otherwise(survey, fact.path) && compared++ < COMPARED_MAX)
            ok = show_if_stored(survey, nearest, &fact);
        /* It is about to be released, and mounts in `info` would keep its repository in place. */
        if (fact.role == FACT_SUBSTITUTE && fact.origin == ORIGIN_ENV_FILE &&
            survey_holder(&survey->disposable, fact.path))
            nearest = NULL;
        for (struct checkout *checkout = nearest; ok && checkout; checkout = checkout->outer)
            ok = keep_out(survey, checkout, &fact);
        facts->items[i] = fact;
        if (!ok)
            return false;
    }
    for (const struct checkout *checkout = checkouts.first; checkout; checkout = checkout->next) {
        if (checkout->vcs != VCS_GIT ||
            !(checkout->holds_env_file || checkout->attributes.length > 0) ||
            strv_contains(&instructed, checkout->data.path))
            continue;
        strv_add(&instructed, checkout->data.path);
        if (!instruct_git(survey, checkout))
            return false;
    }
    facts_sort(facts);
    return true;
}
