/* Prints what a compiled client relies on. It is built against the released header and against
 * today's, and the two must print the same. */
#ifdef TODAY
#include "client/sbx.h"
#else
#include "tests/released/0.1.0/sbx.h"
#endif

#include <stdio.h>

#define HAS_TYPE(value, ...) __builtin_types_compatible_p(__typeof__(value), __VA_ARGS__)
#define VALUE(name) printf("%s = %lld\n", #name, (long long)(name))
#define FUNCTION(name, ...) printf("%s typed %d\n", #name, HAS_TYPE(name, __VA_ARGS__))
#define FIELD(tag, name, ...)                                                                      \
    printf("%s.%s at %zu typed %d\n", #tag, #name, offsetof(struct tag, name),                     \
           HAS_TYPE(((struct tag *)NULL)->name, __VA_ARGS__))

typedef struct sbx_client client;
typedef struct sbx_error error;

static void print_layouts(void)
{
    /* The caller allocates an error, so its size is fixed. An event may grow at its end. */
    VALUE(sizeof(struct sbx_error));
    VALUE(sizeof(enum sbx_event_kind));
    FIELD(sbx_error, code, char[32]);
    FIELD(sbx_error, message, char[2016]);
    FIELD(sbx_event, kind, enum sbx_event_kind);
    FIELD(sbx_event, id, int64_t);
    FIELD(sbx_event, job, const char *);
    FIELD(sbx_event, json, const char *);
    FIELD(sbx_event, data, const char *);
    FIELD(sbx_event, length, size_t);
    FIELD(sbx_event, pipes, int[3]);
    FIELD(sbx_event, exit_status, int);
    FIELD(sbx_event, error, const struct sbx_error *);
}

static void print_constants(void)
{
    VALUE(SBX_EVENT_RESULT);
    VALUE(SBX_EVENT_ERROR);
    VALUE(SBX_EVENT_APPROVAL);
    VALUE(SBX_EVENT_STARTED);
    VALUE(SBX_EVENT_STDOUT);
    VALUE(SBX_EVENT_STDERR);
    VALUE(SBX_EVENT_INPUT);
    VALUE(SBX_EVENT_OTHER);
    VALUE(SBX_AUTOSTART);
}

static void print_functions(void)
{
    FUNCTION(sbx_version, const char *(void));
    FUNCTION(sbx_connect, client * (const char *, unsigned, error *));
    FUNCTION(sbx_close, void(client *));
    FUNCTION(sbx_send, int64_t(client *, const char *, const char *, error *));
    FUNCTION(sbx_exec, int64_t(client *, const char *, const char *, const char *const *,
                               const char *, error *));
    FUNCTION(sbx_write, int64_t(client *, int64_t, const void *, size_t, bool, error *));
    FUNCTION(sbx_cancel, int64_t(client *, int64_t, error *));
    FUNCTION(sbx_next, int(client *, int, const struct sbx_event **, error *));
    FUNCTION(sbx_call, char *(client *, const char *, const char *, error *));
    FUNCTION(sbx_fd, int(const client *));
    FUNCTION(sbx_unsent, size_t(const client *));
    FUNCTION(sbx_flush, size_t(client *));
}

int main(void)
{
    print_layouts();
    print_constants();
    print_functions();
    return 0;
}
