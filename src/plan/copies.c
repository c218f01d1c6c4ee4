#include "src/plan/copies.h"

#include "src/base/buf.h"
#include "src/base/path.h"

#include <string.h>

/* Whether the file has settings, and no other rule hides it. */
static bool is_filtered(const struct facts *facts, const struct fact *fact)
{
    if (fact->role != FACT_SUBSTITUTE || fact->origin != ORIGIN_CREDENTIAL || !*fact->target)
        return false;
    bool hidden = false;
    for (const struct fact *rule = facts->items; rule < facts->items + facts->count; rule++)
        if ((fact_shows(rule) || rule->role == FACT_HIDDEN) && path_within(fact->path, rule->path))
            hidden = rule->role == FACT_HIDDEN;
    return !hidden;
}

/* The "VARIABLE=path" that is for this file, or NULL. Of several with one variable the last has
 * it, as that file's settings would win. */
static const char *find_redirect(const struct strv *redirects, const char *path)
{
    for (size_t i = 0; i < redirects->count; i++) {
        const char *entry = redirects->items[i];
        const size_t length = strcspn(entry, "=") + 1;
        bool last = strcmp(entry + length, path) == 0;
        for (size_t later = i + 1; last && later < redirects->count; later++)
            last = strncmp(redirects->items[later], entry, length) != 0;
        if (last)
            return entry;
    }
    return NULL;
}

void copies_plan(const struct facts *facts, const char *temp_dir, struct strv *env,
                 struct strv *files)
{
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        const char *entry =
            is_filtered(facts, fact) ? find_redirect(&facts->redirects, fact->path) : NULL;
        if (!entry)
            continue;
        const int length = (int)strcspn(entry, "=");
        AUTO_BUF struct buf path = {0};
        /* conda reads only a file with a name that it knows. */
        buf_printf(&path, "%s/%.*s%s", temp_dir, length, entry,
                   strncmp(entry, "CONDARC=", 8) == 0 ? ".yml" : "");
        if (env)
            strv_addf(env, "%.*s=%s", length, entry, buf_text(&path));
        if (files)
            STRV_ADD(files, buf_text(&path), fact->target);
    }
}

void copies_warn(struct facts *facts)
{
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++)
        if (is_filtered(facts, fact) && !find_redirect(&facts->redirects, fact->path))
            strv_addf(&facts->warnings,
                      "settings %s is hidden whole, so none of its settings apply: macOS cannot "
                      "show a copy in its place. It can hold credentials; `allow_read` shows it "
                      "with them",
                      fact->path);
}
