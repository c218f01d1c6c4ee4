/* The sources of a secret: a variable, a file, .npmrc and a command. These are read outside any
 * sandbox, so nothing that a command could have written may choose the file or the program. */
#include "daemon/jobs/secret-source.h"

#include "daemon/core/host.h"
#include "src/base/path.h"
#include "src/base/text.h"
#include "src/filter/filter.h"
#include "src/net/secret.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/spawn.h"
#include "src/policy/bindings.h"
#include "src/policy/environment.h"
#include "src/survey/unwritable.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOURCE_SIZE_MAX (2 * (size_t)SECRET_VALUE_MAX)
#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"
#define SCRIPT_LINE_MAX 512 /* no kernel reads more of a "#!" line */
#define INTERPRETERS_MAX 4
#define BOM "\xef\xbb\xbf"

#define FAIL(err, ...) error_set(err, ERROR_EXECUTION, __VA_ARGS__)

extern char **environ;

static const char *text_of(const json_t *binding, const char *key)
{
    return json_string_value(json_object_get(binding, key));
}

const char *secret_source_at_hand(const json_t *binding)
{
    const char *variable = text_of(binding, "env");
    return text_of(binding, "value") || !variable ? text_of(binding, "value") : getenv(variable);
}

static bool read_file(const char *path, size_t limit, const struct rules *rules, struct buf *out,
                      struct error *err)
{
    AUTO_FOUND struct found found = {0};
    if (!resolve_path(NULL, NULL, path, &found, err))
        return false;
    if (!unwritable_hops(&this_host->own, rules, &found))
        return FAIL(err,
                    "%s goes through a link that a command could have made; name the file "
                    "itself",
                    path);
    return file_read_direct(found.path, limit, out) ||
           FAIL(err, "cannot read %s: %s", path, strerror(errno));
}

static bool read_variable(const char *name, struct buf *out, struct error *err)
{
    const char *value = getenv(name);
    buf_puts(out, value ? value : "");
    return value || FAIL(err,
                         "the daemon has no variable %s; start sbxd with it, or pass your "
                         "own with --secret NAME@HOST",
                         field_show(name).text);
}

static bool read_npmrc(const char *registry, const struct rules *rules, struct buf *out,
                       struct error *err)
{
    const char *chosen = getenv("NPM_CONFIG_USERCONFIG");
    AUTO_FREE char *usual = rules->home ? path_join(rules->home, ".npmrc") : NULL;
    const char *path = chosen && *chosen == '/' ? chosen : usual;
    AUTO_BUF struct buf text = {0};
    if (!path)
        return FAIL(err, "the home directory is unknown; start sbxd with HOME");
    if (!read_file(path, FILTER_SIZE_MAX, rules, &text, err))
        return false;
    if (!filter_npm_token(buf_text(&text), text.length, registry, out))
        return FAIL(err, "%s has no %s:_authToken; run `npm login`", path, registry);
    if (!text_starts_with(buf_text(out), "${") || out->data[out->length - 1] != '}')
        return true;
    AUTO_FREE char *variable = strndup(out->data + 2, out->length - 3);
    buf_truncate(out, 0);
    return variable ? read_variable(variable, out, err) : error_no_memory(err);
}

static bool is_unwritable(const struct rules *rules, const char *path)
{
    AUTO_FREE char *real = unwritable_resolve(&this_host->own, rules, path);
    return real != NULL;
}

static bool is_program(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

static char *resolve_program(const struct rules *rules, const char *path)
{
    return path && is_unwritable(rules, path) && is_program(path) ? strdup(path) : NULL;
}

/* Appends the entries of PATH that are absolute and not writable, which are also all that the
 * program gets to find its own helpers in. Returns the allocated path of the program, or NULL. */
static char *search_path(const struct rules *rules, const char *name, struct buf *kept)
{
    const char *given = getenv("PATH");
    AUTO_FREE char *entries = strdup(given ? given : SYSTEM_PATH);
    char *program = name[0] == '/' ? resolve_program(rules, name) : NULL;
    char *rest = entries;
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = *entry == '/' ? path_join(entry, path_name(name)) : NULL;
        if (!is_unwritable(rules, candidate))
            continue;
        buf_printf(kept, "%s%s", kept->length ? ":" : "", entry);
        if (!program && name[0] != '/')
            program = resolve_program(rules, candidate);
    }
    return program;
}

/* The allocated path of what `env` runs, given the rest of a "#!" line. NULL if that is unclear, as
 * after an option or an assignment, which could change the search. */
static char *find_env_program(char *words, const char *search)
{
    const char *name = NULL;
    while ((name = strsep(&words, " \t")) && (!*name || strcmp(name, "-S") == 0))
        continue;
    if (!name || name[0] == '-' || strpbrk(name, "=$\\'\""))
        return NULL;
    if (strchr(name, '/'))
        return strdup(name);
    AUTO_FREE char *entries = strdup(search);
    char *rest = entries;
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = path_join(entry, name);
        if (!candidate || is_program(candidate))
            return candidate ? strdup(candidate) : NULL;
    }
    return NULL;
}

/* Checks the interpreter of `program`, if it is a script, then that one's, up to `depth` more. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool check_interpreters(const struct rules *rules, const char *program, const char *search,
                               int depth, struct error *err)
{
    char line[SCRIPT_LINE_MAX + 1] = {0};
    AUTO_CLOSE int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || read(fd, line, SCRIPT_LINE_MAX) < 0)
        return FAIL(err, "cannot read %s: %s", program, strerror(errno));
    if (!text_starts_with(line, "#!"))
        return true;
    line[strcspn(line, "\n")] = '\0';
    if (strchr(line, '\r'))
        return FAIL(err, "%s has CRLF line ends; save it with LF", program);
    char *rest = line + 2 + strspn(line + 2, " \t");
    const char *first = strsep(&rest, " \t");
    const bool is_env = strcmp(path_name(first), "env") == 0;
    AUTO_FREE char *second = is_env ? find_env_program(rest, search) : NULL;
    if (depth == 0 || (is_env && !second))
        return FAIL(err,
                    "cannot find the interpreter of %s, other than where commands can write; give "
                    "its full path after #!",
                    program);
    const char *const interpreters[] = {first, second, NULL};
    for (const char *const *path = interpreters; *path; path++) {
        if (!is_unwritable(rules, *path))
            return FAIL(err,
                        "a command could have written %s, the interpreter of %s; name one that is "
                        "installed elsewhere after #!",
                        field_show(*path).text, program);
        if (!check_interpreters(rules, *path, search, depth - 1, err))
            return false;
    }
    return true;
}

/* Whether a variable's value, as a path or a list of them, names a place that commands can write.
 */
static bool names_writable(const struct rules *rules, const char *value)
{
    AUTO_FREE char *parts = strdup(value);
    char *rest = parts;
    for (const char *part; (part = strsep(&rest, ":"));)
        if (part[0] == '/' && !text_starts_with(part, "//") && !is_unwritable(rules, part))
            return true;
    return !parts;
}

static void add_variables(const struct rules *rules, const char *search, struct strv *env)
{
    for (char *const *entry = environ; *entry; entry++) {
        const size_t length = strcspn(*entry, "=");
        if ((*entry)[length] && environment_suits_source(*entry, length) &&
            (text_starts_with(*entry, "HOME=") || !names_writable(rules, *entry + length + 1)))
            strv_add(env, *entry);
    }
    environment_apply(env, "PWD=/");
    environment_apply(env, "OLDPWD");
    strv_addf(env, "PATH=%s", search);
}

static bool run_command(const json_t *binding, const struct rules *rules,
                        const atomic_bool *cancelled, struct buf *out, struct error *err)
{
    const json_t *words = json_object_get(binding, "command");
    const char *name = json_string_value(json_array_get(words, 0));
    const uint64_t timeout_ms = (uint64_t)json_integer_value(json_object_get(binding, "timeout"));
    AUTO_BUF struct buf path = {0};
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv env = {0};
    strv_adopt(&argv, search_path(rules, name, &path));
    if (argv.count == 0)
        return FAIL(err,
                    "there is no program %s, other than where commands can write; install "
                    "it, or give its path",
                    name);
    for (size_t i = 1; i < json_array_size(words); i++)
        strv_add(&argv, json_string_value(json_array_get(words, i)));
    const char *search = path.length ? path.data : SYSTEM_PATH;
    add_variables(rules, search, &env);
    if (argv.failed || env.failed || path.failed)
        return error_no_memory(err);
    if (!check_interpreters(rules, argv.items[0], search, INTERPRETERS_MAX, err))
        return false;
    const int status =
        spawn_for_output(argv.items, env.items, timeout_ms, SOURCE_SIZE_MAX, cancelled, out);
    if (status < 0 && errno == ETIMEDOUT)
        return FAIL(err,
                    "%s did not finish in time; it has no terminal to ask on. Log in first, "
                    "or raise the secret's `timeout`",
                    name);
    if (status < 0)
        return errno == EFBIG ? FAIL(err, "%s printed more than a token", name)
                              : FAIL(err, "cannot run %s: %s", name, strerror(errno));
    return status == 0 || FAIL(err, "%s failed with %s %d; run it yourself to see why", name,
                               WIFEXITED(status) ? "status" : "signal",
                               WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static bool read_source(const json_t *binding, const struct rules *rules,
                        const atomic_bool *cancelled, struct buf *out, struct error *err)
{
    if (text_of(binding, "env"))
        return read_variable(text_of(binding, "env"), out, err);
    if (text_of(binding, "file"))
        return read_file(text_of(binding, "file"), SOURCE_SIZE_MAX, rules, out, err);
    if (text_of(binding, "npmrc"))
        return read_npmrc(text_of(binding, "npmrc"), rules, out, err);
    if (json_object_get(binding, "command"))
        return run_command(binding, rules, cancelled, out, err);
    buf_puts(out, text_of(binding, "value"));
    return true;
}

static void trim(struct buf *value)
{
    if (text_starts_with(buf_text(value), BOM))
        buf_consume(value, strlen(BOM));
    buf_consume(value, strspn(buf_text(value), " \t\r\n"));
    while (value->length > 0 && isspace((unsigned char)value->data[value->length - 1]))
        buf_truncate(value, value->length - 1);
}

bool secret_source_read(const char *name, const json_t *binding, const struct rules *rules,
                        const atomic_bool *cancelled, struct buf *value, struct error *err)
{
    if (!read_source(binding, rules, cancelled, value, err))
        return error_set(err, err->code, "nothing ran, since the secret %s has no value: %s", name,
                         err->text);
    if (value->failed)
        return error_no_memory(err);
    trim(value);
    const char *fault = bindings_value_fault(buf_text(value), value->length);
    return !fault || FAIL(err,
                          "nothing ran, since the value of the secret %s %s; its source must "
                          "give the token alone",
                          name, fault);
}
