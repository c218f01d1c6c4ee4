/* Names, port publications and cleanup for struct request. proto/params-request.c parses one. */
#include "src/policy/request.h"

const char *mode_name(enum mode mode)
{
    static const char *const names[] = {"read_only", "workspace_write", "danger_full_access"};
    return names[mode];
}

const char *approval_gate_name(enum approval_gate gate)
{
    return gate == APPROVAL_UNSAFE ? "unsafe" : "never";
}

bool request_add_publication(struct network *network, struct publication ports, struct error *err)
{
    for (size_t i = 0; i < network->publish_count; i++)
        if (network->publish[i].outside == ports.outside)
            return network->publish[i].inside == ports.inside ||
                   error_set(err, ERROR_INVALID_PARAMS,
                             "host port %u is published twice; give each sandbox port its own",
                             ports.outside);
    if (network->publish_count == NETWORK_PORTS_MAX)
        return error_set(err, ERROR_INVALID_PARAMS, "at most %d ports can be published",
                         NETWORK_PORTS_MAX);
    network->publish[network->publish_count++] = ports;
    return true;
}

void request_free(struct request *request)
{
    free(request->cwd);
    free(request->workspace);
    free(request->sandbox);
    free(request->script);
    free(request->private_dir);
    strv_free(&request->argv);
    strv_free(&request->env);
    strv_free(&request->allow_write);
    strv_free(&request->allow_read);
    strv_free(&request->deny_read);
    strv_free(&request->profiles);
    network_free(&request->network);
    json_decref(request->secrets);
    *request = (struct request){0};
}
