#include "guest/linux/accounts/guest_identity.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/accounts.h"
#include "guest/linux/calls/caller.h"
#include "os/linux/identity.h"

#include <sys/stat.h>

static bool is_settled;
/* The caller's other groups on the host have no numbers here. Once left they could not be joined again. */
static bool has_host_groups;
static struct file_user own, borrowed;
static gid_t borrowed_groups[ACCOUNT_MAX_GROUPS];
/* Only one thread runs at a time. */
static const struct file_user *wanted = &own;
static _Thread_local bool is_borrowing;

static bool has_other_groups(void)
{
    gid_t only;
    int count = getgroups(1, &only);
    return count < 0 || (count == 1 && only != getegid());
}

int guest_identity_settle(void)
{
    has_host_groups = has_other_groups();
    own = (struct file_user){ geteuid(), getegid(), has_host_groups ? NULL : &own.gid, 1, CAPABILITIES_OF_GUEST };
    is_settled = true;
    return identity_keep_capabilities(own.capabilities | CAPABILITIES_OF_ROOT) < 0 ? -1 : identity_act_as(&own);
}

int guest_identity_follow(void)
{
    if (!is_borrowing && wanted == &own)
        return 0;
    is_borrowing = true;
    if (identity_act_as(wanted) < 0)
        return -1;
    is_borrowing = wanted != &own;
    return 0;
}

int guest_identity_borrow(const struct notification *call)
{
    if (!is_settled)
        return 0;
    if (caller_file_user(call, &borrowed, borrowed_groups) < 0)
        return errno;
    borrowed.groups = has_host_groups ? NULL : borrowed_groups;
    borrowed.capabilities =
        (borrowed.capabilities & CAPABILITIES_OF_ROOT) | (CAPABILITIES_OF_GUEST & ~CAPABILITY(DAC_READ_SEARCH));
    wanted = &borrowed;
    return guest_identity_follow() < 0 ? errno : 0;
}

/* To go on as another account would be to change the host's files as that one. */
void guest_identity_resume(void)
{
    int cause = errno;
    wanted = &own;
    if (guest_identity_follow() < 0)
        abort();
    errno = cause;
}

bool accounts_are_many(void)
{
    return is_settled;
}

int accounts_find(const char *name, struct account *account)
{
    char digits[DECIMAL_SIZE];
    if (account_find(name ? name : text_decimal(own.uid, digits), account) < 0)
        return -1;
    if (!name)
        account->gid = account->groups[0] = own.gid;
    if (account->uid == own.uid && has_host_groups)
        account->group_count = 0;
    return 0;
}

static int give_to(int fd, uid_t owner)
{
    int result =
        identity_use_capabilities(own.capabilities | CAPABILITY(CHOWN)) < 0 ? -1 : fchown(fd, owner, (gid_t)-1);
    return identity_use_capabilities(own.capabilities) < 0 ? -1 : result;
}

void accounts_give_streams(const struct account *account, const int streams[3])
{
    for (int i = 0; account->uid != own.uid && i < 3; i++) {
        struct stat status;
        if (streams[i] >= 0 && fstat(streams[i], &status) == 0 && status.st_uid == own.uid &&
            (S_ISFIFO(status.st_mode) ? account->uid != 0 : isatty(streams[i])))
            (void)give_to(streams[i], account->uid);
    }
}

void accounts_take_socket(int fd)
{
    if (is_settled)
        (void)give_to(fd, own.uid);
}

int accounts_enter_command(const struct account *account)
{
    return is_settled ? identity_become(account) : 0;
}

int accounts_with_rights_of_root(void)
{
    return is_settled ? identity_use_capabilities(CAPABILITIES_OF_ROOT) : 0;
}

int accounts_enter_file_worker(const struct account *account, bool any_path, cordon_error *error)
{
    uint64_t capabilities = any_path || account->uid == 0 ? CAPABILITIES_OF_ROOT : 0;
    const struct file_user user = { account->uid, account->gid, account->group_count ? account->groups : NULL,
                                    account->group_count, capabilities };
    /* What stays permitted keeps commands from tracing it. */
    return identity_act_as(&user) < 0 ? fail_errno(error, "act as the user '%s'", account->name) : 0;
}
