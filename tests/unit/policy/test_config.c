/* Seeded property tests: nothing that comes after a config loosens what it states. */
#include "base/scope.h"
#include "policy/config.h"
#include "policy/isolation.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { ROUNDS = 20000, FILES = 3 };

static const char *const folders[] = { "/no-such", "/no-such/a", "/no-such/a/b", "/no-such/ab", "/no-other" };

static uint64_t random_state;

static unsigned pick(size_t count)
{
    random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)((random_state >> 32) * count >> 32);
}

/* What one file says; -1 where it is silent. */
struct statement {
    int mode, min_tier, root, allow_credentials;
};

static int maybe(size_t count)
{
    return pick(3) == 0 ? (int)pick(count) : -1;
}

static void apply_text(struct config *config, const char *text)
{
    AUTO(document_free) struct document document = { 0 };
    assert_int_equal(document_parse(&document, "config", text, strlen(text), NULL), 0);
    assert_int_equal(config_apply(config, &document, NULL), 0);
}

static struct statement apply_random_file(struct config *config)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    struct statement said;
    said.mode = maybe(MODE_DISABLED + 1);
    said.min_tier = maybe(TIER_VM + 1);
    said.root = maybe(COUNT_OF(folders));
    said.allow_credentials = maybe(2);
    buffer_add_text(&text, "# a config\n");
    if (said.mode >= 0)
        buffer_add_format(&text, "mode: %s\n", mode_names[said.mode]);
    if (said.min_tier >= 0)
        buffer_add_format(&text, "min_tier: %s\n", tier_names[said.min_tier]);
    if (said.root >= 0)
        buffer_add_format(&text, "mount_roots: [%s]\n", folders[said.root]);
    if (said.allow_credentials >= 0)
        buffer_add_format(&text, "allow_credentials: %d\n", said.allow_credentials);
    apply_text(config, text.data);
    return said;
}

/* Any option, from any layer, with any value that it takes. */
static cordon_policy *random_policy(void)
{
    static const char *const values[] = { "true", "1", "a.test", "/no-such" };
    static const char *const weighty[] = { "mode", "tier", "provider", "net", "allow_host", "image" };
    cordon_policy *policy = cordon_policy_new(NULL);
    size_t option_count = 0;
    while (policy_options[option_count].key)
        option_count++;
    for (unsigned left = pick(6); left > 0; left--) {
        const struct policy_option *option =
            pick(2) ? option_find(weighty[pick(COUNT_OF(weighty))], NULL) : &policy_options[pick(option_count)];
        const char *value = values[pick(COUNT_OF(values))];
        for (size_t i = 0; option->choices && option->choices[i]; i++)
            value = pick(i + 1) == 0 ? option->choices[i] : value;
        if (option->type != OPTION_SOURCE)
            (void)policy_apply(policy, &(struct setting){ option, value, (enum layer)pick(LAYER_COUNT) }, NULL);
    }
    return policy;
}

static void assert_config_keeps(const struct statement *said, const struct config *config)
{
    if (said->allow_credentials == 0)
        assert_false(config->allow_credentials);
    for (size_t i = 0; said->root >= 0 && i < COUNT_OF(folders); i++) {
        const char *rest = text_after(folders[i], folders[said->root]);
        if (!rest || (*rest && *rest != '/'))
            assert_false(config_allows_source(config, folders[i]));
    }
}

static void assert_isolation_keeps(const struct statement *said, const cordon_policy *policy,
                                   const struct isolation *isolation)
{
    static const enum tier least[] = { TIER_PROCESS, TIER_BASIC, TIER_NONE, TIER_NONE };
    assert_true(isolation->floor <= isolation->tier);
    assert_true((int)isolation->floor >= said->min_tier);
    if (said->mode >= 0)
        assert_true((int)isolation->mode <= said->mode && isolation->floor >= least[said->mode]);
    if (said->mode == MODE_STRICT)
        assert_true(policy->net == NET_NONE &&
                    policy->allow_host.count + policy->host_port.count + policy->publish.count == 0);
    if (isolation->mode <= MODE_STANDARD)
        assert_int_equal(isolation->floor, isolation->tier);
}

static void no_later_file_and_no_policy_loosens_a_config(void **state)
{
    (void)state;
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(config_free) struct config config = { 0 };
        struct statement said[FILES];
        struct isolation isolation;
        random_state = (uint64_t)round * 0x9e3779b97f4a7c15ULL;
        for (int i = 0; i < FILES; i++)
            said[i] = apply_random_file(&config);
        AUTO_POLICY cordon_policy *policy = random_policy();
        bool runs = isolation_resolve(policy, &config, &isolation, NULL) == 0;
        accepted += runs;
        for (int i = 0; i < FILES; i++) {
            assert_config_keeps(&said[i], &config);
            if (runs)
                assert_isolation_keeps(&said[i], policy, &isolation);
        }
    }
    /* Refusing everything would satisfy the rest. */
    assert_in_range(accepted, ROUNDS / 4, ROUNDS - ROUNDS / 10);
}

static void each_mode_gives_its_tier_and_floor(void **state)
{
    (void)state;
    static const struct {
        const char *config, *key, *value;
        bool refused;
        struct isolation isolation;
    } cases[] = {
        { "", "label", "a", false, { MODE_STANDARD, TIER_PROCESS, TIER_PROCESS } },
        { "", "provider", "landlock", false, { MODE_STANDARD, TIER_BASIC, TIER_BASIC } },
        { "", "image", "a", false, { MODE_STANDARD, TIER_CONTAINER, TIER_CONTAINER } },
        { "", "mode", "disabled", false, { MODE_DISABLED, TIER_NONE, TIER_NONE } },
        { "mode: permissive", "label", "a", false, { MODE_PERMISSIVE, TIER_PROCESS, TIER_NONE } },
        { "min_tier: basic", "mode", "permissive", false, { MODE_PERMISSIVE, TIER_PROCESS, TIER_BASIC } },
        { "min_tier: vm", "label", "a", false, { MODE_STANDARD, TIER_VM, TIER_VM } },
        { "mode: stricct", "label", "a", false, { MODE_STRICT, TIER_PROCESS, TIER_PROCESS } },
        { "", "provider", "host", true, { 0 } },
        { "mode: disabled", "tier", "basic", true, { 0 } },
        { "mode: strict", "tier", "basic", true, { 0 } },
        { "mount_roots: /no-such", "mode", "disabled", true, { 0 } },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(config_free) struct config config = { 0 };
        AUTO_POLICY cordon_policy *policy = cordon_policy_new(NULL);
        struct isolation isolation = { 0 };
        apply_text(&config, cases[i].config);
        assert_int_equal(cordon_policy_set(policy, cases[i].key, cases[i].value, NULL), 0);
        assert_int_equal(isolation_resolve(policy, &config, &isolation, NULL),
                         cases[i].refused ? -CORDON_ERROR_REFUSED : 0);
        assert_memory_equal(&isolation, &cases[i].isolation, sizeof(isolation));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_later_file_and_no_policy_loosens_a_config),
        cmocka_unit_test(each_mode_gives_its_tier_and_floor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
