#include "providers/common/image_system.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "protocol/gate.h"

#include <stdlib.h>
#include <string.h>

void image_system_home(const struct plan *plan, char out[PATH_MAX])
{
    if (!realpath(plan->home, out))
        text_print(out, PATH_MAX, "%s", plan->home);
}

/* Of two lines for one id, the first counts. */
void image_system_add_accounts(struct strings *files, const struct image_account *account)
{
    const char *user = account->user;
    const char *home = strpbrk(account->home, ":\n") ? "/tmp" : account->home;
    AUTO(buffer_free) struct buffer users = { 0 };
    buffer_add_format(&users, "%s:x:%u:%u:%s:%s:/bin/sh\n", user, account->uid, account->gid, user, home);
    if (account->uid != 0 && account->may_run_as_root)
        buffer_add_format(&users, "%s:x:0:0:%s:%s:/bin/sh\n", user, user, home);
    else if (account->uid != 0)
        buffer_add_text(&users, "root:x:0:0:root:/root:/bin/sh\n");
    buffer_add_text(&users, "nobody:x:65534:65534:nobody:/:/bin/false\n");
    strings_add(files, "/etc/passwd");
    strings_adopt(files, users.failed ? NULL : buffer_take(&users));
    strings_add(files, "/etc/group");
    strings_add_format(files, "%s:x:%u:\n%snogroup:x:65534:\n", account->gid ? user : "root", account->gid,
                       account->gid ? "root:x:0:\n" : "");
}

void image_system_add_resolver(struct strings *files, const struct plan *plan)
{
    strings_add(files, "/etc/hosts");
    strings_add(files, "127.0.0.1 localhost " IMAGE_HOSTNAME "\n::1 localhost\n");
    strings_add(files, "/etc/resolv.conf");
    strings_add(files, plan_has_gate(plan) || plan_may_gain_gate(plan) ? GATE_RESOLV_CONF : "");
}

struct limits image_system_limits(const struct plan *plan)
{
    const struct limits *stated = &plan->policy->limits;
    return (struct limits){ .memory_bytes = stated->memory_bytes ? stated->memory_bytes : IMAGE_MEMORY_BYTES,
                            .milli_cpus = stated->milli_cpus ? stated->milli_cpus : IMAGE_MILLI_CPUS,
                            .pids = stated->pids ? stated->pids : IMAGE_PIDS };
}

/* The image's variables lead to its tools. Who the command is stays Cordon's to say. */
void image_system_adopt_env(const json_t *env, struct strings *adopted)
{
    for (size_t i = 0; i < json_array_size(env); i++) {
        const char *item = json_string_value(json_array_get(env, i));
        if (item && item[0] != '=' && strchr(item, '=') && !text_after(item, "HOME=") && !text_after(item, "USER=") &&
            !text_after(item, "LOGNAME="))
            strings_assign(adopted, item);
    }
}
