/* The macOS plan. Pure, so it is built and tested on every platform. */
#pragma once

#include "src/plan/facts.h"
#include "src/policy/rules.h"

#define SEATBELT_PROGRAM "/usr/bin/sandbox-exec"

struct seatbelt_input {
    const struct rules *rules;
    const struct facts *facts;
    const char *init_program; /* sbx-init, which the profile confines with all its children */
    const char *temp_dir;     /* this sandbox's private directory, resolved */
    uint16_t proxy_port;      /* 0 without a proxy */
};

/* Appends the whole argv: SEATBELT_PROGRAM -p PROFILE -D NAME=VALUE … -- INIT. */
bool seatbelt_plan(const struct seatbelt_input *input, struct strv *argv, struct error *err);
