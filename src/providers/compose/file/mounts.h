/* What a service mounts. A bind's path is only noted here: the host's files decide whether it may be used. */
#pragma once

#include "providers/compose/file/keys.h"

/* These add to the "mounts" of the service that is being read. The last is for secrets and configs. */
key_reader mounts_read_volumes, mounts_read_tmpfs, mounts_read_shared_files;
