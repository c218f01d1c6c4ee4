/* Parses a script's lists, pipelines and subshells, and checks each simple command. */
#include "src/classify/script.h"

#include "src/classify/lexer.h"
#include "src/classify/paths.h"
#include "src/classify/programs.h"
#include "src/classify/variables.h"

#include <string.h>

struct parser {
    struct judge *judge;
    struct lexer lexer;
    struct token token; /* the next one to be used */
};

/* Where the shell may be after a command, by how the command ended. */
struct outcome {
    place_set success, failure;
};

static bool parse_list(struct parser *parser, enum token_kind end);

static bool advance(struct parser *parser)
{
    return lexer_next(&parser->lexer, &parser->token);
}

static bool skip_newlines(struct parser *parser)
{
    while (parser->token.kind == TOKEN_NEWLINE) {
        if (!advance(parser))
            return false;
    }
    return true;
}

static bool refuse_token(struct parser *parser)
{
    if (parser->token.kind == TOKEN_END)
        return judge_refuse(parser->judge, NULL, "the command is incomplete");
    return judge_refuse(parser->judge, parser->token.word.text, "is not understood here");
}

static bool refuse_length(struct judge *judge)
{
    return judge_refuse(judge, NULL, "the command is too long to analyse");
}

static bool descend(struct judge *judge)
{
    return ++judge->depth <= JUDGE_DEPTH_MAX ||
           judge_refuse(judge, NULL, "the command is nested too deeply to analyse");
}

static bool is_redirection(enum token_kind kind)
{
    return kind == TOKEN_READ || kind == TOKEN_HERE_STRING || kind == TOKEN_WRITE ||
           kind == TOKEN_DUPLICATE;
}

static bool parse_redirection(struct parser *parser)
{
    const enum token_kind kind = parser->token.kind;
    if (!advance(parser))
        return false;
    if (parser->token.kind != TOKEN_WORD)
        return refuse_token(parser);
    const struct word *target = &parser->token.word;
    if (kind == TOKEN_READ && !paths_check(parser->judge, target, REACH_FILE))
        return false;
    if (kind == TOKEN_WRITE && !judge_listed("/dev/null /dev/stdout /dev/stderr", target->text))
        return judge_refuse(parser->judge, target->text, "is written by a redirection");
    if (kind == TOKEN_DUPLICATE && !judge_listed("1 2", target->text))
        return judge_refuse(parser->judge, target->text, "is not a standard output stream");
    return advance(parser);
}

static bool judge_cd(struct judge *judge, struct words words, struct outcome *outcome)
{
    const size_t last = words.count > 1 && strcmp(words.items[1].text, "--") == 0 ? 2 : 1;
    if (words.count != last + 1 || words.items[last].glob || words.items[last].text[0] == '-')
        return judge_refuse(judge, "cd", "is followed only to one literal directory");
    return paths_enter(judge, words.items[last].text, &outcome->success);
}

static bool judge_simple(struct judge *judge, struct words words, struct outcome *outcome)
{
    for (; words.count > 0 && words.items[0].assignment; words.items++, words.count--) {
        if (!variables_check_assignment(judge, words.items[0].text))
            return false;
    }
    if (words.count == 0)
        return judge_refuse(judge, NULL, "an assignment or redirection has no command");
    if (strcmp(words.items[0].text, "cd") == 0)
        return judge_cd(judge, words, outcome);
    return programs_judge(judge, words);
}

static bool parse_simple(struct parser *parser, struct outcome *outcome)
{
    struct word items[JUDGE_WORDS_MAX];
    size_t count = 0;
    if (parser->token.kind != TOKEN_WORD && !is_redirection(parser->token.kind))
        return refuse_token(parser);
    for (;;) {
        if (is_redirection(parser->token.kind)) {
            if (!parse_redirection(parser))
                return false;
            continue;
        }
        if (parser->token.kind != TOKEN_WORD)
            return judge_simple(parser->judge, (struct words){items, count}, outcome);
        if (count == COUNT_OF(items))
            return refuse_length(parser->judge);
        items[count++] = parser->token.word;
        if (!advance(parser))
            return false;
    }
}

static bool parse_subshell(struct parser *parser)
{
    struct judge *judge = parser->judge;
    if (!descend(judge) || !advance(parser))
        return false;
    if (parser->token.kind == TOKEN_OPEN)
        return judge_refuse(judge, "((", "may start arithmetic, which can run commands");
    if (parser->token.kind == TOKEN_CLOSE)
        return refuse_token(parser);
    if (!parse_list(parser, TOKEN_CLOSE) || !advance(parser))
        return false;
    judge->depth--;
    while (is_redirection(parser->token.kind)) {
        if (!parse_redirection(parser))
            return false;
    }
    return true;
}

static bool parse_pipeline(struct parser *parser, place_set from, struct outcome *outcome)
{
    for (bool piped = false;; piped = true) {
        parser->judge->here = from;
        *outcome = (struct outcome){from, from};
        const bool subshell = parser->token.kind == TOKEN_OPEN;
        if (!(subshell ? parse_subshell(parser) : parse_simple(parser, outcome)))
            return false;
        if (parser->token.kind != TOKEN_PIPE) {
            /* Some shells run a pipeline's last command in a subshell, so its `cd` may have no
             * effect. */
            outcome->success |= piped ? from : 0;
            outcome->failure |= piped ? outcome->success : 0;
            return true;
        }
        if (!advance(parser) || !skip_newlines(parser))
            return false;
    }
}

/* Pipelines joined by && and ||. Updates `places` to where they may leave the shell. */
static bool parse_chain(struct parser *parser, place_set *places)
{
    struct outcome chain;
    if (!parse_pipeline(parser, *places, &chain))
        return false;
    while (parser->token.kind == TOKEN_AND || parser->token.kind == TOKEN_OR) {
        const bool on_success = parser->token.kind == TOKEN_AND;
        struct outcome next;
        if (!advance(parser) || !skip_newlines(parser) ||
            !parse_pipeline(parser, on_success ? chain.success : chain.failure, &next))
            return false;
        chain.success = next.success | (on_success ? 0 : chain.success);
        chain.failure = next.failure | (on_success ? chain.failure : 0);
    }
    *places = chain.success | chain.failure;
    return true;
}

/* Parses a whole shell or subshell, up to `end`. Its `cd`s have no effect after that. */
static bool parse_list(struct parser *parser, enum token_kind end)
{
    const place_set from = parser->judge->here;
    place_set places = from;
    while (skip_newlines(parser)) {
        if (parser->token.kind == end) {
            parser->judge->here = from;
            return true;
        }
        if (!parse_chain(parser, &places))
            return false;
        const enum token_kind kind = parser->token.kind;
        if (kind != end && kind != TOKEN_NEWLINE && kind != TOKEN_SEMICOLON)
            return refuse_token(parser);
        if (kind == TOKEN_SEMICOLON && !advance(parser))
            return false;
    }
    return false;
}

bool script_judge(struct judge *judge, const char *script, bool posix)
{
    const size_t length = strnlen(script, JUDGE_TEXT_MAX + 1);
    if (length > JUDGE_TEXT_MAX)
        return refuse_length(judge);
    AUTO_FREE char *storage = malloc(length + 1);
    if (!storage)
        return judge_refuse(judge, NULL, "out of memory");
    struct parser parser = {.judge = judge, .lexer = {judge, script, storage, posix}};
    if (!descend(judge) || !advance(&parser) || !parse_list(&parser, TOKEN_END))
        return false;
    judge->depth--;
    return true;
}

bool script_judge_argv(struct judge *judge, const struct strv *argv)
{
    struct word items[JUDGE_WORDS_MAX];
    if (!argv || argv->count == 0)
        return judge_refuse(judge, NULL, "there is no command");
    size_t length = 0;
    for (size_t i = 0; i < argv->count; i++) {
        length += strnlen(argv->items[i], JUDGE_TEXT_MAX + 1);
        if (i == COUNT_OF(items) || length > JUDGE_TEXT_MAX)
            return refuse_length(judge);
        items[i] = (struct word){.text = argv->items[i]};
    }
    return programs_judge(judge, (struct words){items, argv->count});
}
