/* A process's descendants and their memory. They fork and end meanwhile, so it is an estimate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid, parent;
    pid_t thread; /* one that lives, and so shows the memory; 0 for a zombie */
    uint64_t threads;
    uint64_t private_bytes; /* anonymous memory, swap and page tables */
    uint64_t shared_bytes;  /* shared memory that it has mapped */
    uint64_t page_table_bytes;
    bool descends; /* private to processes_list */
};

struct processes {
    struct process *items;
    size_t count;
};

/* Those that this process may signal. A page that several of them share is counted for each. */
void processes_list(pid_t ancestor, struct processes *list);
void processes_free(struct processes *list);

/* Gives each only its share of such pages, which takes a walk over their page tables. */
void processes_measure_shares(struct processes *list);

/* The time that they have used, with that of the children that they or `ancestor` have waited for. */
uint64_t processes_cpu_us(pid_t ancestor, const struct processes *list);

/* Kills a process that adopts orphans, with all that it started. It first gets a moment to end them itself. `handle` is
 * from process_open. `pid` is 0 for a process whose end takes the rest with it, as in a PID namespace. */
void processes_kill_tree(int handle, pid_t pid);
