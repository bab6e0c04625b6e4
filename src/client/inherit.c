#include "client/inherit.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "plan/environment.h"
#include "policy/policy.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

dev_t terminal_device(int fd)
{
    unsigned device;
    struct stat status;
    if (!isatty(fd))
        return 0;
    if (ioctl(fd, TIOCGDEV, &device) == 0)
        return device;
    return fstat(fd, &status) == 0 ? status.st_rdev : 0;
}

static int socket_option(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
    return value;
}

/* Any other socket can be turned to another address of the host's. */
static bool is_connected_unix_stream(int fd)
{
    struct sockaddr_storage peer;
    return socket_option(fd, SO_DOMAIN) == AF_UNIX && socket_option(fd, SO_TYPE) == SOCK_STREAM &&
           getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }) == 0;
}

/* Returns an enum kept_access. */
static int access_of(int fd, cordon_error *error)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    const char *fault;
    if (flags < 0 || fstat(fd, &status) < 0)
        fault = "it is not open";
    else if (S_ISDIR(status.st_mode) || flags & O_PATH)
        fault = "it is a folder or a path, which would open the host's files to the command; use --read or --write";
    else if (S_ISSOCK(status.st_mode) && is_connected_unix_stream(fd))
        return KEPT_SOCKET;
    else if (S_ISSOCK(status.st_mode))
        fault = "of sockets, only a connected Unix stream can; use --allow-host, --host-port or --publish";
    else if ((flags & O_ACCMODE) == O_RDWR && !isatty(fd))
        fault = "it is open both ways, and is relayed through a pipe; open it only for reading or only for writing";
    else
        return (flags & O_ACCMODE) == O_RDONLY ? KEPT_READ : KEPT_WRITE;
    return fail(error, CORDON_ERROR_INVALID, "descriptor %d cannot be passed: %s", fd, fault);
}

int inherit_descriptor(cordon_command *command, const char *text, cordon_error *error)
{
    struct command *wire = &command->wire;
    uint64_t number;
    if (parse_count(text, &number, NULL) < 0 || number <= STDERR_FILENO || number > KEPT_MAX_NUMBER)
        return fail(error, CORDON_ERROR_INVALID, "'%.40s' is not a descriptor from 3 to %d", text, KEPT_MAX_NUMBER);
    for (size_t i = 0; i < wire->kept_count; i++)
        if (wire->kept[i].number == number)
            return 0;
    if (wire->kept_count == KEPT_MAX_COUNT)
        return fail(error, CORDON_ERROR_LIMIT, "a command gets at most %d descriptors besides stdio", KEPT_MAX_COUNT);
    int access = access_of((int)number, error);
    if (access < 0)
        return access;
    wire->kept[wire->kept_count++] =
        (struct kept_descriptor){ (uint16_t)number, STREAM_DESCRIPTOR, (uint8_t)access, .fd = -1 };
    return 0;
}

int inherit_policy_descriptors(cordon_command *command, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && command->policy && i < command->policy->keep_fd.count; i++)
        status = inherit_descriptor(command, command->policy->keep_fd.items[i], error);
    return status;
}

/* The path is the whole argument, or follows an option's name as in --file=PATH or @PATH. Within a script it does not
 * count: whoever wrote that may not be who opened the descriptor. */
static const char *named_number(const char *argument)
{
    while (isalnum((unsigned char)*argument) || (*argument && strchr("+,-.:=@_", *argument)))
        argument++;
    const char *number = text_after(argument, "/dev/fd/");
    number = number ? number : text_after(argument, "/proc/self/fd/");
    return number && number[0] && strlen(number) < 10 && !number[strspn(number, "0123456789")] ? number : NULL;
}

int inherit_named_descriptors(cordon_command *command, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < command->wire.argv.count; i++) {
        const char *number = named_number(command->wire.argv.items[i]);
        int fd = number ? (int)strtol(number, NULL, 10) : -1;
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) /* Cordon's own are all close-on-exec */
            status = inherit_descriptor(command, number, error);
    }
    return status;
}

static bool is_same_file(int a, int b)
{
    struct stat first;
    struct stat second;
    return b >= 0 && fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* After 3>&1 the two must stay one stream, or their order would be lost. */
static enum stream_kind kind_of(const cordon_command *command, const struct kept_descriptor *kept)
{
    if (command->terminal_device && terminal_device(kept->number) == command->terminal_device)
        return STREAM_TERMINAL;
    if (kept->access == KEPT_WRITE && is_same_file(kept->number, command->fds[CORDON_STDOUT]))
        return STREAM_SAME_AS_STDOUT;
    if (kept->access == KEPT_WRITE && is_same_file(kept->number, command->fds[CORDON_STDERR]))
        return STREAM_SAME_AS_STDERR;
    return STREAM_DESCRIPTOR;
}

int inherit_add_descriptors(const cordon_command *command, struct command *wire, struct message *message,
                            cordon_error *error)
{
    for (struct kept_descriptor *kept = wire->kept; kept < wire->kept + wire->kept_count; kept++) {
        kept->kind = (uint8_t)kind_of(command, kept);
        if (kept->kind != STREAM_DESCRIPTOR)
            continue;
        int fd = fcntl(kept->number, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return fail_errno(error, "pass descriptor %d", kept->number);
        kept->to_terminal = kept->access == KEPT_WRITE && isatty(fd);
        message_add_fd(message, fd);
    }
    return 0;
}

/* umask(2) reads only by setting, which the program's other threads would feel. */
static void read_umask(struct command *wire)
{
    static const char label[] = "\nUmask:";
    char head[128] = "";
    AUTO_CLOSE int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    const char *line = fd >= 0 && read(fd, head, sizeof(head) - 1) > 0 ? strstr(head, label) : NULL;
    wire->has_umask = line;
    wire->umask = line ? (uint16_t)strtol(line + strlen(label), NULL, 8) : 0;
}

void inherit_settings(struct command *wire)
{
    if (!wire->has_umask)
        read_umask(wire);
    wire->has_presentation = true;
    for (char **assignment = environ; assignment && *assignment; assignment++)
        if (environment_is_presentation(*assignment))
            strings_assign(&wire->presentation, *assignment);
}
