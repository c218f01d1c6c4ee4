/* Tells the connections that a command needed from those that it only tried. */
#include "src/survey/diagnosis.h"

#include "src/base/json.h"
#include "src/policy/symptoms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TCP_LISTEN 0x0A

/* Reads the kernel's table, since connecting to find out would disturb the server. */
static bool table_has_listener(const char *table, unsigned long port)
{
    FILE *file = fopen(table, "re");
    bool found = false;
    char line[256];
    char local[64];
    char state[8];
    while (file && !found && fgets(line, sizeof(line), file))
        found = sscanf(line, "%*s %63s %*s %7s", local, state) == 2 && strchr(local, ':') &&
                strtoul(state, NULL, 16) == TCP_LISTEN &&
                strtoul(strchr(local, ':') + 1, NULL, 16) == port;
    if (file)
        fclose(file);
    return found;
}

static bool host_listens(const char *target)
{
    const char *colon = strrchr(target, ':');
    const unsigned long port = colon ? strtoul(colon + 1, NULL, 10) : 0;
    return table_has_listener("/proc/net/tcp", port) || table_has_listener("/proc/net/tcp6", port);
}

/* The looked-up name as the output has it, allocated, or NULL. The resolver may have added a search
 * domain, so labels are dropped from the end. */
static char *name_in_output(const struct diagnosis_input *input, const json_t *denial)
{
    char *name = strdup(denial_text(denial, "name"));
    for (char *dot; name && (dot = strrchr(name, '.')); *dot = '\0')
        if (symptoms_name_host(input->output, name))
            return name;
    free(name);
    return NULL;
}

static bool output_names_a_lookup(const struct diagnosis_input *input)
{
    for (size_t i = 0; i < json_array_size(input->denials); i++) {
        AUTO_FREE char *name = name_in_output(input, json_array_get(input->denials, i));
        if (name)
            return true;
    }
    return false;
}

/* Whether an earlier look-up was of the same name without a search domain. */
static bool is_search_retry(const struct diagnosis_input *input, const json_t *denial)
{
    const char *name = denial_text(denial, "name");
    for (size_t i = 0; i < json_array_size(input->denials); i++) {
        const char *other = denial_text(json_array_get(input->denials, i), "name");
        if (strchr(other, '.') && text_starts_with(name, other) && name[strlen(other)] == '.')
            return true;
    }
    return false;
}

static json_t *blame_lookup(const struct diagnosis_input *input, json_t *denial)
{
    AUTO_FREE char *name = name_in_output(input, denial);
    const bool suspect = diagnosis_failed_silently(input) ||
                         (symptoms_say_unresolved(input->output) && !output_names_a_lookup(input));
    if (is_search_retry(input, denial) || !(name || suspect || input->all))
        return NULL;
    json_t *shown = json_copy(denial);
    if (name)
        json_object_set_new(shown, "name", json_text(name));
    /* These are OpenSSH's words. It has the user's keys only under the ssh profile. */
    const bool by_ssh = strstr(input->output, "ssh: Could not resolve hostname") != NULL;
    AUTO_BUF struct buf host = {0};
    if (name) {
        buf_printf(&host, "%s%s", name, by_ssh ? ":22" : "");
        json_t *grant = findings_host_grant(buf_text(&host));
        if (by_ssh)
            json_object_set_new(grant, "profile", json_string("ssh"));
        json_object_set_new(shown, "grant", grant);
    }
    return shown;
}

static bool address_is_to_blame(const struct diagnosis_input *input, const char *target)
{
    const char *start = target + (*target == '[');
    AUTO_FREE char *address = strndup(start, strcspn(start, *target == '[' ? "]" : ":"));
    return input->all || diagnosis_failed_silently(input) ||
           symptoms_say_unreachable(input->output) ||
           (address && symptoms_name_host(input->output, address));
}

json_t *diagnosis_blame_network(const struct diagnosis_input *input, json_t *denial)
{
    const char *rule = denial_text(denial, "rule");
    const char *target = denial_text(denial, "target");
    if (strcmp(rule, "name_lookup") == 0)
        return blame_lookup(input, denial);
    const bool direct = strcmp(rule, "no_network") == 0 || strcmp(rule, "bypassed_proxy") == 0;
    if ((direct && !address_is_to_blame(input, target)) ||
        (strcmp(rule, "private_loopback") == 0 && !host_listens(target)))
        return NULL;
    return json_copy(denial);
}
