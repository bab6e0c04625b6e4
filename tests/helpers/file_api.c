/* file_api ID OPERATION PATH [ARGUMENT]
 * Calls the library's file API. A "+" after the operation sets its flag. A failure prints "CODE ERRNO MESSAGE". */
#include "base/scope.h"
#include "base/text.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

static cordon_error error;

static int print(char *json)
{
    int status = json && puts(json) >= 0 && fflush(stdout) == 0 ? 0 : -1;
    free(json);
    return status;
}

/* With less room than a piece, on purpose. */
static int read_out(cordon_file *file)
{
    char bytes[1000];
    int got = file ? 0 : -1;
    while (file && (got = cordon_file_read(file, bytes, sizeof(bytes), &error)) > 0)
        (void)fwrite(bytes, 1, (size_t)got, stdout);
    cordon_file_free(file);
    return got;
}

static int write_in(cordon_file *file, bool finish)
{
    char bytes[100000];
    int status = file ? 0 : -1;
    for (size_t got; status == 0 && (got = fread(bytes, 1, sizeof(bytes), stdin));)
        status = cordon_file_write(file, bytes, got, &error);
    if (status == 0 && finish && (status = cordon_file_finish(file, &error)) == 0)
        puts(cordon_file_info(file));
    cordon_file_free(file);
    return status;
}

static int write_labelled(cordon_file *file, const char *attribute)
{
    if (file && cordon_file_set_attribute(file, attribute, "é", &error) < 0)
        cordon_file_free(take_pointer(&file));
    return write_in(file, true);
}

static int watch(cordon_file *file)
{
    int status = file ? print(strdup("watching")) : -1;
    while (status == 0 && poll(&(struct pollfd){ cordon_file_fd(file), POLLIN, 0 }, 1, -1) > 0)
        status = print(cordon_file_event(file, &error));
    cordon_file_free(file);
    return status;
}

/* Prints how many reads could be under way at once. */
static int crowd(cordon_sandbox *sandbox, const char *path)
{
    cordon_file *files[300];
    size_t count = 0;
    while (count < COUNT_OF(files) && (files[count] = cordon_sandbox_read(sandbox, path, &error)))
        count++;
    printf("%zu\n", count);
    while (count)
        cordon_file_free(files[--count]);
    return -error.code;
}

static int operate(cordon_sandbox *sandbox, const char *operation, const char *path, const char *argument)
{
    bool flagged = text_ends_with(operation, "+");
    unsigned parents = flagged ? CORDON_FILE_PARENTS : 0;
    unsigned recursive = flagged ? CORDON_FILE_RECURSIVE : 0;
    unsigned mode = (unsigned)strtoul(argument, NULL, 8);
    if (text_after(operation, "stat"))
        return print(cordon_sandbox_stat(sandbox, path, &error));
    if (text_after(operation, "list"))
        return print(cordon_sandbox_list_folder(sandbox, path, &error));
    if (text_after(operation, "mkdir"))
        return cordon_sandbox_make_folder(sandbox, path, mode, parents, &error);
    if (text_after(operation, "move"))
        return cordon_sandbox_move(sandbox, path, argument, parents, &error);
    if (text_after(operation, "remove"))
        return cordon_sandbox_remove(sandbox, path, recursive, &error);
    if (text_after(operation, "read"))
        return read_out(cordon_sandbox_read(sandbox, path, &error));
    if (text_after(operation, "watch"))
        return watch(cordon_sandbox_watch(sandbox, path, recursive, &error));
    if (text_after(operation, "label"))
        return write_labelled(cordon_sandbox_write(sandbox, path, 0, 0, &error), argument);
    if (text_after(operation, "crowd"))
        return crowd(sandbox, path);
    return write_in(cordon_sandbox_write(sandbox, path, mode, parents, &error), !text_after(operation, "abandon"));
}

int main(int argc, char **argv)
{
    cordon_sandbox *sandbox = argc < 4 ? NULL : cordon_sandbox_open(argv[1], &error);
    int status = sandbox ? operate(sandbox, argv[2], argv[3], argc > 4 ? argv[4] : "") : -1;
    cordon_sandbox_free(sandbox);
    if (status < 0)
        (void)fprintf(stderr, "%d %d %s\n", error.code, error.system_errno, error.message);
    return status < 0;
}
