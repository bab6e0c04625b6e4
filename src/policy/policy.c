#include "policy/policy.h"

#include "base/scope.h"
#include "os/file.h"
#include "policy/network_filter.h"
#include "policy/policy_document.h"
#include "policy/profile_catalogue.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

cordon_policy *cordon_policy_new(cordon_error *error)
{
    cordon_policy *policy = calloc(1, sizeof(*policy));
    if (!policy) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    settings_reset(policy);
    return policy;
}

void policy_drop_tenant_grants(cordon_policy *policy)
{
    strings_free(&policy->volumes);
    strings_free(&policy->headers);
    strings_free(&policy->given_secrets);
    policy->volume_bytes = 0;
}

void cordon_policy_free(cordon_policy *policy)
{
    if (!policy)
        return;
    settings_reset(policy);
    policy_drop_tenant_grants(policy);
    network_filter_free(&policy->filter);
    profile_free(policy->profile);
    free(policy->profile_name);
    strings_free(&policy->files);
    free(policy);
}

cordon_policy *policy_get(struct cursor *body, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    return policy && policy_wire_read(body, policy, error) == 0 ? take_pointer(&policy) : NULL;
}

cordon_policy *cordon_policy_copy(const cordon_policy *policy, cordon_error *error)
{
    if (!policy)
        return cordon_policy_new(error);
    AUTO(buffer_free) struct buffer bytes = { 0 };
    policy_put(&bytes, policy);
    if (bytes.failed) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    struct cursor body = cursor_over(bytes.data, bytes.size);
    cordon_policy *copy = policy_get(&body, error);
    if (!copy)
        return NULL;
    copy->learning = policy->learning;
    copy->tied = policy->tied;
    return copy;
}

void cordon_policy_tie(cordon_policy *policy)
{
    policy->tied = true;
}

static int load_profile(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    if (setting_is_outranked(policy, setting))
        return 0;
    struct profile *profile = NULL;
    int status = profile_find(setting->value, &profile, error);
    if (status < 0)
        return status;
    settings_forget_profile(policy);
    profile_free(policy->profile);
    free(policy->profile_name);
    policy->profile = profile;
    policy->profile_name = text_format("%s@%s", profile->id, profile->version);
    if (profile->path)
        strings_add(&policy->files, profile->path);
    return policy->profile_name ? profile_apply(profile, policy, error) : fail_memory(error);
}

int policy_apply_file(cordon_policy *policy, const struct document *document, cordon_error *error)
{
    static const char *const other_keys[] = { "schema_version", NULL };
    int status = policy_document_check(document, error);
    for (size_t i = 0; status == 0 && i < document->root.count; i++) {
        const struct node *member = &document->root.items[i];
        status = policy_document_apply_member(policy, document, member, LAYER_FILE, other_keys, error);
        if (status < 0 || !text_equal(member->key, "profile"))
            continue;
        status =
            load_profile(policy, &(struct setting){ option_find("profile", NULL), member->text, LAYER_FILE }, error);
        if (status < 0)
            document_blame(document, member, status, error);
    }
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
    AUTO(buffer_free) struct buffer path = { 0 };
    AUTO(buffer_free) struct buffer bytes = { 0 };
    AUTO(document_free) struct document document = { 0 };
    if (!named[0])
        return fail(error, CORDON_ERROR_INVALID, "the path of the policy file is empty");
    int status = option_value_expand_path(named, true, &path, error);
    if (status < 0)
        return status;
    struct stat file;
    bool is_pipe = stat(path.data, &file) == 0 && S_ISFIFO(file.st_mode);
    status = is_pipe ? read_pipe(path.data, &bytes, error) : document_read("policy file", path.data, &bytes, error);
    if (status == 0)
        status = document_parse(&document, named, bytes.data, bytes.size, error);
    if (status == 0 && !is_pipe)
        strings_add(&policy->files, path.data);
    return status < 0 ? status : policy_apply_file(policy, &document, error);
}

/* Works on a copy, so that a fault halfway through a file changes nothing. */
static int load_source(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    if (setting_check_length(setting, error) < 0)
        return -CORDON_ERROR_LIMIT;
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

int policy_apply(cordon_policy *policy, const struct setting *setting, cordon_error *error)
{
    int status = setting->option->type == OPTION_SOURCE ? load_source(policy, setting, error) : 0;
    return status < 0 ? status : setting_apply(policy, setting, error);
}

int cordon_policy_set(cordon_policy *policy, const char *name, const char *value, cordon_error *error)
{
    if (!policy || !name || !value)
        return fail(error, CORDON_ERROR_INVALID, "setting an option takes a policy, a name and a value");
    const struct policy_option *option = option_find(name, error);
    if (!option)
        return -CORDON_ERROR_INVALID;
    int status = policy_apply(policy, &(struct setting){ option, value, LAYER_CALLER }, error);
    if (status < 0 && option->type != OPTION_SOURCE)
        error_prefix(error, "%s", name);
    return status;
}

int cordon_policy_load(cordon_policy *policy, const char *path, cordon_error *error)
{
    return cordon_policy_set(policy, "policy", path, error);
}
