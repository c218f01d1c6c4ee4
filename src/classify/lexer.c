/* Splits a shell script into words and operators, and rejects expansions that cannot be
 * predicted. */
#include "src/classify/lexer.h"

#include "src/base/text.h"

#include <string.h>

static const char substitution[] = "substitutes a command's output";

/* Longer spellings come before their prefixes. */
static const struct symbol {
    const char *text;
    enum token_kind kind;
    bool bash_only;
    const char *why_unsafe;
} symbols[] = {
    {"\n", .kind = TOKEN_NEWLINE},
    {";", .kind = TOKEN_SEMICOLON},
    {"&&", .kind = TOKEN_AND},
    {"&>>", .kind = TOKEN_WRITE, .bash_only = true},
    {"&>", .kind = TOKEN_WRITE, .bash_only = true},
    {"&", .why_unsafe = "runs a command in the background"},
    {"||", .kind = TOKEN_OR},
    {"|&", .kind = TOKEN_PIPE, .bash_only = true},
    {"|", .kind = TOKEN_PIPE},
    {"(", .kind = TOKEN_OPEN},
    {")", .kind = TOKEN_CLOSE},
    {"<<<", .kind = TOKEN_HERE_STRING, .bash_only = true},
    {"<<", .why_unsafe = "starts a here-document, which is not analysed"},
    {"<(", .why_unsafe = substitution},
    {"<>", .why_unsafe = "opens a file for writing"},
    {"<&", .why_unsafe = "reads from another descriptor"},
    {"<", .kind = TOKEN_READ},
    {">(", .why_unsafe = "feeds another command"},
    {">>", .kind = TOKEN_WRITE},
    {">|", .kind = TOKEN_WRITE},
    {">&", .kind = TOKEN_DUPLICATE},
    {">", .kind = TOKEN_WRITE},
};

/* What has been seen of the word being read. */
struct scan {
    char *start;
    bool quoted;     /* any part of it */
    bool bracket;    /* an unquoted [ */
    bool brace;      /* an unquoted { */
    bool brace_list; /* and then , or .. */
};

static bool ends_word(char c)
{
    return c == '\0' || strchr(" \t\n;&|()<>", c);
}

static bool is_name(const char *start, const char *end)
{
    for (const char *at = start; at < end; at++) {
        const bool letter = (*at >= 'A' && *at <= 'Z') || (*at >= 'a' && *at <= 'z') || *at == '_';
        if (!letter && (at == start || *at < '0' || *at > '9'))
            return false;
    }
    return start < end;
}

static void skip_blanks(struct lexer *lexer)
{
    for (;;) {
        if (*lexer->next == ' ' || *lexer->next == '\t')
            lexer->next++;
        else if (lexer->next[0] == '\\' && lexer->next[1] == '\n')
            lexer->next += 2;
        else if (*lexer->next == '#')
            lexer->next += strcspn(lexer->next, "\n");
        else
            return;
    }
}

static bool read_symbol(struct lexer *lexer, struct token *token)
{
    const struct symbol *symbol = symbols;
    while (symbol->text[0] != *lexer->next || !text_starts_with(lexer->next, symbol->text))
        symbol++;
    if (symbol->why_unsafe)
        return judge_refuse(lexer->judge, symbol->text, symbol->why_unsafe);
    if (symbol->bash_only && lexer->posix)
        return judge_refuse(lexer->judge, symbol->text, "means something else to sh");
    lexer->next += strlen(symbol->text);
    *token = (struct token){symbol->kind, {.text = symbol->text}};
    return true;
}

/* Reads what follows a `$`: nothing that expands, or `$?`, which is only ever a number. */
static bool read_dollar(struct lexer *lexer, bool in_quotes)
{
    const char c = *lexer->next;
    if (c == '?') {
        lexer->next++;
        *lexer->out++ = JUDGE_NUMBER;
        return true;
    }
    if (c == '\0' || strchr(" \t\n/|)", c) || (in_quotes && c == '"') ||
        (c == '\\' && lexer->next[1] != '\n')) {
        *lexer->out++ = '$';
        return true;
    }
    if (c == '(' && lexer->next[1] != '(')
        return judge_refuse(lexer->judge, "$(", substitution);
    char shown[40] = "$";
    memcpy(shown + 1, lexer->next, min_size(strcspn(lexer->next, " \t\n\"/;|&"), 38));
    return judge_refuse(lexer->judge, shown, "expands to text that is not known in advance");
}

static bool read_single_quoted(struct lexer *lexer)
{
    const char *end = strchr(lexer->next, '\'');
    if (!end)
        return judge_refuse(lexer->judge, "'", "is never closed");
    const size_t length = (size_t)(end - lexer->next);
    memcpy(lexer->out, lexer->next, length);
    lexer->out += length;
    lexer->next = end + 1;
    return true;
}

static bool read_double_quoted(struct lexer *lexer)
{
    for (;;) {
        const char c = *lexer->next++;
        if (c == '"')
            return true;
        if (c == '\0')
            return judge_refuse(lexer->judge, "\"", "is never closed");
        if (c == '`')
            return judge_refuse(lexer->judge, NULL, "a backquote substitutes a command's output");
        if (c == '$') {
            if (!read_dollar(lexer, true))
                return false;
        } else if (c == '\\' && *lexer->next == '\n') {
            lexer->next++;
        } else if (c == '\\' && *lexer->next && strchr("$`\"\\", *lexer->next)) {
            *lexer->out++ = *lexer->next++;
        } else {
            *lexer->out++ = c;
        }
    }
}

static bool read_escaped(struct lexer *lexer, struct scan *scan)
{
    const char c = *lexer->next++;
    if (c == '\0')
        return judge_refuse(lexer->judge, NULL, "the command ends in a backslash");
    if (c != '\n') {
        scan->quoted = true;
        *lexer->out++ = c;
    }
    return true;
}

static bool read_unquoted(struct lexer *lexer, char c, struct scan *scan, struct word *word)
{
    const bool first = lexer->out == scan->start;
    const int previous = first ? 0 : (unsigned char)lexer->out[-1];
    if (c == '~' && (first || previous == '=' || previous == ':'))
        return judge_refuse(lexer->judge, "~", "names a home directory, outside the workspace");
    if (c == '}' && scan->brace_list)
        return judge_refuse(lexer->judge, NULL, "brace expansion is not analysed");
    if (c == '=' && !scan->quoted && is_name(scan->start, lexer->out))
        word->assignment = true;
    word->glob |= c == '*' || c == '?' || (c == ']' && scan->bracket);
    scan->quoted |= c == '='; /* what follows is neither a name nor a descriptor */
    scan->bracket |= c == '[';
    scan->brace |= c == '{';
    scan->brace_list |= scan->brace && (c == ',' || (c == '.' && previous == '.'));
    *lexer->out++ = c;
    return true;
}

static bool read_part(struct lexer *lexer, struct scan *scan, struct word *word)
{
    const char c = *lexer->next++;
    switch (c) {
    case '\'':
        scan->quoted = true;
        return read_single_quoted(lexer);
    case '"':
        scan->quoted = true;
        return read_double_quoted(lexer);
    case '\\':
        return read_escaped(lexer, scan);
    case '$':
        scan->quoted = true;
        return read_dollar(lexer, false);
    case '`':
        return judge_refuse(lexer->judge, NULL, "a backquote substitutes a command's output");
    default:
        return read_unquoted(lexer, c, scan, word);
    }
}

/* A number or {NAME} that touches a redirection is its descriptor, not an argument. */
static bool read_descriptor(struct lexer *lexer, const struct scan *scan, struct token *token)
{
    const char *text = scan->start;
    if (text[0] != '{' && (scan->quoted || text[strspn(text, "0123456789")] != '\0'))
        return true;
    if (!judge_listed(*lexer->next == '<' ? "0" : "1 2", text))
        return judge_refuse(lexer->judge, text, "is not a standard stream for this redirection");
    return read_symbol(lexer, token);
}

static bool read_word(struct lexer *lexer, struct token *token)
{
    struct scan scan = {.start = lexer->out};
    *token = (struct token){TOKEN_WORD, {.text = lexer->out}};
    while (!ends_word(*lexer->next)) {
        if (!read_part(lexer, &scan, &token->word))
            return false;
    }
    *lexer->out++ = '\0';
    if (*lexer->next == '<' || *lexer->next == '>')
        return read_descriptor(lexer, &scan, token);
    return true;
}

bool lexer_next(struct lexer *lexer, struct token *token)
{
    skip_blanks(lexer);
    if (*lexer->next == '\0') {
        *token = (struct token){TOKEN_END, {.text = ""}};
        return true;
    }
    return ends_word(*lexer->next) ? read_symbol(lexer, token) : read_word(lexer, token);
}
