#include "os/tree_size.h"

#include <fts.h>
#include <stddef.h>
#include <sys/stat.h>

enum { BLOCK_BYTES = 512 };

struct tree_size tree_size_of(const char *folder)
{
    struct tree_size size = { 0 };
    FTS *tree = fts_open((char *[]){ (char *)folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_DP || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
            continue;
        const struct stat *status = entry->fts_statp;
        uint64_t names = S_ISDIR(status->st_mode) || !status->st_nlink ? 1 : status->st_nlink;
        size.bytes += (uint64_t)status->st_blocks * BLOCK_BYTES / names;
        size.inodes++;
    }
    if (tree)
        fts_close(tree);
    return size;
}
