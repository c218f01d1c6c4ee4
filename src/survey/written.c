#include "src/survey/written.h"

#include "src/base/buf.h"
#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKS "written"

static char *mark_of(const char *state_dir, const char *directory, enum written_kind kind)
{
    char hash[SHA256_HEX_SIZE];
    struct buf mark = {0};
    sha256_hex(directory, strlen(directory), hash);
    buf_printf(&mark, "%s/" MARKS "/%.32s%s", state_dir, hash,
               kind == WRITTEN_FREELY ? "" : ".git");
    return buf_take(&mark);
}

bool written_note(const char *state_dir, const char *directory, enum written_kind kind)
{
    AUTO_FREE char *mark = mark_of(state_dir, directory, kind);
    AUTO_FREE char *marks = path_join(state_dir, MARKS);
    return mark && marks && file_make_directories(marks) &&
           (symlink(directory, mark) == 0 || errno == EEXIST);
}

bool written_has(const char *state_dir, const char *directory, enum written_kind kind)
{
    struct stat info;
    AUTO_FREE char *mark = mark_of(state_dir, directory, kind);
    return !mark || lstat(mark, &info) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

void written_prune(const char *state_dir)
{
    AUTO_FREE char *marks = path_join(state_dir, MARKS);
    DIR *listing = marks ? opendir(marks) : NULL;
    if (!listing)
        return;
    struct stat info;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fstatat(dirfd(listing), entry->d_name, &info, 0) != 0 && errno == ENOENT)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}
