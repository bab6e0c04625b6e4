#include "plan/ssh_keys.h"

#include "plan/credentials.h"

#include <sodium.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PRIVATE_KEY_START "-----BEGIN OPENSSH PRIVATE KEY-----"
#define PRIVATE_KEY_MAGIC "openssh-key-v1"

enum { KEY_FILE_MAX_BYTES = 64 * 1024 };

bool ssh_file_read(struct planner *planner, const char *path, size_t max_bytes, struct buffer *text)
{
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) || !S_ISREG(found.status.st_mode) || planner_planted_link(planner, &found) ||
        credentials_are_denied(planner, found.real))
        return false;
    if (host_lookup_text(found.real, max_bytes, text) < 0) {
        strings_add_format(&planner->plan->notices, "ssh inside does not get '%s': %s", path, strerror(errno));
        return false;
    }
    buffer_add_text(text, "");
    if (!text->failed && text_after(text->data, BYTE_ORDER_MARK))
        buffer_drop_front(text, strlen(BYTE_ORDER_MARK));
    return !text->failed;
}

static struct cursor take_string(struct cursor *bytes)
{
    return cursor_slice(bytes, cursor_u32(bytes));
}

/* As far as the text is base64. */
static struct cursor decode(const char *text, struct buffer *bytes)
{
    size_t length = strlen(text);
    size_t size = 0;
    const char *end;
    char *room = buffer_reserve(bytes, length + 1);
    if (room && sodium_base642bin((uint8_t *)room, length, text, length, BLANKS, &size, &end,
                                  sodium_base64_VARIANT_ORIGINAL) == 0)
        buffer_commit(bytes, size);
    return cursor_over(bytes->data, bytes->size);
}

/* A key begins with its own type. */
static bool is_public_key(const char *type, const char *encoded)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (!type || !encoded)
        return false;
    struct cursor key = decode(encoded, &bytes);
    struct cursor own_type = take_string(&key);
    return !key.failed && own_type.left == strlen(type) && memcmp(own_type.at, type, own_type.left) == 0;
}

static bool add_from_public_file(char *text, struct buffer *key)
{
    char *rest;
    const char *type = strtok_r(text, BLANKS, &rest);
    const char *encoded = strtok_r(NULL, BLANKS, &rest);
    if (!is_public_key(type, encoded))
        return false;
    buffer_add_format(key, "%s %s", type, encoded);
    return true;
}

static bool add_encoded(struct cursor blob, struct buffer *key)
{
    struct cursor fields = blob;
    struct cursor type = take_string(&fields);
    size_t size = sodium_base64_ENCODED_LEN(blob.left, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *encoded = fields.failed || !type.left ? NULL : malloc(size);
    if (!encoded)
        return false;
    sodium_bin2base64(encoded, size, blob.at, blob.left, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *line = text_format("%.*s %s", (int)type.left, (const char *)type.at, encoded);
    return line && add_from_public_file(line, key);
}

/* OpenSSH's own format has the public half in the clear, ahead of the private one. */
static bool add_from_private_file(const char *encoded, struct buffer *key)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    struct cursor file = decode(encoded, &bytes);
    bool has_magic = text_equal(cursor_string(&file), PRIVATE_KEY_MAGIC);
    take_string(&file); /* the cipher */
    take_string(&file); /* how a passphrase becomes its key */
    take_string(&file); /* the options of that */
    uint32_t key_count = cursor_u32(&file);
    struct cursor blob = take_string(&file);
    bool added = has_magic && key_count == 1 && !file.failed && add_encoded(blob, key);
    if (bytes.data)
        sodium_memzero(bytes.data, bytes.capacity);
    return added;
}

static bool add_from_file(struct planner *planner, const char *path, struct buffer *key)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (!ssh_file_read(planner, path, KEY_FILE_MAX_BYTES, &text))
        return false;
    const char *encoded = text_after(text.data, PRIVATE_KEY_START);
    bool added = encoded ? add_from_private_file(encoded, key) : add_from_public_file(text.data, key);
    sodium_memzero(text.data, text.capacity);
    return added;
}

bool ssh_public_key_read(struct planner *planner, const char *path, struct buffer *key)
{
    char beside[PATH_MAX];
    bool found = (text_print(beside, sizeof(beside), "%s.pub", path) && add_from_file(planner, beside, key)) ||
                 add_from_file(planner, path, key);
    return found && !key->failed;
}

bool ssh_public_keys_filter(char *text, struct buffer *keys)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        line += strspn(line, BLANKS);
        if (!line[0] || line[0] == '#')
            continue;
        if (!add_from_public_file(line, keys))
            return false;
        buffer_add_text(keys, "\n");
    }
    return true;
}

/* The key comes after at most two other words: a marker and hosts, or signers and options. */
static void add_entry(char *line, struct buffer *entries)
{
    const char *words[4];
    char *rest;
    for (size_t count = 0; count < COUNT_OF(words); count++) {
        if (!(words[count] = strtok_r(count ? NULL : line, BLANKS, &rest)) || words[0][0] == '#')
            return;
        if (count < 2 || !is_public_key(words[count - 1], words[count]))
            continue;
        for (size_t i = 0; i <= count; i++)
            buffer_add_format(entries, "%s%c", words[i], i < count ? ' ' : '\n');
        return;
    }
}

void ssh_key_list_filter(char *text, struct buffer *entries)
{
    for (char *line; (line = strsep(&text, "\n"));)
        add_entry(line, entries);
}
