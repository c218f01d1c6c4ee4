#include "src/host/fit.h"

bool fit_apply(int namespace, const struct mounts *mounts, enum fit_pass pass,
               struct fit_report *report, struct error *err)
{
    (void)namespace, (void)mounts, (void)pass;
    *report = (struct fit_report){0};
    return error_set(err, ERROR_EXECUTION, "this system has no mount namespaces");
}
