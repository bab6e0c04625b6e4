#include "guest/slots.h"

#include "base/scope.h"
#include "guest/confine.h"
#include "guest/denial_reports.h"
#include "guest/intercept.h"
#include "guest/slot.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "protocol/freeze.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct shared_with_slot {
    /* The slot counts each command before it starts it. A message could not tell as much: the command may kill its slot
     * at once. */
    uint32_t commands_taken;
    struct frozen_time frozen;
};

struct slot_process {
    struct slot_process *next;
    struct slots *slots;
    struct channel *channel; /* NULL once it has closed */
    uint32_t id;
    int socket; /* the slot's end, until it has been forked */
    pid_t pid;  /* 0 once it has been reaped */
    int wait_status;
    struct shared_with_slot *shared;
};

static struct shared_with_slot *own_shared; /* in a slot */

static void process_free(struct slot_process **process)
{
    if (*process && (*process)->shared != MAP_FAILED)
        munmap((*process)->shared, sizeof(struct shared_with_slot));
    free(*process);
}

static int serve_message(void *owner, struct message *message, cordon_error *error)
{
    own_shared->commands_taken += message->type == COMMAND_START;
    return slot_handle(owner, message, error);
}

static void stop_serving(void *owner, const cordon_error *cause)
{
    (void)cause;
    reaper_end_all(((struct slot *)owner)->reaper);
    _exit(0);
}

static _Noreturn void serve(void *argument)
{
    static const struct channel_handler handler = { .message = serve_message, .broken = stop_serving };
    const struct slot_process *process = argument;
    const struct command_walls *walls = process->slots->walls;
    const int kept[] = { process->socket, walls->ruleset };
    struct loop loop = { 0 };
    struct slot slot = { .loop = &loop, .walls = walls, .terminal = -1, .frozen = &own_shared->frozen };
    struct reaper reaper = { .changed = slot_child_changed, .owner = &slot };
    intercept_enter_slot(process->id);
    close_all_but(kept, COUNT_OF(kept));
    slot.reaper = &reaper;
    slot.channel = channel_open(&loop, process->socket, &handler, &slot, NULL);
    if (slot.channel && setsid() >= 0 && reaper_start(&reaper, &loop, NULL) == 0)
        while (loop_turn(&loop, NULL) == 0)
            slot_report(&slot);
    _exit(1);
}

/* A slot is gone only when its last messages have been passed on and it has been reaped. */
static void remove_if_gone(struct slot_process *process)
{
    struct slots *slots = process->slots;
    if (process->channel || process->pid)
        return;
    intercept_catch_up(process->id);
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u32(&body, (uint32_t)process->wait_status);
    buffer_put_u32(&body, process->shared->commands_taken);
    channel_send(slots->channel,
                 &(struct message){ .type = COMMAND_SLOT_GONE, .id = process->id, .flags = MESSAGE_AFTER_STREAMS },
                 &body);
    struct slot_process **link = &slots->first;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;
    process_free(&process);
}

static int forward_to_keeper(void *owner, struct message *message, cordon_error *error)
{
    struct slot_process *process = owner;
    (void)error;
    if (message->type == COMMAND_ENDED || message->type == COMMAND_DRAINED)
        intercept_catch_up(process->id);
    if (message->type == COMMAND_ENDED)
        denial_reports_end_command(process->id);
    channel_send(process->slots->channel, message, NULL);
    return 0;
}

static void close_channel(void *owner, const cordon_error *cause)
{
    struct slot_process *process = owner;
    (void)cause;
    channel_close(take_pointer(&process->channel));
    remove_if_gone(process);
}

static struct slot_process *fork_slot(struct slots *slots, uint32_t id)
{
    static const struct channel_handler handler = { .message = forward_to_keeper, .broken = close_channel };
    AUTO(process_free) struct slot_process *process = malloc(sizeof(*process));
    int ends[2];
    if (!process)
        return NULL;
    *process = (struct slot_process){ .next = slots->first, .slots = slots, .id = id };
    own_shared = process->shared =
        mmap(NULL, sizeof(struct shared_with_slot), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (process->shared == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    AUTO_CLOSE int own_end = ends[0];
    AUTO_CLOSE int slot_end = ends[1];
    process->socket = slot_end;
    process->pid = confine_fork_slot(slots->walls, serve, process);
    if (process->pid < 0 || !(process->channel = channel_open(slots->loop, take_fd(&own_end), &handler, process, NULL)))
        return NULL;
    intercept_note_slot(process->pid, true);
    slots->first = process;
    return take_pointer(&process);
}

static void refuse_start(struct slots *slots, uint32_t id)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    ending_put(&body,
               &(struct ending){ .start_errno = (uint32_t)errno, .start_step = "start a process", .alone = true });
    channel_post(slots->channel, COMMAND_ENDED, id, &body);
    channel_post_number(slots->channel, COMMAND_SLOT_GONE, id, 0);
}

int slots_route(struct slots *slots, struct message *message, cordon_error *error)
{
    struct slot_process *process = slots->first;
    (void)error;
    while (process && process->id != message->id)
        process = process->next;
    /* An old id is that of a slot which has just died. Its command brought no limits to join, and must not run. */
    if (message->type == COMMAND_START && message->id > slots->last_id) {
        slots->last_id = message->id;
        if (!(process = fork_slot(slots, message->id)))
            refuse_start(slots, message->id);
    }
    if (!process || !process->channel)
        return 0;
    if (message->type == COMMAND_START) {
        intercept_begin_command(process->id);
        denial_reports_forget();
    }
    if (message->type == COMMAND_RETIRE)
        close_channel(process, NULL);
    else
        channel_send(process->channel, message, NULL);
    return 0;
}

void slots_child_changed(void *owner, pid_t pid, int wait_status)
{
    const struct slots *slots = owner;
    struct slot_process *process = slots->first;
    while (process && process->pid != pid)
        process = process->next;
    if (!process)
        return;
    if (WIFSTOPPED(wait_status)) {
        if (!slots->held_since_ms)
            kill(pid, SIGCONT); /* a command must not escape its deadline by stopping its slot */
        return;
    }
    intercept_note_slot(pid, false);
    process->pid = 0;
    process->wait_status = wait_status;
    remove_if_gone(process);
}

void slots_hold(struct slots *slots)
{
    slots->held_since_ms = clock_now_ms();
    for (struct slot_process *process = slots->first; process; process = process->next)
        process->shared->frozen.is_frozen = true;
}

void slots_release(struct slots *slots)
{
    uint64_t held_ms = clock_now_ms() - slots->held_since_ms;
    slots->held_since_ms = 0;
    for (struct slot_process *process = slots->first; process; process = process->next) {
        process->shared->frozen.total_ms += held_ms;
        process->shared->frozen.is_frozen = false;
        if (process->pid)
            kill(process->pid, SIGCONT); /* a command may have stopped it just before */
        if (process->channel)
            channel_post(process->channel, GUEST_THAW, process->id, NULL);
    }
}

size_t slots_list(const struct slots *slots, pid_t *pids, size_t room)
{
    size_t count = 0;
    for (const struct slot_process *process = slots->first; process && count < room; process = process->next)
        if (process->pid)
            pids[count++] = process->pid;
    return count;
}
