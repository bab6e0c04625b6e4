#include "workspace/history/object_id.h"

#include "base/text.h"
#include "workspace/history/sha1.h"

#include <sodium/crypto_hash_sha256.h>
#include <sodium/crypto_shorthash.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOT_COUNT = 64 };

bool object_id_equal(const struct object_id *a, const struct object_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static bool is_id_size(size_t size)
{
    return size == OBJECT_ID_SHA1_BYTES || size == OBJECT_ID_SHA256_BYTES;
}

bool object_id_parse(const char *text, struct object_id *id)
{
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    *id = (struct object_id){ .size = (uint8_t)(digits / 2) };
    return is_id_size(digits / 2) && sodium_hex2bin(id->bytes, sizeof(id->bytes), text, digits, NULL, NULL, NULL) == 0;
}

bool object_id_take(struct cursor *bytes, size_t id_size, struct object_id *id)
{
    const void *taken = is_id_size(id_size) ? cursor_bytes(bytes, id_size) : NULL;
    *id = (struct object_id){ .size = (uint8_t)id_size };
    if (taken)
        memcpy(id->bytes, taken, id_size);
    return taken;
}

struct object_id object_id_compute(size_t id_size, const char *type, const void *bytes, size_t size)
{
    struct object_id id = { .size = (uint8_t)id_size };
    char header[64];
    text_print(header, sizeof(header), "%s %zu", type, size);
    if (id_size == OBJECT_ID_SHA1_BYTES) {
        struct sha1 hash;
        sha1_begin(&hash);
        sha1_add(&hash, header, strlen(header) + 1);
        sha1_add(&hash, bytes, size);
        sha1_end(&hash, id.bytes);
    } else {
        crypto_hash_sha256_state hash;
        crypto_hash_sha256_init(&hash);
        crypto_hash_sha256_update(&hash, (const uint8_t *)header, strlen(header) + 1);
        crypto_hash_sha256_update(&hash, bytes, size);
        crypto_hash_sha256_final(&hash, id.bytes);
    }
    return id;
}

/* The slot that has the id, or the empty one where it belongs. */
static uint32_t *find_slot(const struct id_set *set, const struct object_id *id)
{
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, id->bytes, id->size, (const uint8_t *)set->key);
    for (;; hash++) {
        uint32_t *slot = &set->slots[hash % set->slot_count];
        if (!*slot || object_id_equal(&set->entries[*slot - 1].id, id))
            return slot;
    }
}

static bool grow(struct id_set *set)
{
    size_t slot_count = set->slot_count ? 4 * set->slot_count : FIRST_SLOT_COUNT;
    if (!set->slots && text_random(set->key, sizeof(set->key), NULL) < 0)
        return false;
    uint32_t *slots = calloc(slot_count, sizeof(*slots));
    if (!slots)
        return false;
    free(set->slots);
    set->slots = slots;
    set->slot_count = slot_count;
    for (uint32_t i = 0; i < set->count; i++)
        *find_slot(set, &set->entries[i].id) = i + 1;
    return true;
}

struct id_entry *id_set_find(const struct id_set *set, const struct object_id *id)
{
    uint32_t number = set->count ? *find_slot(set, id) : 0;
    return number ? &set->entries[number - 1] : NULL;
}

struct id_entry *id_set_add(struct id_set *set, const struct object_id *id)
{
    if (2 * set->count >= set->slot_count && !grow(set))
        return NULL;
    uint32_t *slot = find_slot(set, id);
    if (*slot)
        return &set->entries[*slot - 1];
    struct id_entry *entry = array_append(&set->entries, &set->count, sizeof(*entry));
    if (entry) {
        entry->id = *id;
        *slot = (uint32_t)set->count;
    }
    return entry;
}

void id_set_free(struct id_set *set)
{
    free(set->entries);
    free(set->slots);
    *set = (struct id_set){ 0 };
}
