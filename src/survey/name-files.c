/* Points the resolvers in a sandbox that has its own network at its own name server. */
#include "src/survey/internal.h"

#include "src/net/name-files.h"

static const struct {
    const char *path;
    bool (*rewrite)(struct span text, const struct network *network, struct buf *out);
    bool needs_grants;
} files[] = {
    {"/etc/resolv.conf", name_files_resolver, false},
    {"/etc/nsswitch.conf", name_files_switch, false},
    {"/etc/hosts", name_files_hosts, true},
};

bool survey_name_files(struct survey *survey)
{
    const struct network *network = &survey->rules->network;
    if (survey->input->no_mounts || network->mode == NETWORK_FULL)
        return true;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FOUND struct found file = {0};
        AUTO_BUF struct buf text = {0};
        AUTO_BUF struct buf shown = {0};
        if (files[i].needs_grants && network->mode == NETWORK_NONE)
            continue;
        if (!resolve_path(survey->watch, NULL, files[i].path, &file, survey->err))
            return false;
        if (file.kind == FILE_REGULAR && !file.blocked &&
            resolve_contents(survey->watch, &file, RESOLVE_CONFIG_MAX, &text) &&
            files[i].rewrite((struct span){buf_text(&text), text.length}, network, &shown))
            survey_substitute(survey, &file, buf_text(&shown), ORIGIN_SYSTEM);
        if (shown.failed)
            return error_no_memory(survey->err);
    }
    return true;
}
