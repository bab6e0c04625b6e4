/* Makes a host program's fork wait while another thread is in a section whose state a child could not use: a lock that
 * would stay locked, or an open database, whose locks SQLite would take for the child's own.
 *
 * Sections may nest, and each ends on the thread that began it. They must be short: a fork waits 5 s at most. */
#pragma once

void fork_guard_enter(void);
void fork_guard_leave(void);
