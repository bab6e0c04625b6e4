/* Options that come from a policy file or a profile. */
#include "base/scope.h"
#include "os/file.h"
#include "policy/option.h"
#include "policy/profile_catalogue.h"
#include "policy/value.h"
#include "policy/words.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

// NOLINTBEGIN(misc-no-recursion): a policy file may name a profile, and a profile nothing

struct reading {
    cordon_policy *policy;
    const struct document *document;
    const struct policy_option *option;
    enum layer layer;
    cordon_error *error;
};

static int note_origin(const struct reading *reading, const struct node *node)
{
    struct strings *origins = &reading->policy->origins;
    AUTO(buffer_free) struct buffer path = { 0 };
    int status = expand_path(node->text, false, &path, reading->error);
    if (status < 0)
        return status;
    strings_add(origins, path.data);
    if (node->line)
        strings_add_format(origins, "%s:%u", reading->document->name, node->line);
    else
        strings_add(origins, reading->document->name);
    return origins->failed ? fail_memory(reading->error) : 0;
}

/* Messages name the option, at the line of the entry. */
static int apply_value(const struct reading *reading, const struct node *node, const char *name)
{
    struct node blamed = *node;
    const char *text;
    blamed.key = (char *)reading->option->key;
    if (node->kind == NODE_NULL && reading->option->read == read_path)
        return document_fail(reading->document, &blamed, reading->error,
                             "expected a path, but found nothing (null); for the home directory write \"~\" in quotes");
    if (document_text(reading->document, &blamed, &text, reading->error) < 0)
        return -CORDON_ERROR_INVALID;
    if (name && strchr(name, '='))
        return document_fail(reading->document, &blamed, reading->error, "a name cannot hold '='");
    AUTO_FREE char *value = name ? text_format("%s=%s", name, text) : strdup(text);
    if (!value)
        return fail_memory(reading->error);
    int status =
        policy_apply(reading->policy, &(struct setting){ reading->option, value, reading->layer }, reading->error);
    if (status < 0)
        return document_blame(reading->document, &blamed, status, reading->error);
    return reading->option->traits & TRAIT_RESTRICTION ? note_origin(reading, node) : 0;
}

static int apply_list(const struct reading *reading, const struct node *node)
{
    unsigned traits = reading->option->traits;
    if (node->kind == NODE_TEXT)
        return apply_value(reading, node, NULL);
    if (node->kind == NODE_NULL && !(traits & TRAIT_ALLOW_LIST))
        return document_fail(reading->document, node, reading->error, "has no value; write [] for an empty list");
    if (node->kind == NODE_MAP && !(traits & TRAIT_PAIRS))
        return document_fail(reading->document, node, reading->error, "expected a list, but found a mapping");
    policy_state(reading->policy, reading->option, reading->layer);
    int status = 0;
    for (size_t i = 0; status == 0 && i < node->count; i++)
        if (node->items[i].kind != NODE_NULL || !(traits & TRAIT_ALLOW_LIST))
            status = apply_value(reading, &node->items[i], node->items[i].key);
    return status;
}

static int apply_member(struct reading *reading, const struct node *member, const char *const *other_keys)
{
    const struct policy_option *option = reading->option = option_find(member->key, NULL);
    if (!option) {
        struct nearest nearest = { .typed = member->key };
        options_offer(&nearest);
        words_offer(other_keys, &nearest);
        return document_blame(reading->document, &(struct node){ .line = member->line },
                              fail_unknown(reading->error, "key", &nearest), reading->error);
    }
    /* A file that came with a project must not choose which of the host's files Cordon itself reads or writes. */
    if (option->traits & TRAIT_CALLER_ONLY)
        return document_fail(reading->document, member, reading->error,
                             "a file cannot state this; give --%s on the command line", option->key);
    if (option->type == OPTION_SOURCE && reading->layer == LAYER_PROFILE)
        return document_fail(reading->document, member, reading->error, "a profile cannot name another");
    return option->type == OPTION_LIST ? apply_list(reading, member) : apply_value(reading, member, NULL);
}

int policy_apply_document(cordon_policy *policy, const struct document *document, enum layer layer,
                          const char *const *other_keys, cordon_error *error)
{
    const struct node *root = &document->root;
    if (root->kind == NODE_NULL)
        return document_fail(document, root, error, "the file is empty");
    if (document_mapping(document, root, NULL, error) < 0 || document_check_version(document, error) < 0)
        return -CORDON_ERROR_INVALID;
    struct reading reading = { .policy = policy, .document = document, .layer = layer, .error = error };
    int status = 0;
    for (size_t i = 0; status == 0 && i < root->count; i++)
        if (!words_contain(other_keys, root->items[i].key))
            status = apply_member(&reading, &root->items[i], other_keys);
    return status;
}

/* As in `--policy <(...)`. A pipe that has no writer reads as empty, so that this cannot wait for one. */
static int read_pipe(const char *path, struct buffer *bytes, cordon_error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 || read_all(fd, DOCUMENT_MAX_BYTES, bytes) < 0)
        return fail(error, CORDON_ERROR_INVALID, "cannot read policy file '%s': %s", path, strerror(errno));
    return 0;
}

static int load_file(cordon_policy *policy, const char *named, cordon_error *error)
{
    static const char *const other_keys[] = { "schema_version", NULL };
    AUTO(buffer_free) struct buffer path = { 0 };
    AUTO(buffer_free) struct buffer bytes = { 0 };
    AUTO(document_free) struct document document = { 0 };
    if (!named[0])
        return fail(error, CORDON_ERROR_INVALID, "the path of the policy file is empty");
    int status = expand_path(named, true, &path, error);
    if (status < 0)
        return status;
    struct stat file;
    bool is_pipe = stat(path.data, &file) == 0 && S_ISFIFO(file.st_mode);
    status = is_pipe ? read_pipe(path.data, &bytes, error) : document_read("policy file", path.data, &bytes, error);
    if (status == 0)
        status = document_parse(&document, named, bytes.data, bytes.size, error);
    if (status == 0 && !is_pipe)
        strings_add(&policy->files, path.data);
    return status < 0 ? status : policy_apply_document(policy, &document, LAYER_FILE, other_keys, error);
}

static int load_profile(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    if (policy->provenance[setting->option - policy_options].layers >> (setting->layer + 1))
        return 0;
    struct profile *profile = NULL;
    int status = profile_find(setting->value, &profile, error);
    if (status < 0)
        return status;
    policy_forget_profile(policy);
    policy->profile = profile;
    policy->profile_name = text_format("%s@%s", profile->id, profile->version);
    if (profile->path)
        strings_add(&policy->files, profile->path);
    return policy->profile_name ? profile_apply(profile, policy, error) : fail_memory(error);
}

int policy_apply_source(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    AUTO_POLICY cordon_policy *draft = cordon_policy_copy(policy, error);
    if (!draft)
        return -CORDON_ERROR_SYSTEM;
    int status = text_equal(setting->option->key, "profile") ? load_profile(draft, setting, error)
                                                             : load_file(draft, setting->value, error);
    if (status < 0 || draft->files.failed)
        return status < 0 ? status : fail_memory(error);
    cordon_policy before = *policy;
    *policy = *draft;
    *draft = before;
    return 0;
}

// NOLINTEND(misc-no-recursion)
