/* What a program of Cordon's gives up outside the sandbox, once the walls stand. This is never for a library's host.
 * It narrows what a fault could be turned to, and no guarantee rests on it, so a step that fails is passed over.
 * Programs that are started afterwards inherit all but the last step of hardening_drop_privileges. */
#pragma once

#include <stdbool.h>

enum hardening_level {
    HARDEN_ALL,
    HARDEN_FOR_KEEPER, /* root keeps its power over files and over the sandbox's processes */
};

/* No new privileges, fewer capabilities, and for root no core files. Holds for this thread and those that it starts. */
void hardening_drop_privileges(enum hardening_level level);
/* Refuses every thread the system calls that none of these programs needs. Does nothing unless
 * hardening_drop_privileges came first. */
void hardening_filter_system_calls(void);

/* Whether the system grants this program rights that the user's other programs lack, as Cordon's AppArmor profile does.
 * A library that was preloaded into it would share them. */
bool hardening_has_extra_rights(void);
