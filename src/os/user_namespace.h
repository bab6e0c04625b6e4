/* Whether a process may make a user namespace, in which it would have every capability. */
#pragma once

/* Makes one in a child, which then ends. -1 with errno set if that is not allowed. */
int user_namespace_try(void);
/* Returns a new one whose only account is the caller's, for a process that may later join one but not make it. */
int user_namespace_open(void);
