/* find: starting points, then an expression that only tests and prints. */
#include "src/classify/programs.h"

#include "src/classify/paths.h"

#include <string.h>

static const char bare[] = "( ) ! -not -a -and -o -or -print -print0 -ls -prune -quit -empty "
                           "-true -false -depth -xdev -mount -readable -writable -executable";
static const char with_text[] = "-name -iname -path -ipath -wholename -iwholename -regex -iregex "
                                "-regextype -lname -type -xtype -maxdepth -mindepth -size -perm "
                                "-mtime -mmin -atime -amin -ctime -cmin -newermt -user -group "
                                "-links -inum -printf";
static const char with_file[] = "-newer -anewer -cnewer -samefile";

static bool starts_expression(const char *text)
{
    return text[0] == '-' || judge_listed("( !", text);
}

static bool check_expression(struct judge *judge, struct words words, size_t next)
{
    while (next < words.count) {
        const char *primary = words.items[next++].text;
        if (judge_listed(bare, primary))
            continue;
        const bool file = judge_listed(with_file, primary);
        if (!file && !judge_listed(with_text, primary))
            return judge_refuse_argument(judge, "find", primary);
        if (next == words.count)
            return judge_refuse(judge, primary, "lacks its value");
        const struct word *value = &words.items[next++];
        if (value->glob)
            return judge_refuse(judge, value->text, "could expand to other arguments; quote it");
        if (file && !paths_check(judge, value, REACH_FILE))
            return false;
    }
    return true;
}

bool find_judge(struct judge *judge, struct words words)
{
    size_t next = 1;
    for (; next < words.count && !starts_expression(words.items[next].text); next++) {
        const struct word *start = &words.items[next];
        if (start->glob && strchr("*?[", start->text[0]))
            return judge_refuse(judge, start->text, "could expand to an option; start it with ./");
        if (!paths_check(judge, start, REACH_FILE))
            return false;
    }
    return check_expression(judge, words, next);
}
