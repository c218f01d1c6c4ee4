/* Paths as text: nothing here touches the file system. Returned strings are allocated, and
 * NULL means out of memory. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* `name` under `directory`, or `name` alone when it is absolute. */
char *path_join(const char *directory, const char *name);

/* Drops "." components and doubled or trailing slashes; the result is called a tidy path. Keeps
 * "..", whose meaning depends on symlinks. */
char *path_tidy(const char *path);

/* As path_tidy, and also removes each ".." with the component before it; the result is called a
 * folded path. It names the same file only if no component is a symlink. */
char *path_fold(const char *path);

/* The directory part of a tidy absolute path; "/" for "/". */
char *path_parent(const char *path);

/* Cuts a tidy absolute path down to its parent, in place. False for "/", which stays. */
bool path_climb(char *path);

/* The last component of a tidy path. Points into `path`. */
const char *path_name(const char *path);

/* Sets `directory` to what comes before a relative path's name, or "", and returns the name. */
const char *path_split(const char *path, char directory[PATH_MAX]);

/* Whether tidy `path` is `root` or lies under it. */
bool path_within(const char *path, const char *root);

/* Whether tidy `path` lies under `root` and is not `root` itself. */
bool path_below(const char *path, const char *root);

/* Whether tidy `path` is a `.git`, or in one. */
bool path_in_repository(const char *path);

/* Orders tidy paths so that a directory comes directly before all that is under it. */
int path_compare(const char *a, const char *b);

/* Folded absolute `path` as seen from the folded absolute directory `base`. */
char *path_relative(const char *path, const char *base);
