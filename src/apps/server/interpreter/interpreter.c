#include "apps/server/interpreter/interpreter.h"

#include "apps/common/handles.h"
#include "apps/server/interpreter/files.h"
#include "base/text.h"

#define FOLDER "/tmp/.cordon-interpreter/"
#define FILE_ROW(name, text) { FOLDER name, text, sizeof(text) - 1 },

static const struct file {
    const char *path, *text;
    size_t size;
} files[] = { INTERPRETER_FILES(FILE_ROW) };

bool interpreter_serves(unsigned port, const char *path)
{
    return port == INTERPRETER_PORT && (text_after(path, "/execute") || text_after(path, "/contexts"));
}

static int copy_in(cordon_sandbox *sandbox, const struct file *source, cordon_error *error)
{
    AUTO_FILE cordon_file *file = cordon_sandbox_write(sandbox, source->path, 0, CORDON_FILE_PARENTS, error);
    int status = file ? cordon_file_write(file, source->text, source->size, error) : -error->code;
    return status < 0 ? status : cordon_file_finish(file, error);
}

static int run_start_script(cordon_sandbox *sandbox, const char *user, cordon_error *error)
{
    char port[DECIMAL_SIZE];
    const char *const argv[] = { "/bin/sh", FOLDER "start.sh", text_decimal(INTERPRETER_PORT, port), NULL };
    AUTO_COMMAND cordon_command *command = cordon_command_new(argv, error);
    if (!command || cordon_command_set(command, "timeout", "1m", error) < 0 ||
        (user && cordon_command_set(command, "user", user, error) < 0))
        return -error->code;
    AUTO_EXEC cordon_exec *exec = cordon_sandbox_exec(sandbox, command, error);
    AUTO_RESULT cordon_result *result = exec ? cordon_exec_wait(exec, error) : NULL;
    if (!result)
        return -error->code;
    if (cordon_result_status(result) == 0)
        return 0;
    size_t size;
    const char *said = cordon_result_output(result, CORDON_STDERR, &size);
    return fail(error, CORDON_ERROR_UNAVAILABLE, "%s", size ? said : cordon_result_text(result, "outcome"));
}

static int start_as(cordon_sandbox *sandbox, const char *user, cordon_error *error)
{
    int status = cordon_sandbox_set_user(sandbox, user, 0, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(files); i++)
        status = copy_in(sandbox, &files[i], error);
    return status < 0 ? status : run_start_script(sandbox, user, error);
}

/* Code that was written for E2B expects to be root, as when it runs `!pip install`. */
int interpreter_start(cordon_sandbox *sandbox, cordon_error *error)
{
    int status = start_as(sandbox, "root", error);
    if (status == -CORDON_ERROR_REFUSED)
        status = start_as(sandbox, NULL, error);
    if (status < 0)
        error_prefix(error, "cannot start the code interpreter");
    return status;
}
