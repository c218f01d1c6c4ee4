/* Reads the text of a git configuration file, as git-config(1) describes it. Pure. */
#pragma once

#include "src/base/buf.h"

/* Set `at` to the text and zero the rest. */
struct git_config {
    const char *at;
    struct buf name;   /* "section.subsection.key", with the section and the key in lower case */
    struct buf value;  /* without quotes and escapes; "true" for a key that stands alone */
    size_t section;    /* how much of `name` comes before the key */
    const char *start; /* of the setting, which ends at `at` */
    const char *header, *header_end; /* of its section */
    bool malformed;                  /* it stopped at something that git refuses too */
};

#define AUTO_GIT_CONFIG CLEANUP(git_config_free)

/* Moves to the next setting. False at the end, if the text is malformed, or without memory. */
bool git_config_next(struct git_config *config);

/* Sets `value` to the last one of `name` in `text`, if there is any. */
void git_config_get(const char *text, const char *name, struct buf *value);

void git_config_free(struct git_config *config);
