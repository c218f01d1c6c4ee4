/* Rules as a value: copied, compared and shown. resolve.c makes them. */
#include "src/policy/rules.h"

#include "src/base/json.h"
#include "src/base/path.h"

#include <string.h>

static const struct {
    const char *name; /* NULL for one that is not shown */
    size_t offset;
} lists[] = {
    {"workspaces", offsetof(struct rules, workspaces)},
    {"carve_outs", offsetof(struct rules, carve_outs)},
    {"lifted", offsetof(struct rules, lifted)},
    {"guarded", offsetof(struct rules, guarded)},
    {"scratch", offsetof(struct rules, scratch)},
    {"allow_write", offsetof(struct rules, allow_write)},
    {"writable_roots", offsetof(struct rules, writable_roots)},
    {"deny_read", offsetof(struct rules, deny_read)},
    {NULL, offsetof(struct rules, deny_inside)},
    {"allow_read", offsetof(struct rules, allow_read)},
    {"hidden", offsetof(struct rules, hidden)},
    {"sockets", offsetof(struct rules, sockets)},
    {"devices", offsetof(struct rules, devices)},
};

static struct strv *list_at(struct rules *rules, size_t index)
{
    return (void *)((char *)rules + lists[index].offset);
}

static const struct strv *list_of(const struct rules *rules, size_t index)
{
    return (const void *)((const char *)rules + lists[index].offset);
}

static uint64_t tighter(uint64_t a, uint64_t b)
{
    return a != 0 && (b == 0 || a < b) ? a : b;
}

struct limits rules_tighter_limits(struct limits a, struct limits b)
{
    return (struct limits){
        .memory = tighter(a.memory, b.memory),
        .processes = tighter(a.processes, b.processes),
        .cpu_time_ms = tighter(a.cpu_time_ms, b.cpu_time_ms),
        .file_size = tighter(a.file_size, b.file_size),
    };
}

void rules_drop_writes(struct rules *rules)
{
    strv_free(&rules->allow_write);
    strv_free(&rules->writable_roots);
    strv_free(&rules->guarded);
    rules->git_commit = false;
}

void rules_make_read_only(struct rules *rules)
{
    rules->mode = MODE_READ_ONLY;
    rules_drop_writes(rules);
    network_free(&rules->network);
    rules->network = (struct network){0};
    strv_free(&rules->sockets);
    strv_free(&rules->devices);
    rules->nested_userns = false;
}

bool rules_only_read(const struct rules *rules)
{
    return rules->mode == MODE_READ_ONLY && rules->network.mode == NETWORK_NONE &&
           rules->sockets.count == 0 && rules->devices.count == 0 && !rules->nested_userns;
}

static void key_text(struct buf *out, const char *text)
{
    buf_puts(out, text ? text : "");
    buf_putc(out, '\0');
}

static void key_list(struct buf *out, const struct strv *list)
{
    buf_append(out, &list->count, sizeof(list->count));
    for (size_t i = 0; i < list->count; i++)
        key_text(out, list->items[i]);
}

void rules_key(const struct rules *rules, struct buf *out)
{
    const struct network *network = &rules->network;
    const uint64_t numbers[] = {
        rules->mode,
        rules->git_commit,
        rules->nested_userns,
        rules->explain,
        rules->limits.memory,
        rules->limits.processes,
        rules->limits.cpu_time_ms,
        rules->limits.file_size,
        rules->default_processes,
        rules->tmp_size,
        network->mode,
        network->publish_count,
    };
    buf_append(out, numbers, sizeof(numbers));
    buf_append(out, network->publish, network->publish_count * sizeof(*network->publish));
    key_list(out, &network->allow);
    key_list(out, &network->deny);
    key_text(out, rules->workspace);
    key_text(out, rules->cwd);
    key_text(out, rules->home);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        key_list(out, list_of(rules, i));
}

json_t *rules_network_to_json(const struct network *network)
{
    if (network->mode != NETWORK_ALLOWLIST)
        return json_string(network->mode == NETWORK_FULL ? "full" : "none");
    json_t *publish = json_array();
    for (size_t i = 0; i < network->publish_count; i++)
        json_array_append_new(publish, json_sprintf("%u:%u", network->publish[i].outside,
                                                    network->publish[i].inside));
    return json_pack("{s:o, s:o, s:o}", "allow", json_texts(&network->allow), "deny",
                     json_texts(&network->deny), "publish", publish);
}

static json_t *limits_to_json(const struct limits *limits)
{
    const struct {
        const char *name;
        uint64_t value;
    } all[] = {{"memory", limits->memory},
               {"processes", limits->processes},
               {"cpu_time", limits->cpu_time_ms},
               {"file_size", limits->file_size}};
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].value)
            json_object_set_new(object, all[i].name, json_integer((json_int_t)all[i].value));
    return object;
}

json_t *rules_to_json(const struct rules *rules)
{
    json_t *object = json_pack(
        "{s:s, s:o, s:o, s:s, s:o, s:b, s:b, s:b, s:o, s:I, s:I}", "mode", mode_name(rules->mode),
        "workspace", json_text(rules->workspace), "cwd", json_text(rules->cwd), "approval",
        approval_gate_name(rules->approval), "network", rules_network_to_json(&rules->network),
        "git_commit", rules->git_commit, "nested_userns", rules->nested_userns, "explain",
        rules->explain, "limits", limits_to_json(&rules->limits), "default_processes",
        (json_int_t)rules->default_processes, "tmp_size", (json_int_t)rules->tmp_size);
    for (size_t i = 0; object && i < COUNT_OF(lists); i++) {
        if (lists[i].name &&
            json_object_set_new(object, lists[i].name, json_texts(list_of(rules, i))) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

bool rules_complete(const struct rules *rules)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (list_of(rules, i)->failed)
            return false;
    return !rules->network.allow.failed && !rules->network.deny.failed;
}

static bool copy_text(char **to, const char *from)
{
    *to = from ? strdup(from) : NULL;
    return *to || !from;
}

bool rules_cwd_is_inside(const struct rules *rules)
{
    return path_within(rules->cwd, rules->workspace) && !strstr(rules->cwd, "/..");
}

bool rules_copy(struct rules *to, const struct rules *from)
{
    *to = *from;
    to->workspace = to->cwd = to->home = NULL;
    to->network = (struct network){0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        *list_at(to, i) = (struct strv){0};
        strv_extend(list_at(to, i), list_of(from, i));
    }
    if (copy_text(&to->workspace, from->workspace) && copy_text(&to->cwd, from->cwd) &&
        copy_text(&to->home, from->home) && network_copy(&to->network, &from->network) &&
        rules_complete(to))
        return true;
    rules_free(to);
    return false;
}

void rules_free(struct rules *rules)
{
    free(rules->workspace);
    free(rules->cwd);
    free(rules->home);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strv_free(list_at(rules, i));
    network_free(&rules->network);
    *rules = (struct rules){0};
}
