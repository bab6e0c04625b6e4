#include "client/inherit.h"

#include "client/keep_fd.h"
#include "os/descriptors.h"
#include "os/terminal_device.h"
#include "os/umask.h"
#include "plan/environment.h"
#include "policy/policy.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int inherit_policy_descriptors(cordon_command *command, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && command->policy && i < command->policy->keep_fd.count; i++)
        status = keep_fd_add(&command->wire, command->policy->keep_fd.items[i], error);
    return status;
}

/* The path is the whole argument, or follows an option's name as in --file=PATH or @PATH. Within a script it does not
 * count: whoever wrote that may not be who opened the descriptor. */
static const char *named_number(const char *argument)
{
    while (isalnum((unsigned char)*argument) || (*argument && strchr("+,-.:=@_", *argument)))
        argument++;
    const char *number = descriptor_in_path(argument);
    return number && number[0] && strlen(number) < 10 && !number[strspn(number, "0123456789")] ? number : NULL;
}

int inherit_named_descriptors(cordon_command *command, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < command->wire.argv.count; i++) {
        const char *number = named_number(command->wire.argv.items[i]);
        int fd = number ? (int)strtol(number, NULL, 10) : -1;
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) /* Cordon's own are all close-on-exec */
            status = keep_fd_add(&command->wire, number, error);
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

void inherit_settings(struct command *wire)
{
    int mask = wire->has_umask ? wire->umask : umask_read();
    wire->has_umask = mask >= 0;
    wire->umask = mask < 0 ? 0 : (uint16_t)mask;
    wire->has_presentation = true;
    for (char **assignment = environ; assignment && *assignment; assignment++)
        if (environment_is_presentation(*assignment))
            strings_assign(&wire->presentation, *assignment);
}
