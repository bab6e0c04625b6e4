/* One client's conversation with an ssh agent, a whole request and its reply at a time. */
#pragma once

/* Answers what agent_request.h does not allow with SSH_AGENT_FAILURE. Returns when either side has gone, or has sent a
 * message that is empty or too long. No descriptor is passed on. */
void agent_filter_serve(int client, int agent);
