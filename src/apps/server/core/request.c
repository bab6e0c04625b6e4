#include "apps/server/core/request.h"

#include "apps/common/report.h"
#include "base/units.h"
#include "os/socket.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <strings.h>

const char *request_header(const struct request *request, const char *name)
{
    return mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_query(const struct request *request, const char *name)
{
    return mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool request_has_type(const struct request *request, const char *media_type)
{
    const char *type = request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    return type && strcspn(type, "; ") == strlen(media_type) && strncasecmp(type, media_type, strlen(media_type)) == 0;
}

int request_socket(const struct request *request)
{
    return mhd.get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool request_client_has_gone(const struct request *request)
{
    struct pollfd client = { request->connection ? request_socket(request) : -1, socket_peer_closed, 0 };
    return poll(&client, 1, 0) > 0;
}

void request_set_busy(const struct request *request, bool busy)
{
    unsigned seconds = busy ? 0 : (unsigned)(request->settings->idle_ms / 1000);
    mhd.set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}

int request_query_switch(struct request *request, const char *name, bool *value)
{
    const char *text = request_query(request, name);
    if (text && strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
        return fail(&request->error, CORDON_ERROR_INVALID, "'%s' must be true or false", name);
    if (text)
        *value = strcasecmp(text, "true") == 0;
    return 0;
}

int request_query_count(struct request *request, const char *name, uint64_t least, uint64_t most, uint64_t *value)
{
    const char *text = request_query(request, name);
    if (text && (parse_count(text, value, NULL) < 0 || *value < least || *value > most))
        return fail(&request->error, CORDON_ERROR_INVALID, "'%s' must be a whole number from %" PRIu64 " to %" PRIu64,
                    name, least, most);
    return 0;
}

json_t *request_parse(struct request *request, char *report)
{
    return report_parse(report, &request->error);
}
