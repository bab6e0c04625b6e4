#include "os/hardening.h"

#include "os/linux/privileges.h"
#include "os/linux/seccomp/seccomp.h"

#include "os/linux/apparmor.h"
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BIT(capability) (UINT64_C(1) << (capability))

static const uint64_t keeper_capabilities =
    /* Cgroups, stages and outputs, whose files may be anyone's. */
    BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) |
    /* Ending the sandbox's processes, and finding their terminals and devices in /proc. */
    BIT(CAP_KILL) | BIT(CAP_SYS_PTRACE) |
    /* Asking whether a file that a snapshot reads has a writer. */
    BIT(CAP_LEASE) |
    /* A disk's reserved blocks, and descriptors in flight, which are counted over all of root's processes. */
    BIT(CAP_SYS_RESOURCE);

static bool has_no_new_privileges;

void hardening_drop_privileges(enum hardening_level level)
{
    /* This also keeps root from getting its capabilities back at an exec. */
    has_no_new_privileges = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
    keep_only_capabilities(level == HARDEN_FOR_KEEPER ? keeper_capabilities : 0);
    /* An ordinary user would lose sight of their own keeper in /proc. */
    if (level == HARDEN_ALL || geteuid() == 0)
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

void hardening_filter_system_calls(void)
{
#ifndef __SANITIZE_ADDRESS__ /* LeakSanitizer traces its own process */
    if (has_no_new_privileges)
        seccomp_confine_keeper();
#endif
}

bool hardening_has_extra_rights(void)
{
    return apparmor_in_own_profile();
}
