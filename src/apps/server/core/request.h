/* One request, from its headers to the end of its answer. It owns all that a handler opens for it, so that there is one
 * place for clean-up, however it ends. */
#pragma once

#include "api/tenant.h"
#include "apps/server/core/libmicrohttpd.h"
#include "apps/server/proxy/target.h"
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

enum { BODY_MAX_BYTES = 8 << 20, ROUTE_MAX_PARAMETERS = 2, PARAMETER_SIZE = 128 };

struct settings {
    struct buffer certificate, key; /* both empty without TLS */
    uint64_t idle_ms, max_connections, max_upload_bytes, capacity;
    const char *domain; /* or NULL */
};

/* How a route's callers prove who they are, and expect failures and streams to be spelt. */
enum dialect {
    DIALECT_PUBLIC,
    DIALECT_NATIVE,
    DIALECT_E2B,            /* the control API */
    DIALECT_VOLUME,         /* a volume's files */
    DIALECT_ENVD,           /* plain HTTP to what E2B runs inside each sandbox */
    DIALECT_CONNECT,        /* a call to the same */
    DIALECT_CONNECT_STREAM, /* one whose answer is a stream */
};

struct request;
struct upload;

/* Answers with a reply_ function, or returns a negative code with request->error set. */
typedef int handler(struct request *request);

struct route {
    const char *method;
    const char *pattern; /* "*" stands for a segment; one after "sandboxes" names one of the tenant's */
    enum dialect dialect;
    handler *handle;
    const char *query; /* the parameters that it takes, each followed by a space */
    handler *prepare;  /* for an upload: called before the body, which is then passed on as it comes */
    handler *feed;     /* for a call whose request is a stream: called for each message, as the body */
};

/* Called when the stream's descriptor is readable. Emits what there is, and returns 1 at the end. */
typedef int producer(struct request *request);

struct answer_stream {
    producer *produce;
    int fd;
    bool is_raw;   /* bytes, with no framing */
    bool has_more; /* whatever the descriptor says */
    bool ended;
    json_t *keepalive;       /* emitted when all is quiet; may be NULL */
    struct gzip *compressor; /* of raw bytes; may be NULL */
    struct buffer out;
    size_t sent;
    uint64_t token_checked_ms;
};

struct request {
    struct MHD_Connection *connection;
    const struct settings *settings;
    char *raw_target; /* the path and query, as they were sent */
    bool has_begun;
    struct target target;
    const struct route *route;
    enum dialect dialect;
    char parameters[ROUTE_MAX_PARAMETERS][PARAMETER_SIZE];
    char allowed_methods[64]; /* of its path, for a 405 */

    struct tenant tenant;
    cordon_sandbox *sandbox;
    char user[PARAMETER_SIZE]; /* whom an envd request names, or "" */
    json_t *record;            /* the sandbox's, unless a pass was shown for it */

    uint64_t received_bytes, inflated_bytes;
    struct gzip *inflater; /* for a compressed body */
    struct buffer raw_body;
    json_t *body;                   /* an object */
    struct upload *upload;          /* into a sandbox */
    struct incoming_file *incoming; /* into the token's storage */
    struct exchange *exchange;      /* with a server inside a sandbox */

    cordon_error error;
    unsigned status; /* of the answer, or of a failure that the error's code does not imply */
    struct MHD_Response *response;
    struct answer_stream stream;

    cordon_file *file;
    cordon_logs *logs;
    char exec_id[24];
    bool exec_has_terminal;
    struct capture *capture;
    int watch; /* for events */
    json_int_t last_event;
};

/* fail(), with an HTTP status of its own. */
#define refuse(request, http_status, ...)                                                                              \
    ((request)->status = (http_status), fail(&(request)->error, CORDON_ERROR_REFUSED, __VA_ARGS__))

/* For a library call that has returned NULL. */
static inline int request_failed(const struct request *request)
{
    return request->error.code > 0 ? -request->error.code : -CORDON_ERROR_SYSTEM;
}

/* Returns 0. */
static inline int request_forget_failure(struct request *request)
{
    request->error.code = CORDON_OK;
    request->status = 0;
    return 0;
}

const char *request_header(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);
bool request_has_type(const struct request *request, const char *media_type);
int request_socket(const struct request *request);
/* False for work that has no connection, such as a template's build. */
bool request_client_has_gone(const struct request *request);
/* The time that the server itself takes does not count against the client. */
void request_set_busy(const struct request *request, bool busy);

/* These leave `value` as it is when the parameter is missing. */
int request_query_switch(struct request *request, const char *name, bool *value);
int request_query_count(struct request *request, const char *name, uint64_t least, uint64_t most, uint64_t *value);

/* report_parse, with the request's error. */
json_t *request_parse(struct request *request, char *report);
