/* Dispatches the agent's MCP requests, and negotiates the protocol version. */
#include "client/mcp/methods.h"

#include "client/ctl/ctl.h"
#include "client/mcp/jobs.h"
#include "client/mcp/tools.h"
#include "proto/rpc.h"

#include <string.h>

#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"
#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"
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

/* Whether the client can put a form before the user. Naming no mode stands for forms. */
static bool takes_forms(const json_t *capabilities)
{
    const json_t *modes = json_object_get(capabilities, "elicitation");
    return json_is_object(modes) &&
           (json_object_get(modes, "form") || !json_object_get(modes, "url"));
}

static void on_initialize(struct server *server, const struct reply *reply, json_t *params)
{
    server->can_ask = takes_forms(json_object_get(params, "capabilities"));
    const char *asked = ctl_text(params, "protocolVersion");
    reply_result(reply,
                 json_pack("{s:s, s:{s:{}}, s:o, s:o}", "protocolVersion",
                           is_version(asked, FIRST_HANDSHAKE) ? asked : versions[FIRST_HANDSHAKE],
                           "capabilities", "tools", "serverInfo", reply_identity(), "instructions",
                           tools_instructions(server->shell)));
}

static void on_discover(struct server *server, const struct reply *reply, json_t *params)
{
    (void)params;
    reply_listing(reply, json_pack("{s:o, s:{s:{}}, s:o}", "supportedVersions", list_versions(),
                                   "capabilities", "tools", "instructions",
                                   tools_instructions(server->shell)));
}

static void on_ping(struct server *server, const struct reply *reply, json_t *params)
{
    (void)server, (void)params;
    reply_result(reply, json_object());
}

static void on_list(struct server *server, const struct reply *reply, json_t *params)
{
    (void)params;
    reply_listing(reply, json_pack("{s:o}", "tools", tools_list(server->shell)));
}

static void on_call(struct server *server, const struct reply *reply, json_t *params)
{
    const json_t *capabilities =
        json_object_get(json_object_get(params, "_meta"), CAPABILITIES_KEY);
    tools_call(server, reply, params,
               reply->stateless ? takes_forms(capabilities) : server->can_ask);
}

static const struct {
    const char *name;
    void (*handle)(struct server *server, const struct reply *reply, json_t *params);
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

/* From 2026-07-28 every request has both fields. One with neither is of an earlier revision. */
static bool check_envelope(const json_t *meta, bool stateless, const char *method,
                           struct error *err)
{
    const json_t *version = json_object_get(meta, VERSION_KEY);
    const json_t *capabilities = json_object_get(meta, CAPABILITIES_KEY);
    if (!json_is_string(version) &&
        (version || capabilities || strcmp(method, "server/discover") == 0))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`_meta` must have the string `" VERSION_KEY "`");
    return !stateless || json_is_object(capabilities) ||
           error_set(err, ERROR_INVALID_PARAMS,
                     "`_meta` must have the object `" CAPABILITIES_KEY "`");
}

static void handle_request(struct server *server, struct reply *reply, const struct rpc_call *call)
{
    struct error err;
    const json_t *meta = json_object_get(call->params, "_meta");
    json_t *version = json_object_get(meta, VERSION_KEY);
    if (json_is_string(version) && !is_version(json_string_value(version), 0)) {
        refuse_version(reply, version);
        return;
    }
    reply->stateless = version && !is_version(ctl_text(meta, VERSION_KEY), FIRST_HANDSHAKE);
    if (!check_envelope(meta, reply->stateless, call->method, &err)) {
        reply_error(reply, &err);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (strcmp(methods[i].name, call->method) == 0) {
            methods[i].handle(server, reply, call->params);
            return;
        }
    }
    error_format(&err, ERROR_METHOD_NOT_FOUND,
                 "unknown method `%.64s`; this server offers `tools/list` and `tools/call`",
                 call->method);
    reply_error(reply, &err);
}

/* That request gets no answer. */
static void cancel(struct server *server, const json_t *id)
{
    LIST_EACH (call, &server->calls, struct call, link) {
        if (json_equal(call->reply.id, id)) {
            jobs_abandon(call);
            call_free(call);
        }
    }
}

static void handle_message(struct server *server, struct reply reply, json_t *message)
{
    /* A response gets no reply, or two peers could exchange errors for ever. */
    if (!json_object_get(message, "method") &&
        (json_object_get(message, "result") || json_object_get(message, "error"))) {
        jobs_take_response(server, ctl_text(message, "id"), json_object_get(message, "result"));
        return;
    }
    struct rpc_call call;
    struct error err;
    const bool valid = rpc_read_call(message, &call, &err) &&
                       (!json_is_null(call.id) ||
                        error_set(&err, ERROR_INVALID_REQUEST,
                                  "`id` must not be null; leave it out of a notification"));
    reply.id = call.id;
    if (!valid)
        reply_error(&reply, &err);
    else if (call.id)
        handle_request(server, &reply, &call);
    else if (strcmp(call.method, "notifications/cancelled") == 0)
        cancel(server, json_object_get(call.params, "requestId"));
}

void methods_handle(struct server *server, const char *frame, size_t length)
{
    struct error err;
    struct reply reply = {.writer = &server->writer};
    AUTO_JSON json_t *message = rpc_parse(frame, length, &err);
    if (!message) {
        reply_error(&reply, &err);
    } else if (!json_is_array(message)) {
        handle_message(server, reply, message);
    } else if ((reply.batch = batch_new(&server->writer))) {
        for (size_t i = 0; i < json_array_size(message); i++)
            handle_message(server, reply, json_array_get(message, i));
        batch_release(reply.batch);
    } else {
        reply_result(&reply, NULL);
    }
}
