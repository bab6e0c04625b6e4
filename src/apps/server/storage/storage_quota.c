#include "apps/server/storage/storage_quota.h"

#include "api/tenant_store.h"
#include "base/units.h"
#include "os/clock.h"

#include <pthread.h>
#include <string.h>

/* Measuring walks every volume, which is too slow to do for each of many small uploads. */
enum { TRUST_AT_LEAST_MS = 1000, TRUST_PER_WORK = 10 };

/* One for each token that has stored something since the server started. */
struct account {
    struct account *next;
    pthread_mutex_t lock;
    uint64_t stored_bytes, reserved_bytes;
    uint64_t trusted_until_ms;
    char owner[];
};

static struct account *find_account(const char *owner)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct account *accounts;
    pthread_mutex_lock(&lock);
    struct account *account = accounts;
    while (account && !text_equal(account->owner, owner))
        account = account->next;
    if (!account && (account = malloc(sizeof(*account) + strlen(owner) + 1))) {
        *account = (struct account){ .next = accounts, .lock = PTHREAD_MUTEX_INITIALIZER };
        memcpy(account->owner, owner, strlen(owner) + 1);
        accounts = account;
    }
    pthread_mutex_unlock(&lock);
    return account;
}

static int measure(struct request *request, struct account *account)
{
    uint64_t began_ms = clock_now_ms();
    int status = tenant_store_measure(&request->tenant, &account->stored_bytes, &request->error);
    uint64_t now_ms = clock_now_ms();
    account->trusted_until_ms = status < 0 ? 0 : now_ms + TRUST_AT_LEAST_MS + (now_ms - began_ms) * TRUST_PER_WORK;
    return status;
}

static bool has_room(const struct request *request, const struct account *account, uint64_t bytes)
{
    return account->stored_bytes + account->reserved_bytes + bytes <= request->tenant.storage_bytes;
}

static int refuse_more(struct request *request)
{
    char size[QUANTITY_TEXT_SIZE];
    return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS,
                  "token '%s' would be over its storage of %s: remove a snapshot, a template or a volume's files",
                  request->tenant.name, format_size(request->tenant.storage_bytes, size));
}

int storage_quota_check(struct request *request, uint64_t *room_bytes)
{
    struct account *account = find_account(request->tenant.owner);
    if (!account)
        return fail_memory(&request->error);
    pthread_mutex_lock(&account->lock);
    int status = measure(request, account);
    if (status == 0 && !has_room(request, account, 0))
        status = refuse_more(request);
    if (room_bytes)
        *room_bytes = status < 0 ? 0 : request->tenant.storage_bytes - account->stored_bytes;
    pthread_mutex_unlock(&account->lock);
    return status;
}

int storage_quota_reserve(struct request *request, uint64_t bytes)
{
    struct account *account = find_account(request->tenant.owner);
    if (!account)
        return fail_memory(&request->error);
    pthread_mutex_lock(&account->lock);
    bool is_trusted = clock_now_ms() < account->trusted_until_ms;
    int status = is_trusted && has_room(request, account, bytes) ? 0 : measure(request, account);
    if (status == 0 && !has_room(request, account, bytes))
        status = refuse_more(request);
    if (status == 0)
        account->reserved_bytes += bytes;
    pthread_mutex_unlock(&account->lock);
    return status;
}

void storage_quota_release(const struct tenant *tenant, uint64_t bytes, bool stay)
{
    struct account *account = bytes ? find_account(tenant->owner) : NULL;
    if (!account)
        return;
    pthread_mutex_lock(&account->lock);
    account->reserved_bytes -= bytes;
    account->stored_bytes += stay ? bytes : 0;
    pthread_mutex_unlock(&account->lock);
}
