/* One request, from its headers to the end of its answer. It owns all that a handler opens for it, so that there is one
 * place for clean-up, however it ends. */
#pragma once

#include "apps/server/libmicrohttpd.h"
#include "apps/server/server.h"
#include "base/scope.h"
#include "base/text.h"
#include "store/tokens.h"

enum { BODY_MAX_BYTES = 8 << 20, ROUTE_MAX_PARAMETERS = 2, PARAMETER_SIZE = 128 };

/* How a route's callers prove who they are, and expect failures and streams to be spelt. */
enum dialect {
    DIALECT_PUBLIC,
    DIALECT_NATIVE,
    DIALECT_E2B,            /* the control API */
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
    const char *pattern; /* "*" stands for a segment; the first of them names a sandbox of the token's */
    enum dialect dialect;
    handler *handle;
    const char *query; /* the parameters that it takes, each followed by a space */
    handler *prepare;  /* for an upload: called before the body, which is then passed on as it comes */
};

/* Called when the stream's descriptor is readable. Emits what there is, and returns 1 at the end. */
typedef int producer(struct request *request);

struct answer_stream {
    producer *produce;
    int fd;
    bool is_raw;   /* bytes, with no framing */
    bool has_more; /* whatever the descriptor says */
    bool ended;
    json_t *keepalive; /* emitted when all is quiet; may be NULL */
    struct buffer out;
    size_t sent;
    uint64_t token_checked_ms;
};

struct request {
    struct MHD_Connection *connection;
    const struct settings *settings;
    const struct route *route;
    enum dialect dialect;
    char parameters[ROUTE_MAX_PARAMETERS][PARAMETER_SIZE];

    struct token token;
    cordon_sandbox *sandbox;
    json_t *record; /* the sandbox's, unless a pass was shown for it */

    uint64_t received_bytes;
    struct buffer raw_body;
    json_t *body; /* an object */
    struct upload *upload;

    cordon_error error;
    unsigned status; /* of the answer, or of a failure that the error's code does not imply */
    struct MHD_Response *response;
    struct answer_stream stream;

    cordon_file *file;
    cordon_logs *logs;
    char exec_id[24];
    bool exec_has_terminal;
    cordon_exec *attached;
    int outputs[2]; /* its stdout and stderr */
    int watch;      /* over those, or for events */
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

/* http.c */
const char *request_header(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);
bool request_has_type(const struct request *request, const char *media_type);
int request_socket(const struct request *request);
/* The time that the server itself takes does not count against the client. */
void request_set_busy(const struct request *request, bool busy);

/* routes.c */
int route_find(struct request *request, const char *method, const char *path);

/* access.c */
int access_check(struct request *request);
/* For Connect, this is part of the call, since only then does a stream's client get to see why it failed. */
int access_check_user(struct request *request);
/* Calls cordon_list or cordon_events, for no more than the token may see. */
json_t *access_query(struct request *request, char *(*query)(const char *const *, cordon_error *),
                     struct strings *filters);
/* Remove what would describe the host's files and processes, and return their argument. */
json_t *conceal_record(json_t *record);
json_t *conceal_policy(json_t *policy);
json_t *conceal_result(json_t *result);

/* reply.c. These take their JSON values; NULL is a failure, which request->error explains or else lack of memory. */
json_t *request_parse(struct request *request, char *report);
int reply_with(struct request *request, unsigned status, const char *type, struct MHD_Response *response);
int reply_json(struct request *request, unsigned status, json_t *value);
int reply_text(struct request *request, unsigned status, const char *type, char *text);
/* Passes a failure on, and otherwise answers that it was done. */
int reply_done(struct request *request, int status);
int reply_stream(struct request *request, int fd, producer *produce);
int emit(struct request *request, json_t *message);
/* `in_call`: the request was sound, and its handler failed. */
void reply_failure(struct request *request, bool in_call);

/* fields.c */
enum field_type { FIELD_TEXT, FIELD_COUNT, FIELD_SWITCH, FIELD_OBJECT, FIELD_TEXTS, FIELD_TEXT_MAP };
struct field {
    const char *name;
    enum field_type type;
    bool required;
};
int fields_parse(struct cursor text, json_t **object, cordon_error *error);
/* Refuses members that are not among `fields`, which ends with a NULL name, and drops those that are null. */
int fields_check(json_t *object, const struct field *fields, cordon_error *error);
/* For a checked FIELD_COUNT; 0 if it is missing. */
unsigned field_count(const json_t *object, const char *name);
bool field_is_on(const json_t *object, const char *name);
json_t *json_base64(const void *bytes, size_t size);
int base64_decode(const char *text, struct buffer *out, cordon_error *error);
/* These leave `value` as it is when the parameter is missing. */
int query_switch(struct request *request, const char *name, bool *value);
int query_count(struct request *request, const char *name, uint64_t least, uint64_t most, uint64_t *value);

/* provision.c */
/* The profile's policy, with a private workspace. The caller may only tighten it. */
cordon_policy *provision_policy(struct request *request, const char *profile);
/* Sets request->sandbox. */
int provision_sandbox(struct request *request, const cordon_policy *policy, const json_t *metadata);

/* commands.c */
static inline void command_release(cordon_command **command)
{
    cordon_command_free(*command);
}
#define AUTO_COMMAND AUTO(command_release) cordon_command
/* The arguments are `first`, unless it is NULL, and then the checked FIELD_TEXTS `rest`. */
cordon_command *command_make(const char *first, const json_t *rest, const json_t *env, cordon_error *error);
/* Starts it detached, and sets request->exec_id. For a command that could not be started it returns 1 and gives the
 * result. */
int command_start(struct request *request, cordon_command *command, bool await_reader, json_t **result);
json_t *command_result(const cordon_result *result);

/* transfer.c */
int download(struct request *request, const char *path);
/* Prepares for the body as one file, or for a multipart body, whose parts name themselves unless `path` does. */
int upload_file(struct request *request, const char *path, unsigned mode);
int upload_parts(struct request *request, const char *path);
int upload_feed(struct request *request, const char *bytes, size_t size);
/* An array that describes the files. */
json_t *upload_finish(struct request *request);
void upload_free(struct upload *upload);

/* metrics.c */
void metrics_count_answer(enum dialect dialect, unsigned status);
void metrics_count_connection(int change);
