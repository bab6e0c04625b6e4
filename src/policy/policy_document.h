/* The settings in a policy file or a profile. Failures name the file and the line. */
#pragma once

#include "policy/document_tree.h"
#include "policy/setting.h"

/* Applies every key but `other_keys`, which ends with NULL. A `profile` key is checked, and left to the caller to load.
 */
int policy_document_apply(cordon_policy *policy, const struct document *document, enum layer layer,
                          const char *const *other_keys, cordon_error *error);

/* The same in steps: the check of the whole, and then each member of the root. */
int policy_document_check(const struct document *document, cordon_error *error);
int policy_document_apply_member(cordon_policy *policy, const struct document *document, const struct node *member,
                                 enum layer layer, const char *const *other_keys, cordon_error *error);
