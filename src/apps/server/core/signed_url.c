#include "apps/server/core/signed_url.h"

#include "api/long_lived.h"
#include "base/units.h"
#include "os/clock.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

#define VERSION_PREFIX "v1_"

struct search {
    const char *path, *operation, *user, *expiry;
    uint8_t digest[crypto_hash_sha256_BYTES];
    json_t *records;
    const char *sandbox_id; /* once it is found */
    char pass[TENANT_PASS_SIZE];
};

bool signed_url_is_used(const struct request *request)
{
    return request->route && text_equal(request->route->pattern, "/files") && request_query(request, "signature");
}

static bool was_signed_with(const struct search *search, const char *pass)
{
    const char *parts[] = { search->path, search->operation, search->user, pass, search->expiry };
    uint8_t digest[sizeof(search->digest)];
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++) {
        crypto_hash_sha256_update(&state, (const uint8_t *)":", i > 0);
        crypto_hash_sha256_update(&state, (const uint8_t *)parts[i], strlen(parts[i]));
    }
    crypto_hash_sha256_final(&state, digest);
    return sodium_memcmp(digest, search->digest, sizeof(digest)) == 0;
}

static bool try_tenant(const struct tenant *tenant, void *owner)
{
    struct search *search = owner;
    size_t index;
    json_t *record;
    json_array_foreach (search->records, index, record) {
        if (!tenant->is_operator && !text_equal(json_member_text(record, "owner"), tenant->owner))
            continue;
        tenant_make_pass(tenant, json_member_text(record, "id"), search->pass);
        if (was_signed_with(search, search->pass)) {
            search->sandbox_id = json_member_text(record, "id");
            return true;
        }
    }
    return false;
}

/* From the records, so that a stranger's request reaches no keeper. */
static json_t *record_alone(const char *id)
{
    cordon_error error;
    return json_pack("[o*]", long_lived_find_live(id, &error));
}

/* A client that was given one address for everything names no sandbox in the URL, so every live one is tried. Anyone
 * can ask for that, and so these searches take turns. */
static int find_signer(struct request *request, struct search *search)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    static const char *const live[] = { "one_shot=false", "state=ready", "state=active", "state=paused", NULL };
    struct target *target = &request->target;
    bool is_named = target->sandbox_id[0];
    if (!is_named)
        pthread_mutex_lock(&turn);
    AUTO_JSON json_t *records = search->records =
        is_named ? record_alone(target->sandbox_id) : request_parse(request, cordon_list(live, &request->error));
    int status = records ? tenant_search(try_tenant, search, &request->error) : request_failed(request);
    if (!is_named)
        pthread_mutex_unlock(&turn);
    if (status > 0)
        text_print(target->sandbox_id, sizeof(target->sandbox_id), "%s", search->sandbox_id);
    return status;
}

static bool read_digest(const char *signature, struct search *search)
{
    const char *encoded = text_after(signature, VERSION_PREFIX);
    size_t size = 0;
    return encoded &&
           sodium_base642bin(search->digest, sizeof(search->digest), encoded, strlen(encoded), NULL, &size, NULL,
                             sodium_base64_VARIANT_ORIGINAL_NO_PADDING) == 0 &&
           size == sizeof(search->digest);
}

static const char *query_or_empty(const struct request *request, const char *name)
{
    const char *value = request_query(request, name);
    return value ? value : "";
}

int signed_url_check(struct request *request, char pass[TENANT_PASS_SIZE])
{
    struct search search = {
        .path = query_or_empty(request, "path"),
        .operation = text_equal(request->route->method, "GET") ? "read" : "write",
        .user = query_or_empty(request, "username"),
        .expiry = request_query(request, "signature_expiration"),
    };
    uint64_t expiry_s = UINT64_MAX;
    /* That header can name another user, and is not signed. */
    if (request_header(request, MHD_HTTP_HEADER_AUTHORIZATION))
        return refuse(request, MHD_HTTP_UNAUTHORIZED, "a signed URL takes no Authorization header");
    /* With a colon in the user's name, the end of a signed path could pass for another operation. */
    bool is_sound = read_digest(request_query(request, "signature"), &search) && !strchr(search.user, ':') &&
                    (!search.expiry || parse_count(search.expiry, &expiry_s, NULL) == 0);
    int found = is_sound ? find_signer(request, &search) : 0;
    if (found < 0)
        return found;
    if (!found)
        return refuse(request, MHD_HTTP_UNAUTHORIZED,
                      "the signature is not valid for this operation, path and user, or its sandbox has ended");
    if ((uint64_t)clock_wall_ms() / 1000 > expiry_s)
        return refuse(request, MHD_HTTP_UNAUTHORIZED, "signature is already expired");
    memcpy(pass, search.pass, TENANT_PASS_SIZE);
    return 0;
}
