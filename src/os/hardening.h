/* What a program of Cordon's gives up outside the sandbox, once the walls stand. This is never for a library's host.
 * It narrows what a fault could be turned to, and no guarantee rests on it, so a step that fails is passed over.
 * Programs that are started afterwards inherit all but the last step of harden_privileges. */
#pragma once

enum shedding {
    HARDEN_ALL,
    HARDEN_FOR_KEEPER, /* root keeps its power over files and over the sandbox's processes */
};

/* No new privileges, fewer capabilities, and for root no core files. Holds for this thread and those that it starts. */
void harden_privileges(enum shedding shedding);
/* Loads BPF_KEEPER into every thread. Does nothing unless harden_privileges came first. */
void harden_system_calls(void);
