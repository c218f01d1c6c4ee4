#include "src/enforce/apply.h"
#include "src/enforce/share.h"

bool apply_mounts(int namespace, int inotify, const struct mounts *mounts, enum apply_pass pass,
                  struct apply_report *report, struct error *err)
{
    (void)inotify;
    (void)namespace, (void)mounts, (void)pass;
    *report = (struct apply_report){0};
    return error_set(err, ERROR_EXECUTION, "this system has no mount namespaces");
}

bool share_directory(int from, int to, const char *path, struct error *err)
{
    (void)from, (void)to;
    return error_set(err, ERROR_EXECUTION, "%s cannot be mounted on this platform", path);
}
