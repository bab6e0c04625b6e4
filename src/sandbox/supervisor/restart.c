#include "sandbox/supervisor/restart.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "sandbox/supervisor/exec_table.h"

#include <fcntl.h>
#include <sys/stat.h>

#define BOOT_ID_FILE "boot_id"

enum { UUID_DIGITS = 32 };

/* In place, since the file is mounted. The text is that of a random UUID. */
static int write_boot_id(const struct supervisor *supervisor, int flags, cordon_error *error)
{
    char digits[UUID_DIGITS + 1];
    int status = text_random(digits, sizeof(digits), error);
    if (status < 0)
        return status;
    AUTO_FREE char *text =
        text_format("%.8s-%.4s-4%.3s-8%.3s-%.12s\n", digits, digits + 8, digits + 13, digits + 17, digits + 20);
    AUTO_CLOSE int file = openat(supervisor->folder, BOOT_ID_FILE, O_WRONLY | O_CLOEXEC | flags, 0644);
    if (file < 0 && errno == ENOENT)
        return 0;
    if (!text || file < 0 || fchmod(file, 0644) < 0 || write_all(file, text, UUID_DIGITS + sizeof("----")) < 0)
        return fail_errno(error, "write the sandbox's boot id");
    return 0;
}

const char *restart_prepare(struct supervisor *supervisor)
{
    char state[PATH_MAX];
    if (!supervisor->record.owner || place_state(state, NULL) < 0 || write_boot_id(supervisor, O_CREAT, NULL) < 0)
        return NULL;
    AUTO_FREE char *path = text_format("%s/" SANDBOXES_FOLDER "/%s/" BOOT_ID_FILE, state, supervisor->record.id);
    return record_keep_text(&supervisor->record, path);
}

int restart_serve(struct connection *connection, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    int status = supervisor_check_running(supervisor, error);
    if (status < 0 || (status = write_boot_id(supervisor, 0, error)) < 0)
        return status;
    connection->purpose = PURPOSE_RESTART;
    supervisor->last_restarted_exec = supervisor->keeper->last_job_number;
    for (struct exec *exec = supervisor->execs; exec; exec = exec->next)
        if (exec->job)
            job_kill(exec->job, OUTCOME_KILLED);
    restart_answer_if_done(supervisor);
    return 0;
}

void restart_answer_if_done(struct supervisor *supervisor)
{
    for (const struct exec *exec = supervisor->execs; exec; exec = exec->next)
        if (exec->job && exec->number <= supervisor->last_restarted_exec)
            return;

    supervisor_answer_all(supervisor, PURPOSE_RESTART, NULL);
}
