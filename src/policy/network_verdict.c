#include "policy/network_verdict.h"

#include "base/scope.h"
#include "base/text.h"
#include "policy/network_filter.h"

#include <string.h>

static void begin(struct verdict *verdict, const char *host, uint16_t port)
{
    verdict->allowed = verdict->unlisted = false;
    verdict->rule[0] = verdict->remedy[0] = '\0';
    endpoint_format(host, port, verdict->target);
    endpoint_format(host, port == PORT_HTTP || port == PORT_HTTPS ? 0 : port, verdict->host);
}

static bool allow_by(struct verdict *verdict, const char *flag, const char *value)
{
    text_print(verdict->rule, sizeof(verdict->rule), "%s %s", flag, value);
    verdict->allowed = true;
    verdict->host[0] = '\0';
    return true;
}

static bool deny_by(struct verdict *verdict, const struct host_rule *rule)
{
    text_print(verdict->rule, sizeof(verdict->rule), "--deny-host %s", rule->text);
    text_print(verdict->remedy, sizeof(verdict->remedy), "remove --deny-host %s", rule->text);
    verdict->host[0] = '\0';
    return false;
}

static bool deny_unlisted(struct verdict *verdict, const char *reason)
{
    text_print(verdict->rule, sizeof(verdict->rule), "%s", reason);
    text_print(verdict->remedy, sizeof(verdict->remedy), "--allow-host %s", verdict->target);
    return false;
}

static bool deny_revoked(struct verdict *verdict, const struct host_rule *rule)
{
    char reason[VERDICT_TEXT_SIZE];
    text_print(reason, sizeof(reason), "%s was revoked", rule->text);
    return deny_unlisted(verdict, reason);
}

static bool passes_filter(const struct host_rules *rules, const char *name, const struct address *address,
                          uint16_t port, struct verdict *verdict)
{
    const char *denied = network_filter_find_denial(rules, name, address, port);
    if (!denied)
        return true;
    text_print(verdict->rule, sizeof(verdict->rule), "the sandbox's owner has denied %s", denied);
    text_print(verdict->remedy, sizeof(verdict->remedy), "change its denyOut or allowOut with updateNetwork");
    verdict->host[0] = '\0';
    return false;
}

void verdict_note_unanswered(struct verdict *verdict)
{
    deny_unlisted(verdict, "not in the allow-list, and the question was not answered");
}

/* Of `name` and `address`, one is NULL. */
static bool matches(const struct host_pattern *pattern, const char *name, const struct address *address)
{
    return name ? host_pattern_matches_name(pattern, name) : host_pattern_matches_address(pattern, address);
}

static bool closes(const struct host_pattern *pattern, const char *name, const struct address *address, uint16_t port)
{
    return (!pattern->port || pattern->port == port) && matches(pattern, name, address);
}

static const struct host_rule *find_denial(const struct host_rules *rules, const char *name,
                                           const struct address *address, uint16_t port)
{
    for (size_t i = 0; i < rules->deny.count; i++)
        if (closes(&rules->deny.items[i].pattern, name, address, port))
            return &rules->deny.items[i];
    return NULL;
}

/* A range that is wider than an inner one, such as 0.0.0.0/0, does not name the addresses in that one. */
static bool names_address(const struct host_pattern *pattern, const struct address *address)
{
    const struct inner_range *inner = address_inner_range(address);
    return !inner || pattern->range.bits >= inner->range.bits;
}

static bool opens(const struct host_pattern *pattern, const char *name, const struct address *address, uint16_t port)
{
    return (!port || host_pattern_opens_port(pattern, port)) && matches(pattern, name, address) &&
           (name || names_address(pattern, address));
}

/* The latest that speaks of it. */
static const struct host_rule *find_change(const struct host_rules *rules, const char *name,
                                           const struct address *address, uint16_t port)
{
    for (size_t i = rules->changes.count; i-- > 0;) {
        const struct host_rule *change = &rules->changes.items[i];
        if ((change->revokes ? closes : opens)(&change->pattern, name, address, port))
            return change;
    }
    return NULL;
}

static const struct host_rule *find_revocation(const struct host_rules *rules, const char *name,
                                               const struct address *address, uint16_t port)
{
    const struct host_rule *change = find_change(rules, name, address, port);
    return change && change->revokes ? change : NULL;
}

static const struct host_rule *find_grant(const struct host_rules *rules, const char *name,
                                          const struct address *address, uint16_t port)
{
    const struct host_rule *change = find_change(rules, name, address, port);
    if (change)
        return change->revokes ? NULL : change;
    for (size_t i = 0; i < rules->allow.count; i++)
        if (opens(&rules->allow.items[i].pattern, name, address, port))
            return &rules->allow.items[i];
    return NULL;
}

static void find_open_ports(const struct host_rules *rules, const char *name, const struct address *address,
                            struct ports *ports)
{
    *ports = (struct ports){ 0 };
    for (size_t i = 0; i < rules->outward_ports.count; i++) {
        uint16_t port = rules->outward_ports.items[i];
        if (find_grant(rules, name, address, port) && !find_denial(rules, name, address, port))
            ports_add(ports, port);
    }
}

void host_open_ports(const struct host_rules *rules, const char *name, struct ports *ports)
{
    find_open_ports(rules, name, NULL, ports);
}

/* For a question about any port: an open one, else one that a deny rule has closed, else 0. */
static uint16_t representative_port(const struct host_rules *rules, const char *name, const struct address *address)
{
    const struct host_rule *grant = find_grant(rules, name, address, 0);
    if (!grant)
        return 0;
    struct ports ports;
    find_open_ports(rules, name, address, &ports);
    ports_add_allowed(&ports, &grant->pattern);
    return ports.items[0];
}

static bool decide(const struct host_rules *rules, const char *name, const struct address *address, uint16_t port,
                   struct verdict *verdict)
{
    if (!port)
        port = representative_port(rules, name, address);
    const struct host_rule *rule = find_denial(rules, name, address, port);
    if (rule)
        return deny_by(verdict, rule);
    if ((rule = find_grant(rules, name, address, port)))
        return allow_by(verdict, "--allow-host", rule->text);
    if ((rule = find_revocation(rules, name, address, port)))
        return deny_revoked(verdict, rule);
    verdict->unlisted = true;
    return deny_unlisted(verdict, find_grant(rules, name, address, 0) ? "the port is not in the allow-list"
                                                                      : "not in the allow-list");
}

bool verdict_for_name(const struct host_rules *rules, const char *name, uint16_t port, struct verdict *verdict)
{
    begin(verdict, name, port);
    return passes_filter(rules, name, NULL, port, verdict) && decide(rules, name, NULL, port, verdict);
}

static bool is_localhost(const struct address *address)
{
    return address_equal(address, &address_loopback_ipv4) || address_equal(address, &address_loopback_ipv6);
}

bool host_port_covers(const struct host_rules *rules, const struct address *address, uint16_t port)
{
    return is_localhost(address) && ports_contain(&rules->host_ports, port);
}

bool verdict_for_address(const struct host_rules *rules, const struct address *address, uint16_t port,
                         struct verdict *verdict)
{
    char text[ADDRESS_TEXT_SIZE];
    begin(verdict, address_format(address, text), port);
    if (!passes_filter(rules, NULL, address, port, verdict))
        return false;
    if (!is_localhost(address) || !port || find_denial(rules, NULL, address, port) ||
        find_grant(rules, NULL, address, port))
        return decide(rules, NULL, address, port, verdict);
    /* --host-port leads from either address to both. */
    const struct host_rule *rule = find_revocation(rules, NULL, &address_loopback_ipv4, port);
    if (rule || (rule = find_revocation(rules, NULL, &address_loopback_ipv6, port)))
        return deny_revoked(verdict, rule);
    text_print(text, sizeof(text), "%u", port);
    if (ports_contain(&rules->host_ports, port))
        return allow_by(verdict, "--host-port", text);
    text_print(verdict->rule, sizeof(verdict->rule), "the sandbox has a loopback of its own");
    text_print(verdict->remedy, sizeof(verdict->remedy), "--host-port %u", port);
    verdict->host[0] = '\0';
    return false;
}

bool verdict_for_host(const struct host_rules *rules, const char *host, uint16_t port, struct verdict *verdict)
{
    struct address address;
    return address_parse(host, &address) ? verdict_for_address(rules, &address, port, verdict)
                                         : verdict_for_name(rules, host, port, verdict);
}

bool verdict_for_resolved(const struct host_rules *rules, const char *name, const struct address *address,
                          uint16_t port, struct verdict *verdict)
{
    char text[ADDRESS_TEXT_SIZE];
    begin(verdict, name, port);
    address_format(address, text);
    if (!passes_filter(rules, name, address, port, verdict))
        return false;
    const struct host_rule *rule = find_denial(rules, NULL, address, port);
    if (rule)
        return deny_by(verdict, rule);
    endpoint_format(text, port, verdict->host);
    if ((rule = find_revocation(rules, NULL, address, port)))
        return deny_revoked(verdict, rule);
    const struct inner_range *inner = address_inner_range(address);
    if (!inner)
        return allow_by(verdict, "the public address", text);
    if ((rule = find_grant(rules, NULL, address, port)))
        return allow_by(verdict, "--allow-host", rule->text);
    for (size_t i = 0; i < rules->resolve.count; i++) {
        rule = &rules->resolve.items[i];
        bool names_it = rule->is_private ? text_equal(inner->kind, "private") || text_equal(inner->kind, "loopback")
                                         : address_equal(&rule->pinned, address);
        if (names_it && host_pattern_matches_name(&rule->pattern, name))
            return allow_by(verdict, "--resolve", rule->text);
    }
    text_print(verdict->rule, sizeof(verdict->rule), "it resolves to the %s address %s, which the policy does not name",
               inner->kind, text);
    text_print(verdict->remedy, sizeof(verdict->remedy), "--resolve %s=%s", name, text);
    return false;
}

size_t host_pinned_addresses(const struct host_rules *rules, const char *name, struct address *addresses,
                             size_t capacity)
{
    size_t count = 0;
    size_t best_length = 0;
    for (size_t i = 0; i < rules->resolve.count; i++) {
        const struct host_rule *rule = &rules->resolve.items[i];
        size_t length = strlen(rule->pattern.name);
        if (rule->is_private || length < best_length || !host_pattern_matches_name(&rule->pattern, name))
            continue;
        if (length > best_length)
            count = 0;
        best_length = length;
        if (count < capacity)
            addresses[count++] = rule->pinned;
    }
    return count;
}

/* A pinned address is known without a look-up, so a rule that denies it is part of the answer. */
static void decide_name_and_pins(const struct host_rules *rules, const char *name, uint16_t port,
                                 struct verdict *verdict)
{
    struct address pinned[HOST_MAX_ADDRESSES];
    if (!verdict_for_name(rules, name, port, verdict))
        return;
    struct verdict of_address = *verdict;
    size_t count = host_pinned_addresses(rules, name, pinned, COUNT_OF(pinned));
    for (size_t i = 0; i < count; i++)
        if (verdict_for_resolved(rules, name, &pinned[i], port, &of_address))
            return;
    *verdict = of_address;
}

int verdict_for_subject(const cordon_policy *policy, const char *subject, struct verdict *verdict, cordon_error *error)
{
    AUTO(host_rules_free) struct host_rules rules = { 0 };
    struct host_pattern asked;
    int status = host_pattern_parse(subject, &asked, error);
    if (status < 0 || (status = host_rules_parse(policy, &rules, error)) < 0)
        return status;
    if (asked.kind == HOST_SUFFIX || (asked.kind == HOST_RANGE && asked.range.bits != ADDRESS_BITS))
        return fail(error, CORDON_ERROR_INVALID, "'%s' stands for many hosts: ask about one", subject);
    if (asked.kind == HOST_RANGE)
        verdict_for_address(&rules, &asked.range.first, asked.port, verdict);
    else if (text_equal(asked.name, "localhost"))
        verdict_for_address(&rules, &address_loopback_ipv4, asked.port, verdict);
    else
        decide_name_and_pins(&rules, asked.name, asked.port, verdict);
    if (verdict->unlisted && rules.asks)
        deny_unlisted(verdict, "not in the allow-list, so --ask holds it until you have answered");
    if (policy->net == NET_FULL) {
        verdict->remedy[0] = '\0';
        allow_by(verdict, "--net", "full");
    }
    return 0;
}
