/* fuzz_replay --target=NAME FILE...: a main without libFuzzer. Runs each file, and each of its first few hundred
 * beginnings, since an input that is cut short is the commonest fault. */
#include "fuzz.h"

#include "os/file.h"

#include <fcntl.h>
#include <stdio.h>

enum { INPUT_MAX_BYTES = 1 << 20, MAX_CUTS = 400 };

static void run(const char *bytes, size_t size)
{
    AUTO_FREE void *copy = fuzz_exact_copy(bytes, size);
    LLVMFuzzerTestOneInput(copy, size);
}

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 2; i < argc; i++) {
        AUTO(buffer_free) struct buffer input = { 0 };
        REQUIRE(file_read(AT_FDCWD, argv[i], INPUT_MAX_BYTES, &input) == 0);
        dprintf(STDOUT_FILENO, "%s\n", argv[i]);
        run(input.data, input.size);
        for (size_t size = 0; size < input.size && size < MAX_CUTS; size++)
            run(input.data, size);
    }
    return 0;
}
