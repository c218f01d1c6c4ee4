#include "tests/unit/survey/inspect.h"

#include "src/base/path.h"
#include "src/survey/survey.h"

static const char *with_tree(const char *text)
{
    struct buf out = {0};
    for (; *text; text++)
        if (*text == '@')
            buf_puts(&out, in_tree(""));
        else
            buf_putc(&out, *text);
    return keep(buf_take(&out));
}

static struct inspection run(const char *workspace, const char *policy, const char *request,
                             bool dry, bool no_mounts)
{
    struct inspection inspection = {0};
    const char *text = strict(with_tree(fmt("{'version':1%s%s}", *policy ? "," : "", policy)));
    struct policy *parsed = policy_parse(text, strlen(text), "p", in_tree("home"), &inspection.err);
    ck_assert_msg(parsed != NULL, "%s", inspection.err.text);
    const struct rules *rules = rules_with(
        parsed, with_tree(fmt("'cwd':'@/%s'%s%s", workspace, *request ? "," : "", request)));
    const struct survey_own own = {.init_program = "/bin/sh",
                                   .state_dir = in_tree("state"),
                                   .socket = in_tree("state/socket")};
    CLEANUP(scan_free) struct scan scan = SCAN_WORKSPACE(TREE_ONCE);
    inspection.ok = survey_run(
        &(struct survey_input){
            .rules = rules, .own = &own, .scan = &scan, .dry = dry, .no_mounts = no_mounts},
        &inspection.facts, &inspection.err);
    policy_free(parsed);
    return inspection;
}

struct inspection inspect(const char *workspace, const char *policy, const char *request)
{
    return run(workspace, policy, request, false, false);
}

struct inspection inspect_dry(const char *workspace, const char *policy, const char *request)
{
    return run(workspace, policy, request, true, false);
}

struct inspection inspect_without_mounts(const char *workspace, const char *policy,
                                         const char *request)
{
    return run(workspace, policy, request, true, true);
}

enum exposure exposure_at(const struct facts *facts, const char *path)
{
    AUTO_FREE struct placement *placements = layout_place(facts);
    enum exposure exposure = EXPOSURE_PRIVATE;
    for (size_t i = 0; placements && i < facts->count; i++)
        if (path_within(path, facts->items[i].path))
            exposure = placements[i].after;
    return exposure;
}

void inspection_free(struct inspection *inspection)
{
    facts_free(&inspection->facts);
}
