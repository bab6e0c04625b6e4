#include "api/foreground_terminal.h"

#include "os/terminal_device.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A terminal that is not this process's controlling one has no job control to respect. */
static bool in_foreground(const struct foreground_terminal *terminal)
{
    pid_t group = tcgetpgrp(terminal->input);
    return group <= 0 || group == getpgrp();
}

static void describe(const struct foreground_terminal *terminal, struct terminal *wire)
{
    const struct termios *modes = &terminal->modes;
    struct winsize size = { 0 };
    bool foreground = in_foreground(terminal);
    ioctl(terminal->input, TIOCGWINSZ, &size);
    /* Unless it is to be taken now, the modes may be a shell's or a pager's of the moment. */
    *wire = (struct terminal){ .wanted = true,
                               .background = !(terminal->wanted && foreground),
                               .rows = size.ws_row,
                               .columns = size.ws_col,
                               .has_modes = terminal->wanted && foreground,
                               .modes = { modes->c_iflag, modes->c_oflag, modes->c_cflag, modes->c_lflag } };
    memcpy(wire->control, modes->c_cc, NCCS < TERMINAL_CONTROL_CHARACTERS ? NCCS : TERMINAL_CONTROL_CHARACTERS);
}

int foreground_terminal_prepare(struct foreground_terminal *terminal, cordon_command *command, cordon_error *error)
{
    bool on_terminal[3] = { false };
    *terminal = (struct foreground_terminal){ .input = -1, .output = -1, .socket = -1 };
    for (int fd = 0; fd < 3; fd++) {
        dev_t device = terminal_device(fd);
        on_terminal[fd] = device && (terminal->input < 0 || device == command->terminal_device);
        if (!on_terminal[fd] && cordon_command_set_descriptor(command, (enum cordon_stream)fd, fd, error) < 0)
            return -CORDON_ERROR_INVALID;
        if (on_terminal[fd] && terminal->input < 0) {
            terminal->input = fd;
            command->terminal_device = device;
        }
        if (on_terminal[fd] && terminal->output <= STDIN_FILENO)
            terminal->output = fd;
    }
    if (terminal->input < 0)
        return 0;
    if (tcgetattr(terminal->input, &terminal->modes) < 0)
        return fail_errno(error, "read the terminal's modes");
    terminal->wanted = on_terminal[STDIN_FILENO] && on_terminal[STDOUT_FILENO];
    describe(terminal, &command->wire.terminal);
    return 0;
}

static size_t note_keys(void *owner, char *bytes, size_t size)
{
    struct foreground_terminal *terminal = owner;
    terminal->typed_interrupt = memchr(bytes, terminal->modes.c_cc[VINTR], size);
    terminal->typed_suspend = memchr(bytes, terminal->modes.c_cc[VSUSP], size);
    return size;
}

/* A terminal that is not raw adds its own carriage returns. */
static size_t drop_returns(void *owner, char *bytes, size_t size)
{
    const struct foreground_terminal *terminal = owner;
    size_t kept = 0;
    if (terminal->taken || !(terminal->modes.c_oflag & OPOST) || !(terminal->modes.c_oflag & ONLCR))
        return size;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static void on_keys_done(void *owner, int cause)
{
    (void)owner;
    (void)cause;
}

/* With nowhere to show it, the command's output is dropped rather than left to block it. */
static void on_screen_done(void *owner, int cause)
{
    struct foreground_terminal *terminal = owner;
    if (cause && terminal->screen.to.fd >= 0)
        pump_start(&terminal->screen, terminal->loop, terminal->socket, -1);
}

void foreground_terminal_connect(struct foreground_terminal *terminal, struct loop *loop, cordon_exec *exec)
{
    terminal->loop = loop;
    terminal->socket = cordon_exec_terminal(exec);
    if (terminal->socket < 0)
        return;
    terminal->keys = (struct pump){ .tap = note_keys, .done = on_keys_done, .owner = terminal };
    terminal->screen =
        (struct pump){ .tap = drop_returns, .done = on_screen_done, .owner = terminal, .to_terminal = true };
    pump_start(&terminal->screen, loop, terminal->socket, terminal->output);
}

bool foreground_terminal_take(struct foreground_terminal *terminal)
{
    if (terminal->socket < 0 || !terminal->wanted || !in_foreground(terminal)) {
        pump_stop(&terminal->keys);
        return terminal->taken = false;
    }
    if (!terminal->taken && tcgetattr(terminal->input, &terminal->modes) < 0)
        return false;
    struct termios raw = terminal->modes;
    cfmakeraw(&raw);
    tcsetattr(terminal->input, TCSANOW, &raw);
    if (!pump_running(&terminal->keys))
        pump_start(&terminal->keys, terminal->loop, terminal->input, terminal->socket);
    return terminal->taken = true;
}

bool foreground_terminal_is_free(const struct foreground_terminal *terminal)
{
    struct termios modes;
    return terminal->taken ||
           (in_foreground(terminal) && tcgetattr(terminal->input, &modes) == 0 && (modes.c_lflag & ICANON));
}

void foreground_terminal_release(struct foreground_terminal *terminal)
{
    pump_stop(&terminal->keys);
    if (terminal->taken && in_foreground(terminal))
        tcsetattr(terminal->input, TCSANOW, &terminal->modes);
    terminal->taken = false;
}

void foreground_terminal_pass_size(const struct foreground_terminal *terminal, cordon_exec *exec)
{
    struct winsize size;
    if (terminal->socket >= 0 && ioctl(terminal->input, TIOCGWINSZ, &size) == 0)
        cordon_exec_resize(exec, size.ws_row, size.ws_col, NULL);
}
