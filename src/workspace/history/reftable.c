#include "workspace/history/reftable.h"

#include <string.h>

enum { VALUE_NONE, VALUE_ID, VALUE_ID_AND_PEELED, VALUE_SYMBOLIC };
enum { VALUE_BITS = 3, RESTART_BYTES = 3, RESTART_COUNT_BYTES = 2, MAX_VARINT_BYTES = 10 };

static uint64_t take_varint(struct cursor *bytes)
{
    uint8_t byte = cursor_u8(bytes);
    uint64_t value = byte & 0x7f;
    for (int taken = 1; byte & 0x80; taken++) {
        byte = cursor_u8(bytes);
        value = (value + 1) << 7 | (byte & 0x7f);
        bytes->failed |= taken == MAX_VARINT_BYTES;
    }
    return value;
}

static bool take_word(struct cursor *bytes, const char word[4])
{
    const void *taken = cursor_bytes(bytes, 4);
    return taken && memcmp(taken, word, 4) == 0;
}

/* Returns the size of an id, or 0. */
static size_t take_header(struct cursor *table)
{
    bool is_table = take_word(table, "REFT");
    uint8_t version = cursor_u8(table);
    cursor_bytes(table, 3 + 8 + 8); /* the size of a block, and the first and last update */
    if (!is_table || (version != 1 && version != 2))
        return 0;
    return version == 2 && take_word(table, "s256") ? OBJECT_ID_SHA256_BYTES : OBJECT_ID_SHA1_BYTES;
}

static bool take_ref(struct cursor *records, size_t id_size, const struct reftable_visitor *visitor)
{
    take_varint(records); /* how much of the name is the previous one's */
    uint64_t length_and_kind = take_varint(records);
    cursor_bytes(records, length_and_kind >> VALUE_BITS);
    take_varint(records); /* the update */
    uint64_t kind = length_and_kind & ((1 << VALUE_BITS) - 1);
    if (kind == VALUE_SYMBOLIC)
        visitor->on_symbolic(visitor->context, cursor_slice(records, take_varint(records)));
    struct object_id id;
    for (uint64_t i = 0; kind <= VALUE_ID_AND_PEELED && i < kind && object_id_take(records, id_size, &id); i++)
        visitor->on_id(visitor->context, &id);
    return kind <= VALUE_SYMBOLIC && !records->failed;
}

static bool parse_block(struct cursor block, size_t id_size, const struct reftable_visitor *visitor)
{
    if (block.left < RESTART_COUNT_BYTES)
        return false;
    struct cursor end = cursor_over(block.at + block.left - RESTART_COUNT_BYTES, RESTART_COUNT_BYTES);
    size_t index_bytes = (size_t)cursor_u16(&end) * RESTART_BYTES + RESTART_COUNT_BYTES;
    if (index_bytes > block.left)
        return false;
    for (block.left -= index_bytes; block.left;)
        if (!take_ref(&block, id_size, visitor))
            return false;
    return true;
}

bool reftable_parse(struct cursor table, const struct reftable_visitor *visitor)
{
    const uint8_t *start = table.at; /* of the block: the first one includes the table's header */
    size_t id_size = take_header(&table);
    while (id_size && table.left && *table.at == 'r') {
        size_t length = cursor_u32(&table) & 0xffffff;
        size_t taken = (size_t)(table.at - start);
        if (length < taken || !parse_block(cursor_slice(&table, length - taken), id_size, visitor))
            return false;
        while (!table.failed && table.left && !*table.at)
            cursor_u8(&table);
        start = table.at;
    }
    /* An index, objects, logs or the footer must follow. */
    return id_size && !table.failed && table.left && *table.at && strchr("iogR", *table.at);
}
