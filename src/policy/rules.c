/* Copies, compares, narrows and shows a struct rules. resolve.c builds one. */
#include "src/policy/rules.h"

#include "src/base/json.h"
#include "src/base/path.h"

#include <string.h>

/* Every field of struct rules, in its order. The key, the copy and the destructor are all driven
 * by this table, and the build fails when it leaves a field out. The columns are:
 *   kind   VALUE and LIMITS own no memory; TEXT is a char * and LIST a struct strv.
 *   flags  KEYED: rules that differ in this field share no sandbox and no approval.
 *          SHOWN: a LIST that rules_to_json includes. */
#define RULES_FIELDS(FIELD)                                                                        \
    FIELD(mode, VALUE, KEYED)                                                                      \
    FIELD(workspace, TEXT, KEYED)                                                                  \
    FIELD(cwd, TEXT, KEYED)                                                                        \
    FIELD(home, TEXT, KEYED)                                                                       \
    FIELD(workspaces, LIST, KEYED | SHOWN)                                                         \
    FIELD(carve_outs, LIST, KEYED | SHOWN)                                                         \
    FIELD(lifted, LIST, KEYED | SHOWN)                                                             \
    FIELD(guarded, LIST, KEYED | SHOWN)                                                            \
    FIELD(scratch, LIST, KEYED | SHOWN)                                                            \
    FIELD(allow_write, LIST, KEYED | SHOWN)                                                        \
    FIELD(writable_roots, LIST, KEYED | SHOWN)                                                     \
    FIELD(fallback_roots, LIST, KEYED)                                                             \
    FIELD(git_commit, VALUE, KEYED)                                                                \
    FIELD(deny_read, LIST, KEYED | SHOWN)                                                          \
    FIELD(deny_inside, LIST, KEYED)                                                                \
    FIELD(allow_read, LIST, KEYED | SHOWN)                                                         \
    FIELD(hidden, LIST, KEYED | SHOWN)                                                             \
    FIELD(revealed, LIST, KEYED | SHOWN)                                                           \
    FIELD(remembered_writes, VALUE, KEYED)                                                         \
    FIELD(remembered_reads, VALUE, KEYED)                                                          \
    FIELD(identities, LIST, KEYED)                                                                 \
    FIELD(private_dir, TEXT, KEYED)                                                                \
    FIELD(private_home, VALUE, KEYED)                                                              \
    FIELD(sockets, LIST, KEYED | SHOWN)                                                            \
    FIELD(devices, LIST, KEYED | SHOWN)                                                            \
    FIELD(ssh_agent, TEXT, KEYED)                                                                  \
    FIELD(ssh, VALUE, KEYED)                                                                       \
    FIELD(sign, VALUE, KEYED)                                                                      \
    FIELD(nested_userns, VALUE, KEYED)                                                             \
    FIELD(explain, VALUE, KEYED)                                                                   \
    FIELD(network, NETWORK, KEYED)                                                                 \
    FIELD(secrets, LIST, KEYED)                                                                    \
    FIELD(npm_logins, LIST, KEYED)                                                                 \
    FIELD(limits, LIMITS, KEYED)                                                                   \
    FIELD(default_processes, VALUE, KEYED)                                                         \
    FIELD(tmp_size, VALUE, KEYED)                                                                  \
    FIELD(approval, VALUE, NOT_KEYED)                                                              \
    FIELD(resolve_cwd, VALUE, NOT_KEYED)

enum field_kind { KIND_VALUE, KIND_LIMITS, KIND_TEXT, KIND_LIST, KIND_NETWORK };
enum { NOT_KEYED = 0, KEYED = 1, SHOWN = 2 };

#define MEMBER(name) (((struct rules *)NULL)->name)
#define DESCRIBE(name, kind, flags)                                                                \
    {#name, KIND_##kind, flags, offsetof(struct rules, name), sizeof(MEMBER(name))},

static const struct rules_field {
    const char *name;
    enum field_kind kind;
    unsigned flags;
    size_t offset, size;
} fields[] = {RULES_FIELDS(DESCRIBE)};

/* Three compile-time checks. First, each row has the kind of its field's type. */
/* clang-format off */
#define KIND_OF(member)                                                                            \
    _Generic(member,                                                                               \
        bool: KIND_VALUE, unsigned: KIND_VALUE, uint64_t: KIND_VALUE, struct limits: KIND_LIMITS,  \
        char *: KIND_TEXT, struct strv: KIND_LIST, struct network: KIND_NETWORK)
/* clang-format on */
#define CHECK_KIND(name, kind, flags)                                                              \
    _Static_assert(KIND_OF(MEMBER(name)) == KIND_##kind, "wrong kind for " #name);
RULES_FIELDS(CHECK_KIND)

/* Second, no field is listed twice: that would repeat an enumerator. */
#define ENUMERATE(name, kind, flags) LISTED_##name,
enum { RULES_FIELDS(ENUMERATE) };

/* Third, there is a row for every field: a positional initializer with one value for each row must
 * fill the struct. The same goes for the fields of struct network, which key_network lists. */
/* clang-format off */
#define SAMPLE_VALUE 1
#define SAMPLE_LIMITS {.memory = 1}
#define SAMPLE_TEXT NULL
#define SAMPLE_LIST {.count = 1}
#define SAMPLE_NETWORK {NETWORK_NONE, SAMPLE_LIST, SAMPLE_LIST, {{.inside = 1}}, 1}
/* clang-format on */
#define SAMPLE(name, kind, flags) SAMPLE_##kind,
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wmissing-field-initializers"
__attribute__((unused)) static const struct rules every_field_has_a_row = {RULES_FIELDS(SAMPLE)};
#pragma GCC diagnostic pop

static void *member_at(struct rules *rules, const struct rules_field *field)
{
    return (char *)rules + field->offset;
}

static const void *member_of(const struct rules *rules, const struct rules_field *field)
{
    return (const char *)rules + field->offset;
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
    rules->remembered_writes = 0;
    strv_free(&rules->writable_roots);
    strv_free(&rules->fallback_roots);
    strv_free(&rules->guarded);
    rules->git_commit = false;
}

void rules_make_read_only(struct rules *rules)
{
    rules->mode = MODE_READ_ONLY;
    rules_drop_writes(rules);
    network_free(&rules->network);
    rules->network = (struct network){0};
    strv_free(&rules->secrets);
    strv_free(&rules->npm_logins);
    strv_free(&rules->revealed);
    rules->remembered_reads = 0;
    strv_free(&rules->identities);
    strv_free(&rules->sockets);
    strv_free(&rules->devices);
    rules->nested_userns = rules->ssh = rules->sign = false;
    free(rules->ssh_agent);
    rules->ssh_agent = NULL;
    free(rules->private_dir);
    rules->private_dir = NULL;
}

bool rules_only_read(const struct rules *rules)
{
    return rules->mode == MODE_READ_ONLY && rules->network.mode == NETWORK_NONE &&
           rules->sockets.count == 0 && rules->devices.count == 0 && !rules->nested_userns &&
           !rules->ssh && !rules->sign && rules->revealed.count == 0 && !rules->private_dir;
}

const char *rules_risk(const struct rules *before, const struct rules *after)
{
    if (after->sockets.count > before->sockets.count || (after->ssh && !before->ssh) ||
        (after->sign && !before->sign))
        return RULES_SOCKET_RISK;
    return after->network.mode == NETWORK_FULL && before->network.mode != NETWORK_FULL
               ? "the full network reaches every service on this machine"
               : NULL;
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

static void key_network(struct buf *out, const struct network *network)
{
    buf_append(out, &network->mode, sizeof(network->mode));
    key_list(out, &network->allow);
    key_list(out, &network->deny);
    buf_append(out, &network->publish_count, sizeof(network->publish_count));
    buf_append(out, network->publish, network->publish_count * sizeof(*network->publish));
}

void rules_key(const struct rules *rules, struct buf *out)
{
    for (const struct rules_field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (!(field->flags & KEYED))
            continue;
        const void *member = member_of(rules, field);
        switch (field->kind) {
        case KIND_VALUE:
        case KIND_LIMITS:
            buf_append(out, member, field->size);
            break;
        case KIND_TEXT:
            key_text(out, *(char *const *)member);
            break;
        case KIND_LIST:
            key_list(out, member);
            break;
        case KIND_NETWORK:
            key_network(out, member);
            break;
        }
    }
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
    if (object && rules->secrets.count > 0)
        json_object_set_new(object, "secrets", json_texts(&rules->secrets));
    if (object && rules->private_home)
        json_object_set_new(object, "private_home", json_true());
    for (size_t i = 0; object && i < COUNT_OF(fields); i++) {
        const struct rules_field *field = &fields[i];
        if (field->kind == KIND_LIST && (field->flags & SHOWN) &&
            json_object_set_new(object, field->name, json_texts(member_of(rules, field))) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

bool rules_inspect_tls(const struct rules *rules)
{
    return rules->secrets.count > 0 || network_has_request_rules(&rules->network);
}

bool rules_complete(const struct rules *rules)
{
    for (const struct rules_field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (field->kind == KIND_LIST && ((const struct strv *)member_of(rules, field))->failed)
            return false;
    return !rules->network.allow.failed && !rules->network.deny.failed;
}

bool rules_cwd_is_inside(const struct rules *rules)
{
    return path_within(rules->cwd, rules->workspace) && !strstr(rules->cwd, "/..");
}

static bool copy_text(char **to, char *const *from)
{
    *to = *from ? strdup(*from) : NULL;
    return *to || !*from;
}

/* Copies one field into zeroed memory. A list records its own failure, for rules_complete. */
static bool copy_member(const struct rules_field *field, void *to, const void *from)
{
    switch (field->kind) {
    case KIND_VALUE:
    case KIND_LIMITS:
        memcpy(to, from, field->size);
        return true;
    case KIND_TEXT:
        return copy_text(to, from);
    case KIND_LIST:
        strv_extend(to, from);
        return true;
    case KIND_NETWORK:
        return network_copy(to, from);
    }
    return false;
}

bool rules_copy(struct rules *to, const struct rules *from)
{
    *to = (struct rules){0};
    bool copied = true;
    for (size_t i = 0; copied && i < COUNT_OF(fields); i++)
        copied = copy_member(&fields[i], member_at(to, &fields[i]), member_of(from, &fields[i]));
    if (copied && rules_complete(to))
        return true;
    rules_free(to);
    return false;
}

void rules_free(struct rules *rules)
{
    for (const struct rules_field *field = fields; field < fields + COUNT_OF(fields); field++) {
        void *member = member_at(rules, field);
        switch (field->kind) {
        case KIND_VALUE:
        case KIND_LIMITS:
            break;
        case KIND_TEXT:
            free(*(char **)member);
            break;
        case KIND_LIST:
            strv_free(member);
            break;
        case KIND_NETWORK:
            network_free(member);
            break;
        }
    }
    *rules = (struct rules){0};
}

bool rules_equal(const struct rules *a, const struct rules *b)
{
    AUTO_BUF struct buf left = {0};
    AUTO_BUF struct buf right = {0};
    rules_key(a, &left);
    rules_key(b, &right);
    return !left.failed && !right.failed && left.length == right.length &&
           memcmp(left.data, right.data, left.length) == 0;
}
