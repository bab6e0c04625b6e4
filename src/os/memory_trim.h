/* For a process that is about to sleep for long. */
#pragma once

/* Gives back the heap and the stack that a burst of work has touched. Only for the main thread. */
void memory_trim(void);
