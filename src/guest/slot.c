#include "guest/slot.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/command_spawn.h"
#include "guest/intercept.h"
#include "guest/unsaved_scan.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "protocol/freeze.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

/* The keeper holds the deadline. The slot's own, a little later, is for a keeper that has been suspended. */
enum { DEADLINE_LAG_MS = 250 };
enum { LEFTOVER_CHECK_MS = 250 };

static uint64_t unfrozen_ms(const struct slot *slot)
{
    return clock_now_ms() - (slot->frozen ? slot->frozen->total_ms : 0);
}

static void check_deadline(void *owner)
{
    struct slot *slot = owner;
    if (!slot->due_ms || (slot->frozen && slot->frozen->is_frozen))
        return;
    uint64_t now_ms = unfrozen_ms(slot);
    if (now_ms < slot->due_ms)
        timer_start(slot->loop, &slot->deadline, slot->due_ms - now_ms);
    else
        reaper_end_all(slot->reaper);
}

static uint64_t reaped_cpu_us(void)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static void resize(const struct slot *slot, uint16_t rows, uint16_t columns)
{
    ioctl(slot->terminal, TIOCSWINSZ, &(struct winsize){ .ws_row = rows, .ws_col = columns });
}

static void copy_modes(int slave, const struct terminal *terminal)
{
    struct termios modes;
    if (!terminal->has_modes || tcgetattr(slave, &modes) < 0)
        return;
    modes.c_iflag = terminal->modes[0];
    modes.c_oflag = terminal->modes[1];
    modes.c_cflag = terminal->modes[2];
    modes.c_lflag = terminal->modes[3];
    memcpy(modes.c_cc, terminal->control, NCCS < TERMINAL_CONTROL_CHARACTERS ? NCCS : TERMINAL_CONTROL_CHARACTERS);
    tcsetattr(slave, TCSANOW, &modes);
}

/* The slot leads the session, so that the command's group is not orphaned and Ctrl-Z can stop it. */
static int open_terminal(struct slot *slot, const struct terminal *terminal, struct message *message, int *master)
{
    if (terminal->passed)
        slot->terminal = message_take_fd(message, 0);
    else if (pty_open(master, &slot->terminal) < 0)
        return -1;
    if (ioctl(slot->terminal, TIOCSCTTY, 0) < 0)
        return -1;
    copy_modes(slot->terminal, terminal);
    resize(slot, terminal->rows, terminal->columns);
    return 0;
}

static void send_ending(struct slot *slot, struct ending *ending)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    timer_stop(&slot->deadline);
    slot->due_ms = 0;
    close_fd(&slot->terminal);
    slot->has_leftovers = reaper_has_any(slot->reaper);
    ending->alone = !slot->has_leftovers;
    ending->cpu_us = reaped_cpu_us() - slot->cpu_before_us;
    ending_put(&body, ending);
    channel_send(slot->channel,
                 &(struct message){ .type = COMMAND_ENDED, .id = slot->id, .flags = MESSAGE_AFTER_STREAMS }, &body);
}

static void send_started(struct slot *slot, int master)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct message message = { .type = COMMAND_STARTED, .id = slot->id };
    if (master >= 0)
        message_add_fd(&message, master);
    buffer_put_u32(&body, (uint32_t)slot->pid);
    channel_send(slot->channel, &message, &body);
}

/* Returns how many of the message's descriptors the streams took. */
static size_t choose_streams(const struct slot *slot, const struct message *message, struct command_spawn *spawn)
{
    size_t used = spawn->command->terminal.passed && message->fd_count;
    for (int i = 0; i < 3; i++) {
        uint8_t kind = spawn->command->streams[i];
        spawn->streams[i] = kind == STREAM_TERMINAL ? slot->terminal : -1; /* the guest's own are /dev/null */
        if (kind == STREAM_SAME_AS_STDOUT)
            spawn->streams[i] = spawn->streams[CORDON_STDOUT];
        else if (kind == STREAM_DESCRIPTOR && used < message->fd_count)
            spawn->streams[i] = message->fds[used++];
    }
    for (size_t i = 0; i < spawn->command->kept_count; i++) {
        uint8_t kind = spawn->command->kept[i].kind;
        if (kind == STREAM_DESCRIPTOR)
            spawn->kept[i] = used < message->fd_count ? message->fds[used++] : -1;
        else if (kind == STREAM_TERMINAL)
            spawn->kept[i] = slot->terminal;
        else
            spawn->kept[i] = kind == STREAM_SAME_AS_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    }
    return used;
}

static void set_unless_stated(struct strings *env, const char *name, const char *value)
{
    if (!strings_value(env, name))
        strings_add_format(env, "%s=%s", name, value);
}

/* Gives the command what the keeper could not know of its user. Returns -1 with errno set. */
static int find_account(struct command *command, struct account *account)
{
    if (accounts_find(command->user, account) < 0)
        return -1;
    if (!command->user)
        return 0;
    set_unless_stated(&command->env, "HOME", account->home);
    set_unless_stated(&command->env, "USER", account->name);
    set_unless_stated(&command->env, "LOGNAME", account->name);
    if (command->cwd && command->cwd[0] == '~') {
        AUTO_FREE char *stated = command->cwd;
        bool is_homeless = !stated[1] && access(account->home, F_OK) < 0 && errno == ENOENT;
        command->cwd = text_format("%s%s", is_homeless ? "/" : account->home, stated + 1);
    }
    return command->env.failed || !command->cwd ? (errno = ENOMEM, -1) : 0;
}

static int start_command(struct slot *slot, struct message *message, cordon_error *error)
{
    AUTO(command_free) struct command command;
    int status = command_get(&message->body, &command, error);
    if (status < 0 || slot->pid)
        return status < 0 ? status
                          : fail(error, CORDON_ERROR_PROTOCOL,
                                 "Cordon inside the sandbox was given two commands under one id");
    slot->id = message->id;
    slot->cpu_before_us = reaped_cpu_us();
    struct ending ending = { 0 };
    AUTO_CLOSE int master = -1;
    if (command.terminal.wanted && open_terminal(slot, &command.terminal, message, &master) < 0)
        ending = (struct ending){ .start_errno = (uint32_t)errno, .start_step = "open a terminal" };

    struct command_spawn spawn = { &command, slot->walls, slot->id,
                                   .terminal = command.terminal.background ? -1 : slot->terminal };
    size_t used = choose_streams(slot, message, &spawn);
    struct account account;
    spawn.account = accounts_are_many() ? &account : NULL;
    if (spawn.account && find_account(&command, &account) < 0)
        ending = (struct ending){ .start_errno = (uint32_t)errno, .start_step = START_STEP_FIND_USER };
    else if (spawn.account)
        accounts_give_streams(&account, spawn.streams);
    /* Joining can take milliseconds, so a slot that will be used again joins once, for all its commands. */
    if (slot->one_shot) {
        spawn.join_fds = message->fds + used;
        spawn.join_count = message->fd_count - used;
    } else if (guest_join_limits(message->fds + used, message->fd_count - used) < 0) {
        ending = (struct ending){ .start_errno = (uint32_t)errno, .start_step = "enter the limits" };
    }
    pid_t pid = ending.start_errno ? -1 : command_spawn(&spawn, &ending);
    message_close_fds(message);
    if (pid < 0) {
        send_ending(slot, &ending);
        return 0;
    }
    slot->pid = slot->reaper->group = pid;
    slot->deadline = (struct timer){ .due = check_deadline, .owner = slot, .is_urgent = true };
    if (command.timeout_ms && command.timeout_ms < INT64_MAX)
        slot->due_ms = unfrozen_ms(slot) + command.timeout_ms + DEADLINE_LAG_MS;
    check_deadline(slot);
    send_started(slot, take_fd(&master));
    return 0;
}

static void send_signal(const struct slot *slot, int number, bool whole_group)
{
    if (!slot->pid || slot->ended)
        return;
    if (!whole_group || kill(-slot->pid, number) < 0)
        kill(slot->pid, number);
}

static void signal_foreground(const struct slot *slot, int number)
{
    pid_t group = slot->terminal < 0 ? -1 : tcgetpgrp(slot->terminal);
    if (slot->terminal >= 0 && (group <= 1 || kill(-group, number) < 0))
        send_signal(slot, number, true);
}

static void resume(const struct slot *slot, bool foreground)
{
    if (slot->terminal >= 0 && slot->pid)
        tcsetpgrp(slot->terminal, foreground ? getpgid(slot->pid) : getpgrp());
    send_signal(slot, SIGCONT, true);
}

int slot_handle(struct slot *slot, struct message *message, cordon_error *error)
{
    struct cursor *body = &message->body;
    uint32_t first;
    switch (message->type) {
    case COMMAND_START:
        return start_command(slot, message, error);
    case COMMAND_SIGNAL:
        first = cursor_u32(body);
        send_signal(slot, (int)first, cursor_u8(body));
        return 0;
    case COMMAND_SIGNAL_FOREGROUND:
        signal_foreground(slot, (int)cursor_u32(body));
        return 0;
    case COMMAND_KILL:
        reaper_end_all(slot->reaper);
        return 0;
    case COMMAND_RESIZE:
        first = cursor_u16(body);
        resize(slot, (uint16_t)first, cursor_u16(body));
        return 0;
    case COMMAND_RESUME:
        resume(slot, cursor_u8(body));
        return 0;
    case GUEST_THAW:
        check_deadline(slot);
        return 0;
    default:
        return 0;
    }
}

void slot_child_changed(void *owner, pid_t pid, int wait_status)
{
    struct slot *slot = owner;
    if (pid != slot->pid || slot->ended)
        return;
    if (WIFSTOPPED(wait_status)) {
        if (slot->one_shot)
            intercept_note_stop();
        channel_post_number(slot->channel, COMMAND_STOPPED, slot->id, (uint32_t)WSTOPSIG(wait_status));
        return;
    }
    slot->ended = true;
    slot->wait_status = wait_status;
}

static void wake_loop(void *owner)
{
    (void)owner;
}

void slot_report(struct slot *slot)
{
    if (slot->ended) {
        if (slot->one_shot) {
            reaper_end_all(slot->reaper);
            intercept_catch_up(slot->id);
            unsaved_scan_report(slot->channel);
        }
        slot->ended = false;
        slot->pid = 0;
        send_ending(slot, &(struct ending){ .wait_status = (uint32_t)slot->wait_status });
    } else if (slot->has_leftovers && !reaper_has_any(slot->reaper)) {
        slot->has_leftovers = false;
        channel_send(slot->channel,
                     &(struct message){ .type = COMMAND_DRAINED, .id = slot->id, .flags = MESSAGE_AFTER_STREAMS },
                     NULL);
    }
    /* No signal tells of the end of processes that are not its children. */
    slot->leftover_check.due = wake_loop;
    if (slot->has_leftovers && !slot->reaper->adopts)
        timer_start(slot->loop, &slot->leftover_check, LEFTOVER_CHECK_MS);
}
