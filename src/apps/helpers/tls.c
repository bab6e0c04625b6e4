/* cordon-helper-tls: see os/helper.h. */
#include "base/scope.h"
#include "os/helper.h"

#include <err.h>

int main(int argc, char **argv)
{
    static const struct helper_job jobs[] = { TLS_JOBS(HELPER_JOB) };
    helper_dispatch(jobs, COUNT_OF(jobs), argc, argv);
    errx(2, "this program is started by Cordon, and not by hand");
}
