#include "os/linux/seccomp/single_user.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/linux/seccomp/filters.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/syscall.h>

static bool maps_one_id(const char *path)
{
    char map[128];
    if (file_read_line(AT_FDCWD, path, map, sizeof(map)) < 0 || strchr(map, '\n'))
        return false;
    const char *count = strrchr(map, ' ');
    return count && strcmp(count, " 1") == 0;
}

bool single_user_find(struct single_user *user)
{
    *user = (struct single_user){ geteuid(), getegid() };
    return maps_one_id("/proc/self/uid_map") && maps_one_id("/proc/self/gid_map");
}

/* An id passes if it is the sole one, or -1 for "no change". */
static label check_id(struct assembly *code, unsigned argument, uint32_t own, label passed)
{
    label refused = emit_return(code, SECCOMP_RET_ERRNO | EPERM);
    label unchanged = emit_branch(code, BPF_JEQ, UINT32_MAX, passed, refused);
    return emit_load(code, lower_half(argument), emit_branch(code, BPF_JEQ, own, passed, unchanged));
}

static label check_owner(struct assembly *code, unsigned argument, const struct single_user *user, label passed)
{
    label named = check_id(code, argument + 1, user->gid, passed);
    label group = emit_load(code, lower_half(argument + 1), emit_branch(code, BPF_JEQ, OVERFLOW_ID, passed, named));
    return check_id(code, argument, user->uid, group);
}

void single_user_write(const struct single_user *user, struct assembly *code)
{
    const label rest = code->length;
    /* For the calls that take one, two and three ids. Each goes on into the check of the one before. */
    label users[3];
    label groups[3];
    for (unsigned i = 0; i < COUNT_OF(users); i++) {
        users[i] = check_id(code, i, user->uid, i ? users[i - 1] : rest);
        groups[i] = check_id(code, i, user->gid, i ? groups[i - 1] : rest);
    }
    label owner = check_owner(code, 1, user, rest);
    label owner_at = check_owner(code, 2, user, rest);
    const struct {
        uint32_t number;
        label check;
    } calls[] = {
#ifdef SYS_chown
        { SYS_chown, owner },        { SYS_lchown, owner },
#endif
        { SYS_fchown, owner },       { SYS_fchownat, owner_at },   { SYS_setuid, users[0] },
        { SYS_setgid, groups[0] },   { SYS_setreuid, users[1] },   { SYS_setregid, groups[1] },
        { SYS_setresuid, users[2] }, { SYS_setresgid, groups[2] },
    };
    label next = rest;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        next = emit_branch(code, BPF_JEQ, calls[i].number, calls[i].check, next);
    label native = emit_load(code, offsetof(struct seccomp_data, nr), next);
    emit_load(code, offsetof(struct seccomp_data, arch), emit_branch(code, BPF_JEQ, NATIVE_ARCHITECTURE, native, rest));
}
