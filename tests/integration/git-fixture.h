/* A clone to work in, for the tests of git under the git-commit profile. */
#pragma once

#include "tests/integration/harness.h"

#define GIT_COMMIT "{'profile':'git-commit'}"

/* The workspace becomes a clone of ../outside/origin, which is bare. ../outside/lib is a second
 * repository, for submodules. */
static inline void clone_project(void)
{
    write_file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n"
                                     "[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n"
                                     "[protocol \"file\"]\nallow = always\n");
    sh("git init -q ../outside/lib && (cd ../outside/lib && echo one > a && git add a && "
       "git commit -qm first) && git clone -q --bare ../outside/lib ../outside/origin && "
       "git clone -q ../outside/origin .");
}

static inline struct run committing(const char *command)
{
    return run_with(WORKSPACE_WRITE, command, GIT_COMMIT);
}

/* With `directory`, which is relative to the workspace, as the workspace. */
static inline struct run committing_in(const char *directory, const char *command)
{
    return run_with(WORKSPACE_WRITE, command,
                    fmt("{'profile':'git-commit','cwd':'%s'}",
                        sh(fmt("cd %s && printf %%s \"$PWD\"", directory))));
}

/* The messages of the result's warnings, a line each. */
static inline const char *warnings_of(struct run run)
{
    const json_t *warnings = json_object_get(run.result, "warnings");
    const char *text = "";
    for (size_t i = 0; i < json_array_size(warnings); i++)
        text = fmt("%s%s\n", text,
                   json_string_value(json_object_get(json_array_get(warnings, i), "message")));
    return text;
}
