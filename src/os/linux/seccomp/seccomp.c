#include "os/linux/seccomp/seccomp.h"

#include "os/linux/seccomp/filters.h"
#include "os/linux/seccomp/reported_calls.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#define NATIVE_FILTERS filters_x86_64
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define NATIVE_FILTERS filters_aarch64
#else
#error "there are system call filters for x86-64 and aarch64 only"
#endif

static bool has_single_user, has_reported_calls;

static int load_program(const struct sock_fprog *program, cordon_error *error)
{
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, program) < 0)
        return fail_errno(error, "load the system call filter");
    return 0;
}

static int load(enum program_name name, cordon_error *error)
{
    return load_program(&NATIVE_FILTERS[name], error);
}

int seccomp_load_single_user(const struct single_user *user, bool reports_calls, cordon_error *error)
{
    struct assembly assembly = { 0 };
    struct sock_filter code[ASSEMBLY_MAX_LENGTH];
    assembly_resume(&assembly, &NATIVE_FILTERS[BPF_NAMESPACED]);
    single_user_write(user, &assembly);
    if (reports_calls)
        reported_calls_write(&assembly);
    has_reported_calls |= reports_calls;
    has_single_user = user->gid != OVERFLOW_ID;
    return load_program(&(struct sock_fprog){ assembly_finish(&assembly, code), code }, error);
}

bool seccomp_has_single_user(void)
{
    return has_single_user;
}

bool seccomp_reports_calls(void)
{
    return has_reported_calls;
}

/* With no read-only mounts around it, a Landlock that cannot see truncation would let any of the user's files be
 * emptied. */
static int load_shared(enum program_name name, cordon_error *error)
{
    int abi = kernel_landlock_abi();
    int status = load(name, error);
    return status == 0 && abi > 0 && abi < LANDLOCK_ABI_TRUNCATE ? load(BPF_NO_TRUNCATION, error) : status;
}

static int load_allow_list(uint8_t filter, cordon_error *error)
{
    struct single_user user;
    switch (filter) {
    case FILTER_NONE:
        return 0;
    case FILTER_NAMESPACED:
        return single_user_find(&user) ? seccomp_load_single_user(&user, false, error) : load(BPF_NAMESPACED, error);
    case FILTER_NAMESPACED_OFFLINE:
        return load(BPF_NO_INTERNET, error) < 0 ? -CORDON_ERROR_SYSTEM : load_allow_list(FILTER_NAMESPACED, error);
    case FILTER_NESTED:
        return load(BPF_NESTED, error);
    case FILTER_PRIVATE_ROOT:
        return load(BPF_PRIVATE_ROOT, error);
    case FILTER_SHARED_ONLINE:
        return load_shared(BPF_SHARED_ONLINE, error);
    case FILTER_SHARED_OFFLINE:
        return load_shared(BPF_SHARED_OFFLINE, error);
    default:
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox does not know system call filter %u",
                    filter);
    }
}

int seccomp_load(uint8_t filter, bool close_unix_sockets, cordon_error *error)
{
    int status = load_allow_list(filter, error);
    return status == 0 && close_unix_sockets ? load(BPF_NO_UNIX_SOCKETS, error) : status;
}

int seccomp_forbid_setid(cordon_error *error)
{
    return load(BPF_NO_SETID, error);
}

void seccomp_confine_keeper(void)
{
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &NATIVE_FILTERS[BPF_KEEPER]);
}

/* The kernel itself would say EBADF, and so would it under the filters of the usual container runtimes. */
bool seccomp_seen_working(void)
{
    return ioctl(-1, TIOCSTI, NULL) < 0 && errno == EPERM;
}
