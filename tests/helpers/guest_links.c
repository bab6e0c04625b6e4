/* What the static guest must be able to call, linked as the guest is. The test is that this builds: it does not once
 * any of these needs Jansson, SQLite, libsodium or a file that is only in the library. */
#include "base/scope.h"
#include "plan/git/config_file.h"
#include "workspace/journal/journal.h"

typedef void any_function(void);

/* Volatile and read by main, so that neither the compiler nor the linker can drop them. */
static any_function *const volatile functions[] = {
    (any_function *)changes_add,           (any_function *)changes_sort,  (any_function *)file_state_beneath,
    (any_function *)journal_apply,         (any_function *)journal_load,  (any_function *)journal_resume,
    (any_function *)journal_contents_free, (any_function *)gitconfig_add, (any_function *)gitconfig_locate,
    (any_function *)gitconfig_parse,
};

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!functions[i])
            return 1;
    return 0;
}
