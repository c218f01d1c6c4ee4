/* The open sandboxes, by name, from sandbox.open until everything in them is dead. */
#pragma once

#include "daemon/rpc/call.h"
#include "daemon/sandbox/sandbox.h"

struct open_sandbox {
    struct link link;
    struct sandbox *sandbox;
    struct request request; /* of sandbox.open */
    struct rules rules;
    uint64_t generation; /* of the policy that last gave the same rules */
    size_t jobs; /* counted by jobs/, which calls open_sandbox_update_idle_timer when it changes */
    bool closing;

    struct connection *owner; /* NULL when detached */
    struct call opening;
    struct sandbox_use use;
    struct error failure;
    struct timer *timer;
    struct link closers;
};

/* Takes over the call and the request if it succeeds. */
bool open_sandbox_create(struct call *call, struct request *request, struct error *err);

/* Takes over the call if it succeeds. */
bool open_sandbox_close(struct call *call, const char *name, struct error *err);

/* One that can take a command under the present policy, or NULL with `err`. */
struct open_sandbox *open_sandbox_find(const char *name, struct error *err);

void open_sandbox_update_idle_timer(struct open_sandbox *open_sandbox);
void open_sandbox_close_owned(const struct connection *owner);
void open_sandbox_close_all(void);
size_t open_sandbox_count(void);

/* In the form of `jobs`'s `sandboxes`. */
json_t *open_sandbox_list(void);
