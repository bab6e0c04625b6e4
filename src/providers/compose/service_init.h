/* What the keeper, cordon-compose and cordon-service-init agree on. All three come from one installation. */
#pragma once

#define SERVICE_INIT_JOB "cordon-service-init"

/* A service's guest has a name that its image cannot guess. The init and its spec have that name with these endings. */
#define SERVICE_INIT_SUFFIX "." SERVICE_INIT_JOB
#define SERVICE_SPEC_SUFFIX "-spec"

/* The spec holds two strings, the lines that /etc/passwd and /etc/group should gain or ""; a byte, whether the service
 * can write to the host's files; and then three strings for each mount: its place, device and root. The last two are ""
 * for one that only has to be in its place. */
enum { SERVICE_SPEC_MAX_BYTES = 16 << 20 };
