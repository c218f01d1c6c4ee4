#include "tests/integration/tmux.h"

static const char *socket_path(void)
{
    return fmt("%s/run/tmux", fx.root);
}

const char *tmux_run(const char *const *words)
{
    AUTO_STRV struct strv argv = {0};
    STRV_ADD(&argv, "tmux", "-u", "-f", "/dev/null", "-S", socket_path());
    strv_add_array(&argv, words);
    const struct run ended = process_finish(
        spawn(.argv = (const char *const *)argv.items, .env = ARGS("SHELL=/bin/sh")));
    assert_ok(ended);
    return ended.out;
}

void tmux_start(const char *command)
{
    tmux("new-session", "-d", "-x", "100", "-y", "30", fmt("exec env %s", command));
}

void tmux_type(const char *text, const char *key)
{
    if (*text)
        tmux("send-keys", "-l", "--", text);
    if (key)
        tmux("send-keys", key);
}

const char *tmux_await(const char *part)
{
    for (const int64_t deadline = now_ms() + PATIENCE_MS;; pause_ms(20)) {
        const char *screen = tmux("capture-pane", "-p", "-J");
        if (strstr(screen, part))
            return screen;
        REQUIRE(now_ms() < deadline, "no \"%s\" on the screen:\n%s", part, screen);
    }
}
