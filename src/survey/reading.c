#include "src/survey/reading.h"

#include <errno.h>
#include <string.h>

static _Thread_local bool has_failed;
static _Thread_local struct error failure;

static bool describes_the_file(int error)
{
    static const int errors[] = {ENOENT, ENOTDIR, ENAMETOOLONG, ELOOP, EACCES,
                                 EPERM,  EISDIR,  EINVAL,       ENXIO, EFBIG};
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i] == error)
            return true;
    return false;
}

void reading_begin(void)
{
    has_failed = false;
}

void reading_note(const char *path)
{
    const int error = errno;
    if (has_failed || error == 0 || describes_the_file(error))
        return;
    has_failed = true;
    error_format(&failure, ERROR_EXECUTION, "cannot read %s: %s; nothing ran", path,
                 strerror(error));
    errno = error;
}

bool reading_check(struct error *err)
{
    if (has_failed)
        *err = failure;
    return !has_failed;
}

DIR *reading_list(struct watch *watch, const char *path)
{
    watch_entry(watch, path, WATCH_ANY_ENTRY);
    DIR *listing = opendir(path);
    if (!listing)
        reading_note(path);
    return listing;
}

const struct dirent *reading_next(DIR *listing, const char *path)
{
    errno = 0;
    const struct dirent *entry = readdir(listing);
    if (!entry)
        reading_note(path);
    return entry;
}
