/* What can be written, and what must stay where it is. */
#include "src/plan/seatbelt-profile.h"

#include "src/base/path.h"

#include <stdio.h>
#include <string.h>

/* Only a file that can be written can be given another name. */
#define WRITES "file-write* file-link"

/* The profile's compiler can merge the paths of one rule into an object of at most 65,535 bytes.
 * This many bytes of paths leave room for its encoding, and for the last path's regex. */
#define RULE_PATHS_MAX (12 * KIB)

/* macOS has no overlays, so scratch space is written in place. That opens it, so it must be the
 * very path that the policy names, and not one that a link in the workspace leads to. */
static bool is_named_scratch(const struct seatbelt_input *input, const struct fact *fact)
{
    const char *workspace = input->facts->workspace;
    return fact->role == FACT_SCRATCH && path_below(fact->path, workspace) &&
           strv_contains(&input->rules->scratch, fact->path + strlen(workspace) + 1);
}

bool seatbelt_is_root(const struct seatbelt_input *input, const struct fact *fact)
{
    if (fact->role == FACT_WRITABLE &&
        (fact->origin == ORIGIN_CACHE || fact->origin == ORIGIN_PRIVATE))
        return true;
    return input->rules->mode == MODE_WORKSPACE_WRITE &&
           (fact->role == FACT_WRITABLE || is_named_scratch(input, fact));
}

static bool is_protected(const struct fact *fact)
{
    return fact->role == FACT_READ_ONLY || fact_conceals(fact) || fact->role == FACT_PLACEHOLDER;
}

/* A regex for what lies at or under `path` in any case, among the paths under `root`. */
static void append_any_case(struct buf *out, const char *path, const char *root)
{
    buf_putc(out, '^');
    for (const char *slash = root; root[1] && (slash = strchr(slash, '/')); slash++)
        buf_puts(out, "/[^/]+");
    for (const char *at = path + (root[1] ? strlen(root) : 0); *at; at++) {
        const int lower = *at | 0x20;
        if (lower >= 'a' && lower <= 'z')
            buf_printf(out, "[%c%c]", lower ^ 0x20, lower);
        else
            seatbelt_escape(out, *at);
    }
    buf_puts(out, "(/.*)?$");
}

/* The protected paths under one root. The first are exceptions in the rule that allows the root.
 * Once that is full, each gets a rule of its own, to follow it. */
struct exclusions {
    const char *root, *root_name;
    size_t next, bytes;
    struct buf rules;
};

static void exclude_by(struct seatbelt_profile *profile, struct exclusions *exclusions, bool apart,
                       const char *filter, const char *name, const char *suffix)
{
    if (apart)
        buf_printf(&exclusions->rules,
                   "(deny " WRITES
                   " (require-all (subpath (param \"%s\")) (%s (param \"%s%s\"))))\n",
                   exclusions->root_name, filter, name, suffix);
    else
        buf_printf(&profile->text, "\n  (require-not (%s (param \"%s%s\")))", filter, name, suffix);
}

/* A missing name could be created in another case, and most volumes would take it for the same. */
static void exclude(struct seatbelt_profile *profile, struct exclusions *exclusions,
                    const struct fact *fact)
{
    /* A rule of its own would overrule these two, which are allowed before any other root. */
    const bool apart = exclusions->bytes > RULE_PATHS_MAX &&
                       !path_within(profile->input->temp_dir, fact->path) &&
                       !path_within(profile->input->facts->workspace, fact->path);
    char prefix[sizeof(struct seatbelt_name) + sizeof("_EXCLUDED")];
    snprintf(prefix, sizeof(prefix), "%s_EXCLUDED", exclusions->root_name);
    const struct seatbelt_name name =
        seatbelt_define(profile, prefix, &exclusions->next, fact->path);
    exclude_by(profile, exclusions, apart, "literal", name.text, "");
    exclude_by(profile, exclusions, apart, "subpath", name.text, "");
    exclusions->bytes += 2 * strlen(fact->path);
    if (fact->kind != FILE_MISSING && fact->role != FACT_PLACEHOLDER)
        return;
    AUTO_BUF struct buf regex = {0};
    append_any_case(&regex, fact->path, exclusions->root);
    profile->text.failed |= regex.failed;
    strv_addf(&profile->parameters, "%s_ANY_CASE=%s", name.text, buf_text(&regex));
    exclude_by(profile, exclusions, apart, "regex", name.text, "_ANY_CASE");
    exclusions->bytes += regex.length;
}

/* A root that is removed could come back as a symlink. A grant inside the workspace is no
 * different from the rest of it, so that `rm -r node_modules` works once that is lifted. */
static bool must_stay(const struct facts *facts, const struct fact *root)
{
    return root->role != FACT_SCRATCH &&
           (root->origin != ORIGIN_GRANT || !path_below(root->path, facts->workspace));
}

static void add_root(struct seatbelt_profile *profile, const char *prefix, size_t *next,
                     const struct fact *root)
{
    const struct facts *facts = profile->input->facts;
    const struct seatbelt_name name = seatbelt_define(profile, prefix, next, root->path);
    struct exclusions exclusions = {.root = root->path, .root_name = name.text};
    buf_printf(&profile->text, "(allow " WRITES " (require-all (subpath (param \"%s\"))",
               name.text);
    const char *last = NULL;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (is_protected(fact) && path_within(fact->path, root->path) &&
            !(last && path_within(fact->path, last))) {
            exclude(profile, &exclusions, fact);
            last = fact->path;
        }
    }
    buf_printf(&profile->text, "))\n%s", buf_text(&exclusions.rules));
    profile->text.failed |= exclusions.rules.failed;
    buf_free(&exclusions.rules);
    if (must_stay(facts, root))
        buf_printf(&profile->text, "(deny file-write-unlink (literal (param \"%s\")))\n",
                   name.text);
}

/* Apple's bash 3.2 ignores $TMPDIR for here-documents. It tries /var/tmp and /tmp, where a command
 * could swap the file of a shell outside the sandbox, and then the current directory. So read_only
 * lets it make its file there, directly in `directory`, unless that is protected. */
static void allow_here_documents(struct seatbelt_profile *profile, size_t *next,
                                 const char *directory)
{
    const struct facts *facts = profile->input->facts;
    if (!directory[1])
        return;
    for (size_t i = 0; i < facts->count; i++)
        if (is_protected(&facts->items[i]) && path_within(directory, facts->items[i].path))
            return;
    buf_printf(&profile->text,
               "(allow file-write-create file-write-data file-write-unlink\n"
               "  (require-all (subpath (param \"%s\")) (vnode-type REGULAR-FILE) (regex #\"^",
               seatbelt_define(profile, "HERE_DOCUMENTS", next, directory).text);
    for (const char *slash = directory; (slash = strchr(slash, '/')); slash++)
        buf_puts(&profile->text, "/[^/]+");
    buf_puts(&profile->text, "/sh-thd-[0-9]+$\")))\n");
}

void seatbelt_add_writes(struct seatbelt_profile *profile)
{
    const struct facts *facts = profile->input->facts;
    buf_puts(&profile->text, "; Writes\n"
                             "(allow " WRITES " (subpath (param \"TEMP_DIR\")))\n"
                             "(deny file-write-unlink (literal (param \"TEMP_DIR\")))\n");
    if (profile->input->rules->mode == MODE_READ_ONLY) {
        size_t directories = 0;
        allow_here_documents(profile, &directories, facts->workspace);
        if (facts->cwd && path_below(facts->cwd, facts->workspace))
            allow_here_documents(profile, &directories, facts->cwd);
    }
    size_t roots = 0;
    size_t caches = 0;
    /* The workspace goes first, so that it is always WRITABLE_ROOT_0. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < facts->count; i++) {
            const struct fact *fact = &facts->items[i];
            if (!seatbelt_is_root(profile->input, fact) ||
                (strcmp(fact->path, facts->workspace) == 0) != (pass == 0))
                continue;
            if (fact->origin == ORIGIN_CACHE)
                add_root(profile, "CACHE_DIR", &caches, fact);
            else
                add_root(profile, "WRITABLE_ROOT", &roots, fact);
        }
    }
}

/* One rule on every directory that leads from a root to one of a kind of facts. */
struct pinning {
    const char *prefix;
    const char *before, *after; /* the rule, around its parameter */
    size_t next;
    const char *last; /* the fact whose ancestors were covered last */
};

static void pin(struct seatbelt_profile *profile, struct pinning *pinning, const char *path)
{
    buf_printf(&profile->text, "%s(literal (param \"%s\"))%s\n", pinning->before,
               seatbelt_define(profile, pinning->prefix, &pinning->next, path).text,
               pinning->after);
}

static void pin_ancestors(struct seatbelt_profile *profile, struct pinning *pinning,
                          const char *path, const char *root)
{
    AUTO_FREE char *ancestor = strdup(path);
    profile->text.failed |= !ancestor;
    for (char *slash; ancestor && (slash = strrchr(ancestor, '/'));) {
        *slash = '\0';
        if (!path_below(ancestor, root) || (pinning->last && path_below(pinning->last, ancestor)))
            break;
        pin(profile, pinning, ancestor);
    }
    pinning->last = path;
}

/* The way to a missing carve-out may be missing too, and `mkdir data` has to work. A symlink
 * there is refused; a directory that is renamed into place is reported after the job. */
static bool is_pinned_loosely(const struct fact *fact)
{
    return fact->kind == FILE_MISSING && fact->role != FACT_PLACEHOLDER &&
           fact->origin != ORIGIN_SBX && (!fact->evict || fact->origin == ORIGIN_SETTINGS);
}

void seatbelt_add_pins(struct seatbelt_profile *profile)
{
    const struct facts *facts = profile->input->facts;
    struct pinning firm = {
        .prefix = "PINNED", .before = "(deny file-write-unlink file-write-create ", .after = ")"};
    struct pinning loose = {.prefix = "NO_SYMLINK",
                            .before = "(deny file-write-create (require-all ",
                            .after = " (vnode-type SYMLINK)))"};
    const char *root = NULL; /* the outermost root that holds the current fact */
    buf_puts(&profile->text, "; Renaming a directory would move what is in it out of its rules\n");
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (!root || !path_within(fact->path, root))
            root = seatbelt_is_root(profile->input, fact) ? fact->path : NULL;
        if (!root || (!is_protected(fact) && fact->role != FACT_LINK))
            continue;
        if (fact->role == FACT_LINK)
            pin(profile, &firm, fact->path);
        pin_ancestors(profile, is_pinned_loosely(fact) ? &loose : &firm, fact->path, root);
    }
}
