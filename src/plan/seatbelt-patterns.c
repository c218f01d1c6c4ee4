/* .env files and repositories that the survey did not see: deeper than it looks, or made later. */
#include "src/plan/seatbelt-profile.h"

#include "src/base/path.h"
#include "src/policy/secrets.h"

#include <string.h>

/* A directory named .env is a Python environment, not a secret. */
static const char env_files[] = "\n  (regex #\"^.*/\\.[Ee][Nn][Vv](\\.[^/]*)?$\")"
                                "\n  (require-not (regex #\"^.*\\.(example|sample|template)$\"))"
                                "\n  (require-not (vnode-type DIRECTORY))";

static const char repositories[] = "\n  (regex #\"^.*/\\.[Gg][Ii][Tt](/.*)?$\")";

/* Downloaded packages bring such names along, and their installs have to work. */
static const char not_packages[] =
    "\n  (require-not (regex #\"^.*/(node_modules|\\.cargo/(git|registry))/.*$\"))";

/* Pieces of filters that several rules share. */
struct filters {
    struct buf scope;    /* the trees that the patterns apply in */
    struct buf lifted;   /* what can be read and written in spite of them */
    struct buf reopened; /* what can be read */
    size_t scopes, lifts, reopenings;
};

static bool has_component(const char *path, const char *name)
{
    const size_t length = strlen(name);
    for (const char *at = path; (at = strstr(at, name)); at++)
        if ((at == path || at[-1] == '/') && (at[length] == '\0' || at[length] == '/'))
            return true;
    return false;
}

static bool is_covered(const char *path)
{
    return has_component(path, ".git") || secrets_is_env_file(path_name(path));
}

static void lift(struct seatbelt_profile *profile, struct filters *filters, const char *path)
{
    if (!is_covered(path))
        return;
    AUTO_FREE char *absolute = path_join(profile->input->facts->workspace, path);
    if (absolute)
        buf_printf(&filters->lifted, "\n  (require-not (subpath (param \"%s\")))",
                   seatbelt_define(profile, "LIFTED", &filters->lifts, absolute).text);
    filters->lifted.failed |= !absolute;
}

/* A bare name in the policy's `lift` stands for that name at any depth. */
static void lift_listed(struct seatbelt_profile *profile, struct filters *filters, const char *name)
{
    if (strchr(name, '/') || !is_covered(name)) {
        lift(profile, filters, name);
        return;
    }
    AUTO_BUF struct buf regex = {0};
    buf_puts(&regex, "^.*/");
    for (; *name; name++)
        seatbelt_escape(&regex, *name);
    buf_puts(&regex, "(/.*)?$");
    buf_printf(&filters->lifted, "\n  (require-not (regex (param \"%s\")))",
               seatbelt_define(profile, "LIFTED", &filters->lifts, buf_text(&regex)).text);
    filters->lifted.failed |= regex.failed;
}

/* A grant in the workspace has no fact while its path is missing. */
static void lift_granted(struct seatbelt_profile *profile, struct filters *filters,
                         const struct strv *grants)
{
    const char *workspace = profile->input->rules->workspace;
    for (size_t i = 0; i < grants->count; i++) {
        const char *path = grants->items[i];
        if (path[0] != '/')
            lift(profile, filters, path);
        else if (path_below(path, workspace))
            lift(profile, filters, path + strlen(workspace) + 1);
    }
}

static void take_fact(struct seatbelt_profile *profile, struct filters *filters,
                      const struct fact *fact)
{
    const bool stored = fact->role == FACT_SUBSTITUTE && fact->origin == ORIGIN_ENV_FILE;
    if ((fact->role == FACT_READABLE || stored) && secrets_is_env_file(path_name(fact->path)))
        buf_printf(&filters->reopened, "\n  (require-not (literal (param \"%s\")))",
                   seatbelt_define(profile, "REOPENED", &filters->reopenings, fact->path).text);
    if (fact->role != FACT_WRITABLE || fact->origin == ORIGIN_CACHE ||
        fact->origin == ORIGIN_PRIVATE || fact->origin == ORIGIN_WORKSPACE)
        return;
    lift(profile, filters, fact->path);
    if (!path_within(fact->path, profile->input->facts->workspace))
        buf_printf(&filters->scope, " (subpath (param \"%s\"))",
                   seatbelt_define(profile, "SCOPE", &filters->scopes, fact->path).text);
}

static void collect(struct seatbelt_profile *profile, struct filters *filters)
{
    const struct rules *rules = profile->input->rules;
    const struct facts *facts = profile->input->facts;
    for (size_t i = 0; i < facts->count; i++)
        take_fact(profile, filters, &facts->items[i]);
    for (size_t i = 0; i < rules->lifted.count; i++)
        lift_listed(profile, filters, rules->lifted.items[i]);
    lift_granted(profile, filters, &rules->allow_write);
    lift_granted(profile, filters, &rules->writable_roots);
    if (!has_component(facts->workspace, "node_modules") &&
        !has_component(facts->workspace, ".cargo"))
        buf_puts(&filters->lifted, not_packages);
}

static void deny(struct seatbelt_profile *profile, const struct filters *filters,
                 const char *operations, const char *pattern, const char *exempt)
{
    buf_printf(&profile->text,
               "(deny %s (require-all\n  (require-any (subpath (param \"WORKSPACE\"))%s)%s%s%s))\n",
               operations, buf_text(&filters->scope), pattern, buf_text(&filters->lifted), exempt);
}

void seatbelt_add_patterns(struct seatbelt_profile *profile)
{
    struct filters filters = {0};
    collect(profile, &filters);
    buf_puts(&profile->text, "; .env files and repositories, at any depth\n");
    deny(profile, &filters, "file-read-data file-read-xattr file-clone", env_files,
         buf_text(&filters.reopened));
    if (profile->input->rules->mode == MODE_WORKSPACE_WRITE) {
        deny(profile, &filters, "file-write* file-link", env_files, "");
        deny(profile, &filters, "file-write* file-link", repositories, "");
    }
    profile->text.failed |=
        filters.scope.failed || filters.lifted.failed || filters.reopened.failed;
    buf_free(&filters.scope);
    buf_free(&filters.lifted);
    buf_free(&filters.reopened);
}
