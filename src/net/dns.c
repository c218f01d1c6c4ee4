/* Parses a DNS query, and writes its answer. */
#include "src/net/dns.h"

#define HEADER_SIZE 12
#define LABEL_MAX 63
#define ANSWER_AND_OPCODE 0xf8
#define RECURSION_DESIRED 0x01
#define AUTHORITATIVE_ANSWER 0x84
#define RECURSION_AVAILABLE 0x80

static const char type_a_class_in[] = {0, 1, 0, 1};

bool dns_parse_query(struct span query, struct dns_question *question)
{
    const unsigned char *bytes = (const unsigned char *)query.data;
    if (query.length < HEADER_SIZE || bytes[2] & ANSWER_AND_OPCODE || bytes[4] != 0 ||
        bytes[5] != 1)
        return false;
    char name[ENDPOINT_NAME_MAX + 1];
    size_t length = 0;
    size_t at = HEADER_SIZE;
    bool dotted_label = false;
    while (at < query.length && bytes[at] != 0) {
        const size_t label = bytes[at++];
        if (label > LABEL_MAX || label > query.length - at || length + label >= sizeof(name))
            return false;
        dotted_label |= memchr(bytes + at, '.', label) != NULL;
        memcpy(name + length, bytes + at, label);
        at += label;
        length += label;
        name[length++] = '.';
    }
    if (query.length - at < 1 + sizeof(type_a_class_in))
        return false;
    question->head = (struct span){query.data, at + 1 + sizeof(type_a_class_in)};
    question->wants_v4 = memcmp(bytes + at + 1, type_a_class_in, sizeof(type_a_class_in)) == 0;
    const struct span text = {name, length > 0 ? length - 1 : 0};
    if (dotted_label || endpoint_parse_host(text, &question->name) || question->name.literal)
        question->name = (struct endpoint){0};
    return true;
}

size_t dns_write_answer(const struct dns_question *question, enum dns_code code,
                        const struct address *address, char answer[DNS_MESSAGE_MAX])
{
    /* The question's name, A, IN, a minute to live, and four bytes. */
    static const unsigned char record[] = {0xc0, HEADER_SIZE, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4};
    const size_t length = question->head.length;
    memcpy(answer, question->head.data, length);
    answer[2] = (char)(AUTHORITATIVE_ANSWER | (answer[2] & RECURSION_DESIRED));
    answer[3] = (char)(RECURSION_AVAILABLE | code);
    memset(answer + 6, 0, HEADER_SIZE - 6);
    if (!address || !question->wants_v4)
        return length;
    answer[7] = 1;
    memcpy(answer + length, record, sizeof(record));
    memcpy(answer + length + sizeof(record), address->bytes + 12, 4);
    return length + sizeof(record) + 4;
}
