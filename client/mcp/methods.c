/* Dispatches the agent's MCP requests, and negotiates the protocol version. */
#include "client/mcp/methods.h"

#include "client/ctl/ctl.h"
#include "proto/rpc.h"

#include <string.h>

#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"
#define UNSUPPORTED_VERSION (-32022)

/* Newest first. From FIRST_HANDSHAKE on they open with `initialize`. */
static const char *const versions[] = {"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                       "2024-11-05"};
enum { FIRST_HANDSHAKE = 1 };

static bool is_version(const char *version, size_t first)
{
    for (size_t i = first; i < COUNT_OF(versions); i++)
        if (strcmp(versions[i], version) == 0)
            return true;
    return false;
}

static json_t *list_versions(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        json_array_append_new(list, json_string(versions[i]));
    return list;
}

/* What is listed depends on the launch flags, so it must not outlive this process in a cache. */
static void reply_listing(const struct reply *reply, json_t *result)
{
    if (reply->stateless) {
        json_object_set_new(result, "ttlMs", json_integer(0));
        json_object_set_new(result, "cacheScope", json_string("private"));
    }
    reply_result(reply, result);
}

static void on_initialize(struct calls *calls, const struct reply *reply, json_t *params)
{
    (void)calls;
    const char *asked = ctl_text(params, "protocolVersion");
    reply_result(reply,
                 json_pack("{s:s, s:{s:{}}, s:o}", "protocolVersion",
                           is_version(asked, FIRST_HANDSHAKE) ? asked : versions[FIRST_HANDSHAKE],
                           "capabilities", "tools", "serverInfo", reply_identity()));
}

static void on_discover(struct calls *calls, const struct reply *reply, json_t *params)
{
    (void)calls, (void)params;
    reply_listing(reply, json_pack("{s:o, s:{s:{}}}", "supportedVersions", list_versions(),
                                   "capabilities", "tools"));
}

static void on_ping(struct calls *calls, const struct reply *reply, json_t *params)
{
    (void)calls, (void)params;
    reply_result(reply, json_object());
}

static void on_list(struct calls *calls, const struct reply *reply, json_t *params)
{
    (void)params;
    reply_listing(reply, json_pack("{s:[o]}", "tools", shell_describe(calls->shell)));
}

static bool check_call(const json_t *params, struct error *err)
{
    const json_t *arguments = json_object_get(params, "arguments");
    if (strcmp(ctl_text(params, "name"), SHELL_NAME) != 0)
        return error_set(err, ERROR_INVALID_PARAMS, "unknown tool `%.64s`; the one tool is `%s`",
                         ctl_text(params, "name"), SHELL_NAME);
    return !arguments || json_is_object(arguments) ||
           error_set(err, ERROR_INVALID_PARAMS, "`arguments` must be an object");
}

static void on_call(struct calls *calls, const struct reply *reply, json_t *params)
{
    struct error err;
    json_t *token = json_object_get(json_object_get(params, "_meta"), "progressToken");
    if (check_call(params, &err))
        calls_start(calls, reply, json_object_get(params, "arguments"),
                    json_is_string(token) || json_is_number(token) ? token : NULL);
    else
        reply_error(reply, &err);
}

static const struct {
    const char *name;
    void (*handle)(struct calls *calls, const struct reply *reply, json_t *params);
} methods[] = {
    {"initialize", on_initialize}, {"server/discover", on_discover}, {"ping", on_ping},
    {"tools/list", on_list},       {"tools/call", on_call},
};

static void refuse_version(const struct reply *reply, json_t *asked)
{
    reply_message(reply, json_pack("{s:s, s:O, s:{s:i, s:s, s:{s:O, s:o}}}", "jsonrpc", "2.0", "id",
                                   reply->id, "error", "code", UNSUPPORTED_VERSION, "message",
                                   "unsupported protocol version; use one of `supported`", "data",
                                   "requested", asked, "supported", list_versions()));
}

static void handle_request(struct calls *calls, struct reply *reply, const struct rpc_call *call)
{
    const json_t *meta = json_object_get(call->params, "_meta");
    json_t *version = json_object_get(meta, VERSION_KEY);
    if (version && !is_version(ctl_text(meta, VERSION_KEY), 0)) {
        refuse_version(reply, version);
        return;
    }
    reply->stateless = version && !is_version(ctl_text(meta, VERSION_KEY), FIRST_HANDSHAKE);
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (strcmp(methods[i].name, call->method) == 0) {
            methods[i].handle(calls, reply, call->params);
            return;
        }
    }
    struct error err;
    error_format(&err, ERROR_METHOD_NOT_FOUND,
                 "unknown method `%.64s`; this server offers `tools/list` and `tools/call`",
                 call->method);
    reply_error(reply, &err);
}

static void handle_message(struct calls *calls, struct reply reply, json_t *message)
{
    /* A response gets no reply, or two peers could exchange errors for ever. */
    if (!json_object_get(message, "method") &&
        (json_object_get(message, "result") || json_object_get(message, "error")))
        return;
    struct rpc_call call;
    struct error err;
    const bool valid = rpc_read_call(message, &call, &err);
    reply.id = call.id;
    if (!valid)
        reply_error(&reply, &err);
    else if (call.id)
        handle_request(calls, &reply, &call);
    else if (strcmp(call.method, "notifications/cancelled") == 0)
        calls_cancel(calls, json_object_get(call.params, "requestId"));
}

void methods_handle(struct calls *calls, struct writer *writer, const char *frame, size_t length)
{
    struct error err;
    struct reply reply = {.writer = writer};
    AUTO_JSON json_t *message = rpc_parse(frame, length, &err);
    if (!message) {
        reply_error(&reply, &err);
    } else if (!json_is_array(message)) {
        handle_message(calls, reply, message);
    } else if ((reply.batch = batch_new(writer))) {
        for (size_t i = 0; i < json_array_size(message); i++)
            handle_message(calls, reply, json_array_get(message, i));
        batch_release(reply.batch);
    } else {
        reply_result(&reply, NULL);
    }
}
