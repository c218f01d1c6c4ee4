/* Gives an agent that runs inside its model's host, and a stand-in for its key. */
#include "client/agent/inside.h"

#include "client/ctl/ctl.h"
#include "src/base/text.h"

#include <string.h>

#define USAGE(err, ...) error_set(err, ERROR_INVALID_PARAMS, __VA_ARGS__)

/* --env outranks the caller's environment. */
static const char *find_url(const struct model_key *key, const json_t *env)
{
    const char *name = key->url_variable;
    const char *url = !name                        ? NULL
                      : json_object_get(env, name) ? ctl_text(env, name)
                                                   : getenv(name);
    return url && *url ? url : key->url;
}

/* Appends HOST:PORT, which the daemon checks. No message shows the URL, since it may hold a login.
 */
static bool find_host(const struct model_key *key, const char *url, struct buf *host,
                      struct error *err)
{
    const bool secure = text_starts_with(url, "https://");
    const char *start = secure || text_starts_with(url, "http://") ? strstr(url, "//") + 2 : "";
    const size_t length = strcspn(start, "/?#");
    if (length == 0 || memchr(start, '@', length) || memchr(start, '*', length))
        return USAGE(err, "%s must be like https://HOST[:PORT][/PATH], without a login",
                     key->url_variable);
    buf_printf(host, "%.*s", (int)length, start);
    const char *colon = strrchr(buf_text(host), ':');
    if (!colon || strchr(colon, ']'))
        buf_puts(host, secure ? ":443" : ":80");
    return !host->failed || error_no_memory(err);
}

static bool add_secret(const struct model_key *key, const char *url, const char *host,
                       json_t *params, struct error *err)
{
    if (!text_starts_with(url, "https://"))
        return USAGE(err,
                     "%s is not https, and sbx sends a key only over TLS; change it, or for a "
                     "model that needs no real key give --env %s=none",
                     key->url_variable, key->variable);
    json_t *secret = json_pack("{s:s, s:s, s:[o]}", "name", key->variable, "value",
                               getenv(key->variable), "hosts", json_text(host));
    if (!secret)
        return USAGE(err, "%s is not valid UTF-8; set it to the key alone", key->variable);
    if (key->header)
        json_object_set_new(secret, "headers", json_pack("[s]", key->header));
    if (!json_object_get(params, "secrets"))
        json_object_set_new(params, "secrets", json_array());
    return json_array_append_new(json_object_get(params, "secrets"), secret) == 0 ||
           error_no_memory(err);
}

static bool grant_host(const char *host, json_t *params, struct error *err)
{
    if (!json_object_get(params, "network"))
        json_object_set_new(params, "network", json_object());
    json_t *network = json_object_get(params, "network");
    return json_is_string(network) || launch_add_path(network, "allow", host) ||
           error_no_memory(err);
}

static bool is_secret(const json_t *params, const char *name)
{
    size_t index = 0;
    const json_t *secret = NULL;
    json_array_foreach (json_object_get(params, "secrets"), index, secret)
        if (strcmp(ctl_text(secret, "name"), name) == 0)
            return true;
    return false;
}

static bool add_key(const struct model_key *key, json_t *params, struct model_access *access,
                    struct error *err)
{
    json_t *env = json_object_get(params, "env");
    const json_t *given = json_object_get(env, key->variable);
    const char *own = getenv(key->variable);
    const bool bound = is_secret(params, key->variable);
    if (!bound && (given ? json_is_null(given) : !own || !*own))
        return true;
    const char *url = find_url(key, env);
    AUTO_BUF struct buf host = {0};
    if (!find_host(key, url, &host, err))
        return false;
    if (!access->key) {
        access->key = key;
        access->url = url;
    }
    buf_puts(&access->summary, access->summary.length ? ", " : "");
    if (bound) {
        buf_printf(&access->summary, "%s is a stand-in", key->variable);
    } else {
        buf_printf(&access->summary, "%s is %s for ", key->variable,
                   given ? "readable, since --env gave it," : "a stand-in");
        text_escape(&access->summary, host.data);
    }
    if (url != key->url && !json_object_get(env, key->url_variable) &&
        json_object_set_new(env, key->url_variable, json_text(url)) != 0)
        return error_no_memory(err);
    return bound || (given ? grant_host(host.data, params, err)
                           : add_secret(key, url, host.data, params, err));
}

bool inside_add_keys(const struct agent *agent, json_t *params, struct model_access *access,
                     struct error *err)
{
    const struct model_key *keys = agent->inside->keys;
    if (strcmp(ctl_text(params, "network"), "none") == 0)
        return USAGE(err, "with --network none, %s cannot reach its model; leave it out",
                     agent->name);
    AUTO_BUF struct buf names = {0};
    for (const struct model_key *key = keys; key->variable; key++) {
        if (!add_key(key, params, access, err))
            return false;
        buf_printf(&names, "%s%s",
                   key == keys       ? ""
                   : key[1].variable ? ", "
                                     : " or ",
                   key->variable);
    }
    if (access->key)
        return true;
    access->key = keys;
    access->url = keys->url;
    buf_puts(&access->summary, "It has the stand-ins of --secret");
    return json_array_size(json_object_get(params, "secrets")) > 0 ||
           USAGE(err, "inside the sandbox, %s cannot see your login; set %s (%s)", agent->name,
                 buf_text(&names), agent->inside->no_key);
}
