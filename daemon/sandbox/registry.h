/* The open sandboxes, by name, from sandbox.open until everything in them is dead. */
#pragma once

#include "daemon/sandbox/sandbox.h"
#include "daemon/wire/call.h"

struct resident {
    struct link link;
    struct sandbox *sandbox;
    struct request request; /* of sandbox.open */
    struct rules rules;
    uint64_t generation; /* of the policy that last gave the same rules */
    size_t jobs;         /* counted by jobs/, which calls registry_review when it changes */
    bool closing;

    struct connection *owner; /* NULL when detached */
    struct call opening;
    struct visit visit;
    struct error failure;
    struct alarm *alarm;
    struct link closers;
};

/* Takes over the call and the request if it succeeds. */
bool registry_open(struct call *call, struct request *request, struct error *err);

/* Takes over the call if it succeeds. */
bool registry_close(struct call *call, const char *name, struct error *err);

/* One that can take a command under the present policy, or NULL with `err`. */
struct resident *registry_find(const char *name, struct error *err);

void registry_review(struct resident *resident);
void registry_close_owned(const struct connection *owner);
void registry_close_all(void);
size_t registry_count(void);

/* In the form of `jobs`'s `sandboxes`. */
json_t *registry_list(void);
