/* git's read-only subcommands. options.h explains the notation. */
#include "src/classify/programs.h"

#include "src/base/text.h"
#include "src/classify/options.h"
#include "src/classify/paths.h"

#include <string.h>

/* What git's revision walker and diff machinery accept, wherever they are used. */
static const char history[] =
    "-# -abcEFgimpPrRstuwWz -UMCB? -n= -SG~ --oneline --stat? --numstat --shortstat --name-only "
    "--name-status --graph --all --decorate? --no-decorate --format? --pretty? --cached --staged "
    "--max-count= --skip= --since= --until= --after= --before= --author~ --committer~ --grep~ "
    "--date= --relative-date --abbrev? --abbrev-commit --no-abbrev --reverse --follow --merges "
    "--no-merges --first-parent --branches? --tags? --remotes? --not --left-right --cherry-pick "
    "--ancestry-path --topo-order --date-order --parents --full-history --no-walk? --all-match "
    "--simplify-by-decoration --invert-grep --regexp-ignore-case --patch --no-patch --raw "
    "--summary --compact-summary --dirstat? --unified? --function-context --color? --no-color "
    "--color-words? --color-moved? --word-diff? --diff-filter= --find-renames? --find-copies? "
    "--no-renames --relative? --no-prefix --full-index --binary --text --minimal --patience "
    "--histogram --ignore-all-space --ignore-space-change --ignore-space-at-eol "
    "--ignore-blank-lines --ignore-submodules? --no-ext-diff --no-textconv --check --exit-code "
    "--quiet";

/* Each "!" option puts `branch` and `tag` in their listing mode. */
static const char listing[] = "--list! --contains?! --no-contains?! --merged?! --no-merged?! "
                              "--points-at=! --sort~ --format~ --color? --no-color";

/* Allows only a few sections of `git config`. The others may hold credentials, from the user's own
 * file outside the workspace. */
static bool check_config_key(struct judge *judge, const char *key)
{
    static const char *const sections[] = {"user.", "core.", "branch.", "remote.", "init."};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (text_starts_with(key, sections[i]))
            return true;
    }
    return judge_refuse_argument(judge, "git config", key);
}

#define GIT(words, kind, ...)                                                                      \
    {                                                                                              \
        "git " words, OPERANDS_##kind, __VA_ARGS__, .traits = TRAIT_GIT                            \
    }

/* A two-word name comes before the one-word name that it starts with. */
static const struct syntax subcommands[] = {
    GIT("status", FILES,
        "-bsvz -u? --short --branch --long --verbose --porcelain? --untracked-files? --ignored? "
        "--ignore-submodules? --show-stash --no-renames --ahead-behind --no-ahead-behind"),
    GIT("diff", FILES, "--no-index --merge-base", history),
    GIT("log", FILES, history),
    GIT("show", FILES, history),
    GIT("blame", FILES,
        "-bcefhlnpstw -MC? -L~ --porcelain --line-porcelain --show-email --date= --abbrev?"),
    GIT("branch", FILTERS, "-arv --all --remotes --verbose --show-current", listing),
    GIT("cat-file", FILES, "-epst"),
    GIT("check-ignore", FILES, "-nqv --verbose --quiet --non-matching --no-index"),
    GIT("config", TEXT, "--get --get-all --local", .operands_max = 1,
        .check_text = check_config_key),
    GIT("count-objects", NONE, "-vH"),
    GIT("describe", TEXT,
        "--all --always --tags --long --contains --exact-match --abbrev? --match~"),
    GIT("diff-tree", FILES, "--no-commit-id --root", history),
    GIT("for-each-ref", TEXT, "--count=", listing),
    GIT("grep", PATTERN,
        "-# -acEFGhHiIlLnoPqvwWpz -ABCm= -e~! --cached --untracked --count --line-number "
        "--ignore-case --word-regexp --invert-match --fixed-strings --extended-regexp --name-only "
        "--files-with-matches --heading --break --full-name --color? --no-color --max-depth="),
    GIT("ls-files", FILES,
        "-cdikmostuvz -x~ --cached --deleted --modified --others --ignored --stage --unmerged "
        "--directory --exclude~ --exclude-standard --error-unmatch --full-name --eol"),
    GIT("ls-tree", FILES, "-dlrtz --long --name-only --full-name --full-tree --abbrev?"),
    GIT("merge-base", TEXT, "-a --all --is-ancestor --fork-point --octopus"),
    GIT("name-rev", TEXT, "--name-only --tags --always"),
    GIT("reflog show", FILES, history),
    GIT("reflog", NONE, history),
    GIT("remote get-url", TEXT, "--all --push", .operands_max = 1),
    GIT("remote", NONE, "-v --verbose"),
    GIT("rev-list", FILES, "--count --max-parents?", history),
    GIT("rev-parse", FILES,
        "-q --abbrev-ref? --short? --verify --quiet --symbolic-full-name --show-toplevel "
        "--show-prefix --show-cdup --git-dir --git-common-dir --absolute-git-dir "
        "--is-inside-work-tree --is-bare-repository --is-shallow-repository"),
    GIT("shortlog", FILES,
        "-# -ens --summary --numbered --email --all --no-merges --since= --until= --author~"),
    GIT("show-ref", TEXT, "-dq --head --heads --tags --verify --quiet --hash?"),
    GIT("stash list", NONE, history),
    GIT("stash show", TEXT, history, .operands_max = 1),
    GIT("symbolic-ref", TEXT, "-q --quiet --short", .operands_max = 1),
    GIT("tag", FILTERS, "-l! -n?", listing),
    GIT("version", NONE, ""),
    GIT("worktree list", NONE, "-v --porcelain"),
};

/* Finds the subcommand that `words` starts with, and leaves `words` at its last word. */
static const struct syntax *find_subcommand(struct words *words)
{
    const char *first = words->items[0].text;
    const size_t length = strlen(first);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        const char *name = subcommands[i].name + strlen("git ");
        if (strcspn(name, " ") != length || strncmp(name, first, length) != 0)
            continue;
        if (name[length] == '\0')
            return &subcommands[i];
        if (words->count > 1 && strcmp(name + length + 1, words->items[1].text) == 0) {
            *words = (struct words){words->items + 1, words->count - 1};
            return &subcommands[i];
        }
    }
    return NULL;
}

/* The placeholders %G? and %(signature), and sorting by the latter, run gpg. */
static bool checks_signatures(const char *previous, const char *text)
{
    for (const char *at = text; (at = strchr(at, '%')); at++) {
        if (at[1 + strspn(at + 1, "+- ")] == 'G')
            return true;
    }
    const bool sort_key = strcmp(previous, "--sort") == 0 || text_starts_with(text, "--sort=");
    return strstr(text, "signature") && (sort_key || strstr(text, "%("));
}

static bool judge_subcommand(struct judge *judge, struct words words)
{
    const struct syntax *syntax = find_subcommand(&words);
    if (!syntax)
        return judge_refuse_argument(judge, "git", words.items[0].text);
    for (size_t i = 1; i < words.count; i++) {
        if (checks_signatures(words.items[i - 1].text, words.items[i].text))
            return judge_refuse(judge, words.items[i].text, "makes git run gpg");
    }
    if (!options_judge(judge, syntax, words))
        return false;
    /* The sandbox protects the configuration of the starting directory's repository. One that `cd`
     * leads to may have been made by an earlier command. */
    return !(judge->here & ~judge->origin) ||
           judge_refuse(judge, "git",
                        "in another directory may obey another repository's settings");
}

bool git_judge(struct judge *judge, struct words words)
{
    const place_set from = judge->here;
    bool paged = judge->terminal;
    size_t next = 1;
    for (; next < words.count && words.items[next].text[0] == '-'; next++) {
        const char *text = words.items[next].text;
        paged &= !judge_listed("--no-pager -P", text);
        if (judge_listed("--no-pager -P --no-optional-locks --literal-pathspecs", text))
            continue;
        if (strcmp(text, "-C") != 0 || ++next == words.count || words.items[next].glob)
            return judge_refuse_argument(judge, "git", text);
        place_set places = 0;
        if (!paths_enter(judge, words.items[next].text, &places))
            return false;
        judge->here = places;
    }
    if (next == words.count)
        return judge_refuse(judge, "git", "lacks a subcommand");
    if (paged)
        return judge_refuse(judge, "git",
                            "may start a pager, which can run commands; add --no-pager");
    const bool safe =
        judge_subcommand(judge, (struct words){words.items + next, words.count - next});
    judge->here = from;
    return safe;
}
