/* The table of read-only programs, with the options that each may be given. */
#include "src/classify/programs.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/classify/options.h"
#include "src/classify/paths.h"

#include <string.h>

static const char grep_options[] =
    "-# -EFGPiyvwxcLloqsbHhnTZzaIU -rR+ -ABCm= -e~! -f<! --regexp~! --file<! --recursive+ "
    "--include* --exclude~ --exclude-dir~ --color? --colour? --extended-regexp --fixed-strings "
    "--basic-regexp --perl-regexp --ignore-case --invert-match --word-regexp --line-regexp --count "
    "--files-with-matches --files-without-match --only-matching --quiet --silent --no-messages "
    "--byte-offset --with-filename --no-filename --line-number --null --null-data --text "
    "--binary-files= --line-buffered --max-count= --after-context= --before-context= --context= "
    "--no-group-separator";

static const char rg_options[] =
    "-0FHINPSUabchilnopqsuvwx -ABCMdjmtTE= -g* -r~ -e~! -f<! --regexp~! --file<! --files! "
    "--type-list! --glob* --iglob* --type= --type-not= --replace~ --after-context= "
    "--before-context= --context= --max-count= --max-depth= --max-columns= --max-columns-preview "
    "--max-filesize= --color= --sort= --sortr= --threads= --encoding= --ignore-file< --hidden "
    "--no-ignore --no-ignore-vcs --no-config --no-messages --fixed-strings --ignore-case "
    "--smart-case --case-sensitive --word-regexp --line-regexp --invert-match --multiline "
    "--multiline-dotall --pcre2 --text --count --count-matches --files-with-matches "
    "--files-without-match --only-matching --quiet --line-number --no-line-number --column "
    "--heading --no-heading --with-filename --no-filename --json --vimgrep --pretty --null --stats "
    "--trim --passthru --byte-offset --crlf";

static const char slice_options[] = "-# -qv -nc= --lines= --bytes= --quiet --silent --verbose";
static const char sum_options[] = "-bt --binary --text --tag";

/* Without a "+", date's operand sets the clock. */
static bool check_date_format(struct judge *judge, const char *text)
{
    return text[0] == '+' || judge_refuse_argument(judge, "date", text);
}

/* Rejects the jq features that read anything but its input. */
static bool check_jq_filter(struct judge *judge, const char *filter)
{
    static const char *const names[] = {"import", "include", "modulemeta", "env", "ENV"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (const char *at = filter; (at = strstr(at, names[i])); at++) {
            const bool in_name = at > filter && at[-1] >= 'a' && at[-1] <= 'z';
            const bool field = at > filter && at[-1] == '.' && (at == filter + 1 || at[-2] != '.');
            if (!in_name && !field)
                return judge_refuse(judge, names[i], "lets jq read more than its input");
        }
    }
    return true;
}

/* Sorted by name, for bsearch. options.h explains the notation. */
static const struct syntax programs[] = {
    {":", .check_command = builtins_judge_echo},
    {"[", .check_command = builtins_judge_test},
    {"base64", OPERANDS_FILES, "-d -w= --decode --wrap=", .operands_max = 1},
    {"basename", OPERANDS_TEXT, "-az -s~ --multiple --suffix~", .traits = TRAIT_INERT},
    {"bash", .check_command = builtins_judge_shell},
    {"cat", OPERANDS_FILES,
     "-AbeEnstTuv --number --number-nonblank --show-all --show-ends --show-tabs --squeeze-blank",
     .traits = TRAIT_INERT},
    {"cksum", OPERANDS_FILES, .traits = TRAIT_INERT},
    {"cmp", OPERANDS_FILES, "-bls -in= --silent --quiet --verbose --bytes=", .operands_max = 2},
    {"column", OPERANDS_FILES, "-tx -c= -s~ --table", .traits = TRAIT_INERT},
    {"comm", OPERANDS_FILES, "-123", .operands_max = 2},
    {"command", .check_command = builtins_judge_command},
    {"cut", OPERANDS_FILES,
     "-nsz -bcf= -d~ --bytes= --characters= --fields= --delimiter~ --output-delimiter~ "
     "--complement --only-delimited",
     .traits = TRAIT_INERT},
    {"date", OPERANDS_TEXT, "-uR -I? -d= -r< --date= --utc --iso-8601? --rfc-3339=",
     .operands_max = 1, .check_text = check_date_format},
    {"df", OPERANDS_FILES, "-hHiklPT --human-readable", .traits = TRAIT_INERT},
    {"diff", OPERANDS_FILES,
     "-abBcdiNpqrstuwy -CUW= -xI~ --brief --recursive --new-file --unified? --context? --color? "
     "--side-by-side --suppress-common-lines --ignore-all-space --ignore-space-change "
     "--ignore-blank-lines --ignore-case --strip-trailing-cr --report-identical-files --text "
     "--exclude~ --label~ --width=",
     .traits = TRAIT_RECURSIVE, .operands_max = 2},
    {"dirname", OPERANDS_TEXT, "-z", .traits = TRAIT_INERT},
    {"du", OPERANDS_FILES,
     "-abchkmsx -d= --all --total --summarize --human-readable --apparent-size --max-depth= "
     "--exclude~",
     .traits = TRAIT_INERT},
    {"echo", .check_command = builtins_judge_echo},
    {"egrep", OPERANDS_PATTERN, grep_options, .traits = TRAIT_INERT},
    {"exit", OPERANDS_TEXT, .operands_max = 1},
    {"expand", OPERANDS_FILES, "-i -t= --tabs=", .traits = TRAIT_INERT},
    {"false", .check_command = builtins_judge_echo},
    {"fgrep", OPERANDS_PATTERN, grep_options, .traits = TRAIT_INERT},
    {"file", OPERANDS_FILES, .options = "-bhikL --brief --mime --mime-type --mime-encoding"},
    {"find", .check_command = find_judge},
    {"fold", OPERANDS_FILES, "-bs -w= --spaces --width=", .traits = TRAIT_INERT},
    {"git", .traits = TRAIT_CONFIGURED, .check_command = git_judge},
    {"grep", OPERANDS_PATTERN, grep_options, .traits = TRAIT_INERT},
    {"head", OPERANDS_FILES, slice_options, .traits = TRAIT_INERT},
    {"hexdump", OPERANDS_FILES, "-bcCdovx -ns=", .traits = TRAIT_INERT},
    {"hostname", OPERANDS_NONE, .options = "-s"},
    {"id", OPERANDS_NONE, .options = "-gGnru"},
    {"join", OPERANDS_FILES, "-i -12ajv= -t~", .operands_max = 2},
    {"jq", OPERANDS_PATTERN,
     "-acCejMnrRsS --arg& --argjson& --indent= --tab --compact-output --raw-output --raw-input "
     "--join-output --null-input --slurp --sort-keys --exit-status",
     .traits = TRAIT_CONFIGURED, .check_text = check_jq_filter},
    {"ls", OPERANDS_FILES,
     "-1AaBbCcdFfGgHhikLlmnopQqRrSstUuvXx --all --almost-all --classify --color? --directory "
     "--full-time --group-directories-first --human-readable --inode --recursive --reverse --size "
     "--sort= --time= --time-style= --ignore~ --hide~",
     .traits = TRAIT_INERT},
    {"md5sum", OPERANDS_FILES, sum_options, .traits = TRAIT_INERT},
    {"nl", OPERANDS_FILES, "-p -binvw= -s~ --body-numbering=", .traits = TRAIT_INERT},
    {"nproc", OPERANDS_NONE, .options = "--all"},
    {"od", OPERANDS_FILES, "-abcdovx -AjNt=", .traits = TRAIT_INERT},
    {"paste", OPERANDS_FILES, "-s -d~ --serial --delimiters~", .traits = TRAIT_INERT},
    {"printf", .check_command = builtins_judge_printf},
    {"pwd", OPERANDS_NONE, .options = "-LP"},
    {"readlink", OPERANDS_FILES, "-efmn --canonicalize", .traits = TRAIT_INERT},
    {"realpath", OPERANDS_FILES, "-emqs --relative-to<", .traits = TRAIT_INERT},
    {"rev", OPERANDS_FILES, .traits = TRAIT_INERT},
    {"rg", OPERANDS_PATTERN, rg_options, .traits = TRAIT_RECURSIVE},
    {"sed", OPERANDS_PATTERN, "-nErsuz -e~! --expression~! --quiet --silent --regexp-extended",
     .traits = TRAIT_ORDERED, .check_text = sed_judge_script},
    {"seq", OPERANDS_TEXT, "-w -fs~", .operands_max = 3},
    {"set", .check_command = builtins_judge_set},
    {"sh", .check_command = builtins_judge_shell},
    {"sha1sum", OPERANDS_FILES, sum_options, .traits = TRAIT_INERT},
    {"sha256sum", OPERANDS_FILES, sum_options, .traits = TRAIT_INERT},
    {"sha512sum", OPERANDS_FILES, sum_options, .traits = TRAIT_INERT},
    {"shasum", OPERANDS_FILES, "-a=", sum_options, .traits = TRAIT_INERT},
    {"sleep", OPERANDS_TEXT, .operands_max = 1},
    {"sort", OPERANDS_FILES,
     .options = "-bcCdfghiMnrRsuVz -k= -t~ --key= --field-separator~ --numeric-sort --reverse "
                "--human-numeric-sort --general-numeric-sort --version-sort --unique --stable "
                "--ignore-case --zero-terminated"},
    {"stat", OPERANDS_FILES, "-fLt -c~ --format~ --printf~ --dereference --terse",
     .traits = TRAIT_INERT},
    {"tac", OPERANDS_FILES, .traits = TRAIT_INERT},
    {"tail", OPERANDS_FILES, "-fF --follow?", slice_options, .traits = TRAIT_INERT},
    {"test", .check_command = builtins_judge_test},
    {"tr", OPERANDS_TEXT, "-cCdst --complement --delete --squeeze-repeats", .operands_max = 2},
    {"tree", OPERANDS_FILES,
     "-aCdDfFghinprstuJ -L= -IP~ --dirsfirst --gitignore --noreport --prune",
     .traits = TRAIT_DETACHED},
    {"true", .check_command = builtins_judge_echo},
    {"type", OPERANDS_TEXT, .options = "-apPt"},
    {"uname", OPERANDS_NONE, .options = "-amnoprsv --all --machine"},
    {"uniq", OPERANDS_FILES, "-cdDiu -fsw= --count --repeated --unique --ignore-case",
     .traits = TRAIT_ORDERED, .operands_max = 1},
    {"wc", OPERANDS_FILES, "-clLmw --bytes --chars --lines --words --max-line-length",
     .traits = TRAIT_INERT},
    {"which", OPERANDS_TEXT, .options = "-a"},
    {"whoami", .operands = OPERANDS_NONE},
    {"xxd", OPERANDS_FILES, "-abipu -cgls=", .traits = TRAIT_ORDERED | TRAIT_DETACHED,
     .operands_max = 1},
};

static int compare_name(const void *name, const void *program)
{
    return strcmp(name, ((const struct syntax *)program)->name);
}

static bool is_system_program(const struct judge *judge, const char *path)
{
    const size_t directory = (size_t)(path_name(path) - path);
    return ((directory == 5 && text_starts_with(path, "/bin/")) ||
            (directory == 9 && text_starts_with(path, "/usr/bin/"))) &&
           !paths_may_be_planted(judge, path);
}

bool programs_judge(struct judge *judge, struct words words)
{
    const char *path = words.items[0].text;
    const char *name = path_name(path);
    const struct syntax *program =
        bsearch(name, programs, COUNT_OF(programs), sizeof(programs[0]), compare_name);
    if (!program)
        return judge_refuse(judge, path, "is not a known read-only command");
    if (name != path && !is_system_program(judge, path))
        return judge_refuse(judge, path, "may not be the system's program of that name");
    if (words.count == 2 && judge_listed("--version --help", words.items[1].text))
        return true;
    return options_judge(judge, program, words);
}
