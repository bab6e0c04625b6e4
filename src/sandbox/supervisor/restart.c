#include "sandbox/supervisor/restart.h"

#include "base/text.h"
#include "sandbox/supervisor/exec_table.h"

enum { UUID_DIGITS = 32, BOOT_ID_SIZE = UUID_DIGITS + sizeof("----\n") };

/* A random UUID, as a line. */
static int make_boot_id(char line[BOOT_ID_SIZE], cordon_error *error)
{
    char digits[UUID_DIGITS + 1];
    int status = text_random(digits, sizeof(digits), error);
    if (status == 0)
        text_print(line, BOOT_ID_SIZE, "%.8s-%.4s-4%.3s-8%.3s-%.12s\n", digits, digits + 8, digits + 13, digits + 17,
                   digits + 20);
    return status;
}

const char *restart_first_boot_id(struct supervisor *supervisor)
{
    char line[BOOT_ID_SIZE];
    return supervisor->record.owner && make_boot_id(line, NULL) == 0 ? record_keep_text(&supervisor->record, line)
                                                                     : NULL;
}

static int change_boot_id(struct keeper *keeper, cordon_error *error)
{
    char line[BOOT_ID_SIZE];
    const struct local_ops *local = keeper->provider->local;
    if (!local || !local->set_boot_id)
        return 0;
    int status = make_boot_id(line, error);
    return status < 0 ? status : local->set_boot_id(&keeper->instance, line, error);
}

int restart_serve(struct connection *connection, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    int status = supervisor_check_running(supervisor, error);
    if (status < 0 || (status = change_boot_id(supervisor->keeper, error)) < 0)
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
