/* The file API on the wire.
 *
 *   client ── FILES_CONNECT, with one end of a socket pair ──► keeper ──► guest ── fork ──► worker
 *   client ◄───────────────────── one operation, on that pair ────────────────────────────► worker
 *
 * The pair may be tunnelled as plain bytes, so no descriptor travels on it. Either side may send FILES_FAILED in place
 * of any message, and closing the socket abandons the operation. */
#pragma once

#include "protocol/guest.h"

#include <sys/stat.h>

enum {
    FILES_PIECE_BYTES = CORDON_FILE_PIECE_BYTES,
    FILES_TIMEOUT_MS = 120 * 1000, /* how long a client waits for any sign of life */
    FILES_MAX_WORKERS = 256,
    FILES_MAX_LISTED = 100 * 1000,
    FILES_MAX_WATCHED = 8192,
    FILES_MAX_ATTRIBUTE_BYTES = 16 << 10, /* of those that one entry is described with */
};

enum files_message_type {
    /* The worker's socket. From the keeper, then those that join cgroups; string the default user, string why there is
     * no other. */
    FILES_CONNECT = RANGE_FILES + 1,
    FILES_FAILED, /* an error */
    FILES_DONE,
    FILES_INFO,            /* struct file_info */
    FILES_DATA,            /* at most FILES_PIECE_BYTES */
    FILES_LEAVE,           /* the end of a file or folder in a tree */
    FILES_EVENT,           /* u8 enum file_event, string path from the watched folder, perhaps a struct file_info */
    FILES_EMULATE_RENAMES, /* keeper, before any command: the workspace or a cache is an overlay (see
                              guest/linux/renames.h) */
    FILES_ATTRIBUTE,       /* strings: a name and a value */

    /* Each is a struct files_request. What follows is the worker's, and in brackets the client's. */
    FILES_READ = RANGE_FILES + 0x20, /* INFO DATA... DONE */
    FILES_WRITE,                     /* DONE [DATA or ATTRIBUTE... DONE] INFO */
    FILES_STAT,                      /* INFO */
    FILES_LIST,                      /* INFO... DONE */
    FILES_MAKE_FOLDER,               /* DONE */
    FILES_MOVE,                      /* DONE */
    FILES_REMOVE,                    /* DONE */
    FILES_WATCH,                     /* DONE EVENT...; [DONE] is answered with DONE once all earlier changes are told */
    FILES_TREE_IN,                   /* [a tree] DONE, with the u32 number of entries left out */
    FILES_TREE_OUT,                  /* a tree */
    FILES_PRIVATE_OUT, /* [DATA: strings, the paths within it to leave out] a tree; for a sandbox that is frozen */
};

struct files_request {
    uint16_t type;
    const char *path;
    /* FILES_MOVE: the new path. FILES_TREE_IN: unless empty, the name to take inside `path` should that be a folder. */
    const char *other;
    uint32_t flags; /* enum cordon_file_flag */
    uint32_t mode;
    const char *user;    /* NULL or empty for the default one */
    uint32_t user_flags; /* enum cordon_user_flag */
};

enum file_kind { FILE_NONE, FILE_REGULAR, FILE_FOLDER, FILE_LINK, FILE_OTHER };
enum file_event { EVENT_CREATE, EVENT_WRITE, EVENT_REMOVE, EVENT_RENAME, EVENT_CHMOD, EVENT_OVERFLOW };

/* When decoded, the strings point into the message. */
struct file_info {
    const char *path;   /* absolute; in a tree, the last name alone */
    const char *target; /* a link's text */
    uint8_t kind, target_kind;
    uint16_t mode;
    uint32_t uid, gid;
    uint64_t size_bytes;
    struct timespec modified;
    /* An older guest sends neither. */
    const char *target_path;   /* where a link leads in the end */
    struct cursor attributes;  /* strings: each name, and then its value */
    const char *owner, *group; /* names; NULL or empty where they were not looked up */
};

enum file_kind file_kind_of(mode_t mode);
struct file_info file_info_of(const char *path, const struct stat *status);
void file_info_put(struct buffer *body, const struct file_info *info);
int file_info_get(struct cursor *body, struct file_info *info, cordon_error *error);
int files_request_get(struct message *message, struct files_request *request, cordon_error *error);

/* As fail_errno, but "not found" and "is in the way" get their own codes. errno is kept in the error. */
int files_fail(cordon_error *error, const char *action, const char *path);

/* One end of an operation's socket, which it owns. All calls block. */
struct files_link {
    int socket;
    int timeout_ms;         /* for each wait; negative for none */
    struct message message; /* the last one received */
    struct buffer storage;
    const int *carrier; /* optional: a link to another host, on which FILES_FAILED says why the socket has ended */
};

#define AUTO_FILES_LINK __attribute__((cleanup(files_link_close))) struct files_link
#define NO_FILES_LINK ((struct files_link){ .socket = -1 })

void files_link_close(struct files_link *link);
/* Where the other side has given up, sending fails with its reason. */
int files_send(struct files_link *link, uint16_t type, const void *bytes, size_t size, cordon_error *error);
int files_send_body(struct files_link *link, uint16_t type, const struct buffer *body, cordon_error *error);
int files_send_info(struct files_link *link, const struct file_info *info, cordon_error *error);
/* Sends all that is left in `fd` as FILES_DATA. `path` is for messages. */
int files_send_contents(struct files_link *link, int fd, const char *path, cordon_error *error);
/* Returns the message's type. FILES_FAILED becomes a failure. */
int files_receive(struct files_link *link, cordon_error *error);
int files_expect(struct files_link *link, uint16_t type, cordon_error *error);
int files_unexpected(const struct message *message, cordon_error *error);
/* Sends FILES_FAILED, as far as that can be done. */
void files_refuse(int socket, const cordon_error *cause, int timeout_ms);

/* Begins an operation. `connect` becomes the FILES_CONNECT message, for the caller to send to a keeper or a guest. */
int files_begin(const struct files_request *request, struct files_link *link, struct message *connect,
                cordon_error *error);
