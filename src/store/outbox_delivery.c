#include "store/outbox_delivery.h"

#include "base/scope.h"
#include "os/helper.h"
#include "store/database.h"
#include "store/hub.h"
#include "store/outbox.h"

#include <fcntl.h>

static struct flock byte_of(enum delivery_role role, short type)
{
    return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = role, .l_len = 1 };
}

int delivery_open_roles(const struct store *store, cordon_error *error)
{
    int roles = openat(store->folder, "hub.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return roles < 0 ? state_fail(error, "open hub.lock in the state folder") : roles;
}

int delivery_take(int roles, enum delivery_role role, bool wait, cordon_error *error)
{
    struct flock lock = byte_of(role, F_WRLCK);
    if (TEMP_FAILURE_RETRY(fcntl(roles, wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock)) == 0)
        return 1;
    return errno == EAGAIN || errno == EACCES ? 0 : fail_errno(error, "lock hub.lock in the state folder");
}

void delivery_give_up(int roles, enum delivery_role role)
{
    struct flock lock = byte_of(role, F_UNLCK);
    fcntl(roles, F_OFD_SETLK, &lock);
}

static bool is_taken(int roles, enum delivery_role role)
{
    struct flock lock = byte_of(role, F_WRLCK);
    return fcntl(roles, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void start(void)
{
    const char *const arguments[] = { "deliver", NULL };
    helper_start(&(struct helper){ .job = HUB_JOB, .arguments = arguments, .detaches = true }, NULL, NULL);
}

void delivery_start(struct store *store)
{
    if (outbox_waits(store, NULL) <= 0)
        return;
    AUTO_CLOSE int roles = delivery_open_roles(store, NULL);
    if (roles < 0 || is_taken(roles, DELIVERY_SENDER))
        return;
    /* A new message does not wait for the retrier's pause: the hub may be back. */
    if ((store->queued || !is_taken(roles, DELIVERY_RETRIER)) && hub_is_configured())
        start();
}
