#include "api/tenant_store.h"

#include "api/snapshots.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/tree_size.h"
#include "store/tokens.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>

#define SUFFIX ".json"

enum { FORMAT_VERSION = 1, FILE_NAME_SIZE = TENANT_NAME_MAX + sizeof(SUFFIX) };
enum { INODE_BYTES = 256, NONCE_BYTES = crypto_secretbox_NONCEBYTES };

_Static_assert(TOKEN_KEY_BYTES == crypto_secretbox_KEYBYTES, "a token's key must fit");

int tenant_store_open(const struct tenant *tenant, const char *kind, cordon_error *error)
{
    return token_open_folder(tenant->token, kind, error);
}

int tenant_store_lock(const struct tenant *tenant, const char *kind, cordon_error *error)
{
    AUTO_CLOSE int folder = tenant_store_open(tenant, kind, error);
    if (folder >= 0 && flock(folder, LOCK_EX) < 0)
        return fail_errno(error, "lock the %s", kind);
    return folder < 0 ? folder : take_fd(&folder);
}

static bool name_file(const char *name, char file[FILE_NAME_SIZE])
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return name[0] && name[0] != '.' && !name[strspn(name, allowed)] &&
           text_print(file, FILE_NAME_SIZE, "%s" SUFFIX, name);
}

static int fail_missing(const char *name, cordon_error *error)
{
    return fail(error, CORDON_ERROR_NOT_FOUND, "'%.200s' was not found", name);
}

static int load(int folder, const char *name, json_t **document, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    char file[FILE_NAME_SIZE];
    if (!name_file(name, file))
        return fail_missing(name, error);
    if (file_read(folder, file, TENANT_DOCUMENT_MAX_BYTES, &text) < 0)
        return errno == ENOENT ? fail_missing(name, error) : fail_errno(error, "read %s", file);
    AUTO_JSON json_t *stored = text.size ? json_loadb(text.data, text.size, 0, NULL) : NULL;
    json_int_t version = json_integer_value(json_object_get(stored, "schema_version"));
    if (version > FORMAT_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "%s was written by a newer Cordon: upgrade this one", file);
    if (version != FORMAT_VERSION)
        return fail(error, CORDON_ERROR_SYSTEM, "%s in the server's state folder is damaged", file);
    *document = take_pointer(&stored);
    return 0;
}

json_t *tenant_store_load(int folder, const char *name, cordon_error *error)
{
    json_t *document = NULL;
    load(folder, name, &document, error);
    return document;
}

static int list_names(int folder, struct strings *names, cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(folder, ".");
    if (!listing)
        return fail_errno(error, "list a folder of the server's state");
    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (text_ends_with(entry->d_name, SUFFIX))
            strings_add_format(names, "%.*s", (int)(strlen(entry->d_name) - strlen(SUFFIX)), entry->d_name);
    strings_sort(names);
    return names->failed ? fail_memory(error) : 0;
}

json_t *tenant_store_list(int folder, cordon_error *error)
{
    AUTO(strings_free) struct strings names = { 0 };
    AUTO_JSON json_t *list = json_array();
    int status = list ? list_names(folder, &names, error) : fail_memory(error);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        json_t *document = NULL;
        cordon_error cause;
        status = load(folder, names.items[i], &document, &cause);
        if (status == -CORDON_ERROR_NOT_FOUND) /* removed meanwhile */
            status = 0;
        else if (status < 0 && error)
            *error = cause;
        else if (status == 0 && json_array_append_new(list, document) < 0)
            status = fail_memory(error);
    }
    return status < 0 ? NULL : take_pointer(&list);
}

int tenant_store_save(int folder, const char *name, json_t *document, cordon_error *error)
{
    char file[FILE_NAME_SIZE];
    if (!name_file(name, file))
        return fail(error, CORDON_ERROR_INVALID, "a name has 1 to %d letters, digits, '.', '_' and '-', not '%.200s'",
                    TENANT_NAME_MAX, name);
    if (json_object_set_new(document, "schema_version", json_integer(FORMAT_VERSION)) < 0)
        return fail_memory(error);
    AUTO_FREE char *text = json_finish(json_incref(document), error);
    if (!text)
        return -CORDON_ERROR_SYSTEM;
    if (strlen(text) > TENANT_DOCUMENT_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "'%s' would be over %d bytes", name, TENANT_DOCUMENT_MAX_BYTES);
    if (file_replace(folder, file, text, strlen(text), 0600) < 0 || fsync(folder) < 0)
        return state_folder_fail(error, "store it");
    return 0;
}

int tenant_store_remove(int folder, const char *name, cordon_error *error)
{
    char file[FILE_NAME_SIZE];
    if (!name_file(name, file))
        return fail_missing(name, error);
    if (unlinkat(folder, file, 0) < 0 || fsync(folder) < 0)
        return errno == ENOENT ? fail_missing(name, error) : fail_errno(error, "remove %s", file);
    return 0;
}

int tenant_store_measure(const struct tenant *tenant, uint64_t *bytes, cordon_error *error)
{
    char folder[PATH_MAX];
    int status = token_place_folder(tenant->token, folder, error);
    uint64_t count;
    if (status < 0 || (status = snapshots_usage(tenant->owner, &count, bytes, error)) < 0)
        return status;
    struct tree_size size = tree_size_of(folder);
    *bytes += size.bytes + size.inodes * INODE_BYTES;
    return 0;
}

/* The nonce and then the box, in hexadecimal. */
char *tenant_seal(const struct tenant *tenant, const char *text, cordon_error *error)
{
    size_t size = NONCE_BYTES + crypto_secretbox_MACBYTES + strlen(text);
    AUTO_FREE uint8_t *bytes = malloc(size);
    AUTO_FREE char *sealed = malloc(2 * size + 1);
    if (sodium_is_zero(tenant->token->key, TOKEN_KEY_BYTES))
        errno = EACCES;
    else if (bytes && sealed && getentropy(bytes, NONCE_BYTES) == 0) {
        crypto_secretbox_easy(bytes + NONCE_BYTES, (const uint8_t *)text, strlen(text), bytes, tenant->token->key);
        text_hex(bytes, size, sealed);
        return take_pointer(&sealed);
    }
    error_set_errno(error, "encrypt a secret");
    return NULL;
}

char *tenant_unseal(const struct tenant *tenant, const char *sealed, cordon_error *error)
{
    size_t size = sealed ? strlen(sealed) / 2 : 0;
    AUTO_FREE uint8_t *bytes = malloc(size + 1);
    AUTO_FREE char *text = calloc(size + 1, 1);
    if (!bytes || !text) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    if (size > NONCE_BYTES && sodium_hex2bin(bytes, size, sealed, 2 * size, NULL, NULL, NULL) == 0 &&
        crypto_secretbox_open_easy((uint8_t *)text, bytes + NONCE_BYTES, size - NONCE_BYTES, bytes,
                                   tenant->token->key) == 0)
        return take_pointer(&text);
    error_set(error, CORDON_ERROR_REFUSED, "a stored secret is damaged, or takes the API key that stored it");
    return NULL;
}
