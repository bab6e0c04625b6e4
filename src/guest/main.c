/* cordon-guest: see guest/guest.h. It is started in one of these ways:
 *
 *   cordon-guest                            with its channel as GUEST_CHANNEL_FD
 *   cordon-guest plain FOLDER               the same, without namespaces; FOLDER is removed when the sandbox ends
 *   cordon-guest native UID GID DONE        the same, ahead of its set-up. DONE has "p" if the count of pids has been
 *                                           moved already, "u" if user namespaces have been forbidden, and "r"
 *                                           if the set-up will bring a private root.
 *   cordon-guest stream [network [UID]]     with a tunnel on stdio; "network" if it is to prepare its own */
#include "base/scope.h"
#include "base/text.h"
#include "guest/confine.h"
#include "guest/denial_reports.h"
#include "guest/egress.h"
#include "guest/file_workers.h"
#include "guest/freezing.h"
#include "guest/intercept.h"
#include "guest/learning.h"
#include "guest/limit_watchdog.h"
#include "guest/measuring.h"
#include "guest/slot.h"
#include "guest/slots.h"
#include "guest/unsaved_scan.h"
#include "os/cleaner_process.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/wakeup.h"
#include "protocol/freeze.h"
#include "protocol/learn.h"
#include "protocol/measure.h"
#include "protocol/tunnel.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

enum { FLUSH_TIMEOUT_MS = 2000, EXIT_CANNOT_START = 125 };

struct guest {
    struct loop loop;
    struct tunnel *tunnel;
    struct channel *channel;
    struct reaper reaper;
    struct command_walls walls;
    struct slot slot;   /* of a one-shot sandbox */
    struct slots slots; /* of a long-lived one */
    struct egress *egress;
    int syn_sockets[TCP_FAMILY_COUNT]; /* if it has prepared its own network, until the gate opens */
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

/* No command is taken before this has succeeded. */
static int set_up(struct guest *guest, struct message *message, cordon_error *error)
{
    AUTO(setup_free) struct setup setup;
    struct evidence evidence;
    int status = setup_get(&message->body, &setup, error);
    if (status < 0 || (status = silence_stdio(error)) < 0 ||
        (status = confine_guest(&setup, &guest->walls, &evidence, error)) < 0 ||
        (status = intercept_start(&guest->loop, &setup, message, &evidence, guest->tunnel, error)) < 0)
        return status;
    guest->slot =
        (struct slot){ &guest->loop, guest->channel, &guest->reaper, &guest->walls, setup.one_shot, .terminal = -1 };
    guest->slots = (struct slots){ &guest->loop, guest->channel, .walls = &guest->walls };
    guest->reaper.changed = setup.one_shot ? slot_child_changed : slots_child_changed;
    guest->reaper.owner = setup.one_shot ? (void *)&guest->slot : &guest->slots;
    if ((status = reaper_start(&guest->reaper, &guest->loop, error)) < 0)
        return status;
    guest->mute_terminals = setup.mute_terminals && guest->tunnel;
    if (guest->mute_terminals)
        tunnel_catch_signal_keys(guest->tunnel, signal_for_terminal, guest);
    denial_reports_open(guest->channel);
    guest->confined = true;
    AUTO(buffer_free) struct buffer body = { 0 };
    evidence_put(&body, &evidence);
    channel_post(guest->channel, GUEST_READY, 0, &body);
    return 0;
}

static int dispatch(struct guest *guest, struct message *message, cordon_error *error)
{
    if (guest->confined == (message->type == GUEST_SETUP))
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox takes its set-up first, and once");
    switch (message->type & RANGE_MASK) {
    case RANGE_GUEST:
        if (message->type == GUEST_SETUP)
            return set_up(guest, message, error);
        if (message->type == GUEST_LEARN)
            return learning_start(&guest->loop, message, error);
        if (message->type == GUEST_WATCH_UNSAVED)
            return unsaved_scan_watch(&message->body, error);
        if (message->type == GUEST_FREEZE || message->type == GUEST_THAW)
            freezing_handle(&guest->slots, message);
        else if (message->type == GUEST_MEASURE)
            measuring_answer(guest->channel);
        else
            limit_watchdog_handle(&guest->loop, guest->channel, message);
        return 0;
    case RANGE_COMMAND:
        return handle_command(guest, message, error);
    case RANGE_FILES:
        return file_workers_handle(&guest->loop, &guest->walls, message, error);
    case RANGE_GATE:
        return egress_handle(&guest->egress, &guest->loop, guest->channel, guest->syn_sockets, message, error);
    default:
        return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox is too old for a message of type %u",
                    message->type);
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

/* A host program's own may be closed, or close-on-exec as Node's are. A descriptor that then took one of their numbers
 * would be lost when stdio is silenced. /dev/null will not do yet, since the root may be being built. */
static void fill_stdio(void)
{
    int fd;
    while ((fd = wakeup_open()) >= 0 && fd <= STDERR_FILENO)
        continue;
    close_fd(&fd);
}

/* Takes the guest from its exec to the point where it waits for its set-up. It reads no byte of its channel here. */
static int start(struct guest *guest, int argc, char **argv)
{
    static const struct channel_handler handler = { .message = on_message, .broken = on_broken };
    const char *mode = argc > 1 ? argv[1] : "";
    bool on_stdio = text_equal(mode, "stream");
    bool native = text_equal(mode, "native") && argc > 4;
    block_signals();
    fill_stdio();
    /* First, so that the cleaner stays outside the guest's session and walls. */
    if (text_equal(mode, "plain") && argc > 2 && cleaner_process_fork_sibling(GUEST_CLEANER_FD, argv[2]) < 0)
        return -1;
    setsid();
    if (!native || !strchr(argv[4], 'p'))
        confine_skip_pids(on_stdio);
    int socket = take_channel(guest, on_stdio);
    if (socket < 0 || !(guest->channel = channel_open(&guest->loop, socket, &handler, guest, NULL)))
        return -1;
    /* After take_channel, which would close the sockets. */
    if (on_stdio && text_equal(argv[2], "network") && confine_prepare_network(argv[3], guest->syn_sockets) < 0)
        return -1;
    if (native && !strchr(argv[4], 'r'))
        confine_early(argv[2], argv[3], strchr(argv[4], 'u'));
    return 0;
}

static void serve(struct guest *guest)
{
    while (!guest->done && loop_turn(&guest->loop, NULL) == 0) {
        /* What a command did must reach the keeper before its end does. */
        if (guest->slot.ended)
            egress_catch_up(guest->egress);
        if (guest->slot.ended && guest->slot.wait_status) {
            limit_watchdog_catch_up();
            denial_reports_end_command(guest->slot.id);
        }
        if (guest->slot.one_shot)
            slot_report(&guest->slot);
    }
}

/* So that the keeper learns why the set-up failed. */
static void flush_tunnel(struct guest *guest)
{
    bool late = false;
    struct timer deadline = { .due = loop_set_flag, .owner = &late };
    channel_close(guest->channel);
    timer_start(&guest->loop, &deadline, FLUSH_TIMEOUT_MS);
    while (!late && !tunnel_finished(guest->tunnel) && loop_turn(&guest->loop, NULL) == 0)
        continue;
    timer_stop(&deadline);
}

int main(int argc, char **argv)
{
    static struct guest guest = { .syn_sockets = { -1, -1 } };
    if (start(&guest, argc, argv) < 0)
        return EXIT_CANNOT_START;
    serve(&guest);
    /* The keeper has gone, perhaps killed, and nothing may outlive it. */
    if (guest.confined)
        reaper_end_all(&guest.reaper);
    else if (guest.tunnel)
        flush_tunnel(&guest);
    intercept_finish();
    return 0;
}
