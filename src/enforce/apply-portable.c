#include "src/enforce/apply.h"

bool apply_mounts(int namespace, int inotify, const struct mounts *mounts, enum apply_pass pass,
                  struct apply_report *report, struct error *err)
{
    (void)inotify;
    (void)namespace, (void)mounts, (void)pass;
    *report = (struct apply_report){0};
    return error_set(err, ERROR_EXECUTION, "this system has no mount namespaces");
}
