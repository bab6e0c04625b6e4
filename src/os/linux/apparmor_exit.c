/* cordon-exec: see os/linux/apparmor.h. It is static, so that nothing can be preloaded while it still has the profile.
 */
#include "os/helper.h"
#include "os/linux/apparmor.h"

#include <err.h>
#include <unistd.h>

int exec_main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: " APPARMOR_EXIT_JOB " PATH ARGV0 [ARG...]");
    if (apparmor_in_own_profile() && apparmor_leave_profile() < 0)
        err(125, "cannot leave Cordon's AppArmor profile");
    execv(argv[1], argv + 2);
    err(127, "cannot start '%s'", argv[1]);
}
