/* The profile's frame, and all of it that is not about files. */
#include "src/plan/seatbelt-profile.h"

#include <stdio.h>
#include <string.h>

/* macOS allows 1 MiB for the arguments, their pointers and the environment. */
#define ARGUMENTS_MAX (960 * KIB)

/* `deny default` leaves process-info*, nvram* and file-link open, and fcntl commands 80 and 110
 * change a file through a descriptor that is only open for reading. */
static const char frame[] = "(version 1)\n"
                            "(deny default)\n"
                            "(deny process-info* nvram* file-link)\n"
                            "(deny system-fcntl (fcntl-command 80 110))\n";

/* Two services are left out on purpose. With com.apple.bsd.dirhelper or
 * com.apple.system.opendirectoryd.membership, confstr would send mktemp and others to the user's
 * closed temporary directory; when it cannot find that one, it answers with $TMPDIR. */
static const char processes[] =
    "; Processes\n"
    "(allow process-fork)\n"
    "(allow signal process-info* (target self) (target same-sandbox))\n"
    "(allow mach-priv-task-port (target same-sandbox))\n"
    "(allow sysctl-read\n"
    "  (sysctl-name-prefix \"hw.\") (sysctl-name-prefix \"machdep.cpu.\")\n"
    "  (sysctl-name-prefix \"kern.proc.pid.\") (sysctl-name-prefix \"kern.proc.pgrp.\")\n"
    "  (sysctl-name-prefix \"net.routetable.\")\n"
    "  (sysctl-name \"vm.loadavg\" \"sysctl.proc_cputype\" \"kern.argmax\" \"kern.hostname\"\n"
    "    \"kern.maxfiles\" \"kern.maxfilesperproc\" \"kern.maxproc\" \"kern.ngroups\"\n"
    "    \"kern.osproductversion\" \"kern.osrelease\" \"kern.ostype\" \"kern.osvariant_status\"\n"
    "    \"kern.osversion\" \"kern.secure_kernel\" \"kern.usrstack64\" \"kern.version\"\n"
    "    \"kern.boottime\" \"kern.sysv.semmns\"))\n"
    "(allow sysctl-write (sysctl-name \"kern.grade_cputype\" \"kern.tcsm_enable\"))\n"
    "(allow mach-lookup\n"
    "  (global-name \"com.apple.system.opendirectoryd.libinfo\"\n"
    "    \"com.apple.FSEvents\" \"com.apple.SystemConfiguration.configd\"\n"
    "    \"com.apple.PowerManagement.control\"))\n"
    "(allow iokit-open (iokit-registry-entry-class \"RootDomainUserClient\"))\n"
    "(allow ipc-posix-sem)\n"
    "(allow ipc-posix-shm-read-data ipc-posix-shm-write-create ipc-posix-shm-write-unlink\n"
    "  (ipc-posix-name-prefix \"/__KMP_REGISTERED_LIB_\"))\n";

/* Only a terminal that was made inside the sandbox carries the extension. */
static const char devices[] =
    "; Devices\n"
    "(deny file-read* (subpath \"/dev\"))\n"
    "(allow file-read-metadata (subpath \"/dev\"))\n"
    "(allow file-read* (literal \"/dev\") (literal \"/dev/random\") (literal \"/dev/urandom\"))\n"
    "(allow file-read* file-write-data (literal \"/dev/null\") (literal \"/dev/zero\")\n"
    "  (literal \"/dev/stdin\") (literal \"/dev/stdout\") (literal \"/dev/stderr\")\n"
    "  (subpath \"/dev/fd\"))\n"
    "(allow pseudo-tty)\n"
    "(allow file-read* file-write* file-ioctl (literal \"/dev/tty\") (literal \"/dev/ptmx\")\n"
    "  (require-all (regex #\"^/dev/ttys[0-9]+$\") (extension \"com.apple.sandbox.pty\")))\n"
    "(if (defined? 'TIOCSTI) (deny file-ioctl (ioctl-command TIOCSTI)))\n";

/* The host's processes can bind anywhere else, so only here is a socket the command's own. */
static const char own_sockets[] =
    "(allow system-socket (socket-domain AF_UNIX))\n"
    "(allow network-bind network-inbound (local unix-socket (subpath (param \"TEMP_DIR\"))))\n"
    "(allow network-outbound (remote unix-socket (subpath (param \"TEMP_DIR\"))))\n";

/* Go and the system's libraries verify certificates through this service. */
static const char certificates[] = "(allow mach-lookup (global-name \"com.apple.trustd.agent\"))\n";

static const char full_network[] =
    "; The whole network, but still no Unix socket of the host's except the resolver's\n"
    "(allow network-outbound (remote ip \"*:*\"))\n"
    "(allow network-bind network-inbound (local ip \"*:*\"))\n"
    "(allow network-outbound (remote unix-socket (literal \"/private/var/run/mDNSResponder\")))\n"
    "(allow system-socket (socket-domain AF_ROUTE)\n"
    "  (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))\n"
    "(allow mach-lookup\n"
    "  (global-name \"com.apple.ocspd\" \"com.apple.networkd\"\n"
    "    \"com.apple.SystemConfiguration.DNSConfiguration\"))\n";

struct seatbelt_name seatbelt_define(struct seatbelt_profile *profile, const char *prefix,
                                     size_t *next, const char *value)
{
    struct seatbelt_name name;
    snprintf(name.text, sizeof(name.text), "%.56s_%zu", prefix, (*next)++);
    strv_addf(&profile->parameters, "%s=%s", name.text, value);
    return name;
}

void seatbelt_escape(struct buf *regex, char byte)
{
    if (strchr("\\^$.|?*+()[]{}", byte))
        buf_putc(regex, '\\');
    buf_putc(regex, byte);
}

static void add_granted(struct seatbelt_profile *profile, enum fact_role role, const char *prefix,
                        const char *before, const char *after)
{
    const struct facts *facts = profile->input->facts;
    size_t next = 0;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (fact->role == role)
            buf_printf(&profile->text, "%s(%s (param \"%s\"))%s\n", before,
                       fact->kind == FILE_DIRECTORY ? "subpath" : "literal",
                       seatbelt_define(profile, prefix, &next, fact->path).text, after);
    }
}

/* No file rule stops connect, so a granted directory would let a command reach the daemon. */
static void deny_daemon(struct seatbelt_profile *profile)
{
    const struct facts *facts = profile->input->facts;
    size_t next = 0;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (fact->origin == ORIGIN_SBX &&
            (fact->role == FACT_HIDDEN || fact->role == FACT_READ_ONLY))
            buf_printf(&profile->text,
                       "(deny network-outbound (remote unix-socket (subpath (param \"%s\"))))\n",
                       seatbelt_define(profile, "DAEMON", &next, fact->path).text);
    }
}

static void add_sockets(struct seatbelt_profile *profile)
{
    buf_puts(&profile->text, "; Unix sockets\n");
    add_granted(profile, FACT_SOCKET, "SOCKET", "(allow network-outbound (remote unix-socket ",
                "))");
    deny_daemon(profile);
    buf_puts(&profile->text, own_sockets);
}

static void allow_loopback(struct buf *text, uint16_t port)
{
    buf_printf(text, "(allow network-outbound (remote tcp \"localhost:%u\"))\n", port);
}

static bool add_allowlist(struct seatbelt_profile *profile, struct error *err)
{
    const struct network *network = &profile->input->rules->network;
    uint16_t ports[NETWORK_PORTS_MAX];
    size_t count = 0;
    if (!network_local_ports(network, ports, &count, err))
        return false;
    buf_puts(&profile->text, "; The proxy, and granted or published ports\n");
    if (profile->input->proxy_port)
        allow_loopback(&profile->text, profile->input->proxy_port);
    for (size_t i = 0; i < count; i++)
        allow_loopback(&profile->text, ports[i]);
    for (size_t i = 0; i < network->publish_count; i++) {
        const uint16_t port = network->publish[i].inside;
        buf_printf(&profile->text,
                   "(allow network-bind network-inbound (local tcp \"localhost:%u\"))\n", port);
        allow_loopback(&profile->text, port);
    }
    return true;
}

static bool add_network(struct seatbelt_profile *profile, struct error *err)
{
    const enum network_mode mode = profile->input->rules->network.mode;
    if (mode == NETWORK_NONE)
        return true;
    if (mode == NETWORK_FULL)
        buf_puts(&profile->text, full_network);
    else if (!add_allowlist(profile, err))
        return false;
    buf_puts(&profile->text, certificates);
    return true;
}

static bool write_profile(struct seatbelt_profile *profile, struct error *err)
{
    strv_addf(&profile->parameters, "WORKSPACE=%s", profile->input->facts->workspace);
    strv_addf(&profile->parameters, "TEMP_DIR=%s", profile->input->temp_dir);
    strv_addf(&profile->parameters, "INIT=%s", profile->input->init_program);
    buf_puts(&profile->text, frame);
    buf_puts(&profile->text, processes);
    seatbelt_add_reads(profile);
    buf_puts(&profile->text, devices);
    add_granted(profile, FACT_DEVICE, "DEVICE", "(allow file-read* file-write-data file-ioctl ",
                ")");
    seatbelt_add_writes(profile);
    seatbelt_add_patterns(profile);
    seatbelt_add_pins(profile);
    add_sockets(profile);
    return add_network(profile, err) &&
           ((!profile->text.failed && !profile->parameters.failed) || error_no_memory(err));
}

static bool make_arguments(const struct seatbelt_profile *profile, struct strv *argv,
                           struct error *err)
{
    size_t size = profile->text.length;
    for (size_t i = 0; i < profile->parameters.count; i++)
        size += strlen(profile->parameters.items[i]) + sizeof("-D ") + 2 * sizeof(char *);
    if (size > ARGUMENTS_MAX)
        return error_set(err, ERROR_EXECUTION,
                         "the Seatbelt profile needs %zu KiB for %zu paths, and macOS passes a "
                         "program at most %zu; use a smaller workspace, or fewer path rules",
                         size / KIB, profile->parameters.count, ARGUMENTS_MAX / KIB);
    STRV_ADD(argv, SEATBELT_PROGRAM, "-p", buf_text(&profile->text));
    for (size_t i = 0; i < profile->parameters.count; i++)
        STRV_ADD(argv, "-D", profile->parameters.items[i]);
    STRV_ADD(argv, "--", profile->input->init_program);
    return !argv->failed || error_no_memory(err);
}

bool seatbelt_plan(const struct seatbelt_input *input, struct strv *argv, struct error *err)
{
    if (input->rules->mode == MODE_DANGER_FULL_ACCESS || !input->temp_dir || !input->init_program ||
        !input->facts->workspace || input->facts->failed)
        return error_set(err, ERROR_EXECUTION,
                         "a Seatbelt profile needs a sandboxed mode, a complete survey, sbx-init "
                         "and a private temporary directory; run `sbxctl doctor`");
    struct seatbelt_profile profile = {.input = input};
    const bool planned = write_profile(&profile, err) && make_arguments(&profile, argv, err);
    buf_free(&profile.text);
    strv_free(&profile.parameters);
    return planned;
}
