/* YAML, through libyaml: the parser's events go to the emitter, less those that are not kept. */
#include "src/filter/internal.h"

#include <string.h>
#include <yaml.h>

#define AUTO_EVENT CLEANUP(yaml_event_delete)

struct copier {
    const struct filter *filter;
    yaml_parser_t parser;
    yaml_emitter_t emitter;
    unsigned depth;
};

static bool fail(const struct copier *copier, yaml_mark_t mark, const char *reason)
{
    *copier->filter->fault = (struct filter_fault){reason, mark.line + 1};
    return false;
}

static const char *text_of(const yaml_event_t *scalar)
{
    return (const char *)scalar->data.scalar.value;
}

/* An alias could carry a password from a name that is kept to one that is not. */
static bool next(struct copier *copier, yaml_event_t *event)
{
    if (!yaml_parser_parse(&copier->parser, event))
        return fail(copier, copier->parser.problem_mark,
                    copier->parser.problem ? copier->parser.problem : "out of memory");
    if (event->type == YAML_SCALAR_EVENT && strlen(text_of(event)) != event->data.scalar.length)
        return fail(copier, event->start_mark, "it has a string with a NUL");
    return event->type != YAML_ALIAS_EVENT || fail(copier, event->start_mark, "it has an alias");
}

/* The emitter takes the event over. */
static bool emit(struct copier *copier, yaml_event_t *event)
{
    const yaml_mark_t mark = event->start_mark;
    const bool emitted = yaml_emitter_emit(&copier->emitter, event);
    *event = (yaml_event_t){0};
    return emitted || fail(copier, mark, "it cannot be written out again");
}

static bool emit_scalar(struct copier *copier, const yaml_event_t *old, const struct buf *text)
{
    yaml_event_t event;
    if (!yaml_scalar_event_initialize(
            &event, NULL, old->data.scalar.tag, (yaml_char_t *)buf_text(text), (int)text->length,
            old->data.scalar.plain_implicit, !old->data.scalar.tag, old->data.scalar.style))
        return filter_no_memory(copier->filter);
    return emit(copier, &event);
}

/* Where a node stands. The items of a sequence have the sequence's name, and no key. */
struct place {
    const char *parent, *name;
    yaml_event_t *key;
    bool keep;
};

/* NOLINTBEGIN(misc-no-recursion): FILTER_DEPTH_MAX bounds it */
static bool copy_node(struct copier *copier, yaml_event_t *start, struct place place);

static bool copy_pair(struct copier *copier, yaml_event_t *key, struct place mapping)
{
    AUTO_EVENT yaml_event_t value = {0};
    if (key->type != YAML_SCALAR_EVENT)
        return fail(copier, key->start_mark, "it has a key that is not text");
    AUTO_FREE char *name = strdup(text_of(key));
    if (!name)
        return filter_no_memory(copier->filter);
    return next(copier, &value) &&
           copy_node(copier, &value, (struct place){mapping.name, name, key, mapping.keep});
}

static bool copy_node(struct copier *copier, yaml_event_t *start, struct place place)
{
    const enum settings_rule rule = copier->filter->rule;
    const yaml_event_type_t type = start->type;
    AUTO_BUF struct buf kept = {0};
    place.keep &= type == YAML_SCALAR_EVENT
                      ? rule_keeps(copier->filter, place.parent, place.name, text_of(start), &kept)
                      : rule_keeps_group(rule, place.parent, place.name);
    if (place.keep && place.key && !emit(copier, place.key))
        return false;
    if (type == YAML_SCALAR_EVENT)
        return !place.keep || emit_scalar(copier, start, &kept);
    if (++copier->depth > FILTER_DEPTH_MAX)
        return fail(copier, start->start_mark, "it is nested too deeply");
    place.key = NULL;
    for (bool ok = !place.keep || emit(copier, start); ok;) {
        AUTO_EVENT yaml_event_t event = {0};
        if (!next(copier, &event))
            break;
        if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT) {
            copier->depth--;
            return !place.keep || emit(copier, &event);
        }
        ok = (type == YAML_MAPPING_START_EVENT ? copy_pair : copy_node)(copier, &event, place);
    }
    return false;
}
/* NOLINTEND(misc-no-recursion) */

static bool copy_stream(struct copier *copier)
{
    for (bool ok = true; ok;) {
        AUTO_EVENT yaml_event_t event = {0};
        if (!next(copier, &event))
            break;
        if (event.type == YAML_STREAM_END_EVENT)
            return emit(copier, &event);
        if (event.type == YAML_SEQUENCE_START_EVENT ||
            (event.type == YAML_SCALAR_EVENT && *text_of(&event)))
            return fail(copier, event.start_mark, "it is not a mapping of settings");
        ok = event.type == YAML_MAPPING_START_EVENT
                 ? copy_node(copier, &event, (struct place){"", "", NULL, true})
                 : emit(copier, &event);
    }
    return false;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libyaml's type */
static int on_output(void *out, unsigned char *data, size_t length)
{
    buf_append(out, data, length);
    return 1;
}

bool filter_yaml(const struct filter *filter)
{
    struct copier copier = {.filter = filter};
    bool done =
        (yaml_parser_initialize(&copier.parser) && yaml_emitter_initialize(&copier.emitter)) ||
        filter_no_memory(filter);
    if (done) {
        yaml_parser_set_input_string(&copier.parser, (const unsigned char *)filter->text,
                                     filter->length);
        yaml_parser_set_encoding(&copier.parser, YAML_UTF8_ENCODING);
        yaml_emitter_set_output(&copier.emitter, on_output, filter->out);
        yaml_emitter_set_unicode(&copier.emitter, 1);
        /* Bundler's own reader takes no folded line. */
        yaml_emitter_set_width(&copier.emitter, -1);
        done = copy_stream(&copier);
    }
    yaml_emitter_delete(&copier.emitter);
    yaml_parser_delete(&copier.parser);
    return done;
}
