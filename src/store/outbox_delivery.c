#include "store/outbox_delivery.h"

#include "base/scope.h"
#include "os/helper.h"
#include "store/database.h"
#include "store/outbox.h"
#include "store/state_folder.h"

#include <fcntl.h>

static struct flock byte_of(enum delivery_role role, short type)
{
    return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = role, .l_len = 1 };
}

int outbox_delivery_open_locks(const struct store *store, cordon_error *error)
{
    int locks = openat(store->folder, "hub.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return locks < 0 ? state_folder_fail(error, "open hub.lock in the state folder") : locks;
}

int outbox_delivery_lock(int locks, enum delivery_role role, bool wait, cordon_error *error)
{
    struct flock lock = byte_of(role, F_WRLCK);
    if (TEMP_FAILURE_RETRY(fcntl(locks, wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock)) == 0)
        return 1;
    return errno == EAGAIN || errno == EACCES ? 0 : fail_errno(error, "lock hub.lock in the state folder");
}

void outbox_delivery_unlock(int locks, enum delivery_role role)
{
    struct flock lock = byte_of(role, F_UNLCK);
    fcntl(locks, F_OFD_SETLK, &lock);
}

static bool is_locked(int locks, enum delivery_role role)
{
    struct flock lock = byte_of(role, F_WRLCK);
    return fcntl(locks, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void start_helper(void)
{
    const char *const arguments[] = { "deliver", NULL };
    helper_start(&(struct helper){ .job = HUB_JOB, .arguments = arguments, .detaches = true }, NULL, NULL);
}

void outbox_delivery_start(struct store *store)
{
    if (outbox_has_messages(store, NULL) <= 0)
        return;
    AUTO_CLOSE int locks = outbox_delivery_open_locks(store, NULL);
    if (locks < 0 || is_locked(locks, DELIVERY_SENDER))
        return;
    /* A new message does not wait for the retrier's pause: the hub may be back. */
    if ((store->queued || !is_locked(locks, DELIVERY_RETRIER)) && outbox_has_hub())
        start_helper();
}
