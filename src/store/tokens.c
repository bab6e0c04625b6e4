#include "store/tokens.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define TOKENS_FOLDER "tokens"
#define TENANTS_FOLDER "tenants"
#define DERIVATION_KEY "pass_key" /* the member that holds the key for token_derive */

enum {
    FORMAT_VERSION = 1,
    FILE_MAX_BYTES = 64 << 10,
    MAX_PROFILES = 256,
    DIGEST_SIZE = 2 * crypto_hash_sha256_BYTES + 1,
    FILE_NAME_SIZE = TOKEN_ID_SIZE + sizeof(".json"),
};

static int open_or_make(int parent, const char *name)
{
    int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 && errno == ENOENT && (mkdirat(parent, name, 0700) == 0 || errno == EEXIST) && fsync(parent) == 0)
        dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir;
}

static int open_tokens(cordon_error *error)
{
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    int dir = open_or_make(state, TOKENS_FOLDER);
    return dir < 0 ? state_folder_fail(error, "open the tokens") : dir;
}

/* The lock keeps names unique. Readers need none, since each file appears whole. */
static int lock_tokens(cordon_error *error)
{
    AUTO_CLOSE int dir = open_tokens(error);
    if (dir >= 0 && flock(dir, LOCK_EX) < 0)
        return fail_errno(error, "lock the tokens");
    return dir < 0 ? dir : take_fd(&dir);
}

static bool starts_with_id(const char *text)
{
    return strspn(text, "0123456789abcdef") >= TOKEN_ID_SIZE - 1;
}

static const char *file_name(const char *id, char out[FILE_NAME_SIZE])
{
    text_print(out, FILE_NAME_SIZE, "%.*s.json", TOKEN_ID_SIZE - 1, id);
    return out;
}

static void digest_of(const char *secret, char out[DIGEST_SIZE])
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const uint8_t *)secret, strlen(secret));
    text_hex(digest, sizeof(digest), out);
}

static bool secrets_equal(const char *a, const char *b)
{
    return strlen(a) == strlen(b) && sodium_memcmp(a, b, strlen(a)) == 0;
}

static int fail_unknown(cordon_error *error)
{
    return fail(error, CORDON_ERROR_NOT_FOUND, "the token is wrong, or has been revoked");
}

void token_free(struct token *token)
{
    json_decref(token->stored);
    sodium_memzero(token, sizeof(*token));
}

/* `id` may have more text after it. */
static int load(int dir, const char *id, struct token *token, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    char name[FILE_NAME_SIZE];
    struct token read = { 0 };
    const char *digest;
    const char *key;
    json_int_t quota;
    json_int_t storage_bytes = TOKEN_DEFAULT_STORAGE_BYTES;
    if (file_read(dir, file_name(id, name), FILE_MAX_BYTES, &text) < 0)
        return errno == ENOENT ? fail_unknown(error) : fail_errno(error, "read " TOKENS_FOLDER "/%s", name);
    AUTO_JSON json_t *stored = text.size ? json_loadb(text.data, text.size, 0, NULL) : NULL;
    json_int_t version = json_integer_value(json_object_get(stored, "schema_version"));
    if (version > FORMAT_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE, TOKENS_FOLDER "/%s was written by a newer Cordon", name);
    if (version != FORMAT_VERSION ||
        json_unpack(stored, "{ss ss ss sI s?I ss ss s[]}", "id", &read.id, "name", &read.name, "actor", &read.actor,
                    "quota", &quota, "storage_bytes", &storage_bytes, "sha256", &digest, DERIVATION_KEY, &key,
                    "profiles") < 0 ||
        quota < 0 || storage_bytes < 0 ||
        !text_print(read.owner, sizeof(read.owner), "token:%s:%s", read.name, read.id))
        return fail(error, CORDON_ERROR_SYSTEM, TOKENS_FOLDER "/%s in the state folder is damaged: remove it", name);
    read.quota = (uint64_t)quota;
    read.storage_bytes = (uint64_t)storage_bytes;
    read.stored = take_pointer(&stored);
    *token = read;
    return 0;
}

static int add_listed(struct token *token, void *list, cordon_error *error)
{
    size_t at = 0;
    while (at < json_array_size(list) && strcmp(json_member_text(json_array_get(list, at), "name"), token->name) < 0)
        at++;
    json_t *shown = json_copy(token->stored);
    json_object_set_new(shown, "storage_bytes", json_integer((json_int_t)token->storage_bytes));
    json_object_del(shown, "sha256");
    json_object_del(shown, DERIVATION_KEY);
    return json_array_insert_new(list, at, shown) < 0 ? fail_memory(error) : 0;
}

/* With `lenient`, a damaged file is passed over, so that it cannot stand in the way of revoking another token. */
static int visit_in(int dir, bool lenient, token_visitor *visit, void *owner, cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, ".");
    int status = listing ? 0 : fail_errno(error, "list the tokens");
    for (struct dirent *entry; status == 0 && (entry = listing_next(listing));) {
        AUTO(token_free) struct token token = { 0 };
        if (!starts_with_id(entry->d_name) || !text_equal(entry->d_name + TOKEN_ID_SIZE - 1, ".json"))
            continue;
        if ((status = load(dir, entry->d_name, &token, error)) == 0)
            status = visit(&token, owner, error);
        else if (status == -CORDON_ERROR_NOT_FOUND || lenient)
            status = 0;
    }
    return status;
}

int token_visit(token_visitor *visit, void *owner, cordon_error *error)
{
    AUTO_CLOSE int dir = open_tokens(error);
    return dir < 0 ? dir : visit_in(dir, true, visit, owner, error);
}

static json_t *list_in(int dir, bool lenient, cordon_error *error)
{
    AUTO_JSON json_t *list = json_array();
    int status = list ? visit_in(dir, lenient, add_listed, list, error) : fail_memory(error);
    return status < 0 ? NULL : take_pointer(&list);
}

json_t *token_list(cordon_error *error)
{
    AUTO_CLOSE int dir = open_tokens(error);
    return dir < 0 ? NULL : list_in(dir, false, error);
}

/* Returns whether there is one. */
static int find_named(int dir, const char *name, char file[FILE_NAME_SIZE], cordon_error *error)
{
    AUTO_JSON json_t *list = list_in(dir, true, error);
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry)
        if (text_equal(json_member_text(entry, "name"), name)) {
            file_name(json_member_text(entry, "id"), file);
            return 1;
        }
    return list ? 0 : -CORDON_ERROR_SYSTEM;
}

static int check_options(const struct token_options *options, cordon_error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(options->name);
    if (length == 0 || length > SANDBOX_NAME_MAX || strspn(options->name, allowed) != length)
        return fail(error, CORDON_ERROR_INVALID, "a token's name has 1 to %d letters, digits, '.', '_' and '-'",
                    SANDBOX_NAME_MAX);
    if (options->quota > TOKEN_MAX_QUOTA)
        return fail(error, CORDON_ERROR_LIMIT, "a quota is at most %d sandboxes", TOKEN_MAX_QUOTA);
    if (options->storage_bytes > INT64_MAX)
        return fail(error, CORDON_ERROR_LIMIT, "that is more storage than any disk has");
    if (options->profiles->count > MAX_PROFILES)
        return fail(error, CORDON_ERROR_LIMIT, "a token names at most %d profiles", MAX_PROFILES);
    return 0;
}

static int save(int dir, const struct token_options *options, const char *secret, cordon_error *error)
{
    char digest[DIGEST_SIZE];
    char key[DIGEST_SIZE];
    char name[FILE_NAME_SIZE];
    int status = text_random(key, sizeof(key), error);
    if (status < 0)
        return status;
    digest_of(secret, digest);
    AUTO_FREE char *text = json_finish(
        json_pack("{si ss# ss ss so sI sI so ss ss}", "schema_version", FORMAT_VERSION, "id", digest, TOKEN_ID_SIZE - 1,
                  "name", options->name, "actor", options->actor, "profiles", json_texts(options->profiles), "quota",
                  (json_int_t)options->quota, "storage_bytes", (json_int_t)options->storage_bytes, "created_at",
                  json_timestamp(clock_wall_ms()), "sha256", digest, DERIVATION_KEY, key),
        error);
    if (!text)
        return -CORDON_ERROR_SYSTEM;
    if (file_replace(dir, file_name(digest, name), text, strlen(text), 0600) < 0)
        return state_folder_fail(error, "store the token");
    return 0;
}

int token_create(const struct token_options *options, char secret[TOKEN_SECRET_SIZE], cordon_error *error)
{
    char digits[64 + 1];
    char name[FILE_NAME_SIZE];
    int status = check_options(options, error);
    if (status < 0 || (status = text_random(digits, sizeof(digits), error)) < 0)
        return status;
    AUTO_CLOSE int dir = lock_tokens(error);
    if ((status = dir) < 0 || (status = find_named(dir, options->name, name, error)) < 0)
        return status;
    if (status > 0)
        return fail(error, CORDON_ERROR_CONFLICT, "there is a token named '%s' already", options->name);
    text_print(secret, TOKEN_SECRET_SIZE, "%s_%s", options->for_e2b ? "e2b" : "cordon", digits);
    return save(dir, options, secret, error);
}

int token_revoke(const char *name, cordon_error *error)
{
    char file[FILE_NAME_SIZE];
    AUTO_CLOSE int dir = lock_tokens(error);
    int status = dir < 0 ? dir : find_named(dir, name, file, error);
    if (status <= 0)
        return status < 0 ? status : fail(error, CORDON_ERROR_NOT_FOUND, "there is no token named '%.80s'", name);
    /* A power cut must not bring it back. */
    return unlinkat(dir, file, 0) < 0 || fsync(dir) < 0 ? fail_errno(error, "revoke '%s'", name) : 0;
}

static int load_by_id(const char *id, struct token *token, cordon_error *error)
{
    if (!starts_with_id(id))
        return fail_unknown(error);
    AUTO_CLOSE int dir = open_tokens(error);
    return dir < 0 ? dir : load(dir, id, token, error);
}

static int confirm(struct token *token, const char *given, const char *expected, cordon_error *error)
{
    if (secrets_equal(given, expected))
        return 0;
    token_free(token);
    return fail_unknown(error);
}

int token_find(const char *secret, struct token *token, cordon_error *error)
{
    char digest[DIGEST_SIZE];
    digest_of(secret, digest);
    int status = load_by_id(digest, token, error);
    if (status == 0)
        crypto_generichash(token->key, sizeof(token->key), (const uint8_t *)secret, strlen(secret), NULL, 0);
    return status < 0 ? status : confirm(token, digest, json_member_text(token->stored, "sha256"), error);
}

int token_find_owner(const char *owner, struct token *token, cordon_error *error)
{
    const char *colon = owner ? strrchr(owner, ':') : NULL;
    int status = colon ? load_by_id(colon + 1, token, error) : fail_unknown(error);
    return status < 0 ? status : confirm(token, owner, token->owner, error);
}

bool token_is_revoked(const struct token *token)
{
    AUTO(token_free) struct token now = { 0 };
    return load_by_id(token->id, &now, NULL) == -CORDON_ERROR_NOT_FOUND;
}

bool token_is_operator(const struct token *token)
{
    return text_equal(token->actor, "adm");
}

bool token_allows(const struct token *token, const char *profile_id)
{
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(token->stored, "profiles"), index, name)
        if (text_equal(json_string_value(name), ANY_PROFILE) || text_equal(json_string_value(name), profile_id))
            return true;
    return false;
}

int token_place_folder(const struct token *token, char path[PATH_MAX], cordon_error *error)
{
    char state[PATH_MAX];
    int status = place_state(state, error);
    if (status == 0 && !text_print(path, PATH_MAX, "%s/" TENANTS_FOLDER "/%s", state, token->id))
        return fail_errno(error, "name the token's folder");
    return status;
}

int token_open_folder(const struct token *token, const char *name, cordon_error *error)
{
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    AUTO_CLOSE int tenants = open_or_make(state, TENANTS_FOLDER);
    AUTO_CLOSE int own = tenants < 0 ? -1 : open_or_make(tenants, token->id);
    int dir = own < 0 ? -1 : open_or_make(own, name);
    return dir < 0 ? state_folder_fail(error, "open the token's folder") : dir;
}

void token_derive(const struct token *token, const char *sandbox_id, char derived[TOKEN_DERIVED_SIZE])
{
    const char *key = json_member_text(token->stored, DERIVATION_KEY);
    uint8_t code[crypto_auth_hmacsha256_BYTES];
    char digits[2 * sizeof(code) + 1];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const uint8_t *)key, strlen(key));
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)sandbox_id, strlen(sandbox_id));
    crypto_auth_hmacsha256_final(&state, code);
    text_hex(code, sizeof(code), digits);
    text_print(derived, TOKEN_DERIVED_SIZE, "%s%s", token->id, digits);
}

int token_find_derived(const char *derived, const char *sandbox_id, struct token *token, cordon_error *error)
{
    char expected[TOKEN_DERIVED_SIZE];
    int status = load_by_id(derived, token, error);
    if (status < 0)
        return status;
    token_derive(token, sandbox_id, expected);
    return confirm(token, derived, expected, error);
}
