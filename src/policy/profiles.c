/* Named profiles: the policy's own, and the built-in ones that it has not replaced. */
#include "src/policy/settings.h"

#include "src/policy/values.h"

#include <stdio.h>
#include <string.h>

/* The tools' directories (tool-dirs.c) need no grant, since each workspace has its own. */
static const struct built_in {
    const char *name;
    const char *hosts[8];
    const char *read_posts[3];
    const char *writable[4], *without_overlay[4];
    const char *devices[24];
    /* It also has the form NAME-read, which may only GET from its hosts, and send `read_posts`. */
    bool has_read_form;
    bool private_home;
    bool git_commit, ssh, sign;
} built_ins[] = {
    {.name = "git-commit", .git_commit = true},
    {.name = "sign", .git_commit = true, .sign = true},
    {.name = "ssh",
     .hosts = {"github.com:22", "gitlab.com:22", "bitbucket.org:22", "codeberg.org:22"},
     .ssh = true},
    {.name = "npm",
     .has_read_form = true,
     .read_posts = {"POST registry.npmjs.org:443/-/npm/v1/security/*",
                    "POST registry.yarnpkg.com:443/-/npm/v1/security/*"},
     .hosts = {"registry.npmjs.org:443", "registry.yarnpkg.com:443"},
     .writable = {"node_modules"}},
    {.name = "pypi",
     .has_read_form = true,
     .hosts = {"pypi.org:443", "files.pythonhosted.org:443"}},
    {.name = "crates",
     .has_read_form = true,
     .hosts = {"crates.io:443", "index.crates.io:443", "static.crates.io:443"},
     .without_overlay = {"~/.cargo/registry", "~/.cargo/git"}},
    {.name = "go", .has_read_form = true, .hosts = {"proxy.golang.org:443", "sum.golang.org:443"}},
    {.name = "maven",
     .has_read_form = true,
     .hosts = {"repo.maven.apache.org:443", "repo1.maven.org:443", "plugins.gradle.org:443",
               "plugins-artifacts.gradle.org:443", "services.gradle.org:443", "dl.google.com:443"}},
    {.name = "conda",
     .has_read_form = true,
     .hosts = {"conda.anaconda.org:443", "repo.anaconda.com:443"}},
    {.name = "nuget",
     .has_read_form = true,
     .hosts = {"api.nuget.org:443", "globalcdn.nuget.org:443"}},
    {.name = "rubygems",
     .has_read_form = true,
     .hosts = {"rubygems.org:443", "index.rubygems.org:443"}},
    {.name = "next", .writable = {".next"}},
    {.name = "gpu",
     .devices = {"/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/nvidiactl", "/dev/nvidia-uvm",
                 "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset", "/dev/nvidia-caps", "/dev/nvidia0",
                 "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3", "/dev/nvidia4", "/dev/nvidia5",
                 "/dev/nvidia6", "/dev/nvidia7"}},
    {.name = "private-home", .private_home = true},
    {.name = "github",
     .has_read_form = true,
     .read_posts = {"POST github.com:443/*/*/git-upload-pack"},
     .hosts = {"github.com:443", "api.github.com:443", "codeload.github.com:443",
               "raw.githubusercontent.com:443", "objects.githubusercontent.com:443",
               "release-assets.githubusercontent.com:443"}},
};

static bool add_hosts(struct network *network, const struct built_in *from, bool read_form,
                      struct error *err)
{
    for (const char *const *host = from->hosts; *host; host++) {
        char rule[96];
        snprintf(rule, sizeof(rule), "GET,HEAD %s/*", *host);
        network->mode = NETWORK_ALLOWLIST;
        if (!network_add_pattern(&network->allow, read_form ? rule : *host, err))
            return false;
    }
    for (const char *const *rule = from->read_posts; read_form && *rule; rule++)
        if (!network_add_pattern(&network->allow, *rule, err))
            return false;
    return true;
}

/* Does nothing if the policy has a profile of that name. */
static bool add_built_in(struct policy *policy, const struct built_in *from, bool read_form,
                         struct error *err)
{
    char name[32];
    snprintf(name, sizeof(name), "%s%s", from->name, read_form ? "-read" : "");
    if ((read_form && !from->has_read_form) || profiles_find(policy, name))
        return true;
    struct profile *profile = &policy->profiles[policy->profile_count++];
    profile->name = strdup(name);
    if (!profile->name)
        return error_no_memory(err);
    profile->built_in = true;
    profile->private_home = from->private_home;
    strv_add_array(&profile->devices, from->devices);
    profile->git_commit = from->git_commit;
    profile->ssh = from->ssh;
    profile->sign = from->sign;
    if (!add_hosts(&profile->network, from, read_form, err))
        return false;
    for (const char *const *path = from->writable; *path; path++)
        if (**path != '~' || policy->home)
            strv_adopt(&profile->writable_roots, paths_expand(*path, policy->home));
    for (const char *const *path = from->without_overlay; *path && policy->home; path++)
        strv_adopt(&profile->fallback_roots, paths_expand(*path, policy->home));
    return !(profile->fallback_roots.failed || profile->writable_roots.failed ||
             profile->devices.failed) ||
           error_no_memory(err);
}

bool profiles_read_network(const struct field *field, void *out)
{
    struct network *network = out;
    if (!values_network(field, network))
        return false;
    if (network->mode == NETWORK_NONE)
        return field_fail(field, "lists what is granted, so \"none\" would forbid nothing; leave "
                                 "it out, and set `widen.network` to false to refuse requests "
                                 "for the network");
    uint16_t ports[NETWORK_PORTS_MAX];
    size_t count = 0;
    struct error why = {0};
    return network_local_ports(network, ports, &count, &why) ||
           field_fail(field, "cannot be used: %s", why.text);
}

static bool read_description(const struct field *field, void *out)
{
    (void)out;
    const char *text = "";
    return field_text(field, (void *)&text);
}

static bool is_profile_name(const char *name)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789_.-";
    const size_t length = strspn(name, letters);
    return length > 0 && length <= 64 && name[length] == '\0';
}

static bool read_profile(const struct field *field, struct policy *policy)
{
    static const struct field_key keys[] = {
        {"description", read_description, 0, 0},
        PROFILE_KEYS(0),
        {0},
    };
    if (!is_profile_name(field->key))
        return field_fail(field, "needs a name of 1 to 64 ASCII letters, digits, \"_\", \".\" "
                                 "and \"-\"");
    struct profile *profile = &policy->profiles[policy->profile_count++];
    profile->name = strdup(field->key);
    if (!profile->name)
        return error_no_memory(field->source->err);
    if (!field_object(field, keys, profile))
        return false;
    const struct field network = field_member(field, "network");
    if (profile->network.mode == NETWORK_FULL && policy->base.network.deny.count > 0)
        return field_fail(&network, "is \"full\", under which the policy's `network.deny` cannot "
                                    "be enforced; list the hosts to allow");
    return true;
}

bool profiles_read(const struct field *top, struct policy *policy)
{
    const struct field profiles = field_member(top, "profiles");
    const size_t count = json_object_size(profiles.value);
    if (profiles.value && !json_is_object(profiles.value))
        return field_expected(&profiles, "an object of profiles by name");
    if (count > POLICY_PROFILES_MAX)
        return field_fail(&profiles, "has %zu entries; the limit is %d", count,
                          POLICY_PROFILES_MAX);
    policy->profile_count = 0;
    policy->profiles = calloc(count + 2 * COUNT_OF(built_ins), sizeof(*policy->profiles));
    if (!policy->profiles)
        return error_no_memory(top->source->err);

    struct field member = {.parent = &profiles, .source = top->source};
    json_object_foreach (profiles.value, member.key, member.value) {
        if (!read_profile(&member, policy))
            return false;
        member.position++;
    }
    for (size_t i = 0; i < COUNT_OF(built_ins); i++)
        if (!add_built_in(policy, &built_ins[i], false, top->source->err) ||
            !add_built_in(policy, &built_ins[i], true, top->source->err))
            return false;
    return true;
}

const struct profile *profiles_find(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->profile_count; i++)
        if (strcmp(policy->profiles[i].name, name) == 0)
            return &policy->profiles[i];
    return NULL;
}

void profiles_list_names(const struct policy *policy, struct buf *out)
{
    for (size_t i = 0; i < policy->profile_count; i++)
        buf_printf(out, "%s%s", i ? ", " : "", policy->profiles[i].name);
}

void profile_free(struct profile *profile)
{
    free(profile->name);
    strv_free(&profile->writable_roots);
    strv_free(&profile->fallback_roots);
    strv_free(&profile->deny_read);
    strv_free(&profile->allow_read);
    strv_free(&profile->sockets);
    strv_free(&profile->devices);
    network_free(&profile->network);
    json_decref(profile->secrets);
}
