/* u8 which reader | lines of KEY=VALUE, a policy file, a server's client's options, a policy on the wire, or a
 * quantity. Whatever policy comes of it must survive being handed to a keeper. */
#include "fuzz.h"

#include "base/text.h"
#include "policy/network_verdict.h"
#include "policy/policy.h"

#include <string.h>

static void check_policy(const cordon_policy *policy)
{
    AUTO_POLICY cordon_policy *copy = cordon_policy_copy(policy, NULL);
    REQUIRE(copy);
    AUTO_FREE char *json = cordon_policy_json(policy, NULL);
    AUTO_FREE char *copied_json = cordon_policy_json(copy, NULL);
    REQUIRE(json && text_equal(json, copied_json));
    struct verdict verdict;
    verdict_for_subject(policy, "www.example.com:443", &verdict, NULL);
    verdict_for_subject(policy, "192.0.2.1", &verdict, NULL);
}

/* Only built-in profiles are read: any other value would name a file of this host's. */
static bool names_a_file(const char *key, const char *value)
{
    const struct policy_option *option = option_find(key, NULL);
    return option && option->type == OPTION_SOURCE && (!text_equal(option->key, "profile") || strpbrk(value, "/.~"));
}

static void read_values(cordon_policy *policy, struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    for (char *rest = text, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        cordon_error error;
        if (value && !names_a_file(key, value) && cordon_policy_set(policy, key, value, &error) < 0)
            fuzz_check_error(&error);
    }
    check_policy(policy);
}

static void read_file(cordon_policy *policy, struct cursor input)
{
    AUTO(document_free) struct document document = { 0 };
    cordon_error error;
    int status = document_parse(&document, "policy.yaml", input.at, input.left, &error);
    for (size_t i = 0; status == 0 && i < document.root.count; i++) {
        const struct node *member = &document.root.items[i];
        if (member->key && member->kind == NODE_TEXT && names_a_file(member->key, member->text))
            return;
    }
    if (status < 0 || policy_apply_file(policy, &document, &error) < 0)
        fuzz_check_error(&error);
    else
        check_policy(policy);
}

static void read_remote_options(cordon_policy *policy, struct cursor input)
{
    AUTO_JSON json_t *options = json_loadb(input.left ? (const char *)input.at : "", input.left, JSON_ALLOW_NUL, NULL);
    REQUIRE(cordon_policy_set(policy, "memory", "1G", NULL) == 0);
    REQUIRE(cordon_policy_set(policy, "allow_host", "*.example.com", NULL) == 0);
    enum mode mode = policy->mode;
    if (!options || policy_tighten_json(policy, options, NULL) < 0)
        return;
    REQUIRE(policy->mode <= mode && policy->net == NET_NONE);
    REQUIRE(policy->limits.memory_bytes > 0 && policy->limits.memory_bytes <= 1 << 30);
    REQUIRE(!policy->read.count && !policy->write.count && !policy->mount.count && !policy->unprotect.count);
    REQUIRE(!policy->workspace && !policy->home && !policy->result && !policy->receipt && !policy->profile);
    REQUIRE(!policy->resolve.count && !policy->host_port.count && !policy->publish.count && !policy->device.count);
    for (size_t i = 0; i < policy->env.count; i++)
        REQUIRE(strchr(policy->env.items[i], '='));
    for (size_t i = 0; i < policy->allow_host.count; i++) {
        struct host_pattern pattern;
        REQUIRE(host_pattern_parse(policy->allow_host.items[i], &pattern, NULL) == 0 && pattern.kind != HOST_RANGE);
        REQUIRE(text_ends_with(pattern.name, ".example.com") ||
                (pattern.kind == HOST_SUFFIX && text_equal(pattern.name, "example.com")));
    }
    check_policy(policy);
}

static void read_wire(cordon_policy *unused, struct cursor input)
{
    AUTO_POLICY cordon_policy *policy = policy_get(&input, NULL);
    (void)unused;
    if (!policy)
        return;
    check_policy(policy);
    cordon_policy_set(policy, "profile", "build", NULL);
    cordon_policy_set(policy, "env", "A=b", NULL);
}

static void read_quantity(cordon_policy *unused, struct cursor input)
{
    static const struct quantity kinds[] = {
        { .parse = parse_size_bytes, .format = format_size },
        { .parse = parse_duration_ms, .format = format_duration },
        { .parse = parse_energy_uj, .format = format_energy },
        { .parse = parse_thousandths, .format = format_thousandths },
    };
    AUTO_FREE char *text = fuzz_text(input);
    (void)unused;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        uint64_t value;
        uint64_t again;
        char written[QUANTITY_TEXT_SIZE];
        if (kinds[i].parse(text, &value, NULL) == 0)
            REQUIRE(kinds[i].parse(kinds[i].format(value, written), &again, NULL) == 0 && again == value);
    }
}

void fuzz_policy(struct cursor input)
{
    static void (*const readers[])(cordon_policy *, struct cursor) = {
        read_values, read_file, read_remote_options, read_wire, read_quantity,
    };
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(NULL);
    size_t index = cursor_u8(&input) % COUNT_OF(readers);
    readers[index](policy, input);
}
