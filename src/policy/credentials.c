#include "src/policy/credentials.h"

#include "src/base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TOKEN_LENGTH_MIN 16 /* after its prefix */

static const char *const secret_parts[] = {"passw",      "passphrase", "secret",      "token",
                                           "credential", "apikey",     "username",    "authoriz",
                                           "webhook",    "signature",  "private_key", NULL};
static const char *const secret_endings[] = {"key", "pass",  "pwd",  "auth", "authident",
                                             "otp", "user",  ".pat", "_pat", "-pat",
                                             "sig", "login", NULL};
static const char *const token_prefixes[] = {"ghp_",        "gho_",      "ghu_", "ghs_",
                                             "github_pat_", "glpat-",    "npm_", "pypi-",
                                             "AKCp",        "rubygems_", NULL};

static bool is_secret(const char *name, size_t length)
{
    /* npm's lists are named "NAME[]". */
    if (length >= 2 && memcmp(name + length - 2, "[]", 2) == 0)
        length -= 2;
    for (const char *const *part = secret_parts; *part; part++)
        for (size_t at = 0; at + strlen(*part) <= length; at++)
            if (strncasecmp(name + at, *part, strlen(*part)) == 0)
                return true;
    for (const char *const *ending = secret_endings; *ending; ending++)
        if (length >= strlen(*ending) &&
            strncasecmp(name + length - strlen(*ending), *ending, strlen(*ending)) == 0)
            return true;
    return false;
}

bool credentials_name_is_secret(const char *name)
{
    return is_secret(name, strlen(name));
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-' || byte == '.';
}

/* Whether what follows `name`, from `rest` on, gives it a value: "NAME=", CMake's "NAME:TYPE=" or
 * "--NAME VALUE". */
static bool takes_value(const char *name, const char *rest)
{
    if (*rest == ':')
        return rest[1 + strspn(rest + 1, UPPER)] == '=';
    if (*rest && strchr(SPACE, *rest) && text_starts_with(name, "--"))
        return !strchr("-", rest[strspn(rest, SPACE)]);
    return *rest == '=';
}

/* Whether the text gives a value to a secret name. */
static bool assigns_secret(const char *text, size_t length)
{
    for (size_t start = 0, at = 0; at < length; at++) {
        if (is_name_byte(text[at]))
            continue;
        if (takes_value(text + start, text + at) && is_secret(text + start, at - start))
            return true;
        start = at + 1;
    }
    return false;
}

static bool starts_token(const char *text)
{
    for (const char *const *prefix = token_prefixes; *prefix; prefix++) {
        if (!text_starts_with(text, *prefix))
            continue;
        const char *rest = text + strlen(*prefix);
        size_t length = 0;
        while (length < TOKEN_LENGTH_MIN && isalnum((unsigned char)rest[length]))
            length++;
        if (length == TOKEN_LENGTH_MIN)
            return true;
    }
    return false;
}

static bool holds_credential(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((at == text || !isalnum((unsigned char)at[-1])) && starts_token(at))
            return true;
    return assigns_secret(text, strlen(text)) || strstr(text, "PRIVATE KEY") ||
           strcasestr(text, "authorization:") || strcasestr(text, "bearer ");
}

static const char *after_last(const char *start, const char *end, char byte)
{
    while (end > start && end[-1] != byte)
        end--;
    return end;
}

/* Where the host starts, in a URL that goes on from its "//" at `start` to `end`. People leave "/"
 * and "@" unescaped in passwords, so a colon that starts no port means that the login runs to the
 * last "@". */
static const char *skip_login(const char *start, const char *end)
{
    const char *slash = memchr(start, '/', (size_t)(end - start));
    const char *path = slash ? slash : end;
    const char *host = after_last(start, path, '@');
    const char *port = after_last(host, path, ':');
    const bool has_port = port < path && port + strspn(port, "0123456789") >= path;
    const bool plain = port == host || has_port || *host == '[';
    return plain ? host : after_last(host, end, '@');
}

static bool is_scheme_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '+';
}

/* A URL ends at white space, or at the separator before the next one of a list. */
static const char *url_end(const char *start)
{
    const char *end = start;
    for (; *end && !strchr(SPACE, *end); end++) {
        const char *scheme = end + 1;
        if (*end != ',' && *end != '|' && *end != ';')
            continue;
        while (is_scheme_byte(*scheme))
            scheme++;
        if (text_starts_with(scheme, "://"))
            break;
    }
    return end;
}

/* The length of the "t/TOKEN" at `at`, or 0. conda takes one at any depth of a channel's path. */
static size_t conda_token_length(const char *at)
{
    if (!text_starts_with(at, "t/"))
        return 0;
    size_t length = 0;
    while (isalnum((unsigned char)at[2 + length]) || at[2 + length] == '-' || at[2 + length] == '_')
        length++;
    return length >= TOKEN_LENGTH_MIN ? 2 + length : 0;
}

/* Appends a URL from its host on. */
static void append_location(const char *host, const char *end, struct buf *out)
{
    const char *query = memchr(host, '?', (size_t)(end - host));
    if (query && assigns_secret(query, (size_t)(end - query)))
        end = query;
    for (const char *at = host; at < end; at++) {
        const size_t token = *at == '/' ? conda_token_length(at + 1) : 0;
        if (token == 0)
            buf_putc(out, *at);
        at += token;
    }
}

static bool ends_in_web_scheme(const char *text, const char *end)
{
    return (end - text >= 4 && strncasecmp(end - 4, "http", 4) == 0) ||
           (end - text >= 5 && strncasecmp(end - 5, "https", 5) == 0);
}

/* Tools read URLs loosely: with any number of slashes or backslashes, with spaces in the password,
 * or with no scheme. So any "@" between a colon and the next slash counts. */
bool credentials_login_remains(const char *text)
{
    const bool is_file = *text && strchr("/~.", *text);
    bool in_authority = false;
    bool after_colon = false;
    for (const char *at = text; *at; at++) {
        if ((*at == '@' && (in_authority || after_colon)) ||
            (!is_file && (at == text || at[-1] == '/') && conda_token_length(at) > 0))
            return true;
        if (*at == ':' && ends_in_web_scheme(text, at)) {
            in_authority = true;
            at += strspn(at + 1, "/\\");
        } else if (*at == ':' && text_starts_with(at, "://")) {
            in_authority = true;
            at += 2;
        } else if (*at == ':') {
            /* Neither a list of files nor npm's alias "npm:NAME@VERSION" is a login. */
            after_colon =
                !(is_file && text[1] != '/') && !(at - text == 3 && text_starts_with(text, "npm"));
        } else if (*at == '/' || *at == '\n') {
            in_authority = after_colon = false;
        } else if (strchr(SPACE, *at)) {
            after_colon = false;
        }
    }
    return false;
}

bool credentials_scrub(const char *value, bool bare, struct buf *out)
{
    const size_t first = out->length;
    if (bare && !strstr(value, "://"))
        value = after_last(value, value + strlen(value), '@');
    for (const char *mark; (mark = strstr(value, "://"));) {
        const char *start = mark + strlen("://");
        const char *end = url_end(start);
        buf_append(out, value, (size_t)(start - value));
        append_location(skip_login(start, end), end, out);
        value = end;
    }
    buf_puts(out, value);
    return !out->failed && !holds_credential(buf_text(out) + first);
}

bool credentials_are_absent(const char *value)
{
    AUTO_BUF struct buf scrubbed = {0};
    return credentials_scrub(value, false, &scrubbed) && strcmp(buf_text(&scrubbed), value) == 0 &&
           !credentials_login_remains(value);
}
