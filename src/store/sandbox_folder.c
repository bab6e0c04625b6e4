#include "store/state.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>

#define NAMES "names"
#define WORDS_NAME "last-words"
#define SOCKET_NAME "socket"

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC, CLAIM_ATTEMPTS = 16, CONNECT_TIMEOUT_S = 30 };

struct relative_path {
    char text[sizeof(SANDBOXES_FOLDER "/") + SANDBOX_NAME_MAX];
};

static struct relative_path beneath(const char *folder, const char *name)
{
    struct relative_path path;
    text_print(path.text, sizeof(path.text), "%s/%s", folder, name);
    return path;
}

int state_fail(cordon_error *error, const char *action)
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

int state_open(cordon_error *error)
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

int sandbox_id_make(char id[SANDBOX_ID_SIZE], cordon_error *error)
{
    return text_random(id, SANDBOX_ID_SIZE, error);
}

bool sandbox_id_valid(const char *text)
{
    return strspn(text, "0123456789abcdef") == SANDBOX_ID_SIZE - 1 && !text[SANDBOX_ID_SIZE - 1];
}

int sandbox_name_check(const char *name, cordon_error *error)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (length == 0 || name[length] || length > SANDBOX_NAME_MAX || strchr("._-", name[0]))
        return fail(error, CORDON_ERROR_INVALID,
                    "'%.80s' is not a valid name: use up to %d letters, digits, '.', '_' and '-', starting with a "
                    "letter or digit",
                    name, SANDBOX_NAME_MAX);
    if (sandbox_id_valid(name))
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not a valid name: it would be taken for an id", name);
    return 0;
}

int folder_claim(int state, char id[SANDBOX_ID_SIZE], cordon_error *error)
{
    if (mkdirat(state, SANDBOXES_FOLDER, 0700) < 0 && errno != EEXIST)
        return state_fail(error, "make the folder for sandboxes");
    bool stated = sandbox_id_valid(id);
    /* Until it is locked, a new folder looks abandoned, and another process may reclaim it. */
    for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
        struct stat status;
        if (!stated && sandbox_id_make(id, error) < 0)
            return -CORDON_ERROR_SYSTEM;
        struct relative_path path = beneath(SANDBOXES_FOLDER, id);
        if (mkdirat(state, path.text, 0700) < 0)
            break;
        AUTO_CLOSE int folder = openat(state, path.text, FOLDER_FLAGS);
        if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 && fstatat(state, path.text, &status, 0) == 0)
            return take_fd(&folder);
        int cause = errno;
        unlinkat(state, path.text, AT_REMOVEDIR);
        errno = cause;
    }
    return state_fail(error, "make the sandbox's folder");
}

/* The lock is shared, so that two who look at once do not take each other for a keeper. */
static int open_abandoned(int dir, const char *path)
{
    AUTO_CLOSE int folder = openat(dir, path, FOLDER_FLAGS | O_NOFOLLOW);
    return folder >= 0 && flock(folder, LOCK_SH | LOCK_NB) == 0 ? take_fd(&folder) : -1;
}

bool folder_is_held(int state, const char *id)
{
    AUTO_CLOSE int folder = open_abandoned(state, beneath(SANDBOXES_FOLDER, id).text);
    return folder < 0 && errno != ENOENT;
}

void folders_visit_abandoned(int state, void (*found)(void *context, const char *id), void *context)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(state, SANDBOXES_FOLDER);
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        AUTO_CLOSE int folder = sandbox_id_valid(entry->d_name) ? open_abandoned(dirfd(listing), entry->d_name) : -1;
        if (folder >= 0)
            found(context, entry->d_name);
    }
}

void folder_remove(int state, const char *id)
{
    if (sandbox_id_valid(id))
        remove_tree(state, beneath(SANDBOXES_FOLDER, id).text);
}

bool folder_leave_words(int folder, const char *words)
{
    return symlinkat(words, folder, WORDS_NAME) == 0;
}

bool folder_read_words(int state, const char *id, char words[LAST_WORDS_SIZE])
{
    ssize_t length =
        readlinkat(state, beneath(beneath(SANDBOXES_FOLDER, id).text, WORDS_NAME).text, words, LAST_WORDS_SIZE - 1);
    words[length > 0 ? length : 0] = '\0';
    return length > 0;
}

void outputs_remove(int state, const char *id)
{
    if (sandbox_id_valid(id))
        remove_tree(state, beneath(OUTPUTS_FOLDER, id).text);
}

/* A socket's address holds about a hundred bytes, which a path through a descriptor always fits. */
static void address_in(int folder, struct sockaddr_un *address)
{
    text_print(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/" SOCKET_NAME, folder);
}

int folder_listen(int folder, cordon_error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    address_in(folder, &address);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(folder, SOCKET_NAME, 0600, 0) < 0 || listen(listener, SOMAXCONN) < 0)
        return state_fail(error, "make the keeper's socket");
    return take_fd(&listener);
}

static int connect_to(const struct sockaddr_un *address)
{
    /* It bounds the wait for a keeper whose queue is full. */
    const struct timeval patience = { .tv_sec = CONNECT_TIMEOUT_S };
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
        return -1;
    uint64_t deadline_ms = clock_now_ms() + (uint64_t)CONNECT_TIMEOUT_S * 1000;
    while (connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0) {
        if (errno == EINTR && clock_now_ms() >= deadline_ms)
            errno = EAGAIN;
        if (errno != EINTR)
            return -1;
    }
    return take_fd(&fd);
}

static int connect_in(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (text_print(address.sun_path, sizeof(address.sun_path), "%s/" SOCKET_NAME, path))
        return connect_to(&address);
    AUTO_CLOSE int folder = open(path, FOLDER_FLAGS);
    if (folder < 0)
        return -1;
    address_in(folder, &address);
    return connect_to(&address);
}

int folder_connect(const char *state_path, const char *id, cordon_error *error)
{
    char path[PATH_MAX];
    struct ucred peer;
    socklen_t size = sizeof(peer);
    AUTO_CLOSE int fd =
        text_print(path, sizeof(path), "%s/" SANDBOXES_FOLDER "/%s", state_path, id) ? connect_in(path) : -1;
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        return fail(error, CORDON_ERROR_GONE, "sandbox %s has no keeper", id);
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return fail_errno(error, "reach sandbox %s", id);
    if (peer.uid != geteuid())
        return fail(error, CORDON_ERROR_REFUSED, "sandbox %s is another user's", id);
    return take_fd(&fd);
}

void name_link(int state, const char *name, const char *id)
{
    struct relative_path path = beneath(NAMES, name);
    mkdirat(state, NAMES, 0700);
    unlinkat(state, path.text, 0);
    if (symlinkat(id, state, path.text) < 0)
        return; /* the name is then found through its record */
}

static bool read_link(int dir, const char *path, char id[SANDBOX_ID_SIZE])
{
    if (readlinkat(dir, path, id, SANDBOX_ID_SIZE) != SANDBOX_ID_SIZE - 1)
        return false;
    id[SANDBOX_ID_SIZE - 1] = '\0';
    return sandbox_id_valid(id);
}

void name_unlink(int state, const char *name, const char *id)
{
    char linked[SANDBOX_ID_SIZE];
    if (!name)
        return;
    struct relative_path path = beneath(NAMES, name);
    if (read_link(state, path.text, linked) && text_equal(linked, id))
        unlinkat(state, path.text, 0);
}

bool folder_lookup(const char *state_path, const char *id_or_name, char id[SANDBOX_ID_SIZE])
{
    char path[PATH_MAX];
    if (sandbox_id_valid(id_or_name))
        memcpy(id, id_or_name, SANDBOX_ID_SIZE);
    else if (sandbox_name_check(id_or_name, NULL) < 0 ||
             !text_print(path, sizeof(path), "%s/" NAMES "/%s", state_path, id_or_name) ||
             !read_link(AT_FDCWD, path, id))
        return false;
    return text_print(path, sizeof(path), "%s/" SANDBOXES_FOLDER "/%s", state_path, id) && access(path, F_OK) == 0;
}
