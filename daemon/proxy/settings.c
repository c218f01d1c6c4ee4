/* What the daemon tells sbx-proxy about its sandbox. */
#include "daemon/proxy/internal.h"

#include "daemon/proxy/trust.h"
#include "src/base/json.h"

#include <string.h>

static bool read_patterns(const json_t *list, struct strv *patterns)
{
    strv_free(patterns);
    for (size_t i = 0; i < json_array_size(list); i++)
        strv_add(patterns, json_string_value(json_array_get(list, i)));
    return !patterns->failed;
}

/* Keeps the old value if the new one is equal, so that what was made from it stays valid. */
static void replace(json_t **kept, json_t *value)
{
    if (json_equal(*kept, value))
        return;
    json_decref(*kept);
    *kept = json_incref(value);
}

bool proxy_read_settings(struct proxy *proxy, const struct buf *text)
{
    AUTO_JSON json_t *settings = json_loadb(buf_text(text), text->length, 0, NULL);
    const json_t *allow = NULL;
    const json_t *deny = NULL;
    const char *credential = NULL;
    json_int_t ms[5];
    if (json_unpack(settings, "{s:o, s:o, s?s, s:[IIIII]}", "allow", &allow, "deny", &deny,
                    "credential", &credential, "ms", &ms[0], &ms[1], &ms[2], &ms[3], &ms[4]) != 0)
        return false;
    proxy->system = (struct proxy_times){(uint64_t)ms[0], (uint64_t)ms[1], (uint64_t)ms[2],
                                         (uint64_t)ms[3], (uint64_t)ms[4]};
    replace(&proxy->secrets, json_object_get(settings, "secrets"));
    replace(&proxy->tls, json_object_get(settings, "tls"));
    trust_prepare(proxy->tls); /* a failure is reported by each connection that needs it */
    free(proxy->credential);
    proxy->credential = credential ? strdup(credential) : NULL;
    proxy->network.mode = NETWORK_ALLOWLIST;
    return !credential == !proxy->credential && read_patterns(allow, &proxy->network.allow) &&
           read_patterns(deny, &proxy->network.deny);
}

bool proxy_accepts_password(const struct proxy *proxy, struct span password)
{
    if (!proxy->credential)
        return true;
    if (password.length != strlen(proxy->credential))
        return false;
    volatile int difference = 0; /* takes the same time wherever they differ */
    for (size_t i = 0; i < password.length; i++)
        difference |= password.data[i] ^ proxy->credential[i];
    return difference == 0;
}
