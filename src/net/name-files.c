/* Rewrites resolv.conf, nsswitch.conf and hosts for a sandbox. */
#include "src/net/name-files.h"

#include "src/net/access.h"

#define BLANKS " \t\r"

/* Removes and returns the line's next word, which is empty at its end or at a comment. */
static struct span next_word(struct span *line)
{
    line->length = span_until(*line, "#");
    *line = span_from(*line, span_while(*line, BLANKS));
    return span_cut(line, BLANKS);
}

static void add_line(struct buf *out, struct span line)
{
    buf_append(out, line.data, line.length);
    buf_putc(out, '\n');
}

bool name_files_resolver(struct span text, const struct network *network, struct buf *out)
{
    (void)network;
    buf_puts(out, "nameserver 127.0.0.1\n");
    /* That is the default too. */
    return text.length > 0;
}

bool name_files_switch(struct span text, const struct network *network, struct buf *out)
{
    (void)network;
    bool changed = false;
    while (text.length > 0) {
        const struct span line = span_cut(&text, "\n");
        struct span rest = line;
        if (!span_is(span_trim(span_cut(&rest, ":")), "hosts")) {
            add_line(out, line);
            continue;
        }
        bool dns = false;
        bool own_name = false;
        for (struct span word; (word = next_word(&rest)).length > 0;) {
            dns |= span_is(word, "dns");
            own_name |= span_is(word, "myhostname");
            changed |= !span_is(word, "dns") && !span_is(word, "files");
        }
        changed |= !dns;
        buf_printf(out, "hosts: files %sdns\n", own_name ? "myhostname " : "");
    }
    return changed;
}

static bool is_granted(const struct network *network, struct span word)
{
    struct endpoint name;
    return !endpoint_parse_host(word, &name) && !name.literal && !endpoint_is_localhost(&name) &&
           access_check_name(network, &name) == ACCESS_ALLOWED;
}

bool name_files_hosts(struct span text, const struct network *network, struct buf *out)
{
    bool changed = false;
    while (text.length > 0) {
        struct span line = span_cut(&text, "\n");
        const struct span address = next_word(&line);
        bool begun = false;
        for (struct span word; (word = next_word(&line)).length > 0;) {
            if (is_granted(network, word)) {
                changed = true;
                continue;
            }
            if (!begun)
                buf_append(out, address.data, address.length);
            begun = true;
            buf_putc(out, ' ');
            buf_append(out, word.data, word.length);
        }
        if (begun)
            buf_putc(out, '\n');
    }
    return changed;
}
