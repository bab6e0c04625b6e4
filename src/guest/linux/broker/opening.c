#include "guest/linux/broker/opening.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "os/wait.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

enum {
    /* open ignores any other bit, and openat2 would refuse it. */
    KNOWN_FLAGS = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC | O_ASYNC |
                  O_DIRECT | O_NOFOLLOW | O_NOATIME | O_TMPFILE, /* which includes O_DIRECTORY */
    LEASE_TRIES = 1000,
    LEASE_PAUSE_US = 250,
};

int opening_flags(const struct request *request)
{
    return (int)request->values[0];
}

int opening_by_name(const struct request *request, const struct target *target, int flags)
{
    bool makes_file = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    struct open_how how = { .flags = (unsigned)((flags & KNOWN_FLAGS) | O_CLOEXEC),
                            .mode = makes_file ? request->values[1] & ALLPERMS : 0,
                            .resolve = RESOLVE_NO_SYMLINKS };
    return (int)PERFORM(request->call, makes_file, SYS_openat2, WORD(target->dir), WORD(target->name), WORD(&how),
                        sizeof(how));
}

static int open_again(const struct request *request, const struct target *target, int flags)
{
    char path[DESCRIPTOR_PATH_SIZE];
    return target->dir >= 0
               ? opening_by_name(request, target, flags)
               : (int)PERFORM(request->call, false, SYS_openat, WORD(AT_FDCWD),
                              WORD(descriptor_path(target->file, path)), WORD((flags & ~O_NOFOLLOW) | O_CLOEXEC));
}

int opening_existing(const struct request *request, const struct target *target)
{
    int wanted = opening_flags(request);
    /* O_TRUNC does nothing to a FIFO, but asks for the right to write. */
    int flags = (wanted & ~(O_CREAT | O_EXCL | (S_ISREG(target->state.mode) ? O_TRUNC : 0))) | O_NONBLOCK | O_NOCTTY;
    AUTO_CLOSE int fd = open_again(request, target, flags);
    /* Another sandbox in the same folder takes a lease for a moment, to see whether the file is still being written. */
    for (int tries = LEASE_TRIES; fd < 0 && errno == EWOULDBLOCK && tries > 0; tries--) {
        wait_us(LEASE_PAUSE_US);
        fd = open_again(request, target, flags);
    }
    return fd < 0 || (!(wanted & O_NONBLOCK) && fcntl(fd, F_SETFL, wanted) < 0) ? -1 : take_fd(&fd);
}

int opening_hand_over(const struct request *request, int *fd)
{
    int number = notify_add_fd(request->call, *fd, opening_flags(request) & O_CLOEXEC);
    close_fd(fd);
    if (number < 0)
        return errno;
    notify_return_number(request->call, number);
    return ANSWER_GIVEN;
}

int opening_drop_setid(int fd, mode_t mode)
{
    bool is_setid = (mode & S_ISUID) || (mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP);
    return is_setid ? fchmod(fd, file_mode_to_set(mode, mode)) : 0;
}
