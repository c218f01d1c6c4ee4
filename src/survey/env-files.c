/* Decides how each .env file is protected. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/policy/secrets.h"

/* Without this, a planted link such as ".env.x -> /usr" would hide /usr from later commands. */
static bool can_hold_secrets(const struct survey *survey, const struct found *found)
{
    static const char *const programs[] = {"/usr", "/bin", "/sbin", "/lib", "/lib64"};
    if (found_is_direct(found) || path_within(found->path, survey->facts->workspace))
        return true;
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (path_within(found->path, programs[i]) && !secrets_is_env_file(path_name(found->path)))
            return false;
    return found->kind != FILE_DIRECTORY;
}

bool survey_env_file(struct survey *survey, const struct found *root, const char *name)
{
    AUTO_FREE char *path = path_join(root->path, name);
    AUTO_FOUND struct found found = {0};
    AUTO_FOUND struct found marker = {0};
    if (!path)
        return error_no_memory(survey->err);
    if (survey_is_lifted(survey, path))
        return true;
    if (!survey_find(survey, root, name, &found) ||
        (found.kind == FILE_DIRECTORY && !survey_find(survey, &found, "pyvenv.cfg", &marker)))
        return false;
    /* Python environments are often named .env, and hold programs rather than secrets. */
    const bool readable = marker.kind == FILE_REGULAR || !can_hold_secrets(survey, &found) ||
                          strv_contains(&survey->reopened, found.path);
    survey_close(survey, &found, readable ? CLOSE_WRITES : CLOSE_READS, ORIGIN_ENV_FILE);
    return true;
}
