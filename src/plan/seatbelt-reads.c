/* What can be read and run. Facts come parent first, so a longer path's rule is later and wins. */
#include "src/plan/seatbelt-profile.h"

#include "src/base/path.h"

#include <string.h>

#define READS "file-read* file-clone process-exec"
#define SHARED_TMP "/private/tmp"
#define USERS_TMP "/private/var/folders" /* each user's temporary files and caches */

struct reads {
    struct seatbelt_profile *profile;
    size_t hidden, reopened, ways; /* the next number of each kind of parameter */
    const char *last_way;          /* the path whose ancestors were opened last */
};

/* Whether some hidden tree holds the path, whatever was reopened in between. */
static bool is_under_hidden(const struct facts *facts, const char *path)
{
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_HIDDEN && path_within(path, facts->items[i].path))
            return true;
    return path_within(path, SHARED_TMP) || path_within(path, USERS_TMP);
}

/* realpath and its like look at every directory on the way. None can be listed. */
static void open_way(struct reads *reads, const char *path)
{
    struct seatbelt_profile *profile = reads->profile;
    AUTO_FREE char *ancestor = strdup(path);
    profile->text.failed |= !ancestor;
    for (char *slash; ancestor && (slash = strrchr(ancestor, '/')) && slash != ancestor;) {
        *slash = '\0';
        if ((reads->last_way && path_below(reads->last_way, ancestor)) ||
            !is_under_hidden(profile->input->facts, ancestor))
            break;
        buf_printf(&profile->text, "(allow file-read-metadata (literal (param \"%s\")))\n",
                   seatbelt_define(profile, "WAY", &reads->ways, ancestor).text);
    }
    reads->last_way = path;
}

static void reopen(struct reads *reads, const struct fact *fact)
{
    struct seatbelt_profile *profile = reads->profile;
    if (!is_under_hidden(profile->input->facts, fact->path))
        return;
    buf_printf(&profile->text, "(allow " READS " (subpath (param \"%s\")))\n",
               seatbelt_define(profile, "READABLE", &reads->reopened, fact->path).text);
    open_way(reads, fact->path);
}

/* The name itself can still be looked at, so that `ls -l` and `git status` work beside it. */
static void hide(struct reads *reads, const struct fact *fact)
{
    struct seatbelt_profile *profile = reads->profile;
    const struct seatbelt_name name =
        seatbelt_define(profile, "HIDDEN", &reads->hidden, fact->path);
    buf_printf(&profile->text, "(deny " READS " (subpath (param \"%s\")))\n", name.text);
    buf_printf(&profile->text, "(allow file-read-metadata (literal (param \"%s\")))\n", name.text);
}

void seatbelt_add_reads(struct seatbelt_profile *profile)
{
    const struct seatbelt_input *input = profile->input;
    struct reads reads = {.profile = profile};
    buf_puts(&profile->text, "; Reads\n"
                             "(allow " READS ")\n"
                             "(deny " READS " (subpath \"" SHARED_TMP "\"))\n"
                             "(allow file-read-metadata (literal \"" SHARED_TMP "\"))\n"
                             "(deny " READS " (subpath \"" USERS_TMP "\"))\n");
    for (size_t i = 0; i < input->facts->count; i++) {
        const struct fact *fact = &input->facts->items[i];
        if (fact_conceals(fact))
            hide(&reads, fact);
        else if (fact->role == FACT_READABLE || fact->role == FACT_WRITABLE)
            reopen(&reads, fact);
    }
    buf_puts(&profile->text,
             "(allow " READS " (subpath (param \"TEMP_DIR\")) (literal (param \"INIT\")))\n");
    open_way(&reads, input->temp_dir);
    open_way(&reads, input->init_program);
}
