/* sbxctl's verbs. A new one is declared here, listed in main.c, and named in the man page and the
 * completions. A verb runs with descriptors 0 to 2 open and SIGPIPE as the caller left it. */
#pragma once

#include "client/ctl/args.h"

extern const struct verb verb_status;
extern const struct verb verb_doctor;
extern const struct verb verb_service;
