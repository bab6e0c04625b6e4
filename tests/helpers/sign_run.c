/* sign_run MODE COMMAND [ARG...]
 * Runs a command through the library with "sign", checks the receipt and the captured stdout with it, and prints the
 * statement. */
#include "base/scope.h"
#include "os/file.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { EXIT_HELPER_FAILED = 99 };

static void check(bool good, const cordon_error *error)
{
    if (!good)
        errx(EXIT_HELPER_FAILED, "%s", error->message);
}

int main(int argc, char **argv)
{
    cordon_error error = { .message = "usage: sign_run MODE COMMAND [ARG...]" };
    check(argc > 2, &error);
    cordon_policy *policy = cordon_policy_new(&error);
    cordon_command *command = cordon_command_new((const char *const *)argv + 2, &error);
    check(policy && command && cordon_policy_set(policy, "mode", argv[1], &error) == 0 &&
              cordon_policy_set(policy, "label", "from the policy", &error) == 0 &&
              cordon_command_set(command, "sign", "true", &error) == 0 &&
              cordon_command_set_input(command, "input", strlen("input"), &error) == 0,
          &error);
    cordon_result *result = cordon_run(policy, command, &error);
    const char *receipt = result ? cordon_result_receipt(result) : NULL;
    check(receipt, &error);

    size_t size = 0;
    const char *output = cordon_result_output(result, CORDON_STDOUT, &size);
    AUTO_FREE char *key = cordon_public_key(&error);
    AUTO_FREE char *statement = cordon_receipt_verify(receipt, strlen(receipt), key, &error);
    AUTO_CLOSE int fd = memfd_create("stdout", MFD_CLOEXEC);
    check(key && statement && write_all(fd, output, size) == 0 && lseek(fd, 0, SEEK_SET) == 0 &&
              cordon_receipt_check(statement, "stdout", fd, &error) == 0,
          &error);
    puts(statement);
    cordon_result_free(result);
    cordon_command_free(command);
    cordon_policy_free(policy);
    cordon_shutdown();
    return 0;
}
