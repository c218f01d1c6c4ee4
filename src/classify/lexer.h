/* Splits a script into tokens as bash would, and refuses all syntax whose result depends on more
 * than the text and file names. */
#pragma once

#include "src/classify/judge.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NEWLINE,
    TOKEN_SEMICOLON,
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_PIPE,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_READ,        /* < */
    TOKEN_HERE_STRING, /* <<< */
    TOKEN_WRITE,       /* > >> &> &>> */
    TOKEN_DUPLICATE,   /* >& */
};

struct token {
    enum token_kind kind;
    struct word word; /* an operator's text is its spelling */
};

struct lexer {
    struct judge *judge;
    const char *next;
    char *out;  /* receives the words' text; needs as many bytes as the script, NUL included */
    bool posix; /* the shell may not be bash, so bash's own operators are refused */
};

bool lexer_next(struct lexer *lexer, struct token *token);
