/* sbxctl's verbs. A new one is declared here, listed in main.c, and described in the man page and
 * docs/cli.md. A verb runs with descriptors 0 to 2 open and SIGPIPE as the caller left it. */
#pragma once

#include "client/ctl/args.h"

extern const struct verb verb_exec;
extern const struct verb verb_plan;
extern const struct verb verb_classify;
extern const struct verb verb_allow;
extern const struct verb verb_revoke;
extern const struct verb verb_history;
extern const struct verb verb_diff;
extern const struct verb verb_undo;
extern const struct verb verb_redo;
extern const struct verb verb_checkpoint;
extern const struct verb verb_ps;
extern const struct verb verb_output;
extern const struct verb verb_wait;
extern const struct verb verb_cancel;
extern const struct verb verb_open;
extern const struct verb verb_close;
extern const struct verb verb_approve;
extern const struct verb verb_log;
extern const struct verb verb_status;
extern const struct verb verb_stop;
extern const struct verb verb_bridge;
extern const struct verb verb_mcp;
extern const struct verb verb_cache;
extern const struct verb verb_doctor;
extern const struct verb verb_service;
