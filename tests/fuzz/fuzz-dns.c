/* An answer fits its buffer and repeats its question, and a name that is asked for is well formed.
 */
#include "src/net/dns.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_question question, again;
    if (!dns_parse_query((struct span){(const char *)data, size}, &question))
        return 0;
    FUZZ_CHECK(question.head.length <= size);
    struct endpoint name;
    FUZZ_CHECK(!*question.name.host || (!endpoint_parse_host(span_of(question.name.host), &name) &&
                                        strcmp(name.host, question.name.host) == 0));

    char answer[DNS_MESSAGE_MAX];
    const size_t length = dns_write_answer(&question, DNS_FOUND, &address_loopbacks[0], answer);
    FUZZ_CHECK(length <= sizeof(answer) && (length > question.head.length) == question.wants_v4);
    /* Two servers must not answer each other for ever. */
    FUZZ_CHECK(!dns_parse_query((struct span){answer, length}, &again));
    answer[2] = 0;
    FUZZ_CHECK(dns_parse_query((struct span){answer, length}, &again) &&
               strcmp(again.name.host, question.name.host) == 0);
    return 0;
}
