#include "guest/program.h"

#include "guest/learning.h"
#include "guest/linux/broker/reads.h"
#include "guest/linux/broker/single_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of the two calls only execve is shown to the guest. A program that is learnt from has been judged already. */
void program_execute(const char *path, char *const *argv, char *const *env)
{
    if (!broker.judges_reads && !learning_is_on())
        execve(path, argv, env);
    else if (!learning_is_on() && reads_is_denied_program(path))
        errno = EACCES;
    else
        syscall(SYS_execveat, AT_FDCWD, path, argv, env, 0);
}

bool program_may_open_files(void)
{
    return !broker.judges_reads && !single_file_is_granted() && !learning_is_on();
}
