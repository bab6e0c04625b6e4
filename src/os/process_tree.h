/* A process's descendants and their memory, as /proc tells them. They fork and end meanwhile, so it is an estimate. */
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
    bool descends; /* processes.c's */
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

/* A figure such as "\nMemTotal:" in the text of a file of /proc; 0 if there is none. */
uint64_t proc_figure(const char *text, const char *name);
