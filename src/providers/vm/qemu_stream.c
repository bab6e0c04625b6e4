/*   stream  = "QEVM" u32 version, section...
 *   section = START u32 id, name, u32 instance, u32 version, record... | (PART | END) u32 id, record... | FULL ...
 *   record  = u64 offset and flags, the block's name unless it is the last one's, and a page or the byte that fills it
 *
 * Only memory comes in parts, and all of it comes before the first FULL section. */
#include "providers/vm/qemu_stream.h"

#include "base/buffer.h"
#include "base/text.h"
#include "store/state_folder.h"

#include <string.h>

enum section { SECTION_START = 1, SECTION_PART, SECTION_END, SECTION_FULL, SECTION_COMMAND = 8, SECTION_FOOTER = 0x7e };

enum record_flag {
    RECORD_FILLED = 0x02,
    RECORD_BLOCK_SIZES = 0x04,
    RECORD_PAGE = 0x08,
    RECORD_LAST = 0x10,
    RECORD_SAME_BLOCK = 0x20,
    RECORD_FLUSH = 0x200,
    RECORD_FLAGS = MEMORY_PAGE_BYTES - 1,
};

struct splitter {
    FILE *from, *to;
    struct saved_memory *memory;
    char block[UINT8_MAX + 1];
    cordon_error *error;
};

/* Past the end it is 0. */
static uint64_t get_number(struct splitter *splitter, size_t size)
{
    uint64_t number = 0;
    for (int byte; size-- && (byte = getc_unlocked(splitter->from)) != EOF;)
        number = number << 8 | (uint8_t)byte;
    return number;
}

static void put_number(struct splitter *splitter, uint64_t number, size_t size)
{
    while (size--)
        (void)putc_unlocked((uint8_t)(number >> 8 * size), splitter->to);
}

static uint64_t copy_number(struct splitter *splitter, size_t size)
{
    uint64_t number = get_number(splitter, size);
    put_number(splitter, number, size);
    return number;
}

static void copy_bytes(struct splitter *splitter, uint64_t size)
{
    for (int byte; size-- && (byte = getc_unlocked(splitter->from)) != EOF;)
        (void)putc_unlocked(byte, splitter->to);
}

static bool is_cut_short(const struct splitter *splitter)
{
    return feof(splitter->from) || ferror(splitter->from);
}

static int fail_unreadable(const struct splitter *splitter)
{
    if (is_cut_short(splitter))
        return fail(splitter->error, CORDON_ERROR_GONE, "QEMU stopped while it saved the virtual machine");
    return fail(splitter->error, CORDON_ERROR_UNAVAILABLE,
                "this release of QEMU saves a machine in a form that Cordon does not know");
}

static void copy_block_sizes(struct splitter *splitter, uint64_t total_bytes)
{
    for (uint64_t listed_bytes = 0; listed_bytes < total_bytes && !is_cut_short(splitter);) {
        copy_bytes(splitter, copy_number(splitter, 1));
        listed_bytes += copy_number(splitter, sizeof(uint64_t));
    }
}

/* With its block's name, since the record that gave that may have been taken out. */
static void put_page(struct splitter *splitter, uint64_t head, const char *block, const void *bytes, size_t size)
{
    put_number(splitter, head & ~(uint64_t)RECORD_SAME_BLOCK, sizeof(head));
    put_number(splitter, strlen(block), 1);
    (void)fputs(block, splitter->to);
    (void)fwrite(bytes, 1, size, splitter->to);
}

static int split_page(struct splitter *splitter, uint64_t head)
{
    char page[MEMORY_PAGE_BYTES];
    size_t size = head & RECORD_PAGE ? sizeof(page) : 1;
    if (!(head & RECORD_SAME_BLOCK))
        splitter->block[fread(splitter->block, 1, (uint8_t)get_number(splitter, 1), splitter->from)] = '\0';
    if (fread(page, 1, size, splitter->from) != size || (size == 1 && page[0]))
        return fail_unreadable(splitter);
    if (text_equal(splitter->block, QEMU_MEMORY_BLOCK))
        return saved_memory_take(splitter->memory, head & ~(uint64_t)RECORD_FLAGS, size > 1 ? page : NULL,
                                 splitter->error);
    put_page(splitter, head, splitter->block, page, size);
    return 0;
}

static void put_changed_pages(struct splitter *splitter)
{
    const struct buffer *changed = &splitter->memory->changed;
    for (struct cursor pages = cursor_over(changed->data, changed->size); pages.left;) {
        uint64_t head = cursor_u64(&pages) | RECORD_PAGE;
        put_page(splitter, head, QEMU_MEMORY_BLOCK, cursor_bytes(&pages, MEMORY_PAGE_BYTES), MEMORY_PAGE_BYTES);
    }
}

static int split_records(struct splitter *splitter, bool is_last_section)
{
    int status = 0;
    for (unsigned kind = 0; status >= 0 && kind != RECORD_LAST;) {
        uint64_t head = get_number(splitter, sizeof(head));
        kind = head & RECORD_FLAGS & ~(unsigned)RECORD_SAME_BLOCK;
        if (kind == RECORD_LAST && is_last_section)
            put_changed_pages(splitter);
        if (kind == RECORD_FILLED || kind == RECORD_PAGE)
            status = split_page(splitter, head);
        else if (kind == RECORD_BLOCK_SIZES || kind == RECORD_FLUSH || kind == RECORD_LAST)
            put_number(splitter, head, sizeof(head));
        else
            status = fail_unreadable(splitter);
        if (kind == RECORD_BLOCK_SIZES)
            copy_block_sizes(splitter, head & ~(uint64_t)RECORD_FLAGS);
    }
    return status;
}

static int split_section(struct splitter *splitter, uint64_t type)
{
    switch (type) {
    case SECTION_START:
        copy_bytes(splitter, sizeof(uint32_t));
        copy_bytes(splitter, copy_number(splitter, 1) + 2 * sizeof(uint32_t));
        return split_records(splitter, false);
    case SECTION_PART:
    case SECTION_END:
        copy_bytes(splitter, sizeof(uint32_t));
        return split_records(splitter, type == SECTION_END);
    case SECTION_FOOTER:
        copy_bytes(splitter, sizeof(uint32_t));
        return 0;
    case SECTION_COMMAND:
        copy_bytes(splitter, sizeof(uint16_t));
        copy_bytes(splitter, copy_number(splitter, sizeof(uint16_t)));
        return 0;
    default:
        return fail_unreadable(splitter);
    }
}

int qemu_stream_split(FILE *from, FILE *to, struct saved_memory *memory, cordon_error *error)
{
    struct splitter splitter = { .from = from, .to = to, .memory = memory, .error = error };
    copy_bytes(&splitter, 2 * sizeof(uint32_t));
    for (uint64_t type; (type = copy_number(&splitter, 1)) != SECTION_FULL;) {
        int status = split_section(&splitter, type);
        if (status < 0)
            return status;
    }
    copy_bytes(&splitter, UINT64_MAX);
    if (ferror(from))
        return fail_unreadable(&splitter);
    return fflush(to) == EOF || ferror(to) ? state_folder_fail(error, "save the virtual machine") : 0;
}
