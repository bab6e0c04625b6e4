#include "base/scope.h"
#include "guest/egress.h"
#include "guest/file_workers.h"
#include "guest/guest.h"
#include "guest/limit_watchdog.h"
#include "guest/linux/own_network.h"
#include "guest/linux/scheduling.h"
#include "guest/linux/setid.h"
#include "guest/linux/socketcall.h"
#include "guest/linux/splices.h"
#include "guest/unsaved_scan.h"
#include "os/cleaner/scratch.h"
#include "os/file.h"
#include "os/linux/descriptors.h"
#include "os/linux/namespaces.h"
#include "protocol/tunnel.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

enum { LAST_WORDS_MS = 2000, SKIPPED_PIDS = 256, SKIPPED_PIDS_IN_IMAGE = 2048 };

struct guest {
    struct loop loop;
    struct tunnel *tunnel;
    struct channel *channel;
    struct reaper reaper;
    struct command_walls walls;
    struct slot slot;   /* of a one-shot sandbox */
    struct slots slots; /* of a long-lived one */
    struct egress *egress;
    bool confined, done, mute_terminals;
};

/* Not before the set-up, until which the root may still be the host's. */
static int silence_stdio(cordon_error *error)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            return fail_errno(error, "open /dev/null in the sandbox");
    return null > 2 ? close(null) : 0;
}

static int route_command(struct guest *guest, struct message *message, cordon_error *error)
{
    return guest->slot.one_shot ? slot_handle(&guest->slot, message, error)
                                : slots_route(&guest->slots, message, error);
}

static void signal_for_terminal(void *owner, uint32_t id, int signal_number)
{
    const uint8_t body[] = { 0, 0, 0, (uint8_t)signal_number };
    struct message message = { .type = COMMAND_SIGNAL_FOREGROUND, .id = id, .body = cursor_over(body, sizeof(body)) };
    route_command(owner, &message, NULL);
}

static int handle_command(struct guest *guest, struct message *message, cordon_error *error)
{
    int status = route_command(guest, message, error);
    if (guest->mute_terminals && message->type == COMMAND_RESIZE)
        signal_for_terminal(guest, message->id, SIGWINCH);
    return status;
}

/* The part of the system call filter that takes the guest's judgement. */
static int watch_calls(struct guest *guest, uint8_t filter, const struct evidence *evidence, cordon_error *error)
{
    if (filter == FILTER_NONE)
        return 0;
    int status = setid_watch(&guest->loop, error);
    if (status == 0)
        status = socketcall_watch(&guest->loop, error);
    if (status == 0 && (filter == FILTER_SHARED_ONLINE || filter == FILTER_SHARED_OFFLINE))
        status = scheduling_watch(&guest->loop, evidence->walls & WALL_LANDLOCK, error);
    return status == 0 && guest->tunnel ? splices_watch(&guest->loop, error) : status;
}

static int set_up(struct guest *guest, struct message *message, cordon_error *error)
{
    AUTO(setup_free) struct setup setup;
    struct evidence evidence;
    int status = setup_get(&message->body, &setup, error);
    if (status < 0 || (status = silence_stdio(error)) < 0 ||
        (status = confine_guest(&setup, &guest->walls, &evidence, error)) < 0 ||
        (status = watch_calls(guest, setup.filter, &evidence, error)) < 0)
        return status;
    guest->slot =
        (struct slot){ &guest->loop, guest->channel, &guest->reaper, &guest->walls, setup.one_shot, .terminal = -1 };
    guest->slots = (struct slots){ &guest->loop, guest->channel, &guest->walls, NULL, 0 };
    guest->reaper.changed = setup.one_shot ? slot_child_changed : slots_child_changed;
    guest->reaper.owner = setup.one_shot ? (void *)&guest->slot : &guest->slots;
    if ((status = reaper_start(&guest->reaper, &guest->loop, error)) < 0)
        return status;
    guest->mute_terminals = setup.mute_terminals && guest->tunnel;
    if (guest->mute_terminals)
        tunnel_catch_signal_keys(guest->tunnel, signal_for_terminal, guest);
    guest->confined = true;
    AUTO(buffer_free) struct buffer body = { 0 };
    evidence_put(&body, &evidence);
    channel_post(guest->channel, GUEST_READY, 0, &body);
    return 0;
}

static int dispatch(struct guest *guest, struct message *message, cordon_error *error)
{
    if (guest->confined == (message->type == GUEST_SETUP))
        return fail(error, CORDON_ERROR_PROTOCOL, "the guest takes its set-up first, and once");
    switch (message->type & RANGE_MASK) {
    case RANGE_GUEST:
        if (message->type == GUEST_WATCH_UNSAVED)
            return unsaved_watch(&message->body, error);
        return message->type == GUEST_SETUP ? set_up(guest, message, error)
                                            : watchdog_handle(&guest->loop, guest->channel, message);
    case RANGE_COMMAND:
        return handle_command(guest, message, error);
    case RANGE_FILES:
        return files_handle(&guest->loop, message, error);
    case RANGE_GATE:
        return egress_handle(&guest->egress, &guest->loop, guest->channel, message, error);
    default:
        return fail(error, CORDON_ERROR_PROTOCOL, "the guest is too old for a message of type %u", message->type);
    }
}

static int on_message(void *owner, struct message *message, cordon_error *error)
{
    struct guest *guest = owner;
    int status = dispatch(guest, message, error);
    if (status < 0)
        channel_post_error(guest->channel, GUEST_FAILED, 0, error);
    return status;
}

static void on_broken(void *owner, const cordon_error *cause)
{
    (void)cause;
    ((struct guest *)owner)->done = true;
}

/* Whoever started the guest may have left it any dispositions, and commands must not inherit them. */
static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
}

/* Leaves nothing open but stdio and the channel's socket, which it returns. */
static int take_channel(struct guest *guest, bool on_stdio)
{
    int socket = GUEST_CHANNEL_FD;
    close_all_but(&socket, on_stdio ? 0 : 1);
    if (on_stdio) {
        int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
        int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
        /* They are the guest's alone, and a blocking pipe would have to be written a page at a time. */
        if (set_nonblocking(input) < 0 || set_nonblocking(output) < 0 ||
            !(guest->tunnel = tunnel_open(&guest->loop, input, output, &socket, NULL)))
            return -1;
    }
    return fcntl(socket, F_SETFD, FD_CLOEXEC) < 0 ? -1 : socket;
}

static void give_up(void *flag)
{
    *(bool *)flag = true;
}

static void let_tunnel_finish(struct guest *guest)
{
    bool late = false;
    struct timer deadline = { .due = give_up, .owner = &late };
    channel_close(guest->channel);
    timer_start(&guest->loop, &deadline, LAST_WORDS_MS);
    while (!late && !tunnel_finished(guest->tunnel) && loop_turn(&guest->loop, NULL) == 0)
        continue;
    timer_stop(&deadline);
}

int main(int argc, char **argv)
{
    static const struct channel_handler handler = { .message = on_message, .broken = on_broken };
    static struct guest guest;
    block_signals();
    if (argc > 2 && strcmp(argv[1], "bare") == 0 && scratch_leave_cleaner(argv[2]) < 0)
        return 125;
    setsid();
    bool on_stdio = argc > 1 && strcmp(argv[1], "stream") == 0;
    /* A fourth argument says that the native launch has seen to it. An engine's start hides a longer time. */
    if (on_stdio || (getpid() == 1 && argc < 5))
        pids_skip_some(on_stdio ? SKIPPED_PIDS_IN_IMAGE : SKIPPED_PIDS);
    int socket = take_channel(&guest, on_stdio);
    if (socket < 0 || !(guest.channel = channel_open(&guest.loop, socket, &handler, &guest, NULL)))
        return 125;
    if (guest.tunnel && own_network_prepare(argv + 2) < 0)
        return 125;
    if (argc > 3 && strcmp(argv[1], "native") == 0)
        confine_early(argv[2], argv[3]);
    while (!guest.done && loop_turn(&guest.loop, NULL) == 0) {
        if (guest.slot.ended)
            egress_catch_up(guest.egress);
        if (guest.slot.ended && guest.slot.wait_status)
            watchdog_catch_up();
        if (guest.slot.one_shot)
            slot_report(&guest.slot);
    }
    /* The keeper has gone, perhaps killed, and nothing may outlive it. */
    if (guest.confined)
        reaper_end_all(&guest.reaper);
    else if (guest.tunnel)
        let_tunnel_finish(&guest);
    return 0;
}
