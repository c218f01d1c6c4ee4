#pragma once

/* A loopback port on which nothing listens, and which the product may take. */
int reserve_port(void);
