/* Who may reach a sandbox's ports: whoever shows its traffic token, its pass or its owner's token; and, if it has
 * public ports, whoever knows its name. The two settings are in its metadata, so that a fork and a restart keep them.
 */
#pragma once

#include "apps/server/core/request.h"

/* Adds what the body of E2B's request to create asks for to `metadata`. */
int traffic_note(struct request *request, json_t *metadata);
/* Adds `trafficAccessToken` and, where there is one, `domain` to what E2B says of the request's sandbox. */
void traffic_describe(const struct request *request, json_t *description);
/* Adds the two settings to the "network" that E2B reports. */
void traffic_describe_settings(const struct request *request, json_t *network);

/* Sets the request's sandbox, record and tenant from its target. */
int traffic_admit(struct request *request);
/* The Host that the server inside is to see, or NULL for the client's. */
const char *traffic_masked_host(const struct request *request, char out[ENDPOINT_TEXT_SIZE]);
/* The failure for a sandbox that there is not, in E2B's words. */
int traffic_refuse_missing(struct request *request);
