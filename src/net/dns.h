/* The DNS messages (RFC 1035) that a sandbox's name server reads and writes. */
#pragma once

#include "src/net/endpoint.h"

#define DNS_PORT 53
#define DNS_MESSAGE_MAX 512

enum dns_code { DNS_FOUND = 0, DNS_FAILED = 2, DNS_NO_SUCH_NAME = 3 };

struct dns_question {
    struct span head;     /* the query, to the end of its question */
    struct endpoint name; /* empty unless it asks about a well-formed host name */
    bool wants_v4;
};

/* False for anything but a standard query with one question. */
bool dns_parse_query(struct span query, struct dns_question *question);

/* Returns the answer's length. It holds `address` if that is given and is what was asked for. */
size_t dns_write_answer(const struct dns_question *question, enum dns_code code,
                        const struct address *address, char answer[DNS_MESSAGE_MAX]);
