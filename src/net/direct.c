/* Gives each name an address. The addresses are used in turn and far outnumber the names that are
 * kept, so one that a client has held too long leads nowhere, and not to another host. */
#include "src/net/direct.h"

#include <stdlib.h>

/* Only 1 to 128 in the last byte, since some programs take .0 and .255 for a whole network. */
#define PER_BLOCK 128
#define ADDRESS_COUNT (UINT64_C(512) * PER_BLOCK)

static struct address invent(uint64_t serial)
{
    const uint64_t block = serial % ADDRESS_COUNT / PER_BLOCK;
    const uint8_t bytes[] = {198, (uint8_t)(18 + block / 256), (uint8_t)block,
                             (uint8_t)(1 + serial % PER_BLOCK)};
    return address_from_v4(bytes);
}

static uint64_t oldest(const struct direct_names *names)
{
    return names->count > DIRECT_NAMES_MAX ? names->count - DIRECT_NAMES_MAX : 0;
}

bool direct_is_invented(const struct address *address)
{
    const struct address first = invent(0);
    return address_in_prefix(address, &first, 96 + 15);
}

bool direct_address_of(struct direct_names *names, const char *name, struct address *address)
{
    if (!names->names)
        *names = (struct direct_names){.names = calloc(DIRECT_NAMES_MAX, sizeof(*names->names))};
    if (!names->names)
        return false;
    /* A name in the older half gets a new address, so that an answer is not about to lapse. */
    uint64_t serial = names->count > DIRECT_NAMES_MAX / 2 ? names->count - DIRECT_NAMES_MAX / 2 : 0;
    while (serial < names->count && strcmp(names->names[serial % DIRECT_NAMES_MAX], name) != 0)
        serial++;
    if (serial == names->count) {
        char *copy = strdup(name);
        if (!copy)
            return false;
        free(names->names[serial % DIRECT_NAMES_MAX]);
        names->names[names->count++ % DIRECT_NAMES_MAX] = copy;
    }
    *address = invent(serial);
    return true;
}

const char *direct_name_of(const struct direct_names *names, const struct address *address)
{
    for (uint64_t serial = oldest(names); serial < names->count; serial++) {
        const struct address given = invent(serial);
        if (address_equal(&given, address))
            return names->names[serial % DIRECT_NAMES_MAX];
    }
    return NULL;
}

void direct_names_free(struct direct_names *names)
{
    for (uint64_t serial = oldest(names); serial < names->count; serial++)
        free(names->names[serial % DIRECT_NAMES_MAX]);
    free(names->names);
    *names = (struct direct_names){0};
}
