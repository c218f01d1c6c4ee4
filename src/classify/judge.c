/* Writes the reason for an unsafe verdict. */
#include "src/classify/judge.h"

#include "src/base/text.h"

#include <stdio.h>
#include <string.h>

#define SUBJECT_MAX 60

/* Appends the start of `text`, escaped, ending on a whole character. */
static void append_subject(struct buf *out, const char *text)
{
    char head[SUBJECT_MAX + 8] = "";
    memcpy(head, text, strnlen(text, sizeof(head) - 1));
    text_escape(out, head);
    if (out->length <= SUBJECT_MAX)
        return;
    size_t length = SUBJECT_MAX;
    while (((unsigned char)out->data[length] & 0xc0) == 0x80)
        length--;
    buf_truncate(out, length);
    buf_puts(out, "...");
}

bool judge_refuse(struct judge *judge, const char *subject, const char *why)
{
    struct verdict *verdict = judge->verdict;
    if (!subject) {
        snprintf(verdict->reason, sizeof(verdict->reason), "%s", why);
        return false;
    }
    AUTO_BUF struct buf shown = {0};
    append_subject(&shown, subject);
    snprintf(verdict->reason, sizeof(verdict->reason), "`%s` %s",
             shown.failed ? "..." : buf_text(&shown), why);
    return false;
}

bool judge_refuse_argument(struct judge *judge, const char *program, const char *word)
{
    char why[80];
    snprintf(why, sizeof(why), "is not a known read-only argument of %s", program);
    return judge_refuse(judge, word, why);
}

bool judge_listed(const char *names, const char *name)
{
    const size_t length = strlen(name);
    if (length == 0 || strchr(name, ' '))
        return false;
    for (const char *at = names; (at = strstr(at, name)); at++) {
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    }
    return false;
}
