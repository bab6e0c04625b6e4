#include "guest/linux/accounts/root_namespace.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/namespaces.h"
#include "os/sandbox_root.h"

#include <fcntl.h>
#include <sys/mount.h>

/* Maps each id of the guest's own namespace to itself. */
static int copy_map(pid_t child, const char *name)
{
    AUTO(buffer_free) struct buffer map = { 0 };
    char own[256];
    char path[48];
    text_print(path, sizeof(path), "/proc/self/%s", name);
    if (file_read_line(AT_FDCWD, path, own, sizeof(own)) < 0)
        return -1;
    for (char *at = own;;) {
        unsigned long first = strtoul(at, &at, 10);
        (void)strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (!count)
            break;
        buffer_add_format(&map, "%lu %lu %lu\n", first, first, count);
    }
    text_print(path, sizeof(path), "/proc/%d/%s", child, name);
    return map.failed || !map.size ? (errno = ENOMEM, -1) : file_write_text(AT_FDCWD, path, map.data);
}

static int close_kernel_settings(void)
{
    if (user_namespaces_forbid() < 0 || mount("/proc/sys", "/proc/sys", NULL, MS_BIND | MS_REC, NULL) < 0)
        return -1;
    return mount(NULL, "/proc/sys", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

int root_namespace_make(cordon_error *error)
{
    AUTO(namespace_holder_end) struct namespace_holder holder;
    if (namespace_holder_start(&holder) < 0 || copy_map(holder.pid, "uid_map") < 0 ||
        copy_map(holder.pid, "gid_map") < 0 || mount(holder.path, SANDBOX_ROOT_NAMESPACE, NULL, MS_BIND, NULL) < 0)
        return fail_errno(error, "make the user namespace for sudo");
    return close_kernel_settings() < 0 ? fail_errno(error, "close the kernel's settings to the sandbox's root") : 0;
}
