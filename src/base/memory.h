#pragma once

/* The kernel maps most of a program when a little of it runs. This lets go of the program's code and constants, for a
 * process that is about to wait: what it needs again comes back from the page cache. */
void harden_code(void);
