/* What the parts of a sandbox share. */
#pragma once

#include "daemon/sandbox/sandbox.h"

static inline bool sandbox_is_shared(const struct sandbox *sandbox)
{
    return *sandbox->name;
}

/* sandbox.c */
void visit_set_phase(struct visit *visit, enum visit_phase phase);
struct visit *visit_first_in(const struct sandbox *sandbox, enum visit_phase phase);
void visit_refuse(struct visit *visit, const struct error *err);

/* sandbox-entry.c */
void visit_survey(struct visit *visit);
void sandbox_advance_entering(struct sandbox *sandbox, struct visit *visit);
void sandbox_drop_box(struct sandbox *sandbox);

/* Sends the waiting visits round again, for a new box. False when they have tried enough. */
bool sandbox_retry(struct sandbox *sandbox);

/* sandbox-chores.c. Visits that are marked `served` come back `prepared`. */
void sandbox_start_upkeep(struct sandbox *sandbox, struct upkeep upkeep);
void sandbox_start_fit(struct sandbox *sandbox, struct view *view, enum apply_pass pass);
