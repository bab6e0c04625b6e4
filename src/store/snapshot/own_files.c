#include "store/snapshot/own_files.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "store/snapshot/description.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <sodium/crypto_generichash.h>
#include <string.h>
#include <sys/stat.h>

#define LIST_FILE "list.json"

enum { LIST_MAX_BYTES = 1 << 20, BLOCK_BYTES = 4096, PIECE_BYTES = 64 * BLOCK_BYTES, HASH_BYTES = 16 };

struct checksum {
    char text[2 * HASH_BYTES + 1];
};

/* Blocks of zeros are left out, so that it does not matter which of them a backup has made holes. */
static void add_blocks(crypto_generichash_state *state, off_t offset, const unsigned char *bytes, size_t size)
{
    static const unsigned char zeros[BLOCK_BYTES];
    for (size_t at = 0; at < size; at += BLOCK_BYTES) {
        size_t length = size - at < BLOCK_BYTES ? size - at : BLOCK_BYTES;
        char place[DECIMAL_SIZE] = "";
        if (memcmp(bytes + at, zeros, length) == 0)
            continue;
        text_print(place, sizeof(place), "%llu", (unsigned long long)offset + at);
        crypto_generichash_update(state, (unsigned char *)place, sizeof(place));
        crypto_generichash_update(state, bytes + at, length);
    }
}

static int compute_checksum(int fd, struct checksum *out)
{
    AUTO_FREE unsigned char *piece = malloc(PIECE_BYTES);
    unsigned char hash[HASH_BYTES];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof(hash));
    for (off_t offset = 0; piece && (offset = lseek(fd, offset, SEEK_DATA)) >= 0; offset += PIECE_BYTES) {
        offset -= offset % BLOCK_BYTES;
        ssize_t got = pread(fd, piece, PIECE_BYTES, offset);
        if (got < 0)
            return -1;
        add_blocks(&state, offset, piece, (size_t)got);
    }
    if (!piece || errno != ENXIO)
        return -1;
    crypto_generichash_final(&state, hash, sizeof(hash));
    text_hex(hash, sizeof(hash), out->text);
    return 0;
}

/* The same file, under whatever name. */
static json_t *find_known(json_t *known, const json_t *identity)
{
    const char *name;
    json_t *entry;
    json_object_foreach (known, name, entry)
        if (json_equal(json_object_get(entry, "identity"), identity))
            return entry;
    return NULL;
}

static int add_entry(struct snapshot *snapshot, const char *name, json_t *known, json_t *list)
{
    AUTO_CLOSE int fd = open_regular(snapshot->files, name);
    struct checksum computed;
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0)
        return -1;
    AUTO_JSON json_t *identity =
        json_sprintf("%llu %lld %lld.%ld", (unsigned long long)file.st_ino, (long long)file.st_size,
                     (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    const char *checksum = json_member_text(find_known(known, identity), "checksum");
    snapshot->files_bytes += (uint64_t)file.st_blocks * S_BLKSIZE;
    snapshot->added_bytes += checksum ? 0 : (uint64_t)file.st_blocks * S_BLKSIZE;
    if (!checksum && !snapshot->is_passing) {
        if (compute_checksum(fd, &computed) < 0 || fsync(fd) < 0)
            return -1;
        checksum = computed.text;
    }
    errno = ENOMEM;
    return json_object_set_new(
        list, name,
        json_pack("{sI sO ss*}", "size", (json_int_t)file.st_size, "identity", identity, "checksum", checksum));
}

static int write_list(const struct snapshot *snapshot, json_t *list)
{
    AUTO_FREE char *text = json_dumps(list, JSON_COMPACT);
    AUTO_CLOSE int fd = text ? openat(snapshot->files, LIST_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
        return -1;
    return snapshot->is_passing || (fsync(fd) == 0 && fsync(snapshot->files) == 0) ? 0 : -1;
}

int own_files_seal(struct snapshot *snapshot, json_t **known, cordon_error *error)
{
    AUTO_JSON json_t *list = json_object();
    AUTO_CLOSEDIR DIR *listing = listing_open(snapshot->files, ".");
    int status = listing && list ? 0 : -1;
    for (struct dirent *entry; status == 0 && (entry = listing_next(listing));)
        status = add_entry(snapshot, entry->d_name, *known, list);
    if (status < 0 || write_list(snapshot, list) < 0)
        return state_folder_fail(error, "store the snapshot");
    json_decref(*known);
    *known = take_pointer(&list);
    return 0;
}

json_t *own_files_read_list(const struct snapshot *snapshot)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (snapshot->files < 0 || file_read(snapshot->files, LIST_FILE, LIST_MAX_BYTES, &text) < 0)
        return NULL;
    return json_loadb(text.data, text.size, 0, NULL);
}

static bool is_as_listed(int files, const char *name, const json_t *entry, bool reads_contents)
{
    AUTO_CLOSE int fd = open_regular(files, name);
    struct checksum found;
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0 || file.st_size != json_integer_value(json_object_get(entry, "size")))
        return false;
    return !reads_contents ||
           (compute_checksum(fd, &found) == 0 && text_equal(found.text, json_member_text(entry, "checksum")));
}

static int fail_changed(const struct snapshot *snapshot, const char *name, cordon_error *error)
{
    char cause[128];
    text_print(cause, sizeof(cause), "its file '%.64s' is missing or has changed", name);
    return description_fail_damaged(snapshot, cause, error);
}

int own_files_check(const struct snapshot *snapshot, bool reads_contents, cordon_error *error)
{
    const char *name;
    json_t *entry;
    if (!snapshot->files_bytes)
        return 0;
    AUTO_JSON json_t *list = own_files_read_list(snapshot);
    if (!json_object_size(list))
        return fail_changed(snapshot, LIST_FILE, error);
    json_object_foreach (list, name, entry)
        if (!is_as_listed(snapshot->files, name, entry, reads_contents))
            return fail_changed(snapshot, name, error);
    return 0;
}
