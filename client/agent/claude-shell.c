/* Adapts Claude Code's scripts to the sandbox. Three kinds need it:
 *
 * - A probe runs `env`, and Claude Code adds the PATH that it prints to the snapshot on the host.
 *   The wrapper answers it, so that this text never comes from a sandbox.
 * - A snapshot writes the user's aliases and functions to a file under ~/.claude. It writes to the
 *   sandbox's TMPDIR instead, and the host gets an empty file, so that nothing from a sandbox is
 *   where an unconfined run could source it.
 * - A command is "SET-UP && eval 'COMMAND' < /dev/null && pwd -P >| FILE". COMMAND alone becomes
 *   the job's command, for the history, the hints and the audit log. SET-UP runs before it through
 *   BASH_ENV, and the directory comes back as a report, which the wrapper writes to FILE.
 *
 * Any other script runs in the sandbox as it is. */
#include "client/agent/claude.h"

#include "client/agent/state.h"
#include "client/ctl/ctl.h"
#include "client/lib/clock.h"
#include "src/base/path.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRUE_DIRECTORY "true-directory" /* where commands start, if Claude Code was not told */
#define SNAPSHOT_RECIPE "snapshot-recipe"
#define SNAPSHOT "\"${TMPDIR:-/tmp}/.sbx-snapshot\""

/* Bash expands BASH_ENV, and sources the file of that name before it reads its command. */
static const char bash_env[] = "$(f=${TMPDIR:-/tmp}/.sbx-start; [ -s \"$f\" ] || "
                               "echo 'eval \"$SBX_START\"' >>\"$f\"; echo \"$f\")";

struct adapted {
    struct buf script;
    char *cwd_file;
    char marker[64];
};

/* Reads one shell word that has no expansion in it. Returns what follows, or NULL. */
static const char *read_word(const char *text, struct buf *word)
{
    while (*text && !strchr(" \n", *text)) {
        if (*text == '\'' || *text == '"') {
            const size_t length = strcspn(text + 1, *text == '"' ? "\"\\$`" : "'");
            if (text[length + 1] != *text)
                return NULL;
            buf_append(word, text + 1, length);
            text += length + 2;
        } else if (strchr("$`<>|&;()*?\t", *text) || (*text == '\\' && !text[1])) {
            return NULL;
        } else {
            text += *text == '\\';
            buf_putc(word, *text++);
        }
    }
    return word->failed ? NULL : text;
}

static const char *skip(const char *text, const char *prefix)
{
    return text && text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Never through a link, and never over a file. */
static void create_file(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !fd_write_all(fd, text, strlen(text)))
        ctl_say("cannot write %s: %s", path, strerror(errno));
}

/* The model's text never starts a script, so it cannot choose this file. Returns what follows the
 * file's name, or NULL for a script of another kind. */
static const char *read_snapshot_file(const char *script, struct buf *file)
{
    const char *at = script + strspn(script, " \n");
    const char *announced = skip(at, "\\builtin echo '--- claude-code-snapshot-started ---'\n");
    at = skip(announced ? announced + strspn(announced, " \n") : at, "SNAPSHOT_FILE=");
    at = at ? read_word(at, file) : NULL;
    return at && fnmatch("/*/shell-snapshots/snapshot-*.sh", buf_text(file), 0) == 0 ? at : NULL;
}

/* The snapshot is made by the first command that lacks it, as in a sandbox that has been replaced.
 */
static bool adapt_snapshot(struct shell_call *call, const char *file, const char *rest,
                           struct error *err)
{
    AUTO_BUF struct buf recipe = {0};
    buf_printf(&recipe,
               "SNAPSHOT_FILE=" SNAPSHOT ".$$\n%s\ncommand mv -f \"$SNAPSHOT_FILE\" " SNAPSHOT,
               rest);
    if (recipe.failed)
        return error_no_memory(err);
    if (!state_write(call->directory, SNAPSHOT_RECIPE, recipe.data, err))
        return false;
    create_file(file, "# The snapshot is in the sandbox.\n");
    call->answered = true;
    return true;
}

/* Where the script's last step starts, if that writes the directory to `file`. The model's text is
 * quoted, and comes before it. */
static const char *read_cwd_file(const char *script, struct buf *file)
{
    static const char step[] = " && pwd -P >| ";
    const char *last = NULL;
    for (const char *at = script; (at = strstr(at, step)); at++)
        last = at;
    const char *end = last ? read_word(last + strlen(step), file) : NULL;
    return end && !*end && fnmatch("/*/claude-*-cwd", buf_text(file), 0) == 0 ? last : NULL;
}

/* Where the step that evaluates `command` starts, if it ends at `end`. */
static const char *read_command(const char *script, const char *end, struct buf *command,
                                bool *no_input)
{
    static const char step[] = " && eval ";
    for (const char *at = script; (at = strstr(at, step)) && at < end; at++) {
        buf_truncate(command, 0);
        const char *after = read_word(at + strlen(step), command);
        *no_input = skip(after, " < /dev/null") == end;
        if (*no_input || after == end)
            return at;
    }
    buf_truncate(command, 0);
    return NULL;
}

/* The snapshot sets PATH to Claude Code's own. This is launch_restore_path for the shell. */
static void add_path_repair(struct buf *out)
{
    const char *whole = getenv(LAUNCH_USER_PATH), *own = getenv(LAUNCH_AGENT_PATH);
    if (!whole || !own)
        return;
    buf_puts(out, "__sbx_whole=");
    text_quote(out, whole);
    buf_puts(out, " __sbx_own=");
    text_quote(out, own);
    buf_puts(out, "; case :$PATH: in *:\"$__sbx_whole\":*) ;; *:\"$__sbx_own\":*) "
                  "PATH=${PATH%%\"$__sbx_own\"*}$__sbx_whole${PATH#*\"$__sbx_own\"};; "
                  "*) PATH=$__sbx_whole:$PATH;; esac; unset __sbx_whole __sbx_own");
}

/* Appends what bash runs before the command. It is one line, so that the snapshot's aliases do not
 * apply to the rest of it. For a user of zsh, it ends by handing the command to that. */
static void add_set_up(struct buf *out, const struct shell_call *call, size_t length,
                       const char *marker)
{
    struct error ignored;
    AUTO_FREE char *recipe = state_read(call->directory, SNAPSHOT_RECIPE, &ignored);
    AUTO_FREE char *zsh = state_read(call->directory, CLAUDE_ZSH_FILE, &ignored);
    if (recipe) {
        buf_puts(out, "[ -f " SNAPSHOT " ] || ");
        text_quote(out, zsh ? zsh : "bash");
        buf_puts(out, " -l -c ");
        text_quote(out, recipe);
        buf_puts(out, " </dev/null >/dev/null 2>&1; ");
    }
    AUTO_BUF struct buf steps = {0};
    buf_printf(&steps,
               "trap '{ case $? in 0) \\builtin cd -P . && \\builtin printf \"\\0%s%%s\\0\" "
               "\"$PWD\" >&252;; esac; } >/dev/null 2>&1' EXIT; %s",
               marker, recipe ? "source " SNAPSHOT " 2>/dev/null; " : "");
    buf_append(&steps, call->script, length);
    buf_puts(&steps, length ? "; " : "");
    if (!json_object_get(call->fixed, "PATH"))
        add_path_repair(&steps);
    if (zsh) {
        buf_puts(&steps, "\neval \"set --; $1\"");
        buf_puts(out, "exec ");
        text_quote(out, zsh);
        buf_puts(out, " -c ");
        text_quote(out, buf_text(&steps));
        buf_puts(out, " zsh \"$BASH_EXECUTION_STRING\"");
    } else {
        buf_puts(out, buf_text(&steps));
    }
    out->failed |= steps.failed;
}

static bool adapt_command(struct shell_call *call, const char *end, struct adapted *adapted,
                          struct error *err)
{
    bool no_input = false;
    const char *set_up_end = read_command(call->script, end, &adapted->script, &no_input);
    if (!set_up_end)
        buf_append(&adapted->script, call->script, (size_t)(end - call->script));
    snprintf(adapted->marker, sizeof(adapted->marker), "sbx-%d-%lld:", (int)getpid(),
             (long long)clock_now_ms());
    AUTO_BUF struct buf start = {0};
    buf_printf(&start, "unset BASH_ENV SBX_START; exec 252>&1%s; ", no_input ? " </dev/null" : "");
    add_set_up(&start, call, set_up_end ? (size_t)(set_up_end - call->script) : 0, adapted->marker);
    if (start.failed || adapted->script.failed)
        return error_no_memory(err);
    if (json_object_set_new(call->env, "SBX_START", json_string(start.data)) != 0 ||
        json_object_set_new(call->env, "BASH_ENV", json_string(bash_env)) != 0)
        return error_set(err, ERROR_INVALID_PARAMS, "the shell's set-up is not valid UTF-8");
    call->script = buf_text(&adapted->script);
    call->marker = adapted->marker;
    return true;
}

static bool answer_probe(struct shell_call *call, struct error *err)
{
    AUTO_JSON json_t *env = json_copy(call->base);
    AUTO_BUF struct buf out = {.failed = json_object_update(env, call->env) != 0};
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (env, name, value)
        if (json_is_string(value))
            buf_printf(&out, "%s=%s\n", name, json_string_value(value));
    call->answered = true;
    return ctl_print(&out) == EXIT_SUCCESS ||
           error_set(err, ERROR_EXECUTION, "cannot tell Claude Code its shell's variables");
}

static bool has_entry(const char *directory, const char *name, struct stat *info)
{
    AUTO_FREE char *path = path_join(directory, name);
    return path && lstat(path, info) == 0;
}

/* The allocated worktree that holds a resolved path, or NULL. A worktree is inside the read-only
 * .claude, so it becomes a workspace of its own. */
static char *find_worktree(const struct shell_call *call, const char *path)
{
    AUTO_FREE char *parent = path_join(call->workspace, ".claude/worktrees");
    if (!parent || !path || !path_below(path, parent))
        return NULL;
    const size_t start = strlen(parent) + 1;
    AUTO_FREE char *top = strndup(path, start + strcspn(path + start, "/"));
    struct stat info;
    return top && has_entry(top, ".git", &info) && S_ISREG(info.st_mode) ? strdup(top) : NULL;
}

/* Whether git, run in a resolved `path`, could find a repository that a command made. */
static bool is_untrusted(const struct shell_call *call, const char *path, const char *root)
{
    if (!path_within(path, root)) {
        struct error ignored;
        AUTO_FREE char *text = state_read(call->directory, CLAUDE_PLAN_FILE, &ignored);
        AUTO_JSON json_t *plan = text ? json_loads(text, 0, NULL) : NULL;
        AUTO_FREE char *above = strdup(path);
        if (!plan || !above)
            return true;
        do {
            if (launch_plan_lets_write(plan, above))
                return true;
        } while (path_climb(above));
        return false;
    }
    AUTO_FREE char *above = strdup(path);
    struct stat info;
    for (; above && path_below(above, root); path_climb(above))
        if (has_entry(above, ".git", &info) || has_entry(above, "HEAD", &info))
            return true;
    return !above;
}

/* Goes to the directory that Claude Code was not told, unless it has left the one that it was. */
static void enter_true_directory(const struct shell_call *call)
{
    struct error ignored;
    AUTO_FREE char *path = state_read(call->directory, TRUE_DIRECTORY, &ignored);
    if (!path || !*path)
        return;
    AUTO_FREE char *worktree = find_worktree(call, path);
    AUTO_FREE char *here = realpath(".", NULL);
    if (!here || strcmp(here, worktree ? worktree : call->workspace) != 0 || chdir(path) == 0)
        return;
    ctl_say("cannot return to %s: %s; this command starts in %s", path, strerror(errno), here);
    state_write(call->directory, TRUE_DIRECTORY, "", &ignored);
}

/* Claude Code runs its own git in the directory that it is told. A command that reports none may
 * still have made a repository where it started. */
static void tell_directory(const struct shell_call *call, const struct adapted *adapted,
                           const char *report)
{
    AUTO_FREE char *here = realpath(".", NULL);
    AUTO_FREE char *reported = report && report[0] == '/' ? realpath(report, NULL) : NULL;
    const char *path = reported ? reported : here ? here : call->workspace;
    AUTO_FREE char *worktree = find_worktree(call, path);
    const char *root = worktree ? worktree : call->workspace;
    const bool untrusted = is_untrusted(call, path, root);
    struct error err;
    AUTO_FREE char *kept = state_read(call->directory, TRUE_DIRECTORY, &err);
    const bool moved = !here || strcmp(here, path) != 0;
    const bool was_kept = kept && *kept;
    const bool was_here = was_kept && here && strcmp(kept, here) == 0;
    if ((untrusted ? moved || !was_kept : was_here || (moved && was_kept)) &&
        !state_write(call->directory, TRUE_DIRECTORY, untrusted ? path : "", &err))
        ctl_say("%s", err.text);
    if (untrusted || reported)
        create_file(adapted->cwd_file, untrusted ? root : path);
}

bool claude_before(struct shell_call *call, struct error *err)
{
    enter_true_directory(call);
    AUTO_FREE char *here = realpath(".", NULL);
    call->worktree = find_worktree(call, here);
    if (!call->script)
        return true;
    if (fnmatch("{ 'eval' *__cc_*; } && env", call->script, 0) == 0)
        return answer_probe(call, err);
    AUTO_BUF struct buf file = {0};
    const char *rest = read_snapshot_file(call->script, &file);
    if (rest)
        return adapt_snapshot(call, buf_text(&file), rest, err);
    buf_truncate(&file, 0);
    const char *end = read_cwd_file(call->script, &file);
    if (!end)
        return true;
    struct adapted *adapted = calloc(1, sizeof(*adapted));
    if (!adapted)
        return error_no_memory(err);
    call->context = adapted;
    adapted->cwd_file = buf_take(&file);
    if (adapt_command(call, end, adapted, err))
        return true;
    claude_after(call, NULL);
    return false;
}

void claude_after(struct shell_call *call, const char *report)
{
    struct adapted *adapted = call->context;
    if (!adapted)
        return;
    tell_directory(call, adapted, report);
    buf_free(&adapted->script);
    free(adapted->cwd_file);
    free(adapted);
}
