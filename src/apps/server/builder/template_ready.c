#include "apps/server/builder/template_ready.h"

#include "apps/server/templates/scripts.h"

#include <string.h>

#define SECONDS "20"
#define PLAIN_WAIT "sleep " SECONDS
#define NOTED_WAIT "cordon_seconds=" SECONDS " cordon_settled="

int template_ready_forget(json_t *settings, cordon_error *error)
{
    const char *ready = json_member_text(settings, "ready");
    if (ready && text_after(ready, NOTED_WAIT) && json_object_set_new(settings, "ready", json_string(PLAIN_WAIT)) < 0)
        return fail_memory(error);
    return 0;
}

int template_ready_note(struct shell *shell, json_t *settings)
{
    static const char *const argv[] = { "/bin/bash", "-c", SETTLED_SCRIPT, NULL };
    AUTO(buffer_free) struct buffer checksum = { 0 };
    if (!text_equal(json_member_text(settings, "ready"), PLAIN_WAIT))
        return 0;
    int status = template_shell_run(shell, template_shell_command(shell, argv, NULL), &checksum);
    if (status < 0)
        return status;
    int length = status == 0 && checksum.size ? (int)strspn(checksum.data, "0123456789") : 0;
    if (length && json_object_set_new(settings, "ready",
                                      json_sprintf(NOTED_WAIT "%.*s\n%s", length, checksum.data, SETTLED_SCRIPT)) < 0)
        return fail_memory(&shell->request->error);
    return request_forget_failure(shell->request);
}
