/* Reads the text of git's pointer files, and of a config as git-config(1) describes it. Pure. */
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

/* Each appends the path that a pointer's `text` holds, or nothing: for a worktree's `commondir` or
 * `gitdir`, for a `.git` file, and for a config. */
void git_parse_line(const char *text, struct buf *path);
void git_parse_gitdir_file(const char *text, struct buf *path);
void git_parse_core_worktree(const char *text, struct buf *path);
