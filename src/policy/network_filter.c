#include "policy/network_filter.h"

#include "base/scope.h"

enum { IPV4_BITS = 32 };

/* By custom 0.0.0.0/0 stands for all traffic, names and IPv6 included. */
static bool is_everything(const struct host_pattern *pattern)
{
    return pattern->kind == HOST_RANGE && address_is_ipv4(&pattern->range.first) &&
           pattern->range.bits == ADDRESS_BITS - IPV4_BITS;
}

static int check_list(const struct strings *texts, cordon_error *error)
{
    struct host_pattern pattern;
    int status = texts->failed ? fail_memory(error) : 0;
    if (texts->count > NETWORK_FILTER_MAX_RULES)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d hosts can be denied, and as many excepted",
                    NETWORK_FILTER_MAX_RULES);
    for (size_t i = 0; status == 0 && i < texts->count; i++)
        status = host_pattern_parse(texts->items[i], &pattern, error);
    return status;
}

int network_filter_check(const struct network_filter *filter, cordon_error *error)
{
    int status = check_list(&filter->denied, error);
    return status < 0 ? status : check_list(&filter->excepted, error);
}

static bool overlaps_grant(const struct host_rules *rules, const struct host_pattern *pattern)
{
    for (const struct host_rule *rule = rules->allow.items; rule < rules->allow.items + rules->allow.count; rule++)
        if (is_everything(pattern) || host_patterns_overlap(pattern, &rule->pattern))
            return true;
    return rules->asks || (rules->host_ports.count && host_pattern_matches_address(pattern, &address_loopback_ipv4));
}

int network_filter_check_exceptions(const struct network_filter *filter, const cordon_policy *policy,
                                    cordon_error *error)
{
    AUTO(host_rules_free) struct host_rules rules = { 0 };
    struct host_pattern pattern;
    int status = host_rules_parse(policy, &rules, error);
    for (size_t i = 0; status == 0 && policy->net != NET_FULL && i < filter->excepted.count; i++)
        if ((status = host_pattern_parse(filter->excepted.items[i], &pattern, error)) == 0 &&
            !overlaps_grant(&rules, &pattern))
            return fail(error, CORDON_ERROR_REFUSED,
                        "cannot allow %s, which the sandbox's profile does not: add it to the profile's allow_host",
                        filter->excepted.items[i]);
    return status;
}

bool network_filter_denies_any(const struct network_filter *filter)
{
    return filter->is_offline || filter->denied.count;
}

bool network_filter_denies_all(const struct network_filter *filter)
{
    struct host_pattern pattern;
    for (size_t i = 0; i < filter->denied.count; i++)
        if (host_pattern_parse(filter->denied.items[i], &pattern, NULL) == 0 && is_everything(&pattern) &&
            !pattern.port)
            return true;
    return filter->is_offline;
}

/* With port 0, a rule for one port counts only if `any_port_counts`. */
static const struct host_rule *find(const struct host_rule_list *list, const char *name, const struct address *address,
                                    uint16_t port, bool any_port_counts)
{
    for (const struct host_rule *rule = list->items; rule < list->items + list->count; rule++) {
        const struct host_pattern *pattern = &rule->pattern;
        if ((!pattern->port || pattern->port == port || (!port && any_port_counts)) &&
            (is_everything(pattern) || (name && host_pattern_matches_name(pattern, name)) ||
             (address && host_pattern_matches_address(pattern, address))))
            return rule;
    }
    return NULL;
}

const char *network_filter_find_denial(const struct host_rules *rules, const char *name, const struct address *address,
                                       uint16_t port)
{
    const struct host_rule *denial = find(&rules->filter.denied, name, address, port, false);
    if ((!denial && !rules->filter.is_offline) || find(&rules->filter.excepted, name, address, port, true))
        return NULL;
    return denial ? denial->text : "the internet";
}

void network_filter_put(struct buffer *body, const struct network_filter *filter)
{
    buffer_put_u8(body, filter->is_offline);
    buffer_put_strings(body, &filter->denied);
    buffer_put_strings(body, &filter->excepted);
}

void network_filter_get(struct cursor *body, struct network_filter *filter)
{
    network_filter_free(filter);
    filter->is_offline = cursor_u8(body);
    cursor_strings(body, &filter->denied);
    cursor_strings(body, &filter->excepted);
}

json_t *network_filter_json(const struct network_filter *filter)
{
    return json_pack("{sb so so}", "offline", filter->is_offline, "denied", json_texts(&filter->denied), "excepted",
                     json_texts(&filter->excepted));
}

void network_filter_free(struct network_filter *filter)
{
    strings_free(&filter->denied);
    strings_free(&filter->excepted);
    filter->is_offline = false;
}
