/* Answers the seccomp filter's notifications, on threads that the filter does not cover. */
#pragma once

#include "daemon/init/settings.h"

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/types.h>

/* SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, from Linux 5.19. */
#define BROKER_WAIT_KILLABLE (1UL << 5)

struct intercepted;

/* Call before the filter is installed, then hand over its listener. `answer` gets each call. */
void broker_start(const struct settings *settings, void (*answer)(const struct intercepted *call));
void broker_listen(int listener);

/* A system call that waits for its answer. */
struct intercepted {
    const struct settings *settings;
    int listener;
    struct seccomp_notif notice;
};

/* Whether the caller still waits, so that its pid has not passed to another process. */
bool broker_pending(const struct intercepted *call);

/* Call these around anything that may block, so that another thread answers meanwhile. The first
 * fails when there can be no such thread; do not call the second then. */
bool broker_begin_blocking(void);
void broker_end_blocking(void);

/* Reports a denial once, or takes it back. */
void broker_denied(const struct intercepted *call, enum denial_kind kind, const char *target);
void broker_allowed(const struct intercepted *call, enum denial_kind kind, const char *target);

/* The same, for the command that leads `session`; 0 if that is not known. */
void broker_denied_session(pid_t session, enum denial_kind kind, const char *target);

/* Writes the name under which we reach `path` as the caller sees it from `directory`. */
bool broker_path(const struct intercepted *call, int directory, const char *path, char *out,
                 size_t size);

/* Writes the path of one of our descriptors. */
bool broker_path_of(int fd, char *out, size_t size);

/* caller.c: a duplicate of the socket that is the call's first argument, or -1. */
int broker_duplicate_socket(const struct intercepted *call);

/* caller.c: 0, or what the caller's connect() must fail with so that it can take a signal. Ask
 * every BROKER_CHECK_MS while it waits. */
#define BROKER_CHECK_MS 20
int broker_interruption(const struct intercepted *call);

/* caller.c: an integer option at SOL_SOCKET, or -1; and SO_SNDTIMEO, or 0. */
int broker_socket_option(int fd, int name);
long broker_send_timeout_ms(int fd);

/* answer.c: carries out, denies or continues the call, and tells the kernel. */
void broker_answer(const struct intercepted *call);

/* connect.c: makes the connection for the caller, and returns 0 or an errno. */
int broker_connect(const struct intercepted *call);

/* explain.c: reports a write that the kernel is about to refuse. */
void broker_explain(const struct intercepted *call);
