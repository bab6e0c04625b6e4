#include "client/command.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "client/keep_fd.h"
#include "plan/plan.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

cordon_command *cordon_command_new(const char *const *argv, cordon_error *error)
{
    if (!argv || !argv[0]) {
        error_set(error, CORDON_ERROR_INVALID, "there is no command to run");
        return NULL;
    }
    cordon_command *command = malloc(sizeof(*command));
    if (command) {
        *command = (cordon_command){ .fds = { -1, -1, -1 } };
        for (; *argv; argv++)
            strings_add(&command->wire.argv, *argv);
        if (!command->wire.argv.failed)
            return command;
    }
    cordon_command_free(command);
    error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return NULL;
}

void cordon_command_free(cordon_command *command)
{
    if (!command)
        return;
    command_free(&command->wire);
    buffer_free(&command->input);
    free(command->receipt_path);
    free(command);
}

static int set_text(char **field, const char *value, cordon_error *error)
{
    if (!value[0])
        return fail(error, CORDON_ERROR_INVALID, "it is empty");
    char *copy = strdup(value);
    if (!copy)
        return fail_memory(error);
    free(*field);
    *field = copy;
    return 0;
}

static int set_switch(bool *field, const char *value, cordon_error *error)
{
    if (strcasecmp(value, "true") != 0 && strcasecmp(value, "false") != 0)
        return fail(error, CORDON_ERROR_INVALID, "'%s' is neither true nor false", value);
    *field = strcasecmp(value, "true") == 0;
    return 0;
}

static int set_timeout(uint64_t *timeout_ms, const char *value, cordon_error *error)
{
    uint64_t parsed_ms;
    int status = parse_duration_ms(value, &parsed_ms, error);
    if (status == 0 && parsed_ms == 0)
        return fail(error, CORDON_ERROR_INVALID, "a limit of zero allows nothing; leave it out for no limit");
    if (status == 0)
        *timeout_ms = parsed_ms;
    return status;
}

static int set_umask(cordon_command *command, const char *value, cordon_error *error)
{
    size_t length = strlen(value);
    if (length == 0 || length > 4 || strspn(value, "01234567") < length || strtol(value, NULL, 8) > ACCESSPERMS)
        return fail(error, CORDON_ERROR_INVALID, "'%.40s' is not an octal number up to 777", value);
    command->wire.umask = (uint16_t)strtol(value, NULL, 8);
    command->wire.has_umask = true;
    return 0;
}

static int set_variable(cordon_command *command, const char *value, cordon_error *error)
{
    struct strings *env = &command->wire.env;
    if (value[0] == '\0' || value[0] == '=')
        return fail(error, CORDON_ERROR_INVALID, "the variable has no name");
    environment_assign(env, value);
    return env->failed ? fail_memory(error) : 0;
}

static int set_kept_fd(cordon_command *command, const char *value, cordon_error *error)
{
    return keep_fd_add(&command->wire, value, error);
}

int cordon_command_set(cordon_command *command, const char *name, const char *value, cordon_error *error)
{
    if (!command || !name || !value)
        return fail(error, CORDON_ERROR_INVALID, "an option needs a command, a name and a value");
    struct command *wire = &command->wire;
    const struct {
        const char *name;
        char **text;
        bool *on;
        uint64_t *duration_ms;
        int (*set)(cordon_command *command, const char *value, cordon_error *error);
    } options[] = {
        { "env", .set = set_variable },
        { "umask", .set = set_umask },
        { "keep_fd", .set = set_kept_fd },
        { "cwd", .text = &wire->cwd },
        { "label", .text = &wire->label },
        { "service", .text = &wire->service },
        { "user", .text = &wire->user },
        { "receipt", .text = &command->receipt_path },
        { "timeout", .duration_ms = &wire->timeout_ms },
        { "sign", .on = &wire->receipt },
        { "merge_stderr", .on = &command->merges_stderr },
        { "wait_briefly", .on = &command->may_wait_briefly },
        { "detach", .on = &wire->detach },
        { "keep_stdin", .on = &wire->keep_stdin },
        { "await_reader", .on = &wire->await_reader },
    };
    struct nearest nearest = { .typed = name };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        nearest_offer(&nearest, options[i].name);
        if (strcmp(name, options[i].name) != 0)
            continue;
        int status = options[i].text          ? set_text(options[i].text, value, error)
                     : options[i].on          ? set_switch(options[i].on, value, error)
                     : options[i].duration_ms ? set_timeout(options[i].duration_ms, value, error)
                                              : options[i].set(command, value, error);
        if (status < 0)
            error_prefix(error, "%s", name);
        return status;
    }
    if (nearest.best)
        return fail(error, CORDON_ERROR_INVALID, "a command has no option '%s'; did you mean '%s'?", name,
                    nearest.best);
    return fail(error, CORDON_ERROR_INVALID, "a command has no option '%s'", name);
}

int cordon_command_set_input(cordon_command *command, const void *bytes, size_t size, cordon_error *error)
{
    buffer_free(&command->input);
    buffer_add(&command->input, bytes, size);
    command->has_input = !command->input.failed;
    command->fds[CORDON_STDIN] = -1;
    return command->has_input ? 0 : fail_memory(error);
}

int cordon_command_set_descriptor(cordon_command *command, enum cordon_stream stream, int fd, cordon_error *error)
{
    if ((unsigned)stream > CORDON_STDERR || fcntl(fd, F_GETFD) < 0)
        return fail(error, CORDON_ERROR_INVALID, "descriptor %d is not open, or %d is no stream", fd, (int)stream);
    command->fds[stream] = fd;
    command->has_input &= stream != CORDON_STDIN;
    return 0;
}

int cordon_command_set_terminal(cordon_command *command, unsigned rows, unsigned columns, cordon_error *error)
{
    if (rows > UINT16_MAX || columns > UINT16_MAX)
        return fail(error, CORDON_ERROR_INVALID, "a terminal has at most %d rows and columns", UINT16_MAX);
    command->wire.terminal.wanted = true;
    command->wire.terminal.rows = (uint16_t)rows;
    command->wire.terminal.columns = (uint16_t)columns;
    return 0;
}
