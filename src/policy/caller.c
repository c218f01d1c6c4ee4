#include "src/policy/caller.h"

#include "src/base/json.h"

#include <string.h>

#define REMEDY "run `sbxctl stop`, and then start sbxd from a shell like this one"

enum { NICE_MIN = -20, NICE_MAX = 20, DESCRIPTORS_AMPLE = 65536 };

static bool read_umask(const struct field *field, void *out)
{
    struct caller *caller = out;
    uint64_t mask = 0;
    caller->has_umask = field_integer(field, 0, 0777, &mask);
    caller->state.umask = (uint32_t)mask;
    return caller->has_umask;
}

static bool read_nice(const struct field *field, void *out)
{
    struct caller *caller = out;
    const json_int_t nice = json_integer_value(field->value);
    if (!json_is_integer(field->value) || nice < NICE_MIN || nice > NICE_MAX)
        return field_expected(field, "a whole number from -20 to 20");
    caller->state.nice = (int32_t)nice;
    caller->has_nice = true;
    return true;
}

static bool read_bound(const struct field *pair, size_t position, uint64_t *bound)
{
    const struct field item = field_item(pair, position);
    *bound = RESOURCE_UNLIMITED;
    return json_is_null(item.value) || field_integer(&item, 0, INT64_MAX, bound);
}

static bool read_limit(const struct field *field, void *out)
{
    struct caller *caller = out;
    enum resource resource = 0;
    while (resource + 1 < RESOURCE_COUNT && strcmp(resource_name(resource), field->key) != 0)
        resource++;
    struct resource_limit *limit = &caller->state.limits[resource];
    if (json_array_size(field->value) != 2)
        return field_expected(field, "a list of the soft and the hard limit, with null for none");
    caller->has_limit[resource] = true;
    return read_bound(field, 0, &limit->soft) && read_bound(field, 1, &limit->hard) &&
           (limit->soft <= limit->hard ||
            field_fail(field, "has a soft limit above its hard limit; give the soft one first"));
}

static bool read_limits(const struct field *field, void *out)
{
    struct field_key keys[RESOURCE_COUNT + 1] = {0};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        keys[resource] = (struct field_key){resource_name(resource), read_limit, 0, 0};
    return field_object(field, keys, out);
}

bool caller_read(const struct field *field, void *out)
{
    static const struct field_key keys[] = {
        {"umask", read_umask, 0, 0},
        {"nice", read_nice, 0, 0},
        {"rlimits", read_limits, 0, 0},
        {0},
    };
    return field_object(field, keys, out);
}

static json_t *bound_to_json(uint64_t bound)
{
    return bound >= INT64_MAX ? json_null() : json_integer((json_int_t)bound);
}

json_t *caller_to_json(const struct process_state *state)
{
    AUTO_JSON json_t *limits = json_object();
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_limit *limit = &state->limits[resource];
        if (json_object_set_new(
                limits, resource_name(resource),
                json_pack("[o,o]", bound_to_json(limit->soft), bound_to_json(limit->hard))) != 0)
            return NULL;
    }
    return json_pack("{s:i, s:i, s:O}", "umask", (int)state->umask, "nice", (int)state->nice,
                     "rlimits", limits);
}

void caller_overlay(struct caller *caller, const struct caller *over)
{
    if (over->has_umask)
        caller->state.umask = over->state.umask;
    if (over->has_nice)
        caller->state.nice = over->state.nice;
    caller->has_umask |= over->has_umask;
    caller->has_nice |= over->has_nice;
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        if (over->has_limit[i])
            caller->state.limits[i] = over->state.limits[i];
        caller->has_limit[i] |= over->has_limit[i];
    }
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Logins and service managers set different, huge limits on descriptors, which no program nears. */
static bool is_reached(enum resource resource, struct resource_limit wanted, uint64_t most)
{
    return wanted.hard <= most || (resource == RESOURCE_NOFILE && most >= DESCRIPTORS_AMPLE);
}

struct process_state caller_resolve(const struct caller *caller,
                                    const struct process_state *ceiling, struct strv *unreached)
{
    struct caller wanted = {.state = process_defaults()};
    caller_overlay(&wanted, caller);
    struct process_state state = wanted.state;
    if (state.nice < ceiling->nice) {
        if (wanted.has_nice)
            strv_addf(unreached,
                      "the command runs at niceness %d instead of %d, since sbxd does; " REMEDY,
                      (int)ceiling->nice, (int)state.nice);
        state.nice = ceiling->nice;
    }
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct resource_limit *limit = &state.limits[resource];
        const uint64_t most = ceiling->limits[resource].hard;
        if (wanted.has_limit[resource] && !is_reached(resource, *limit, most))
            strv_addf(unreached,
                      "the command's hard limit `%s` is %llu, which is below its caller's, since "
                      "sbxd can give no more; " REMEDY,
                      resource_name(resource), (unsigned long long)most);
        *limit = (struct resource_limit){lesser(limit->soft, most), lesser(limit->hard, most)};
    }
    return state;
}
