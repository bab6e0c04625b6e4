#include "providers/vm/disk_layers.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/state_folder.h"

#include <fcntl.h>

/* Each of the first three takes one cluster. The table of tables follows them, and is all zeros. */
enum { HEADER_CLUSTER, COUNT_TABLE_CLUSTER, COUNT_BLOCK_CLUSTER, TABLE_CLUSTER };
enum { CLUSTER_BITS = 16, CLUSTER_BYTES = 1 << CLUSTER_BITS, ENTRIES_IN_CLUSTER = CLUSTER_BYTES / sizeof(uint64_t) };

struct layer_name disk_layer_name(unsigned number)
{
    struct layer_name name;
    text_print(name.text, sizeof(name.text), "disk-%u", number);
    return name;
}

/* Version 3, with counts of 16 bits. */
static void put_header(struct buffer *out, uint64_t size_bytes, uint32_t table_entries)
{
    enum { VERSION = 3, COUNT_ORDER = 4, HEADER_BYTES = 104, UNUSED_FIELDS_BYTES = 36 };
    static const char unused[UNUSED_FIELDS_BYTES]; /* its own snapshots, and its features */
    buffer_add_text(out, "QFI\xfb");
    buffer_put_u32(out, VERSION);
    buffer_put_u64(out, 0); /* where a backing file's name is, and its length */
    buffer_put_u32(out, 0);
    buffer_put_u32(out, CLUSTER_BITS);
    buffer_put_u64(out, size_bytes);
    buffer_put_u32(out, 0); /* no encryption */
    buffer_put_u32(out, table_entries);
    buffer_put_u64(out, (uint64_t)TABLE_CLUSTER * CLUSTER_BYTES);
    buffer_put_u64(out, (uint64_t)COUNT_TABLE_CLUSTER * CLUSTER_BYTES);
    buffer_put_u32(out, 1); /* that table's clusters */
    buffer_add(out, unused, sizeof(unused));
    buffer_put_u32(out, COUNT_ORDER);
    buffer_put_u32(out, HEADER_BYTES);
}

static int write_cluster(int fd, off_t cluster, struct buffer *bytes)
{
    bool written = !bytes->failed && lseek(fd, cluster * CLUSTER_BYTES, SEEK_SET) >= 0 &&
                   write_all(fd, bytes->data, bytes->size) == 0;
    buffer_truncate(bytes, 0);
    return written ? 0 : -1;
}

/* Written here, since qemu-img is a package of its own. */
int disk_layer_make(int folder, unsigned number, uint64_t size_bytes, cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    uint32_t table_entries = (uint32_t)(size_bytes / CLUSTER_BYTES / ENTRIES_IN_CLUSTER + 1);
    off_t clusters = TABLE_CLUSTER + table_entries / ENTRIES_IN_CLUSTER + 1;
    AUTO_CLOSE int fd = openat(folder, disk_layer_name(number).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    put_header(&bytes, size_bytes, table_entries);
    int status = fd < 0 ? -1 : write_cluster(fd, HEADER_CLUSTER, &bytes);
    buffer_put_u64(&bytes, (uint64_t)COUNT_BLOCK_CLUSTER * CLUSTER_BYTES);
    status = status < 0 ? -1 : write_cluster(fd, COUNT_TABLE_CLUSTER, &bytes);
    for (off_t i = 0; i < clusters; i++)
        buffer_put_u16(&bytes, 1);
    if (status < 0 || write_cluster(fd, COUNT_BLOCK_CLUSTER, &bytes) < 0 || ftruncate(fd, clusters * CLUSTER_BYTES) < 0)
        status = state_folder_fail(error, "make a layer of the virtual machine's disk");
    if (status < 0 && fd >= 0)
        unlinkat(folder, disk_layer_name(number).text, 0);
    return status;
}
