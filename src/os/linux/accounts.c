#include "os/accounts.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

enum { LIST_MAX_BYTES = 16 << 20, NUMBER_MAX_DIGITS = 10 };

/* A copy in memory, so that a FIFO or an endless file cannot hold up the reader. */
struct list {
    struct buffer text;
    FILE *stream;
};

static void list_close(struct list *list)
{
    int cause = errno;
    if (list->stream)
        (void)fclose(list->stream);
    buffer_free(&list->text);
    errno = cause;
}

static bool list_open(struct list *list, const char *path)
{
    if (file_read(AT_FDCWD, path, LIST_MAX_BYTES, &list->text) == 0 && list->text.size)
        list->stream = fmemopen(list->text.data, list->text.size, "r");
    return list->stream;
}

static bool read_number(const char *text, id_t *id)
{
    size_t length = strlen(text);
    if (!length || length > NUMBER_MAX_DIGITS || strspn(text, "0123456789") < length)
        return false;
    unsigned long long number = strtoull(text, NULL, 10);
    *id = (id_t)number;
    return number < (id_t)-1;
}

static bool is_member(const struct group *group, const char *name)
{
    for (char *const *member = group->gr_mem; member && *member; member++)
        if (strcmp(*member, name) == 0)
            return true;
    return false;
}

static void add_groups(struct account *account)
{
    AUTO(list_close) struct list groups = { 0 };
    account->groups[0] = account->gid;
    account->group_count = 1;
    if (!list_open(&groups, "/etc/group"))
        return;
    for (struct group *group; account->group_count < ACCOUNT_MAX_GROUPS && (group = fgetgrent(groups.stream));)
        if (group->gr_gid != account->gid && is_member(group, account->name))
            account->groups[account->group_count++] = group->gr_gid;
}

static const char *or_else(const char *text, const char *otherwise)
{
    return text && text[0] ? text : otherwise;
}

int account_find(const char *name_or_number, struct account *account)
{
    AUTO(list_close) struct list users = { 0 };
    id_t id = 0;
    bool is_number = read_number(name_or_number, &id);
    const struct passwd unlisted = { .pw_uid = id, .pw_gid = id };
    const struct passwd *user = NULL;
    if (list_open(&users, "/etc/passwd"))
        while ((user = fgetpwent(users.stream)) &&
               (is_number ? user->pw_uid != id : strcmp(user->pw_name, name_or_number) != 0))
            continue;
    if (!user && !is_number)
        return errno = ENOENT, -1;
    user = user ? user : &unlisted;
    account->uid = user->pw_uid;
    account->gid = user->pw_gid;
    if (!text_print(account->name, sizeof(account->name), "%s", or_else(user->pw_name, name_or_number)) ||
        !text_print(account->home, sizeof(account->home), "%s", or_else(user->pw_dir, "/")) ||
        !text_print(account->shell, sizeof(account->shell), "%s", or_else(user->pw_shell, "/bin/sh")))
        return -1;
    add_groups(account);
    return 0;
}

int account_find_group(const char *name_or_number, gid_t *gid)
{
    AUTO(list_close) struct list groups = { 0 };
    if (read_number(name_or_number, gid))
        return 0;
    if (list_open(&groups, "/etc/group"))
        for (struct group *group; (group = fgetgrent(groups.stream));)
            if (strcmp(group->gr_name, name_or_number) == 0)
                return *gid = group->gr_gid, 0;
    return errno = ENOENT, -1;
}

static const char *find_user_name(FILE *stream, id_t id)
{
    for (struct passwd *user; (user = fgetpwent(stream));)
        if (user->pw_uid == id)
            return user->pw_name;
    return NULL;
}

static const char *find_group_name(FILE *stream, id_t id)
{
    for (struct group *group; (group = fgetgrent(stream));)
        if (group->gr_gid == id)
            return group->gr_name;
    return NULL;
}

static const char *name_of(id_t id, const char *path, const char *(*find)(FILE *, id_t), struct account_name *last)
{
    AUTO(list_close) struct list list = { 0 };
    char digits[DECIMAL_SIZE];
    if (last->text[0] && last->id == id)
        return last->text;
    const char *name = list_open(&list, path) ? find(list.stream, id) : NULL;
    last->id = id;
    text_print(last->text, sizeof(last->text), "%s", or_else(name, text_decimal(id, digits)));
    return last->text;
}

const char *account_name_of_user(uid_t uid, struct account_name *last)
{
    return name_of(uid, "/etc/passwd", find_user_name, last);
}

const char *account_name_of_group(gid_t gid, struct account_name *last)
{
    return name_of(gid, "/etc/group", find_group_name, last);
}
