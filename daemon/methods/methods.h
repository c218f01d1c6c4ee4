/* The JSON-RPC methods. One that succeeds has answered the call, or has kept it to answer later;
 * one that fails leaves that to its caller. */
#pragma once

#include "daemon/rpc/call.h"

typedef bool method(struct call *call, json_t *params, struct error *err);

/* commands.c */
method method_exec, method_write, method_cancel, method_signal, method_resize, method_jobs;
method method_approvals, method_approve, method_open, method_close;

/* plan.c */
method method_plan, method_classify;

/* prune.c */
method method_prune;

/* status.c */
method method_status, method_shutdown, method_discover;
