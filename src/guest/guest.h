/* The guest is the first process inside a sandbox: unprivileged, with one thread, and under the same walls as the
 * commands. It trusts its keeper and nothing else.
 *
 * A slot runs one command at a time and is the subreaper of all that it starts. In a one-shot sandbox the guest is the
 * only slot. In a long-lived one each slot is a process of its own, and the guest passes their messages on. */
#pragma once

#include "protocol/channel.h"
#include "protocol/guest.h"

#include <sys/resource.h>

/* What each command enters, beyond the walls around the guest. */
struct command_walls {
    int ruleset; /* or -1 */
    struct rlimit open_files, processes;
};

/* Loads FILTER_NAMESPACED ahead of a set-up that is sure to ask for it, while there is nothing else to do. */
void confine_early(const char *uid, const char *gid);
/* Confines this process for good, and reports what it then finds around itself. */
int confine_guest(const struct setup *setup, struct command_walls *walls, struct evidence *evidence,
                  cordon_error *error);

/* Tells of each child that ends or stops. Every signal must be blocked. */
struct reaper {
    void (*changed)(void *owner, pid_t pid, int wait_status);
    void *owner;
    int fd;
    struct watch watch;
    bool adopts; /* orphans come to this process; where they cannot, a command's tree is just its process group */
    pid_t group;
};

int reaper_start(struct reaper *reaper, struct loop *loop, cordon_error *error);
/* Kills and reaps every descendant. `changed` hears of each. */
void reaper_end_all(struct reaper *reaper);
bool reaper_has_any(struct reaper *reaper);
bool kernel_has_subreapers(void);

/* What a command is started with. The descriptors stay the caller's. */
struct start {
    const struct command *command;
    const struct command_walls *walls;
    int streams[3];
    int kept[KEPT_MAX_COUNT]; /* what each of the command's kept descriptors is to be a copy of */
    int terminal;             /* to take the foreground of, or -1 */
    const int *join_fds;
    size_t join_count;
};

/* Returns the pid of a new process group's leader, or -1 with the cause in `ending`. */
pid_t start_command(const struct start *start, struct ending *ending);
int join_cgroups(const int *fds, size_t count);

struct slot {
    struct loop *loop;
    struct channel *channel;
    struct reaper *reaper;
    const struct command_walls *walls;
    bool one_shot;
    uint32_t id;
    pid_t pid;    /* of the command, or 0 */
    int terminal; /* its slave, or -1 */
    bool ended;   /* and not yet told */
    bool has_leftovers;
    int wait_status;
    uint64_t cpu_before_us;
    struct timer deadline, next_look;
};

int slot_handle(struct slot *slot, struct message *message, cordon_error *error);
void slot_child_changed(void *owner, pid_t pid, int wait_status);
/* Tells the keeper what the children's changes came to. Call after each turn of the loop. */
void slot_report(struct slot *slot);

/* The slot processes of a long-lived sandbox. */
struct slots {
    struct loop *loop;
    struct channel *channel;
    const struct command_walls *walls;
    struct slot_process *first;
    uint32_t last_id;
};

int slots_route(struct slots *slots, struct message *message, cordon_error *error);
void slots_child_changed(void *owner, pid_t pid, int wait_status);
