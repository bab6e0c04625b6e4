#include "os/linux/landlock.h"

#include "base/scope.h"
#include "os/linux/executable.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

/* The kernel's interface, spelled out because distributions' headers lag years behind their users' kernels. */
enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_REMOVE_DIR = 1 << 4,
    FS_REMOVE_FILE = 1 << 5,
    FS_MAKE_CHAR = 1 << 6,
    FS_MAKE_DIR = 1 << 7,
    FS_MAKE_REG = 1 << 8,
    FS_MAKE_SOCK = 1 << 9,
    FS_MAKE_FIFO = 1 << 10,
    FS_MAKE_BLOCK = 1 << 11,
    FS_MAKE_SYM = 1 << 12,
    FS_REFER = 1 << 13,
    FS_TRUNCATE = 1 << 14,
    FS_IOCTL_DEV = 1 << 15,
    FS_RESOLVE_UNIX = 1 << 16,
};
enum { SCOPE_ABSTRACT_SOCKETS = 1 << 0, SCOPE_SIGNALS = 1 << 1 };
enum { RULE_PATH_BENEATH = 1, ABI_IOCTL_DEV = 5 };

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_beneath {
    uint64_t access;
    int32_t fd;
};

enum {
    FS_OF_FIRST_ABI = FS_REFER - 1,
    FS_OF_A_FILE = FS_EXECUTE | FS_WRITE_FILE | FS_READ_FILE | FS_TRUNCATE | FS_IOCTL_DEV,
    FS_CHANGE = FS_WRITE_FILE | FS_TRUNCATE | FS_REMOVE_DIR | FS_REMOVE_FILE | FS_MAKE_DIR | FS_MAKE_REG |
                FS_MAKE_SOCK | FS_MAKE_FIFO | FS_MAKE_SYM | FS_REFER,
};

int landlock_enter(int ruleset)
{
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

static uint64_t access_known_to(int abi)
{
    return FS_OF_FIRST_ABI | (abi >= LANDLOCK_ABI_REFER ? FS_REFER : 0) |
           (abi >= LANDLOCK_ABI_TRUNCATE ? FS_TRUNCATE : 0) | (abi >= ABI_IOCTL_DEV ? FS_IOCTL_DEV : 0) |
           (abi >= LANDLOCK_ABI_SOCKET_FILES ? FS_RESOLVE_UNIX : 0);
}

/* The kernel asks for FS_RESOLVE_UNIX only when the socket was made outside the sandbox. */
static uint64_t access_for(uint8_t rights)
{
    return (rights & PATH_LIST ? FS_READ_DIR : 0) | (rights & PATH_READ ? FS_READ_FILE | FS_EXECUTE : 0) |
           (rights & PATH_WRITE ? FS_CHANGE : 0) | (rights & PATH_CONNECT ? FS_RESOLVE_UNIX : 0) |
           (rights & PATH_DEVICE ? FS_READ_FILE | FS_WRITE_FILE | FS_IOCTL_DEV : 0);
}

/* Older kernels accept the longer structure as long as the fields that they do not know are zero. */
static int create_ruleset(uint64_t files, uint64_t scopes, cordon_error *error)
{
    struct ruleset_attributes handled = { .files = files, .scopes = scopes };
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    return ruleset < 0 ? fail_errno(error, "create a Landlock ruleset") : ruleset;
}

static int add_rule(int ruleset, int fd, uint64_t access)
{
    struct path_beneath rule = { .access = access, .fd = fd };
    return access ? (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) : 0;
}

/* The kernel refuses a folder's rights for anything else, which spares a look at each of what may be hundreds. */
static int grant(int ruleset, int fd, uint64_t access)
{
    int status = add_rule(ruleset, fd, access);
    return status < 0 && errno == EINVAL ? add_rule(ruleset, fd, access & FS_OF_A_FILE) : status;
}

/* A link in the middle ends the walk with ENOTDIR. One at the end is opened itself, and a rule for it opens nothing. */
static int open_name_by_name(const char *path)
{
    AUTO_CLOSE int fd = open("/", O_PATH | O_CLOEXEC);
    for (const char *at = path; fd >= 0 && *(at += strspn(at, "/"));) {
        char name[NAME_MAX + 1];
        size_t length = strcspn(at, "/");
        if (length > NAME_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        *(char *)mempcpy(name, at, length) = '\0';
        AUTO_CLOSE int parent = fd;
        fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        at += length;
    }
    return take_fd(&fd);
}

static int open_without_links(const char *path)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    /* Older container runtimes answer EPERM for every call that they do not know. */
    return fd < 0 && (errno == ENOSYS || errno == EPERM) ? open_name_by_name(path) : fd;
}

static int add_path_rule(int ruleset, const struct path_rule *rule, uint64_t known, cordon_error *error)
{
    AUTO_CLOSE int fd = open_without_links(rule->path);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES))
        return 0;
    if (fd < 0 || grant(ruleset, fd, access_for(rule->rights) & known) < 0)
        return fail_errno(error, "add a Landlock rule for '%s'", rule->path);
    return 0;
}

int landlock_restrict(const struct path_rule *rules, size_t count, bool close_abstract_sockets, cordon_error *error)
{
    int abi = kernel_landlock_abi();
    if (abi == 0)
        return 0;
    uint64_t known = access_known_to(abi);
    uint64_t scopes = SCOPE_SIGNALS | (close_abstract_sockets ? SCOPE_ABSTRACT_SOCKETS : 0);
    AUTO_CLOSE int ruleset = create_ruleset(known, abi >= LANDLOCK_ABI_SCOPES ? scopes : 0, error);
    if (ruleset < 0)
        return ruleset;
    for (size_t i = 0; i < count; i++) {
        int status = add_path_rule(ruleset, &rules[i], known, error);
        if (status < 0)
            return status;
    }
    return landlock_enter(ruleset) < 0 ? fail_errno(error, "enter the Landlock ruleset") : abi;
}

int landlock_close_abstract_sockets(cordon_error *error)
{
    if (kernel_landlock_abi() < LANDLOCK_ABI_SCOPES)
        return 0;
    AUTO_CLOSE int ruleset = create_ruleset(0, SCOPE_ABSTRACT_SOCKETS, error);
    return ruleset < 0 ? ruleset : landlock_enter(ruleset) < 0 ? fail_errno(error, "enter the Landlock ruleset") : 0;
}

static int grant_path(int ruleset, const char *path, uint64_t access, cordon_error *error)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    return fd < 0 || grant(ruleset, fd, access) < 0 ? fail_errno(error, "add a Landlock rule for '%s'", path) : 0;
}

int landlock_set_apart(cordon_error *error)
{
    if (kernel_landlock_abi() < LANDLOCK_ABI_REFER)
        return 0;
    AUTO_CLOSE int layer = create_ruleset(FS_REFER, 0, error);
    int status = layer < 0 ? layer : grant_path(layer, "/", FS_REFER, error);
    return status == 0 && landlock_enter(layer) < 0 ? fail_errno(error, "enter the Landlock ruleset") : status;
}

static int allow_commands(int ruleset, const struct strings *commands, const char *search_path, cordon_error *error)
{
    AUTO(strings_free) struct strings files = { 0 };
    for (size_t i = 0; i < commands->count; i++)
        if (!executable_collect(commands->items[i], search_path, &files))
            return fail(error, CORDON_ERROR_INVALID,
                        "the allowed command '%s' is not found in the sandbox: give its full path, and --read it",
                        commands->items[i]);
    int status = files.failed ? fail_memory(error) : 0;
    for (size_t i = 0; status == 0 && i < files.count; i++)
        status = grant_path(ruleset, files.items[i], FS_EXECUTE, error);
    return status;
}

int landlock_build_command_layer(const struct command_layer *wanted, int *ruleset, cordon_error *error)
{
    *ruleset = -1;
    int abi = kernel_landlock_abi();
    if (wanted->commands && abi == 0)
        return fail(error, CORDON_ERROR_REFUSED,
                    "--allow-command needs Landlock (Linux 5.13 or later, with 'landlock' in the lsm= boot option)");
    uint64_t scopes = wanted->shields_guest && abi >= LANDLOCK_ABI_SCOPES ? SCOPE_SIGNALS : 0;
    if (!wanted->commands && !wanted->writable && !scopes)
        return 0;

    /* Every layer forbids moves between folders unless it grants them, even one that does not handle the right. The
     * kernel looks for FS_TRUNCATE at every open, and where it is not granted walks up to the root to find that out. */
    uint64_t changes = access_known_to(abi) & (wanted->writable ? FS_CHANGE & ~FS_TRUNCATE : FS_REFER);
    AUTO_CLOSE int layer = create_ruleset(changes | (wanted->commands ? FS_EXECUTE : 0), scopes, error);
    int status = layer < 0 ? layer : wanted->writable ? 0 : grant_path(layer, "/", changes, error);
    for (size_t i = 0; status == 0 && wanted->writable && i < wanted->writable->count; i++)
        status = add_path_rule(layer, &(struct path_rule){ wanted->writable->items[i], PATH_WRITE }, changes, error);
    if (status == 0 && wanted->commands)
        status = allow_commands(layer, wanted->commands, wanted->search_path, error);
    if (status == 0)
        *ruleset = take_fd(&layer);
    return status;
}
