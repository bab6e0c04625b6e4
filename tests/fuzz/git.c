/* A workspace's own git files: an index or a table of refs if the input starts as one, and otherwise a config file. */
#include "fuzz.h"

#include "plan/git/config_file.h"
#include "workspace/guard/git_state.h"
#include "workspace/guard/index_format.h"
#include "workspace/history/reftable.h"
#include "workspace/stage/git_index.h"

#include <string.h>

enum { INDEX_HEADER_BYTES = 12, CACHED_TIMES_BYTES = 16 };

static void note(void *context, const char *key, const char *value)
{
    buffer_put_string(context, key);
    buffer_put_string(context, value);
}

/* Line ends are as an editor left them, and mean the same either way. */
static void read_config(struct cursor input)
{
    AUTO(buffer_free) struct buffer entries = { 0 };
    AUTO(buffer_free) struct buffer with_crlf = { 0 };
    AUTO(buffer_free) struct buffer entries_with_crlf = { 0 };
    gitconfig_parse(input, note, &entries);
    for (size_t i = 0; i < input.left; i++) {
        if (input.at[i] == '\r')
            return;
        if (input.at[i] == '\n')
            buffer_put_u8(&with_crlf, '\r');
        buffer_put_u8(&with_crlf, input.at[i]);
    }
    gitconfig_parse(cursor_over(with_crlf.data, with_crlf.size), note, &entries_with_crlf);
    REQUIRE(fuzz_same(&entries, &entries_with_crlf));
}

/* The first entry's cached times must not count, and its mode must. */
static void read_index(struct cursor input)
{
    uint8_t digest[SHA256_BYTES];
    uint8_t other[SHA256_BYTES];
    if (!git_index_digest(input, digest) || memcmp(input.at + 8, "\0\0\0\0", 4) == 0)
        return;
    AUTO_FREE uint8_t *changed = fuzz_exact_copy(input.at, input.left);
    memset(changed + INDEX_HEADER_BYTES, 0x5a, CACHED_TIMES_BYTES);
    REQUIRE(git_index_digest(cursor_over(changed, input.left), other) && !memcmp(digest, other, sizeof(digest)));
    changed[INDEX_HEADER_BYTES + 27] ^= 1;
    REQUIRE(git_index_digest(cursor_over(changed, input.left), other) && memcmp(digest, other, sizeof(digest)) != 0);
}

/* Goes by each path's length, where the guard goes by its NUL. */
static bool is_clean(struct cursor input, size_t id_bytes)
{
    AUTO(buffer_free) struct buffer path = { 0 };
    struct index_format format = { .id_bytes = id_bytes };
    struct index_entry entry;
    size_t length = strlen("/.git");
    REQUIRE(index_format_read_header(&input, &format));
    for (uint32_t left = format.entry_count; left > 0; left--)
        if (!index_format_read_entry(&input, &format, &path, &entry) ||
            (path.size >= length && memcmp(path.data + path.size - length, "/.git", length) == 0))
            return false;
    for (struct cursor extension; index_format_read_extension(&input, &format, &extension);)
        continue;
    return index_format_is_at_end(&input, &format);
}

static void judge_index(struct cursor input)
{
    AUTO(buffer_free) struct buffer contents = { 0 };
    buffer_add(&contents, input.at, input.left);
    if (git_state_is_harmless("/.git/index", &contents))
        REQUIRE(is_clean(input, INDEX_SHA1_BYTES) || is_clean(input, INDEX_SHA256_BYTES));
}

static void count_id(void *context, const struct object_id *id)
{
    *(size_t *)context += id->size;
}

static void count_target(void *context, struct cursor target)
{
    *(size_t *)context += target.left;
}

static void read_refs(struct cursor input)
{
    size_t found_bytes = 0;
    reftable_parse(input, &(struct reftable_visitor){ count_id, count_target, &found_bytes });
    REQUIRE(found_bytes < input.left);
}

void fuzz_git(struct cursor input)
{
    if (input.left >= 4 && memcmp(input.at, "DIRC", 4) == 0) {
        read_index(input);
        judge_index(input);
    } else if (input.left >= 4 && memcmp(input.at, "REFT", 4) == 0) {
        read_refs(input);
    } else {
        read_config(input);
    }
}
