/* The fields of struct policy, private to src/policy. Paths have been through path_tidy, and
 * "~" is expanded. */
#pragma once

#include "src/base/buf.h"
#include "src/policy/bindings.h"
#include "src/policy/field.h"
#include "src/policy/policy.h"

#define POLICY_LIST_MAX 1024
#define POLICY_PROFILES_MAX 256

/* What a profile adds to a request. The policy's top level is one that every request gets. */
struct profile {
    char *name;
    bool built_in, private_home;
    struct strv writable_roots, deny_read; /* absolute, or relative to the workspace */
    struct strv fallback_roots;            /* see struct rules */
    struct strv allow_read, sockets, devices;
    struct network network;
    json_t *secrets; /* as in bindings.h */
    bool git_commit, nested_userns;
    bool ssh, sign; /* only the built-in profiles of these names */
};

/* What a request may add of one kind (hosts, or profiles): anything, or only what is listed. */
struct permission {
    bool any;
    struct strv only; /* when not `any` */
};

struct widen {
    bool allow_write, allow_read;
    struct permission network, profile, secrets;
    bool restricted; /* `widen` is not simply true */
};

struct policy {
    char *home; /* or NULL */
    bool modes[MODE_COUNT];
    struct strv workspaces;
    enum approval_gate approval;
    struct widen widen;

    struct strv carve_outs, lifted, guarded, scratch;
    struct profile base;
    struct profile *profiles;
    size_t profile_count;

    struct strv env_add, env_remove; /* names, or prefixes that end in "*" */
    struct limits limits;
    uint64_t default_processes, tmp_size;
    char *upstream;
    struct undo_settings undo;
    struct policy_daemon daemon;
};

/* paths.c: readers of a list of paths into a struct strv. */
field_reader paths_absolute;  /* absolute or "~/…" */
field_reader paths_inside;    /* relative, and inside the workspace */
field_reader paths_writable;  /* either */
field_reader paths_deny_read; /* either */
field_reader paths_devices;
field_reader paths_one_absolute; /* not a list */

/* `path`, tidy, with a leading "~" replaced by `home`. NULL when memory ran out. */
char *paths_expand(const char *path, const char *home);

/* carve-outs.c: reads `carve_outs`, then `guarded` and `scratch`, which depend on it. */
bool carve_outs_read(const struct field *top, struct policy *policy);

/* Whether a relative path's parent is in the list. */
bool carve_outs_hold(const struct strv *carve_outs, const char *path);

/* profiles.c */
bool profiles_read(const struct field *top, struct policy *policy);
field_reader profiles_read_network; /* struct network */
const struct profile *profiles_find(const struct policy *policy, const char *name);
void profiles_list_names(const struct policy *policy, struct buf *out);
void profile_free(struct profile *profile);

/* The keys of a struct profile that lies `base` bytes into what is being read. */
/* clang-format off */
#define PROFILE_KEYS(base)                                                                         \
    {"writable_roots", paths_writable, (base) + offsetof(struct profile, writable_roots), 0},      \
    {"deny_read", paths_deny_read, (base) + offsetof(struct profile, deny_read), 0},               \
    {"allow_read", paths_absolute, (base) + offsetof(struct profile, allow_read), 0},              \
    {"sockets", paths_absolute, (base) + offsetof(struct profile, sockets), 0},                    \
    {"devices", paths_devices, (base) + offsetof(struct profile, devices), 0},                     \
    {"network", profiles_read_network, (base) + offsetof(struct profile, network), 0},             \
    {"secrets", bindings_read_policy, (base) + offsetof(struct profile, secrets), 0},              \
    {"git_commit", field_boolean, (base) + offsetof(struct profile, git_commit), 0},               \
    {"nested_userns", field_boolean, (base) + offsetof(struct profile, nested_userns), 0}
/* clang-format on */
