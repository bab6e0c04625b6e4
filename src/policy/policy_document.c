#include "policy/policy_document.h"

#include "base/scope.h"
#include "base/words.h"

#include <string.h>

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
    int status = option_value_expand_path(node->text, false, &path, reading->error);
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
    if (node->kind == NODE_NULL &&
        (reading->option->read == option_value_path || reading->option->read == option_value_path_or_pattern))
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
        setting_apply(reading->policy, &(struct setting){ reading->option, value, reading->layer }, reading->error);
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
    setting_mark_stated(reading->policy, reading->option, reading->layer);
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

int policy_document_check(const struct document *document, cordon_error *error)
{
    const struct node *root = &document->root;
    if (root->kind == NODE_NULL)
        return document_fail(document, root, error, "the file is empty");
    if (document_mapping(document, root, NULL, error) < 0 || document_check_version(document, error) < 0)
        return -CORDON_ERROR_INVALID;
    return 0;
}

int policy_document_apply_member(cordon_policy *policy, const struct document *document, const struct node *member,
                                 enum layer layer, const char *const *other_keys, cordon_error *error)
{
    struct reading reading = { .policy = policy, .document = document, .layer = layer, .error = error };
    return words_contain(other_keys, member->key) ? 0 : apply_member(&reading, member, other_keys);
}

int policy_document_apply(cordon_policy *policy, const struct document *document, enum layer layer,
                          const char *const *other_keys, cordon_error *error)
{
    int status = policy_document_check(document, error);
    for (size_t i = 0; status == 0 && i < document->root.count; i++)
        status = policy_document_apply_member(policy, document, &document->root.items[i], layer, other_keys, error);
    return status;
}
