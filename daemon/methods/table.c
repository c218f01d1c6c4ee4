/* The name of each method on the wire. */
#include "daemon/methods/methods.h"

const struct rpc_method method_table[] = {
    {"exec", method_exec},
    {"write", method_write},
    {"cancel", method_cancel},
    {"$/cancelRequest", method_cancel},
    {"signal", method_signal},
    {"resize", method_resize},
    {"jobs", method_jobs},
    {"approvals", method_approvals},
    {"approve", method_approve},
    {"plan", method_plan},
    {"diagnose", method_diagnose},
    {"classify", method_classify},
    {"sandbox.open", method_open},
    {"sandbox.close", method_close},
    {"history", method_history},
    {"diff", method_diff},
    {"undo", method_undo},
    {"redo", method_redo},
    {"checkpoint", method_checkpoint},
    {"cache.prune", method_prune},
    {"status", method_status},
    {"shutdown", method_shutdown},
    {"rpc.discover", method_discover},
    {NULL, NULL},
};
