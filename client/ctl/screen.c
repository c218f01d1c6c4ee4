/* Tracks the terminal modes that a command's output switches, so that they can be restored. */
#include "client/ctl/screen.h"

enum { ESCAPE = 0x1b, NUMBER_MAX = 9999 };

/* The DEC private modes that are tracked. */
static const struct {
    unsigned number;
    char usual; /* the final byte that restores the mode: 'h' sets it, 'l' resets it */
    bool is_alternate_screen;
} modes[] = {
    {1, 'l', false},    /* application cursor keys */
    {7, 'h', false},    /* line wrapping */
    {25, 'h', false},   /* visible cursor */
    {47, 'l', true},    /* alternate screen */
    {1047, 'l', true},  /* alternate screen, cleared on leaving */
    {1049, 'l', true},  /* alternate screen, with the cursor saved */
    {1000, 'l', false}, /* mouse clicks */
    {1002, 'l', false}, /* mouse drags */
    {1003, 'l', false}, /* all mouse motion */
    {1004, 'l', false}, /* focus reports */
    {1006, 'l', false}, /* SGR mouse encoding */
    {2004, 'l', false}, /* bracketed paste */
};

static void follow_private(struct screen *screen, char byte)
{
    if (byte >= '0' && byte <= '9') {
        if (screen->number <= NUMBER_MAX)
            screen->number = screen->number * 10 + (unsigned)(byte - '0');
        return;
    }
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        const unsigned bit = 1U << i;
        if (modes[i].number == screen->number)
            screen->named |= bit;
        if ((screen->named & bit) && (byte == 'h' || byte == 'l'))
            screen->changed =
                byte == modes[i].usual ? screen->changed & ~bit : screen->changed | bit;
    }
    screen->number = 0;
    if (byte != ';')
        screen->state = SCREEN_TEXT;
}

bool screen_follow(struct screen *screen, const char *data, size_t length)
{
    bool draws = false;
    for (size_t i = 0; i < length; i++) {
        const char byte = data[i];
        draws |= byte == '\n' && screen->last != '\r';
        screen->last = byte;
        if (byte == ESCAPE) {
            screen->state = SCREEN_ESCAPE;
            screen->number = screen->named = 0;
        } else if (screen->state == SCREEN_ESCAPE) {
            screen->state = byte == '[' ? SCREEN_CONTROL : SCREEN_TEXT;
        } else if (screen->state == SCREEN_CONTROL) {
            screen->state = byte == '?' ? SCREEN_PRIVATE : SCREEN_TEXT;
        } else if (screen->state == SCREEN_PRIVATE) {
            follow_private(screen, byte);
        }
    }
    return draws;
}

bool screen_is_alternate(const struct screen *screen)
{
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if ((screen->changed & 1U << i) && modes[i].is_alternate_screen)
            return true;
    return false;
}

void screen_undo(const struct screen *screen, struct buf *out)
{
    if (screen->changed)
        buf_puts(out, "\033[m");
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (screen->changed & 1U << i)
            buf_printf(out, "\033[?%u%c", modes[i].number, modes[i].usual);
}

void screen_drop_returns(const char *data, size_t length, struct buf *out)
{
    size_t start = 0;
    for (size_t i = 1; i < length; i++) {
        if (data[i] == '\n' && data[i - 1] == '\r') {
            buf_append(out, data + start, i - 1 - start);
            start = i;
        }
    }
    buf_append(out, data + start, length - start);
}
