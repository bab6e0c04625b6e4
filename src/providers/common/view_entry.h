/* One entry of a plan's view, for the back ends that build the view from this host's files. These allocate nothing, so
 * they are safe between clone and exec. */
#pragma once

#include "plan/view.h"

#include <stdint.h>

/* Whether there is anything to build for it. */
bool view_entry_is_needed(const struct entry *entry, bool as_host_root);
/* The Landlock rights that it stands for. */
uint8_t view_entry_rights(const struct entry *entry);

/* Opens the source of an ENTRY_BIND as a path only. -1 with errno, which is ESTALE if it is no longer the file that was
 * planned. */
int view_entry_open_source(const struct entry *entry);
/* The same check of a source that is already open. Takes `opened`, which may be -1, and returns it if it passes. */
int view_entry_check_source(const struct entry *entry, int opened);
