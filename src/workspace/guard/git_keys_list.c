#include "workspace/guard/git_keys_list.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* `list` has its items between single separators. */
static bool is_among(const char *list, char separator, const char *item, size_t length)
{
    for (const char *end; *list; list = *end ? end + 1 : end) {
        end = strchrnul(list, separator);
        if ((size_t)(end - list) == length && memcmp(list, item, length) == 0)
            return true;
    }
    return false;
}

static bool has_only_words(const char *text, const char *words)
{
    for (size_t length; *text; text += length + (text[length] == ' '))
        if (!is_among(words, ' ', text, length = strcspn(text, " ")))
            return false;
    return true;
}

/* Git hands such values to other programs, as arguments or as lines. */
static bool is_argument(const char *value)
{
    for (const char *at = value; *at; at++)
        if ((uint8_t)*at < ' ' || *at == 0x7f)
            return false;
    return value[0] != '-';
}

/* The user's ssh config may put the user and the host into a shell line. */
static bool is_ssh_host(const char *host, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!strchr(ALPHANUMERIC "._+@:[]-", host[i]) || (host[i] == '-' && (i == 0 || strchr("@[:", host[i - 1]))))
            return false;
    return length > 0;
}

/* For HELPER::ADDRESS, and for a scheme that it does not know, git runs a program of that name. A local repository's
 * own config and hooks are guarded like any other's. A remote's name passes too, as a relative path. */
static bool is_url(const char *url)
{
    size_t scheme = strspn(url, ALPHANUMERIC "+.-");
    const char *rest = text_after(url + scheme, "://");
    if (!is_argument(url) || text_after(url + scheme, "::") || strcasestr(url, "%0a") || strcasestr(url, "%0d"))
        return false;
    if (rest && is_among("ssh git+ssh ssh+git git", ' ', url, scheme))
        return is_ssh_host(rest, strcspn(rest, "/")) && !strpbrk(rest + strcspn(rest, "/"), "[%");
    if (rest)
        return is_among("https http ftps ftp file", ' ', url, scheme);
    size_t host = strcspn(url, ":/");
    if (url[host] != ':')
        return true;
    /* In [USER@]HOST:PATH, git takes what is between brackets for the host, even in the path. */
    const char *bracket = strrchr(url, ']');
    if (strchr(url, '['))
        host = bracket && bracket[1] == ':' ? (size_t)(bracket + 1 - url) : 0;
    return is_ssh_host(url, host);
}

static bool is_url_list(const char *list)
{
    for (size_t length; *(list += strspn(list, " ")); list += length) {
        AUTO_FREE char *url = strndup(list, length = strcspn(list, " "));
        if (!url || !is_url(url))
            return false;
    }
    return true;
}

/* Whether the start of a URL settles its transport and its host, whatever is appended. */
static bool is_url_start(const char *start)
{
    const char *host = strstr(start, "://");
    if (!is_url(start))
        return false;
    return start[0] == '/' || (host && strchr(host + 3, '/') && (text_after(start, "http") || strchr(start, '@'))) ||
           (!host && strchr(start, '@') && strchr(start, '@') < strchr(start, ':'));
}

/* Most of git's commands have an option that runs a program or writes a file. */
static bool is_plain_alias(const char *value)
{
    size_t length = strcspn(value, " ");
    return is_among("add blame branch checkout cherry-pick commit diff fetch log merge pull push rebase remote reset "
                    "restore show stash status switch tag",
                    ' ', value, length) &&
           has_only_words(value + length + (value[length] == ' '),
                          "-- -1 -a -b -m -p -s -sb -v -vv --abbrev-commit --all --amend --branch --cached --decorate "
                          "--graph --no-edit --oneline --short --staged --stat HEAD");
}

static bool is_merge_options(const char *value)
{
    return has_only_words(value, "--ff --no-ff --ff-only --squash --no-squash --commit --no-commit --edit --no-edit "
                                 "--log --no-log --stat --no-stat --signoff --autostash");
}

/* Checked against git-config(1) and git-lfs-config(5). A section is listed whole only if it can hold nothing else. */
static const struct rule {
    const char *section; /* with a dot, it has a subsection */
    const char *names;   /* between spaces; NULL for all */
    const char *values;  /* between bars; NULL for all */
    bool (*accepts_value)(const char *value);
    bool (*accepts_subsection)(const char *subsection);
} rules[] = {
    /* A repository's layout. A config.worktree is guarded whether or not it is switched on. */
    { "core", .names = "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks "
                       "sharedrepository sparsecheckout sparsecheckoutcone" },
    { "extensions", .names = "objectformat compatobjectformat worktreeconfig relativeworktrees preciousobjects noop" },
    { "extensions", "refstorage", .values = "files|reftable" }, /* other values name a folder */
    { "extensions", "partialclone", .accepts_value = is_url },

    /* Wherever git expects a remote's name, it takes a URL too. */
    { "remote.", "url pushurl lfsurl lfspushurl", .accepts_value = is_url, .accepts_subsection = is_url },
    { "remote.",
      "fetch push mirror prune prunetags promisor partialclonefilter skipdefaultupdate skipfetchall followremotehead "
      "gh-resolved glab-resolved",
      .accepts_value = is_argument, .accepts_subsection = is_url },
    { "remote.", "tagopt", .values = "--tags|--no-tags", .accepts_subsection = is_url },
    { "remote", "pushdefault lfsdefault lfspushdefault", .accepts_value = is_url },
    { "remotes", .accepts_value = is_url_list },
    { "clone", "defaultremotename", .accepts_value = is_url },
    { "url.", "insteadof pushinsteadof", .accepts_subsection = is_url_start },
    { "branch.", "remote pushremote", .accepts_value = is_url },
    { "branch.", "merge rebase", .accepts_value = is_argument },
    { "branch.", "mergeoptions", .accepts_value = is_merge_options },
    { "branch.", .names = "description gh-merge-base vscode-merge-base github-pr-owner-number github-pr-base-branch" },
    { "branch", .names = "autosetupmerge autosetuprebase sort" },
    { "submodule.", "url", .accepts_value = is_url },
    { "submodule.", "update", .values = "checkout|rebase|merge|none" },
    { "submodule.", "active branch ignore shallow fetchrecursesubmodules", .accepts_value = is_argument },
    { "submodule", .names = "active recurse fetchjobs propagatebranches alternatelocation alternateerrorstrategy" },

    /* Who commits. The program that signs stays the user's. */
    { "user", .names = "name email useconfigonly" },
    { "author", .names = "name email" },
    { "committer", .names = "name email" },
    { "user", "signingkey", .accepts_value = is_argument },
    { "gpg", .names = "format" },
    { "credential", .names = "username" },
    { "credential.", .names = "username" },

    /* Preferences. */
    { "core", .names = "abbrev autocrlf bigfilethreshold checkstat commentchar commentstring commitgraph compression "
                       "deltabasecachelimit eol excludesfile fscache fsync fsyncmethod fsyncobjectfiles ignorestat "
                       "longpaths loosecompression multipackindex packedgitlimit packedgitwindowsize preloadindex "
                       "quotepath safecrlf splitindex trustctime untrackedcache warnambiguousrefs whitespace" },
    { "core", .names = "checkroundtripencoding createobject filesreflocktimeout notesref packedrefstimeout" },
    { "core", "fsmonitor", .values = "true|false" },
    { "core", "protecthfs protectntfs", .values = "true" },
    { "pager", .values = "true|false" },
    { "alias", .accepts_value = is_plain_alias },
    { .section = "advice" },
    { .section = "color" },
    { .section = "color." },
    { .section = "column" },
    { .section = "pretty" },
    { "add", .names = "ignoreerrors ignore-errors" },
    { "am", .names = "keepcr threeway messageid" },
    { "apply", .names = "whitespace ignorewhitespace" },
    { "blame", .names = "blankboundary coloring date ignorerevsfile markignoredlines markunblamablelines showemail "
                        "showroot" },
    { "checkout", .names = "defaultremote guess workers thresholdforparallelism" },
    { "clean", .names = "requireforce" },
    { "clone", .names = "rejectshallow filtersubmodules" },
    { "commit", .names = "cleanup gpgsign status verbose" },
    { "diff", .names = "algorithm autorefreshindex colormoved colormovedws context dirstat dstprefix ignoresubmodules "
                       "indentheuristic interhunkcontext mnemonicprefix noprefix relative renamelimit renames "
                       "srcprefix statgraphwidth submodule suppressblankempty wordregex wserrorhighlight" },
    { "diff.", .names = "algorithm binary cachetextconv funcname wordregex xfuncname" },
    { "difftool", .names = "prompt" },
    { "feature", .names = "experimental manyfiles" },
    { "fetch", .names = "all fsckobjects negotiationalgorithm output parallel prune prunetags recursesubmodules "
                        "showforcedupdates unpacklimit writecommitgraph" },
    { "format", .names = "attach coverfromdescription coverletter encodeemailheaders filenamemaxlength "
                         "forceinbodyfrom notes numbered pretty signature signoff subjectprefix thread useautobase" },
    { "grep", .names = "column extendedregexp fallbacktonoindex fullname linenumber patterntype threads" },
    { "help", .names = "autocorrect" },
    { "http", .names = "lowspeedlimit lowspeedtime maxrequests postbuffer version" },
    { "i18n", .names = "commitencoding logoutputencoding" },
    { "index", .names = "recordendofindexentries recordoffsettable skiphash sparse threads version" },
    { "init", .names = "defaultbranch defaultobjectformat defaultrefformat" },
    { "interactive", .names = "singlekey" },
    { "log", .names = "abbrevcommit date decorate diffmerges excludedecoration follow graphcolors initialdecorationset "
                      "mailmap showroot showsignature" },
    { "mailinfo", .names = "quotedcr scissors" },
    { "mailmap", .names = "blob" },
    { "merge", .names = "autostash branchdesc conflictstyle defaulttoupstream directoryrenames ff log renamelimit "
                        "renames renormalize stat suppressdest verbosity" },
    { "merge.", .names = "name" },
    { "merge.", "driver", .values = "true" }, /* the usual way to keep our side */
    { "mergetool", .names = "hideresolved keepbackup keeptemporaries prompt writetotemp" },
    { "notes", .names = "displayref mergestrategy rewritemode rewriteref" },
    { "notes.", .names = "mergestrategy" },
    { "notes.rewrite", .names = "amend rebase" },
    { "patchid", .names = "stable verbatim" },
    { "protocol", .names = "version" },
    { "pull", .names = "autostash ff rebase" },
    { "pull", "twohead", .values = "ort|recursive|resolve" }, /* any other is a program */
    { "push", .names = "autosetupremote default followtags gpgsign negotiate recursesubmodules usebitmaps "
                       "useforceifincludes" },
    { "rebase", .names = "abbreviatecommands autosquash autostash backend forkpoint missingcommitscheck rebasemerges "
                         "reschedulefailedexec stat updaterefs" },
    { "rerere", .names = "autoupdate enabled" },
    { "revert", .names = "reference" },
    { "sparse", .names = "expectfilesoutsideofpatterns" },
    { "splitindex", .names = "maxpercentchange sharedindexexpire" },
    { "stash", .names = "index showincludeuntracked showpatch showstat" },
    { "status", .names = "aheadbehind branch displaycommentprefix relativepaths renamelimit renames short showstash "
                         "showuntrackedfiles submodulesummary" },
    { "tag", .names = "forcesignannotated gpgsign sort" },
    { "tar", .names = "umask" },
    { "versionsort", .names = "suffix" },
    { "worktree", .names = "guessremote userelativepaths" },

    /* Housekeeping, and serving. */
    { "gc",
      "aggressivedepth aggressivewindow auto autodetach autopacklimit bigpackthreshold cruftpacks logexpiry "
      "maxcruftsize packrefs pruneexpire reflogexpire reflogexpireunreachable rerereresolved rerereunresolved "
      "worktreepruneexpire writecommitgraph",
      .accepts_value = is_argument },
    { "gc.", .names = "reflogexpire reflogexpireunreachable" },
    { "maintenance", .names = "auto autodetach strategy" },
    { "maintenance.", .names = "auto enabled schedule" },
    { "commitgraph", .names = "changedpaths generationversion maxnewfilters readchangedpaths" },
    { "pack", .names = "compression deltacachesize depth packsizelimit threads usebitmaps usepathwalk usesparse window "
                       "windowmemory writereverseindex" },
    { "pack", .names = "allowpackreuse deltacachelimit indexversion island islandcore preferbitmaptips "
                       "writebitmaphashcache writebitmaplookuptable" },
    { "repack", .names = "packkeptobjects updateserverinfo usedeltabaseoffset usedeltaislands writebitmaps" },
    { "fastimport", .names = "unpacklimit" },
    { "lsrefs", .names = "unborn" },
    { "receive", .names = "advertiseatomic advertisepushoptions autogc denycurrentbranch denydeletecurrent denydeletes "
                          "denynonfastforwards fsckobjects hiderefs keepalive maxinputsize shallowupdate "
                          "unpacklimit updateserverinfo" },
    { "transfer", .names = "advertisesid fsckobjects hiderefs unpacklimit" },
    { "uploadpack", .names = "allowanysha1inwant allowfilter allowreachablesha1inwant allowrefinwant "
                             "allowtipsha1inwant hiderefs keepalive" },
    { "uploadpackfilter", .names = "allow" },
    { "uploadpackfilter.", .names = "allow maxdepth" },

    /* Git LFS, as `git lfs install` sets it up. Its extensions and transfer agents are programs. */
    { "filter.lfs", "clean", .values = "git-lfs clean -- %f" },
    { "filter.lfs", "smudge", .values = "git-lfs smudge -- %f|git-lfs smudge --skip -- %f" },
    { "filter.lfs", "process", .values = "git-lfs filter-process|git-lfs filter-process --skip" },
    { "filter.lfs", .names = "required" },
    { "lfs", "url pushurl", .accepts_value = is_url },
    { "lfs", .names = "activitytimeout allowincompletepush basictransfersonly concurrenttransfers dialtimeout "
                      "fetchexclude fetchinclude fetchrecentalways fetchrecentcommitsdays fetchrecentrefsdays "
                      "fetchrecentremoterefs forceprogress keepalive lockignoredfiles locksverify pruneoffsetdays "
                      "pruneverifyremotealways repositoryformatversion setlockablereadonly skipdownloaderrors "
                      "tlstimeout tustransfers" },
    { "lfs.", .names = "access contenttype locksverify" },
    { "lfs.transfer", .names = "batchsize maxretries maxretrydelay maxverifies" },
};

/* `stem` is the key up to its last dot. */
static bool section_matches(const struct rule *rule, const char *stem)
{
    const char *rest = text_after(stem, rule->section);
    if (!rest || !text_ends_with(rule->section, "."))
        return rest && !*rest;
    return !rule->accepts_subsection || rule->accepts_subsection(rest);
}

bool git_keys_list_has(const char *key, const char *value)
{
    const char *dot = strrchr(key, '.');
    AUTO_FREE char *stem = dot ? strndup(key, (size_t)(dot - key)) : NULL;
    for (const struct rule *rule = rules; stem && rule < rules + COUNT_OF(rules); rule++)
        if (section_matches(rule, stem) && (!rule->names || is_among(rule->names, ' ', dot + 1, strlen(dot + 1))))
            return (!rule->values || is_among(rule->values, '|', value, strlen(value))) &&
                   (!rule->accepts_value || rule->accepts_value(value));
    return false;
}
