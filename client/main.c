/* sbxctl: finds the verb and runs it. */
#include "client/agent/codex.h"
#include "client/agent/verb-agent.h"
#include "client/ctl/complete.h"
#include "client/ctl/ctl.h"
#include "client/ctl/verbs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* In the order of --help. */
static const struct verb *const verbs[] = {
    &verb_agent,   &verb_exec,    &verb_plan,   &verb_classify, &verb_allow,      &verb_revoke,
    &verb_history, &verb_diff,    &verb_undo,   &verb_redo,     &verb_checkpoint, &verb_ps,
    &verb_output,  &verb_wait,    &verb_cancel, &verb_open,     &verb_close,      &verb_approve,
    &verb_log,     &verb_status,  &verb_stop,   &verb_bridge,   &verb_mcp,        &verb_cache,
    &verb_doctor,  &verb_service, NULL,
};

/* Opens any of descriptors 0 to 2 that is closed. Otherwise the daemon's socket could become
 * stdout, and be sent the command's output. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

static const struct verb *find_verb(const char *name)
{
    for (size_t i = 0; verbs[i]; i++)
        if (strcmp(verbs[i]->name, name) == 0)
            return verbs[i];
    return NULL;
}

static int print_overview(void)
{
    AUTO_BUF struct buf out = {0};
    buf_puts(&out, "Usage: sbxctl VERB [OPTION...] [ARG...]\n\n"
                   "Runs commands in a sandbox, through the sbxd daemon.\n\nVerbs:\n");
    for (size_t i = 0; verbs[i]; i++)
        buf_printf(&out, "  %-12s%s\n", verbs[i]->name, verbs[i]->summary);
    buf_puts(&out, "\nExamples:\n"
                   "  sbxctl agent claude\n"
                   "  sbxctl exec -- make test\n"
                   "  sbxctl exec -m read_only -c 'grep -r TODO . | wc -l'\n"
                   "  sbxctl exec --profile npm -- npm ci\n\n"
                   "'sbxctl VERB --help' lists a verb's options; 'sbxctl --version' gives the "
                   "version.\n");
    return ctl_print(&out);
}

static int print_help(const struct verb *verb)
{
    AUTO_BUF struct buf out = {0};
    args_help(verb, &out);
    return ctl_print(&out);
}

static int print_version(void)
{
    AUTO_BUF struct buf out = {0};
    buf_printf(&out, "sbxctl %s\n", sbx_version());
    return ctl_print(&out);
}

static int run_verb(const struct verb *verb, char *const *words)
{
    CLEANUP(args_free) struct args args = {0};
    struct error err;
    if (!args_parse(verb, words, &args, &err)) {
        ctl_say("%s; see 'sbxctl %s --help'", err.text, verb->name);
        return EXIT_REFUSED;
    }
    return args_has(&args, "help") ? print_help(verb) : verb->run(&args);
}

/* The common flags may also come before the verb. This moves the verb in front of them. */
static void hoist_verb(char **words)
{
    size_t at = 0;
    while (words[at]) {
        if (strcmp(words[at], "--socket") == 0 && words[at + 1])
            at += 2;
        else if (text_starts_with(words[at], "--socket=") || strcmp(words[at], "--json") == 0 ||
                 strcmp(words[at], "--no-autostart") == 0)
            at++;
        else
            break;
    }
    char *verb = words[at];
    memmove(words + 1, words, (verb ? at : 0) * sizeof(*words));
    words[0] = verb;
}

int main(int argc, char **argv)
{
    if (argc < 1 || !fill_standard_descriptors())
        return EXIT_REFUSED;
    if (wrapper_is_called(argv[0]))
        return wrapper_main(argv);
    if (codex_relay_is_called(argv[0]))
        return codex_relay_main(argv);
    char **words = argv + 1;
    hoist_verb(words);
    const char *name = words[0];
    if (!name) {
        ctl_say("a verb is needed, as in 'sbxctl exec -- make'; see 'sbxctl --help'");
        return EXIT_REFUSED;
    }
    if (strcmp(name, COMPLETE_VERB) == 0)
        return complete(verbs, words + 1);
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
        return print_version();
    const bool help =
        strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (help && !words[1])
        return print_overview();
    const struct verb *verb = find_verb(help ? words[1] : name);
    if (!verb) {
        ctl_say("unknown verb '%s'; see 'sbxctl --help'", help ? words[1] : name);
        return EXIT_REFUSED;
    }
    return help ? print_help(verb) : run_verb(verb, words + 1);
}
