#include "providers/vm/saved_memory.h"

#include "base/scope.h"
#include "os/file_copy.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define FRESH_FILE "memory.new"

/* Loading this much takes a fraction of the monitor's own start. */
enum { MAX_CHANGED_BYTES = 64 << 20 };

static const char zeros[MEMORY_PAGE_BYTES];

static int fail_to_save(cordon_error *error)
{
    return state_folder_fail(error, "save the virtual machine's memory");
}

static int begin_fresh(struct saved_memory *memory, cordon_error *error)
{
    memory->fresh = openat(memory->folder, FRESH_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (memory->fresh < 0 || (memory->base >= 0 && file_copy_contents(memory->base, memory->fresh, NULL) < 0) ||
        ftruncate(memory->fresh, (off_t)memory->size_bytes) < 0)
        return fail_to_save(error);
    return 0;
}

int saved_memory_open(struct saved_memory *memory, int folder, uint64_t size_bytes, cordon_error *error)
{
    *memory = (struct saved_memory){
        .folder = folder,
        .base = openat(folder, SAVED_MEMORY_FILE, O_RDONLY | O_CLOEXEC),
        .fresh = -1,
        .size_bytes = size_bytes,
    };
    return memory->base < 0 ? begin_fresh(memory, error) : 0;
}

/* Most of a base is holes, and reading those would fill the host's page cache with zeros. */
static bool is_hole(struct saved_memory *memory, off_t offset)
{
    if (memory->base < 0)
        return true;
    if (offset < memory->hole_start || offset >= memory->hole_end) {
        off_t data = lseek(memory->base, offset, SEEK_DATA);
        memory->hole_start = offset;
        memory->hole_end = data < 0 && errno == ENXIO ? (off_t)memory->size_bytes : data;
    }
    return offset + MEMORY_PAGE_BYTES <= memory->hole_end;
}

static bool is_in_base(struct saved_memory *memory, off_t offset, const void *page)
{
    char old[MEMORY_PAGE_BYTES];
    if (is_hole(memory, offset))
        return !page;
    return pread(memory->base, old, sizeof(old), offset) == sizeof(old) &&
           memcmp(old, page ? page : zeros, sizeof(old)) == 0;
}

static int write_page(const struct saved_memory *memory, uint64_t offset, const void *page, cordon_error *error)
{
    errno = ENOSPC; /* which a short write does not set */
    return pwrite(memory->fresh, page, MEMORY_PAGE_BYTES, (off_t)offset) == MEMORY_PAGE_BYTES ? 0 : fail_to_save(error);
}

static int move_changed_to_fresh(struct saved_memory *memory, cordon_error *error)
{
    int status = begin_fresh(memory, error);
    for (struct cursor pages = cursor_over(memory->changed.data, memory->changed.size); status == 0 && pages.left;) {
        uint64_t offset = cursor_u64(&pages);
        status = write_page(memory, offset, cursor_bytes(&pages, MEMORY_PAGE_BYTES), error);
    }
    buffer_free(&memory->changed);
    return status;
}

int saved_memory_take(struct saved_memory *memory, uint64_t offset, const void *page, cordon_error *error)
{
    if (offset > memory->size_bytes - MEMORY_PAGE_BYTES)
        return fail(error, CORDON_ERROR_PROTOCOL, "a page lies beyond the virtual machine's memory");
    if (is_in_base(memory, (off_t)offset, page))
        return 0;
    if (memory->fresh >= 0)
        return write_page(memory, offset, page ? page : zeros, error);
    buffer_put_u64(&memory->changed, offset);
    buffer_add(&memory->changed, page ? page : zeros, MEMORY_PAGE_BYTES);
    if (memory->changed.failed)
        return fail_memory(error);
    return memory->changed.size > MAX_CHANGED_BYTES ? move_changed_to_fresh(memory, error) : 0;
}

int saved_memory_finish(struct saved_memory *memory, cordon_error *error)
{
    if (memory->fresh >= 0 && renameat(memory->folder, FRESH_FILE, memory->folder, SAVED_MEMORY_FILE) < 0)
        return fail_to_save(error);
    return 0;
}

void saved_memory_close(struct saved_memory *memory)
{
    if (memory->fresh >= 0)
        unlinkat(memory->folder, FRESH_FILE, 0);
    close_fd(&memory->fresh);
    close_fd(&memory->base);
    buffer_free(&memory->changed);
}
