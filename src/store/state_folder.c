#include "store/state_folder.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

int state_folder_fail(cordon_error *error, const char *action)
{
    int cause = errno;
    if (cause != ENOSPC && cause != EDQUOT)
        return fail_errno(error, "%s", action);
    error_set(error, CORDON_ERROR_SYSTEM,
              "cannot %s: the disk that holds the state folder is full; free some space or set CORDON_STATE_DIR",
              action);
    if (error)
        error->system_errno = cause;
    return -CORDON_ERROR_SYSTEM;
}

int state_folder_open(cordon_error *error)
{
    char path[PATH_MAX];
    struct stat status;
    int placed = place_state(path, error);
    if (placed < 0)
        return placed;
    AUTO_CLOSE int state = open(path, FOLDER_FLAGS);
    if (state < 0 && errno == ENOENT && make_folders(path, 0700) == 0)
        state = open(path, FOLDER_FLAGS);
    if (state < 0 || fstat(state, &status) < 0)
        return fail_errno(error, "open the state folder '%s'", path);
    if (status.st_uid != geteuid() || (status.st_mode & S_ISVTX))
        return fail(error, CORDON_ERROR_REFUSED,
                    "the state folder '%s' is shared or another user's: set CORDON_STATE_DIR to one of your own", path);
    if ((status.st_mode & 077) && fchmod(state, 0700) < 0)
        return fail_errno(error, "close the state folder '%s' to others", path);
    return take_fd(&state);
}
