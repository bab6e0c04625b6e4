#include "store/sandbox_folder.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/socket.h"
#include "os/sweep.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>

#define NAMES "names"
#define WORKSPACE_NAME "workspace"
#define NOTE_NAME "last-words"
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

int sandbox_folder_claim(int state, char id[SANDBOX_ID_SIZE], cordon_error *error)
{
    if (mkdirat(state, SANDBOXES_FOLDER, 0700) < 0 && errno != EEXIST)
        return state_folder_fail(error, "make the folder for sandboxes");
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
    return state_folder_fail(error, "make the sandbox's folder");
}

/* The lock is shared, so that two who look at once do not take each other for a keeper. */
bool sandbox_folder_is_held(int state, const char *id)
{
    AUTO_CLOSE int folder = openat(state, beneath(SANDBOXES_FOLDER, id).text, FOLDER_FLAGS | O_NOFOLLOW);
    return (folder < 0 || flock(folder, LOCK_SH | LOCK_NB) < 0) && errno != ENOENT;
}

static bool is_id(void *context, const char *name)
{
    (void)context;
    return sandbox_id_valid(name);
}

void sandbox_folder_visit_abandoned(int state, sandbox_folder_found *found, void *context)
{
    sweep_folders(state, SANDBOXES_FOLDER, &(struct sweep){ .matches = is_id, .abandoned = found, .context = context });
}

void sandbox_folder_remove(int state, const char *id)
{
    if (sandbox_id_valid(id))
        remove_tree(state, beneath(SANDBOXES_FOLDER, id).text);
}

bool sandbox_folder_write_note(int folder, const char *note)
{
    return symlinkat(note, folder, NOTE_NAME) == 0;
}

bool sandbox_folder_read_note(int state, const char *id, char note[SANDBOX_NOTE_SIZE])
{
    ssize_t length =
        readlinkat(state, beneath(beneath(SANDBOXES_FOLDER, id).text, NOTE_NAME).text, note, SANDBOX_NOTE_SIZE - 1);
    note[length > 0 ? length : 0] = '\0';
    return length > 0;
}

int sandbox_folder_write_workspace(int folder, const char *workspace, cordon_error *error)
{
    return symlinkat(workspace, folder, WORKSPACE_NAME) < 0 ? state_folder_fail(error, "note the workspace") : 0;
}

bool sandbox_folder_read_workspace(const char *state_path, const char *id, char workspace[PATH_MAX])
{
    char path[PATH_MAX];
    return text_print(path, sizeof(path), "%s/" SANDBOXES_FOLDER "/%s/" WORKSPACE_NAME, state_path, id) &&
           read_link(AT_FDCWD, path, workspace) >= 0;
}

bool sandbox_folder_exists(int state, const char *parent, const char *id)
{
    return faccessat(state, beneath(parent, id).text, F_OK, 0) == 0;
}

void sandbox_folder_remove_outputs(int state, const char *id)
{
    if (sandbox_id_valid(id))
        remove_tree(state, beneath(OUTPUTS_FOLDER, id).text);
}

/* A socket's address holds about a hundred bytes, which a path through a descriptor always fits. */
static void address_in(int folder, struct sockaddr_un *address)
{
    char path[DESCRIPTOR_PATH_SIZE];
    text_print(address->sun_path, sizeof(address->sun_path), "%s/" SOCKET_NAME, descriptor_path(folder, path));
}

int sandbox_folder_listen(int folder, cordon_error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    address_in(folder, &address);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(folder, SOCKET_NAME, 0600, 0) < 0 || listen(listener, SOMAXCONN) < 0)
        return state_folder_fail(error, "make the sandbox's socket");
    return take_fd(&listener);
}

static int connect_to(const struct sockaddr_un *address)
{
    /* It bounds the wait for a keeper whose queue is full. */
    const struct timeval timeout = { .tv_sec = CONNECT_TIMEOUT_S };
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0)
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

int sandbox_folder_connect(const char *state_path, const char *id, cordon_error *error)
{
    char path[PATH_MAX];
    struct socket_peer peer;
    AUTO_CLOSE int fd =
        text_print(path, sizeof(path), "%s/" SANDBOXES_FOLDER "/%s", state_path, id) ? connect_in(path) : -1;
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        return fail(error, CORDON_ERROR_GONE, "sandbox %s has no supervisor process", id);
    if (fd < 0 || socket_get_peer(fd, &peer) < 0)
        return fail_errno(error, "reach sandbox %s", id);
    if (peer.uid != geteuid())
        return fail(error, CORDON_ERROR_REFUSED, "sandbox %s is another user's", id);
    return take_fd(&fd);
}

void sandbox_folder_link_name(int state, const char *name, const char *id)
{
    struct relative_path path = beneath(NAMES, name);
    mkdirat(state, NAMES, 0700);
    unlinkat(state, path.text, 0);
    if (symlinkat(id, state, path.text) < 0)
        return; /* the name is then found through its record */
}

static bool read_id_link(int dir, const char *path, char id[SANDBOX_ID_SIZE])
{
    if (readlinkat(dir, path, id, SANDBOX_ID_SIZE) != SANDBOX_ID_SIZE - 1)
        return false;
    id[SANDBOX_ID_SIZE - 1] = '\0';
    return sandbox_id_valid(id);
}

void sandbox_folder_unlink_name(int state, const char *name, const char *id)
{
    char linked[SANDBOX_ID_SIZE];
    if (!name)
        return;
    struct relative_path path = beneath(NAMES, name);
    if (read_id_link(state, path.text, linked) && text_equal(linked, id))
        unlinkat(state, path.text, 0);
}

bool sandbox_folder_lookup(const char *state_path, const char *id_or_name, char id[SANDBOX_ID_SIZE])
{
    char path[PATH_MAX];
    if (sandbox_id_valid(id_or_name))
        memcpy(id, id_or_name, SANDBOX_ID_SIZE);
    else if (sandbox_name_check(id_or_name, NULL) < 0 ||
             !text_print(path, sizeof(path), "%s/" NAMES "/%s", state_path, id_or_name) ||
             !read_id_link(AT_FDCWD, path, id))
        return false;
    return text_print(path, sizeof(path), "%s/" SANDBOXES_FOLDER "/%s", state_path, id) && access(path, F_OK) == 0;
}
