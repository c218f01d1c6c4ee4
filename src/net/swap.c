/* Swaps stand-ins for secrets in the header fields that authenticate a request. */
#include "src/net/swap.h"

#include "src/base/base64.h"
#include "src/net/network.h"

static struct span member(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return span_of(text ? text : "");
}

static bool is_bound(const json_t *secret, const struct endpoint *target)
{
    const size_t length = member(secret, "value").length;
    if (length == 0 || length != member(secret, "stand_in").length)
        return false;
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_format(target, text);
    const json_t *hosts = json_object_get(secret, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *pattern = json_string_value(json_array_get(hosts, i));
        if (pattern && network_pattern_covers(pattern, text))
            return true;
    }
    return false;
}

bool swap_applies(const json_t *secrets, const struct endpoint *target)
{
    for (size_t i = 0; i < json_array_size(secrets); i++)
        if (is_bound(json_array_get(secrets, i), target))
            return true;
    return false;
}

static bool is_carried_by(const json_t *secret, struct span name)
{
    const json_t *headers = json_object_get(secret, "headers");
    for (size_t i = 0; i < json_array_size(headers); i++) {
        const char *header = json_string_value(json_array_get(headers, i));
        if (header && span_is(name, header))
            return true;
    }
    return span_is(name, "Authorization");
}

/* Replaces in place. True if the stand-in was there. */
static bool put_value(const json_t *secret, char *text, size_t length)
{
    const struct span stand_in = member(secret, "stand_in");
    char *at = text;
    for (char *found;
         (found = memmem(at, length - (size_t)(at - text), stand_in.data, stand_in.length));
         at = found + stand_in.length)
        memcpy(found, member(secret, "value").data, stand_in.length);
    return at != text;
}

static bool note_encoding(json_t *secret, const struct buf *real, const struct buf *shown)
{
    if (!json_object_get(secret, "encodings"))
        json_object_set_new(secret, "encodings", json_object());
    json_t *encodings = json_object_get(secret, "encodings");
    json_object_del(encodings, buf_text(real)); /* so that it becomes the newest */
    if (json_object_size(encodings) == SWAP_ENCODINGS_MAX)
        json_object_del(encodings, json_object_iter_key(json_object_iter(encodings)));
    return !real->failed && !shown->failed &&
           json_object_set_new(encodings, buf_text(real), json_string(buf_text(shown))) == 0;
}

/* A command chooses the text around a stand-in, and so how the secret is encoded. With one secret
 * in one place, no echo can begin with another and so be replaced in part. */
static bool put_value_in_pair(const json_t *secret, struct buf *pair)
{
    const struct span stand_in = member(secret, "stand_in");
    struct span password = {pair->data, pair->length};
    const struct span user = span_cut(&password, ":");
    const struct span part = span_same(password, stand_in) ? password : user;
    return span_same(part, stand_in) &&
           put_value(secret, pair->data + (part.data - pair->data), part.length);
}

/* Appends the field's new value to `out`, and returns whether that holds a secret. Only one field
 * of a request is encoded again, so that its encoding is surely among those that are looked for. */
static bool swap_field(json_t *secrets, const struct endpoint *target, struct http_field field,
                       bool *has_encoded, struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf shown = {0};
    struct span encoded = field.value;
    bool basic = span_skip(&encoded, "Basic ");
    encoded = span_trim(encoded);
    basic = basic && base64_decode(&text, encoded.data, encoded.length);
    if (basic)
        base64_encode(&shown, buf_text(&text), text.length);
    else
        buf_append(&text, field.value.data, field.value.length);

    json_t *used = NULL;
    for (size_t i = 0; text.length > 0 && i < json_array_size(secrets); i++) {
        json_t *secret = json_array_get(secrets, i);
        if (!is_carried_by(secret, field.name) || !is_bound(secret, target))
            continue;
        if (basic ? !*has_encoded && (*has_encoded = put_value_in_pair(secret, &text))
                  : put_value(secret, text.data, text.length)) {
            used = secret;
        } else if (basic && !used && span_same(encoded, member(secret, "stand_in"))) {
            /* The secret is itself an encoded pair, as npm's _auth is. */
            buf_printf(out, "Basic %s", member(secret, "value").data);
            return true;
        }
    }
    out->failed |= text.failed;
    if (used && basic) {
        AUTO_BUF struct buf real = {0};
        base64_encode(&real, text.data, text.length);
        out->failed |= !note_encoding(used, &real, &shown);
        buf_printf(out, "Basic %s", buf_text(&real));
    } else if (used) {
        buf_append(out, text.data, text.length);
    }
    return used;
}

/* Leaves the server no way to compress its answer nor, with `whole`, to send a part of it. */
static void ask_for_plain_text(struct http_head *head, bool whole)
{
    size_t kept = 0;
    for (size_t i = 0; i < head->field_count; i++) {
        const struct span name = head->fields[i].name;
        if (!span_is(name, "Accept-Encoding") && !span_is(name, "Sec-WebSocket-Extensions") &&
            !(whole && (span_is(name, "Range") || span_is(name, "If-Range"))))
            head->fields[kept++] = head->fields[i];
    }
    if (kept < HTTP_FIELDS_MAX)
        head->fields[kept++] = (struct http_field){span_of("Accept-Encoding"), span_of("identity")};
    head->field_count = kept;
}

bool swap_request(json_t *secrets, const struct endpoint *target, struct http_request *request,
                  struct buf *storage)
{
    if (!swap_applies(secrets, target))
        return false;
    struct http_head *head = &request->head;
    size_t ends[HTTP_FIELDS_MAX] = {0};
    bool carries = false;
    bool has_encoded = false;
    for (size_t i = 0; i < head->field_count; i++) {
        carries |= swap_field(secrets, target, head->fields[i], &has_encoded, storage);
        ends[i] = storage->length;
    }
    for (size_t i = 0, start = 0; i < head->field_count; start = ends[i++])
        if (ends[i] > start)
            head->fields[i].value = (struct span){storage->data + start, ends[i] - start};
    ask_for_plain_text(head, carries);
    return carries;
}

void swap_list_echoes(const json_t *secrets, const struct endpoint *target, struct echo *echo)
{
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        if (!is_bound(secret, target))
            continue;
        echo_add(echo, member(secret, "value").data, member(secret, "stand_in").data);
        json_t *encodings = json_object_get(secret, "encodings");
        for (void *at = json_object_iter(encodings); at; at = json_object_iter_next(encodings, at))
            echo_add(echo, json_object_iter_key(at), json_string_value(json_object_iter_value(at)));
    }
}

bool swap_is_encoded(const struct http_response *response)
{
    for (size_t i = 0; i < response->head.field_count; i++) {
        const struct http_field field = response->head.fields[i];
        if (span_is(field.name, "Content-Encoding") && field.value.length > 0 &&
            !span_is(field.value, "identity"))
            return true;
    }
    return false;
}
