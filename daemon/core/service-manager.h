/* Talking to systemd or launchd, without their libraries. */
#pragma once

/* The listening socket that the service manager made for us, or -1. */
int service_manager_socket(void);

/* Sends systemd a state such as "READY=1", if it asked for them. */
void service_manager_notify(const char *state);
void service_manager_notify_reloading(void);
