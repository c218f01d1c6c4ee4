/* The JSON-RPC methods. daemon/rpc/hooks.h says what a handler must do. */
#pragma once

#include "daemon/rpc/call.h"

extern const struct rpc_method method_table[];

/* commands.c */
rpc_handler method_exec, method_write, method_cancel, method_signal, method_resize, method_jobs;
rpc_handler method_approvals, method_approve, method_open, method_close;

/* diagnose.c */
rpc_handler method_diagnose;

/* kept.c */
rpc_handler method_output, method_wait, method_finished;

/* Ends the waiting `output` and `wait` calls of a connection that has closed. */
void methods_drop_readers(const struct connection *connection);

/* grants.c */
rpc_handler method_allow, method_revoke;

/* plan.c */
rpc_handler method_plan, method_classify;

/* prune.c */
rpc_handler method_prune;

/* undo.c */
rpc_handler method_history, method_diff, method_undo, method_redo, method_checkpoint;

/* status.c */
rpc_handler method_status, method_shutdown, method_discover;
