/* Fail closed: the one place that decides what a mode runs under, or that nothing runs. */
#pragma once

#include "src/base/error.h"
#include "src/enforce/kernel.h"
#include "src/policy/request.h"

struct backend {
    enum platform platform; /* never PLATFORM_HOST */
    const char *bwrap;      /* from --bwrap, or NULL for the system's */
    struct kernel kernel;
};

enum confinement { CONFINEMENT_NONE, CONFINEMENT_BUBBLEWRAP, CONFINEMENT_SEATBELT };

enum platform backend_host_platform(void);
const char *backend_platform_name(enum platform platform);

/* Where bubblewrap is, or else where it would be. */
const char *backend_bwrap(const struct backend *backend);

/* CONFINEMENT_NONE is only ever for danger_full_access, which looks for nothing. `*program` is
 * then NULL. May block. */
bool backend_choose(const struct backend *backend, enum mode mode, enum confinement *confinement,
                    const char **program, struct error *err);

/* Words the error for a sandbox that cannot be had: cause, remedy and the opt-out. `program` is
 * NULL when none was found, and `output` is what it printed. May block. Returns false. */
bool backend_refuse(const char *cause, const char *program, const char *output, struct error *err);
