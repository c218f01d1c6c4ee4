/* The classifier's entry point: sets up a struct judge, then checks the environment and command. */
#include "src/classify/classify.h"

#include "src/base/path.h"
#include "src/classify/paths.h"
#include "src/classify/script.h"
#include "src/classify/variables.h"

#include <string.h>

static bool judge_input(struct judge *judge, const struct classify_input *input)
{
    const char *workspace = input->workspace ? input->workspace : input->cwd;
    AUTO_FREE char *root = workspace ? path_fold(workspace) : NULL;
    AUTO_FREE char *cwd = input->cwd ? path_fold(input->cwd) : NULL;
    if ((workspace && !root) || (input->cwd && !cwd))
        return judge_refuse(judge, NULL, "out of memory");
    if ((root && root[0] != '/') || (cwd && cwd[0] != '/'))
        return judge_refuse(judge, NULL, "the workspace and working directory must be absolute");
    judge->root_is_top = root && strcmp(root, "/") == 0;
    judge->root = root && !judge->root_is_top ? root : "";

    if (!paths_start(judge, cwd) || !variables_check(judge, input->env))
        return false;
    return input->script ? script_judge(judge, input->script, false)
                         : script_judge_argv(judge, input->argv);
}

void classify(const struct classify_input *input, struct verdict *verdict)
{
    struct judge judge = {.verdict = verdict, .terminal = input->terminal, .tools = input->tools};
    *verdict = (struct verdict){.reason = "only reads the workspace"};
    verdict->safe = judge_input(&judge, input);
    for (size_t i = 0; i < judge.place_count; i++)
        free(judge.places[i]);
    free(judge.home);
}
