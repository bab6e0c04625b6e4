#include "plan/git/output.h"

#include "base/text.h"
#include "plan/git/config_file.h"
#include "plan/secret_text.h"

#include <string.h>

#define FAILING_COMMAND "echo 'cordon: this git setting seems to hold a secret, and is hidden' >&2; false"

void git_output_add(struct git_output *output, const char *key, const char *value)
{
    if (!output->pairs) {
        gitconfig_add(&output->text, key, value);
        return;
    }
    strings_add(output->pairs, key);
    strings_add(output->pairs, value);
}

/* Without its filter, a file that is meant to be encrypted would be committed in the clear. */
void git_output_add_failure(struct git_output *output, enum git_key_kind kind, const char *key)
{
    char required[PATH_MAX];
    if ((kind != GIT_KEY_ALIAS && kind != GIT_KEY_COMMAND) || secret_text_is_suspect(key))
        return;
    git_output_add(output, key, kind == GIT_KEY_ALIAS ? "!" FAILING_COMMAND : FAILING_COMMAND);
    if (text_after(key, "filter.") &&
        text_print(required, sizeof(required), "%.*s.required", (int)(strrchr(key, '.') - key), key))
        git_output_add(output, required, "true");
}
