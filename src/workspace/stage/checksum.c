#include "workspace/stage/checksum.h"

#include "base/scope.h"
#include "base/text.h"
#include "store/receipt/digest.h"
#include "workspace/stage/scan.h"

#include <string.h>

enum { PIECE_BYTES = 64 * 1024, DIGEST_MAX_GIB = 64 };

static int hash_file(const struct stage *stage, const struct change *change, struct digest *hash)
{
    AUTO_CLOSE int fd = change_open_staged(stage->roots, change);
    AUTO_FREE uint8_t *piece = fd < 0 ? NULL : malloc(PIECE_BYTES);
    if (!piece)
        return -1;
    /* No further than it was listed, since a sandbox that still runs could keep it growing. */
    for (uint64_t left = change->staged.size_bytes; left > 0;) {
        ssize_t got = read(fd, piece, left < PIECE_BYTES ? left : PIECE_BYTES);
        if (got <= 0)
            return (int)got;
        digest_add(hash, piece, (size_t)got);
        left -= (uint64_t)got;
    }
    return 0;
}

static int hash_link(const struct stage *stage, const struct change *change, struct digest *hash)
{
    AUTO_LOCATION at = NO_LOCATION;
    char text[PATH_MAX];
    if (change_locate_staged(stage->roots, change, &at) < 0 || read_link(at.dir, at.name, text) < 0)
        return -1;
    digest_add(hash, text, strlen(text));
    return 0;
}

static int hash_change(const struct stage *stage, const struct change *change, struct digest *whole)
{
    struct digest hash;
    char contents[STAGE_DIGEST_SIZE];
    char label[2 * PATH_MAX];
    digest_begin(&hash);
    if ((S_ISREG(change->staged.mode) && hash_file(stage, change, &hash) < 0) ||
        (S_ISLNK(change->staged.mode) && hash_link(stage, change, &hash) < 0))
        return -1;
    digest_text(&hash, contents);
    AUTO_FREE char *line = text_format("%06o %s %s", file_mode_to_commit(change->staged.mode), contents,
                                       change_label(stage, change, label));
    if (!line)
        return -1;
    digest_add(whole, line, strlen(line) + 1);
    return 0;
}

int changes_digest(const struct stage *stage, const struct changes *changes, char out[STAGE_DIGEST_SIZE],
                   cordon_error *error)
{
    uint64_t room_bytes = (uint64_t)DIGEST_MAX_GIB << 30;
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i].staged.size_bytes > room_bytes)
            return fail(error, CORDON_ERROR_LIMIT, "over %d GiB of staged changes are not hashed", DIGEST_MAX_GIB);
        room_bytes -= changes->items[i].staged.size_bytes;
    }
    struct digest hash;
    digest_begin(&hash);
    for (size_t i = 0; i < changes->count; i++)
        if (hash_change(stage, &changes->items[i], &hash) < 0)
            return fail_errno(error, "read the staged '%.1500s'", changes->items[i].path);
    digest_text(&hash, out);
    return 0;
}

int stage_digest(struct stage *stage, bool idle, char out[STAGE_DIGEST_SIZE], cordon_error *error)
{
    AUTO_CHANGES changes = { 0 };
    int status = stage_changes(stage, idle, &changes, error);
    return status < 0 ? status : changes_digest(stage, &changes, out, error);
}
