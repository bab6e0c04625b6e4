#include "os/id_ranges.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/accounts.h"
#include "os/file.h"
#include "os/linux/namespaces.h"
#include "os/linux/privileges.h"
#include "os/program.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>

enum { LIST_MAX_BYTES = 16 << 20, MAPPER_TIMEOUT_MS = 30 * 1000 };

bool id_is_mapped(const char *map, uint32_t id)
{
    char path[32];
    char text[1024];
    text_print(path, sizeof(path), "/proc/self/%s", map);
    if (file_read_line(AT_FDCWD, path, text, sizeof(text)) < 0)
        return false;
    for (char *at = text; *at;) {
        unsigned long first = strtoul(at, &at, 10);
        (void)strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (count == 0 || (id >= first && id - first < count))
            return count != 0;
    }
    return false;
}

/* The end of the caller's last range that is large enough, or 0. Container engines fill the ranges from the start, so
 * a user who has more than one size's worth shares no id with them. Lines are OWNER:FIRST:COUNT. */
static uint32_t find_subordinate(const char *path, const char *name, const char *number)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, LIST_MAX_BYTES, &text) < 0)
        return 0;
    uint32_t found = 0;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        const char *owner = strsep(&line, ":");
        if (!line || (!text_equal(owner, name) && !text_equal(owner, number)))
            continue;
        unsigned long long first = strtoull(line, &line, 10);
        unsigned long long count = *line == ':' ? strtoull(line + 1, NULL, 10) : 0;
        if (count >= ID_RANGE_SIZE && first < UINT32_MAX && count < UINT32_MAX - first)
            found = (uint32_t)(first + count - ID_RANGE_SIZE);
    }
    return found;
}

static const char *find_for_user(struct id_ranges *ranges)
{
    char digits[DECIMAL_SIZE];
    char path[PATH_MAX];
    struct account_name listed = { 0 };
    const char *number = text_decimal(geteuid(), digits);
    const char *name = account_name_of_user(geteuid(), &listed);
    name = text_equal(name, number) ? getenv("USER") : name; /* as for an account in LDAP; newuidmap checks it */
    *ranges = (struct id_ranges){ find_subordinate("/etc/subuid", name, number),
                                  find_subordinate("/etc/subgid", name, number), .are_subordinate = true };
    if (!ranges->first_uid || !ranges->first_gid)
        return "you need 65536 subordinate ids in /etc/subuid and /etc/subgid: have root add a free range, as with "
               "`usermod --add-subuids 100000-165535 --add-subgids 100000-165535 NAME`";
    if (program_find("newuidmap", NULL, path, NULL) < 0 || program_find("newgidmap", NULL, path, NULL) < 0)
        return "subordinate ids take newuidmap and newgidmap: install uidmap, or shadow-utils";
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return "newuidmap cannot work under no_new_privs: run Cordon outside any sandbox, and in a service without "
               "NoNewPrivileges";
    return NULL;
}

const char *id_ranges_find(struct id_ranges *ranges)
{
    enum { LAST = ID_SPARE_RANGE + ID_RANGE_SIZE - 1 };
    if (geteuid() != 0)
        return find_for_user(ranges);
    *ranges = (struct id_ranges){ ID_SPARE_RANGE, ID_SPARE_RANGE, .are_subordinate = false };
    if (!has_capability(CAP_SYS_ADMIN) || !id_is_mapped("uid_map", LAST) || !id_is_mapped("gid_map", LAST))
        return "root has no spare ids here, as in a container: run Cordon on the host, or in a privileged container";
    return NULL;
}

static void add_extent(struct strings *words, uint32_t inner, uint32_t outer, uint32_t count)
{
    if (!count)
        return;
    strings_add_format(words, "%" PRIu32, inner);
    strings_add_format(words, "%" PRIu32, outer);
    strings_add_format(words, "%" PRIu32, count);
}

/* `inner` is the caller's id inside, and takes the place of one of the range. */
static int run_mapper(const char *name, pid_t process, uint32_t first, uint32_t inner, uint32_t own,
                      cordon_error *error)
{
    AUTO(strings_free) struct strings words = { 0 };
    AUTO(buffer_free) struct buffer output = { 0 };
    char path[PATH_MAX];
    strings_add(&words, name);
    strings_add_format(&words, "%d", process);
    add_extent(&words, 0, first, inner < ID_RANGE_SIZE ? inner : ID_RANGE_SIZE);
    add_extent(&words, inner, own, 1);
    add_extent(&words, inner + 1, first + inner + 1, inner < ID_RANGE_SIZE ? ID_RANGE_SIZE - inner - 1 : 0);
    int status = words.failed ? fail_memory(error) : program_find(name, NULL, path, error);
    const struct program program = { .path = path, .argv = (const char *const *)words.items };
    if (status < 0 || (status = program_run(&program, MAPPER_TIMEOUT_MS, &output, error)) <= 0)
        return status;
    const char *cause = output.size ? output.data : name;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot use your subordinate ids: %.*s", (int)strcspn(cause, "\n"),
                cause);
}

static int write_spare_map(pid_t process, const char *name, cordon_error *error)
{
    char path[48];
    char map[64];
    text_print(path, sizeof(path), "/proc/%d/%s", process, name);
    text_print(map, sizeof(map), "0 %d %d\n%d %d 1", ID_SPARE_RANGE, ID_RANGE_SIZE, ID_SPARE, ID_SPARE);
    if (file_write_text(AT_FDCWD, path, map) < 0)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot map spare ids into a user namespace: %s", strerror(errno));
    return 0;
}

int id_ranges_map(const struct id_ranges *ranges, pid_t process, uid_t uid, gid_t gid, cordon_error *error)
{
    int status = ranges->are_subordinate ? run_mapper("newuidmap", process, ranges->first_uid, uid, geteuid(), error)
                                         : write_spare_map(process, "uid_map", error);
    if (status < 0)
        return status;
    return ranges->are_subordinate ? run_mapper("newgidmap", process, ranges->first_gid, gid, getegid(), error)
                                   : write_spare_map(process, "gid_map", error);
}

int id_ranges_open_namespace(cordon_error *error)
{
    struct id_ranges ranges;
    const char *gap = id_ranges_find(&ranges);
    if (gap)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "%s", gap);
    AUTO(namespace_holder_end) struct namespace_holder holder;
    if (namespace_holder_start(&holder) < 0)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot make a user namespace (%s); %s", strerror(errno),
                    user_namespace_remedy(errno));
    int status = id_ranges_map(&ranges, holder.pid, ID_RANGE_SIZE, ID_RANGE_SIZE, error);
    int namespace = status < 0 ? -1 : open(holder.path, O_RDONLY | O_CLOEXEC);
    return status < 0 ? status : namespace < 0 ? fail_errno(error, "open a user namespace") : namespace;
}

int id_ranges_become_root(int namespace)
{
    bool is_host_root = geteuid() == 0;
    if (setns(namespace, CLONE_NEWUSER) < 0)
        return -1;
    return is_host_root ? become_user(0, 0) : setresgid(0, 0, 0) < 0 ? -1 : setresuid(0, 0, 0);
}
