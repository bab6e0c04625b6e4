/* Tuning of the C library's allocator, for a program of Cordon's own. */
#pragma once

/* Mapping a heap for each thread costs a launch more than sharing one does. */
void heap_share_between_threads(void);
