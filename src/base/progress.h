/* News of slow work, such as the pull of an image, for a front end that has somebody to tell. The library itself never
 * prints. A listener hears only of work on its own thread. */
#pragma once

typedef void progress_listener(void *owner, const char *line);

/* NULL stops listening. */
void progress_listen(progress_listener *listener, void *owner);
void progress_tell(const char *line);
