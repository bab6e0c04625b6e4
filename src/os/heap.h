/* Tuning of the C library's allocator, for a program of Cordon's own. */
#pragma once

/* Mapping a heap for each thread costs a launch more than sharing one does. */
void heap_share_between_threads(void);
/* For a process that is about to sleep for long: gives back the heap and the stack that a burst of work has touched.
 * Only for the main thread. */
void heap_trim(void);
