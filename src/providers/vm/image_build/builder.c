#include "providers/vm/image_build/builder.h"

#include "base/scope.h"
#include "os/program.h"

#include <stdarg.h>

enum { TOOL_TIMEOUT_MS = 60 * 60 * 1000, OUTPUT_TAIL_BYTES = 300 };

int builder_run(const struct builder *builder, struct buffer *output, const char *tool, ...)
{
    char path[PATH_MAX];
    AUTO(strings_free) struct strings argv = { 0 };
    AUTO(buffer_free) struct buffer unwanted = { 0 };
    if (program_find(tool, NULL, path, NULL) < 0)
        return fail(builder->error, CORDON_ERROR_UNAVAILABLE, "this build needs %s, which is not installed", tool);
    va_list arguments;
    va_start(arguments, tool);
    for (const char *argument = path; argument; argument = va_arg(arguments, const char *))
        strings_add(&argv, argument);
    va_end(arguments);
    output = output ? output : &unwanted;
    buffer_add_text(output, "");
    if (argv.failed || output->failed)
        return fail_memory(builder->error);
    int status = program_run(&(struct program){ .argv = (const char *const *)argv.items }, TOOL_TIMEOUT_MS, output,
                             builder->error);
    if (status <= 0)
        return status;
    while (output->size && output->data[output->size - 1] == '\n')
        buffer_truncate(output, output->size - 1);
    return fail(builder->error, CORDON_ERROR_SYSTEM, "%s failed: %s", tool,
                output->data + (output->size > OUTPUT_TAIL_BYTES ? output->size - OUTPUT_TAIL_BYTES : 0));
}
