#include "confine/sole_user.h"

#include "base/file.h"
#include "base/scope.h"
#include "confine/filters.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/syscall.h>

#define LOAD(field) ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(field)))
#define IF_EQUAL(value, then_skip, else_skip)                                                                          \
    ((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, (uint8_t)(then_skip), (uint8_t)(else_skip)))

enum { HEAD_LENGTH = 3, CALL_LENGTH = 1, ID_LENGTH = 3 };

/* One letter for each argument, up to the last id: 'u' is a user, 'g' a group and '-' neither. */
static const struct {
    uint32_t number;
    const char *arguments;
} calls[] = {
#ifdef SYS_chown
    { SYS_chown, "-ug" },   { SYS_lchown, "-ug" },
#endif
    { SYS_fchown, "-ug" },  { SYS_fchownat, "--ug" }, { SYS_setuid, "u" },      { SYS_setgid, "g" },
    { SYS_setreuid, "uu" }, { SYS_setregid, "gg" },   { SYS_setresuid, "uuu" }, { SYS_setresgid, "ggg" },
};

static bool maps_one_id(const char *path)
{
    char map[128];
    if (file_read_line(AT_FDCWD, path, map, sizeof(map)) < 0 || strchr(map, '\n'))
        return false;
    const char *count = strrchr(map, ' ');
    return count && strcmp(count, " 1") == 0;
}

bool sole_user_find(struct sole_user *user)
{
    *user = (struct sole_user){ geteuid(), getegid() };
    return maps_one_id("/proc/self/uid_map") && maps_one_id("/proc/self/gid_map");
}

static size_t length_of_checks(const char *arguments)
{
    return ID_LENGTH * strlen(arguments + strspn(arguments, "-"));
}

/* The head, then each call with the checks of its ids, then the refusal. A jump counts from the next instruction. */
size_t sole_user_write(const struct sole_user *user, struct sock_filter code[SOLE_USER_MAX_INSTRUCTIONS])
{
    size_t refusal = HEAD_LENGTH;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        refusal += CALL_LENGTH + length_of_checks(calls[i].arguments);
    size_t end = refusal + 1;
    code[0] = LOAD(offsetof(struct seccomp_data, arch));
    code[1] = IF_EQUAL(NATIVE_ARCHITECTURE, 0, end - 2);
    code[2] = LOAD(offsetof(struct seccomp_data, nr));
    size_t at = HEAD_LENGTH;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const char *arguments = calls[i].arguments;
        bool is_last_call = i + 1 == COUNT_OF(calls);
        code[at++] = IF_EQUAL(calls[i].number, 0, length_of_checks(arguments) + is_last_call);
        for (size_t n = strspn(arguments, "-"); arguments[n]; n++, at += ID_LENGTH) {
            size_t passed = arguments[n + 1] ? at + ID_LENGTH : end;
            code[at] = LOAD(offsetof(struct seccomp_data, args) + n * sizeof(uint64_t)); /* the lower half */
            code[at + 1] = IF_EQUAL(arguments[n] == 'u' ? user->uid : user->gid, passed - (at + 2), 0);
            code[at + 2] = IF_EQUAL(UINT32_MAX, passed - (at + 3), refusal - (at + 3));
        }
    }
    code[refusal] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    return end;
}
