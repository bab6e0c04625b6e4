/* The hashes that name git's objects, and sets of them. */
#pragma once

#include "base/buffer.h"

enum { OBJECT_ID_SHA1_BYTES = 20, OBJECT_ID_SHA256_BYTES = 32, OBJECT_ID_TEXT_SIZE = 2 * OBJECT_ID_SHA256_BYTES + 1 };

struct object_id {
    uint8_t size;                          /* tells the hash function */
    uint8_t bytes[OBJECT_ID_SHA256_BYTES]; /* zero beyond `size` */
};

bool object_id_equal(const struct object_id *a, const struct object_id *b);
/* Each returns false if no id is there. The first takes the hexadecimal digits at the start of a string. */
bool object_id_parse(const char *text, struct object_id *id);
bool object_id_take(struct cursor *bytes, size_t id_size, struct object_id *id);
/* The id of an object of a type such as "blob". */
struct object_id object_id_compute(size_t id_size, const char *type, const void *bytes, size_t size);

struct id_entry {
    struct object_id id;
    uint32_t value; /* its owner's; 0 at first */
};

/* Zeroed is empty. The entries stay in the order in which they were added. */
struct id_set {
    struct id_entry *entries;
    size_t count;
    uint32_t *slots; /* a hash table of an entry's index plus one */
    size_t slot_count;
    char key[17]; /* of its hash function, since a command can choose the ids */
};

/* What these return is good until the next addition. */
struct id_entry *id_set_find(const struct id_set *set, const struct object_id *id);
/* Finds it, or else adds it. NULL when out of memory. */
struct id_entry *id_set_add(struct id_set *set, const struct object_id *id);
void id_set_free(struct id_set *set);
