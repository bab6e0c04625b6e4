#include "store/courier.h"

#include "base/places.h"
#include "base/program.h"
#include "base/scope.h"
#include "hub/hub.h"
#include "store/database.h"
#include "store/outbox.h"

#include <fcntl.h>

static struct flock byte_of(enum courier_role role, short type)
{
    return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = role, .l_len = 1 };
}

int courier_open_roles(const struct store *store, cordon_error *error)
{
    int roles = openat(store->folder, "hub.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return roles < 0 ? state_fail(error, "open hub.lock in the state folder") : roles;
}

int courier_take(int roles, enum courier_role role, bool wait, cordon_error *error)
{
    struct flock lock = byte_of(role, F_WRLCK);
    if (TEMP_FAILURE_RETRY(fcntl(roles, wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock)) == 0)
        return 1;
    return errno == EAGAIN || errno == EACCES ? 0 : fail_errno(error, "lock hub.lock in the state folder");
}

void courier_give_up(int roles, enum courier_role role)
{
    struct flock lock = byte_of(role, F_UNLCK);
    fcntl(roles, F_OFD_SETLK, &lock);
}

static bool is_taken(int roles, enum courier_role role)
{
    struct flock lock = byte_of(role, F_WRLCK);
    return fcntl(roles, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Through cordon-detach, so that the caller neither waits for libcurl to load nor has a child to reap later. */
static void start(void)
{
    char detach[PATH_MAX];
    char courier[PATH_MAX];
    pid_t pid;
    const char *const argv[] = { detach, courier, "deliver", NULL };
    if (place_program("cordon-detach", detach, NULL) == 0 && place_program(HUB_PROGRAM, courier, NULL) == 0 &&
        program_start(&(struct program){ .argv = argv, .own_session = true }, &pid, NULL) == 0)
        program_wait(pid);
}

void courier_summon(struct store *store)
{
    if (outbox_waits(store, NULL) <= 0)
        return;
    AUTO_CLOSE int roles = courier_open_roles(store, NULL);
    if (roles < 0 || is_taken(roles, COURIER_SENDER))
        return;
    /* A new message does not wait for the retrier's pause: the hub may be back. */
    if ((store->queued || !is_taken(roles, COURIER_RETRIER)) && hub_is_configured())
        start();
}
