#include "guest/program.h"

#include "guest/linux/broker/reads.h"
#include "guest/linux/broker/single_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of the two calls only execve is shown to the broker. */
void program_execute(const char *path, char *const *argv, char *const *env)
{
    if (!broker.judges_reads)
        execve(path, argv, env);
    else if (reads_is_denied_program(path))
        errno = EACCES;
    else
        syscall(SYS_execveat, AT_FDCWD, path, argv, env, 0);
}

bool program_may_open_files(void)
{
    return !broker.judges_reads && !single_file_is_granted();
}
