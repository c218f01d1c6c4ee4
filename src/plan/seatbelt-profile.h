/* A Seatbelt profile being written. Paths enter only as parameters, so no name can change what
 * the profile says.
 *
 * Of two rules that match, a named operation beats a wildcard, then a filtered rule beats an
 * unfiltered one, then the later beats the earlier. */
#pragma once

#include "src/plan/seatbelt.h"

struct seatbelt_profile {
    const struct seatbelt_input *input;
    struct buf text;
    struct strv parameters; /* "NAME=path" */
};

struct seatbelt_name {
    char text[80];
};

/* Defines the parameter PREFIX_n, where n is `(*next)++`. */
struct seatbelt_name seatbelt_define(struct seatbelt_profile *profile, const char *prefix,
                                     size_t *next, const char *value);

/* Appends a byte so that it matches only itself. */
void seatbelt_escape(struct buf *regex, char byte);

/* Whether a fact makes a tree writable in this mode. */
bool seatbelt_is_root(const struct seatbelt_input *input, const struct fact *fact);

/* The sections about files, in the order that they must appear. */
void seatbelt_add_reads(struct seatbelt_profile *profile);
void seatbelt_add_writes(struct seatbelt_profile *profile);
void seatbelt_add_patterns(struct seatbelt_profile *profile);
void seatbelt_add_pins(struct seatbelt_profile *profile);
