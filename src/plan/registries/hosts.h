/* The hosts of a tool's registries, and the tokens that go to them. */
#pragma once

#include "plan/registries/reader.h"

/* Where a tool is sent when its real registry cannot be named inside. The domain never resolves, and the tool's own
 * error then shows the reason. */
#define URL_OF_UNREADABLE "https://cordon-cannot-read-your-registry-settings.invalid/"
#define URL_OF_WITHHELD "https://cordon-withholds-a-registry-url-with-a-secret.invalid/"

/* Returns a URL as the sandbox may see it. With --allow-registry its host is allowed, also at a private address, and
 * credentials in it become a placeholder; without, they are left out. */
const char *hosts_use(struct reader *reader, const char *text, const struct tool_setting *setting);
/* The same for each URL in a list. */
const char *hosts_use_list(struct reader *reader, const char *separators, const struct tool_setting *setting);
/* Allows a host that the tool or a registry has named, and not the user, at public addresses only. */
void hosts_allow_reported(struct reader *reader, const char *url, const char *source);
/* The same for HTTPS to every name beneath `domain`. */
void hosts_allow_domain(struct reader *reader, const char *domain, const char *source);

/* False unless `url` is of HTTP or HTTPS. A prefix such as "sparse+" is passed over. */
bool hosts_parse(const char *url, struct registry_host *host);
/* Whether `host` is one that this tool has allowed. */
bool hosts_contain(const struct reader *reader, const struct registry_host *host);
/* Whether `text` has a URL with a user or a password. */
bool hosts_text_has_credentials(const char *text);

/* Has the gate believe `authorities`, which are PEM, for the hosts that this tool has allowed so far. Once per tool. */
void hosts_believe(struct reader *reader, const char *authorities);
/* Lets the gate send `token` to `host`, and returns its placeholder; "" after a failure. */
const char *hosts_add_token(struct reader *reader, const struct registry_host *host, const char *token);
