/* Checks the arguments of shell builtins such as echo, printf and test, and of `bash -c`. */
#include "src/classify/programs.h"

#include "src/base/path.h"
#include "src/classify/paths.h"
#include "src/classify/script.h"

#include <string.h>

static bool refuse_globs(struct judge *judge, struct words words)
{
    for (size_t i = 1; i < words.count; i++) {
        if (words.items[i].glob)
            return judge_refuse(judge, words.items[i].text,
                                "could expand to other arguments; quote it");
    }
    return true;
}

/* Whether `text` is "-" and then only some of `letters`. */
static bool is_cluster(const char *text, const char *letters)
{
    return text[0] == '-' && text[1] != '\0' && text[1 + strspn(text + 1, letters)] == '\0';
}

bool builtins_judge_command(struct judge *judge, struct words words)
{
    if (words.count < 2 || !is_cluster(words.items[1].text, "vV"))
        return judge_refuse(judge, "command", "runs another command unless given -v");
    return refuse_globs(judge, words);
}

/* The arguments are only text, but a glob among them lists a directory. */
bool builtins_judge_echo(struct judge *judge, struct words words)
{
    for (size_t i = 1; i < words.count; i++) {
        if (words.items[i].glob && !paths_check(judge, &words.items[i], REACH_FILE))
            return false;
    }
    return true;
}

/* Both -v and %n assign to a variable, such as PATH. */
bool builtins_judge_printf(struct judge *judge, struct words words)
{
    const size_t index = words.count > 1 && strcmp(words.items[1].text, "--") == 0 ? 2 : 1;
    if (index >= words.count)
        return judge_refuse(judge, "printf", "lacks its format");
    const struct word *format = &words.items[index];
    if (format->glob || (index == 1 && format->text[0] == '-'))
        return judge_refuse_argument(judge, "printf", format->text);
    for (const char *at = format->text; (at = strchr(at, '%')); at++) {
        /* Some printfs take \% as one unit, which would shift what follows. */
        const bool escaped = at > format->text && at[-1] == '\\';
        at += 1 + strspn(at + 1, "-+ #'0123456789.*");
        if (escaped || *at == '\0' || !strchr("%bcdeEfgGioqsuxX", *at))
            return judge_refuse_argument(judge, "printf", format->text);
    }
    return builtins_judge_echo(judge, words);
}

/* Only settings that stop a script sooner or trace it. Alone, `set` prints every variable. */
bool builtins_judge_set(struct judge *judge, struct words words)
{
    if (words.count == 1)
        return judge_refuse(judge, "set", "prints the environment");
    for (size_t i = 1; i < words.count; i++) {
        const char *text = words.items[i].text;
        if (is_cluster(text, "eux"))
            continue;
        if (text[0] != '-' || strcmp(text + 1 + strspn(text + 1, "eux"), "o") != 0 ||
            ++i == words.count)
            return judge_refuse_argument(judge, "set", text);
        if (!judge_listed("errexit nounset pipefail xtrace", words.items[i].text))
            return judge_refuse_argument(judge, "set", words.items[i].text);
    }
    return true;
}

bool builtins_judge_shell(struct judge *judge, struct words words)
{
    const char *name = path_name(words.items[0].text);
    bool has_script = false;
    size_t next = 1;
    for (; next < words.count && words.items[next].text[0] == '-'; next++) {
        const char *text = words.items[next].text;
        if (strcmp(text, "--login") == 0 || (is_cluster(text, "ceuxl") && strchr(text, 'l')))
            return judge_refuse(judge, text, "starts a login shell, which runs profile scripts");
        if (is_cluster(text, "ceux"))
            has_script |= strchr(text, 'c') != NULL;
        else if (!judge_listed("--noprofile --norc", text))
            return judge_refuse_argument(judge, name, text);
    }
    if (!has_script || next + 1 != words.count)
        return judge_refuse(judge, name, "is analysed only with -c and a script as its last word");
    return refuse_globs(judge, words) &&
           script_judge(judge, words.items[next].text, strcmp(name, "sh") == 0);
}

/* One test, perhaps negated. -v is left out because it evaluates array subscripts. */
bool builtins_judge_test(struct judge *judge, struct words words)
{
    if (!refuse_globs(judge, words))
        return false;
    const struct word *args = words.items + 1;
    size_t count = words.count - 1;
    if (strcmp(path_name(words.items[0].text), "[") == 0 &&
        (count == 0 || strcmp(args[--count].text, "]") != 0))
        return judge_refuse(judge, "[", "is never closed");
    if (count > 0 && strcmp(args[0].text, "!") == 0) {
        args++;
        count--;
    }
    if (count <= 1 || (count == 2 && judge_listed("-n -z", args[0].text)) ||
        (count == 3 && judge_listed("= == != -eq -ne -lt -le -gt -ge", args[1].text)))
        return true;
    if (count == 2 && judge_listed("-d -e -f -h -L -p -r -s -S -w -x", args[0].text))
        return paths_check(judge, &args[1], REACH_FILE);
    if (count == 3 && judge_listed("-nt -ot -ef", args[1].text))
        return paths_check(judge, &args[0], REACH_FILE) && paths_check(judge, &args[2], REACH_FILE);
    return judge_refuse_argument(judge, "test", args[count == 2 ? 0 : 1].text);
}
