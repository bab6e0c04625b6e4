#include "api/service.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/query/query.h"
#include "fleet/serve/serve.h"
#include "os/filesystem.h"
#include "os/fork_guard.h"
#include "os/hardening.h"
#include "os/helper.h"
#include "store/store.h"

#include <fcntl.h>

bool service_answer_remote(const char *flag, int *exit_status)
{
    if (text_equal(flag, REMOTE_FLAG))
        *exit_status = remote_serve();
    else if (text_equal(flag, QUERY_FLAG))
        *exit_status = query_main();
    else
        return false;
    return true;
}

/* The server is a job of the dynamic helper, so that no other verb pays for loading an HTTP library. */
int service_exec_server(const struct strings *flags, cordon_error *error)
{
    /* The server keeps the command's rights, to try the providers. So it must load no library of the caller's choosing.
     */
    if (hardening_has_extra_rights() && (unsetenv("LD_PRELOAD") | unsetenv("LD_AUDIT") | unsetenv("LD_LIBRARY_PATH")))
        return fail_errno(error, "clear the loader's variables");
    const struct helper server = { .job = "cordon-server", .arguments = (const char *const *)flags->items };
    return helper_exec(&server, error);
}

/* They are held for good, so a fork must not wait for them. */
struct store *service_hold_records(cordon_error *error)
{
    struct store *records = store_open(error);
    if (records)
        fork_guard_leave();
    return records;
}

void service_release_records(struct store **records)
{
    if (*records)
        fork_guard_enter();
    store_close(take_pointer(records));
}

int service_scratch_file(cordon_error *error)
{
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    int fd = filesystem_open_unnamed(state, O_RDWR, 0600);
    if (fd < 0 && errno == EOPNOTSUPP)
        fd = filesystem_open_memory("patch", NULL, 0);
    return fd < 0 ? state_folder_fail(error, "make room for the patch") : fd;
}
