/* Tuning of the C library's allocator, for a program of Cordon's own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Mapping a heap for each thread costs a launch more than sharing one does. */
void heap_share_between_threads(void);
/* For a process that is about to sleep for long: gives back the heap and the stack that a burst of work has touched.
 * Only for the main thread. */
void heap_trim(void);

/* For a process whose clients come in bursts. Zeroed is ready. */
struct heap_burst {
    size_t peak;    /* since the heap was last given back */
    bool was_large; /* since there were no clients */
};
/* Call it with the number of clients whenever that changes. It gives the free heap back once a burst is over. */
void heap_follow_burst(struct heap_burst *burst, size_t clients);
