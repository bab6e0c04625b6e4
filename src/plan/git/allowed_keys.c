#include "plan/git/allowed_keys.h"

#include "base/scope.h"
#include "base/text.h"
#include "plan/secret_text.h"

#include <string.h>

/* Each list is of words between spaces. A word is SECTION.NAME, whatever the subsection, or else a whole section. */
static const struct {
    enum git_key_kind kind;
    const char *words;
} kinds[] = {
    /* These lead to a helper or daemon of the host's. */
    { GIT_KEY_WITHHELD, " core.askpass core.fsmonitor core.gitproxy gpg.defaultkeycommand lfs.storage " },
    { GIT_KEY_IDENTITY, " user.name user.email author.name author.email committer.name committer.email " },
    { GIT_KEY_SIGNING_KEY, " user.signingkey " },
    { GIT_KEY_INCLUDE, " include.path includeif.path " },
    { GIT_KEY_ALIAS, " alias " },
    { GIT_KEY_COMMAND, " filter.clean filter.smudge filter.process merge.driver diff.textconv diff.command "
                       "diff.external hook.command " },
    { GIT_KEY_INTERACTIVE, " core.pager core.editor sequence.editor interactive.difffilter pager " },
    { GIT_KEY_PATH, " safe.directory " },
    { GIT_KEY_FILE, " core.excludesfile core.attributesfile commit.template mailmap.file diff.orderfile "
                    "blame.ignorerevsfile format.signaturefile fsck.skiplist fetch.skiplist receive.skiplist "
                    "gpg.allowedsignersfile gpg.revocationfile http.sslcainfo http.proxysslcainfo " },
    { GIT_KEY_FOLDER, " core.hookspath init.templatedir http.sslcapath " },
    { GIT_KEY_PROXY, " http.proxy remote.proxy " },
    { GIT_KEY_PLAIN,
      " user.useconfigonly http.sslverify http.sslversion http.sslcipherlist http.sslbackend http.version "
      "http.postbuffer http.lowspeedlimit http.lowspeedtime http.maxrequests http.followredirects http.useragent "
      "maintenance.auto maintenance.strategy "
      "absorb add advice am apply attr blame branch bundle checkout clean clone color column commit commitgraph "
      "completion core delta diff difftool fastimport feature fetch filter format fsck gc gitflow gpg grep gui help "
      "hook i18n index init interactive lfs log lsrefs mailinfo mailmap merge mergetool notes pack pretty protocol "
      "pull push rebase receive reftable remote remotes repack rerere reset revert safe showbranch sparse splitindex "
      "ssh stash status submodule tag tar trailer transfer uploadpack url versionsort worktree " },
};

enum git_key_kind git_key_kind(const char *key)
{
    char section[32];
    char setting[96];
    const char *name = strrchr(key, '.');
    int length = (int)strcspn(key, ".");
    if (!name || !text_print(section, sizeof(section), " %.*s ", length, key) ||
        !text_print(setting, sizeof(setting), " %.*s%s ", length, key, name))
        return GIT_KEY_WITHHELD;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strstr(kinds[i].words, setting) || strstr(kinds[i].words, section))
            return kinds[i].kind;
    return GIT_KEY_WITHHELD;
}

bool git_key_holds_secret(enum git_key_kind kind, const char *key, const char *value)
{
    /* Addresses, key ids and paths may look random, and a condition may well name the user in a URL. */
    if (kind == GIT_KEY_IDENTITY || kind == GIT_KEY_SIGNING_KEY || kind == GIT_KEY_INCLUDE)
        return secret_text_has_url_password(key) || secret_text_has_url_password(value);
    if (kind == GIT_KEY_PATH || kind == GIT_KEY_FILE || kind == GIT_KEY_FOLDER)
        return secret_text_is_suspect(key);
    /* An alias may be called anything. */
    AUTO_FREE char *whole = text_format("%s=%s", kind == GIT_KEY_ALIAS ? "" : key, value);
    return !whole || secret_text_is_suspect(whole);
}
