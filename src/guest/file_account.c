#include "guest/file_account.h"

#include "base/text.h"
#include "guest/accounts.h"
#include "protocol/command.h"
#include "protocol/unsaved.h"

#include <errno.h>
#include <unistd.h>

static const char *default_name = "";

static bool is_default(const char *user)
{
    char digits[DECIMAL_SIZE];
    return !user[0] || text_equal(user, default_name) || text_equal(user, text_decimal(geteuid(), digits));
}

int file_account_enter(struct cursor connect, const struct files_request *request, cordon_error *error)
{
    struct account account;
    default_name = connect.left ? cursor_string(&connect) : "";
    const char *user = is_default(request->user) ? NULL : request->user;
    if (!accounts_are_many())
        return user ? fail(error, CORDON_ERROR_REFUSED, REFUSAL_OF_USER, user, default_name, cursor_string(&connect))
                    : 0;
    if (accounts_find(user, &account) < 0)
        return errno == ENOENT ? fail(error, CORDON_ERROR_INVALID, "the sandbox has no user '%.64s'", user)
                               : fail_errno(error, "look up the user");
    bool any_path = (request->user_flags & CORDON_USER_ANY_PATH) || request->type == FILES_UNSAVED_OUT;
    int status = accounts_enter_file_worker(&account, any_path, error);
    if (status == 0 && user && (request->user_flags & CORDON_USER_AT_HOME) && chdir(account.home) < 0 && chdir("/") < 0)
        return fail_errno(error, "enter the home of '%s'", account.name);
    return status;
}

/* With one account, the list may be the host's or an image's, and lack it. */
void file_account_name_owners(struct file_info *info)
{
    static struct account_name user;
    static struct account_name group;
    bool is_sole = !accounts_are_many() && default_name[0];
    info->owner = is_sole && info->uid == geteuid() ? default_name : account_name_of_user(info->uid, &user);
    bool is_own_group = is_sole && info->gid == getegid() && getegid() == geteuid();
    info->group = is_own_group ? default_name : account_name_of_group(info->gid, &group);
}
