/* The server's tokens. Each is one file, tokens/ID.json in the state folder, which holds the SHA-256 of its secret. The
 * id is the start of that digest, so a request reads one file, and a revocation holds from the next request on. */
#pragma once

#include "base/json.h"
#include "store/sandbox_id.h"
#include "store/state_folder.h"

#include <limits.h>

enum {
    TOKEN_ID_SIZE = 16 + 1,
    TOKEN_SECRET_SIZE = 72,
    TOKEN_DERIVED_SIZE = TOKEN_ID_SIZE + 64,
    TOKEN_KEY_BYTES = 32,
    TOKEN_DEFAULT_QUOTA = 128,
    TOKEN_MAX_QUOTA = 100000,
};

#define TOKEN_DEFAULT_STORAGE_BYTES (UINT64_C(20) << 30)
#define ANY_PROFILE "*"

struct token_options {
    const char *name, *actor;
    const struct strings *profiles;
    uint64_t quota, storage_bytes;
    bool for_e2b; /* some E2B clients accept only keys that start with "e2b_" */
};

/* Zeroed is none. The texts point into `stored`. */
struct token {
    json_t *stored;
    const char *id, *name, *actor;
    uint64_t quota;                        /* of live sandboxes */
    uint64_t storage_bytes;                /* for its snapshots, volumes and templates */
    char owner[SANDBOX_NAME_MAX + 1 + 32]; /* in its sandboxes' records */
    /* From token_find alone. It follows from the secret, so what it encrypts cannot be read from the disk. */
    uint8_t key[TOKEN_KEY_BYTES];
};

int token_create(const struct token_options *options, char secret[TOKEN_SECRET_SIZE], cordon_error *error);
/* An array by name, with nothing secret in it. */
json_t *token_list(cordon_error *error);
/* Calls it for each sound token until it returns anything but 0, and returns that. */
typedef int token_visitor(struct token *token, void *owner, cordon_error *error);
int token_visit(token_visitor *visit, void *owner, cordon_error *error);
int token_revoke(const char *name, cordon_error *error);

/* CORDON_ERROR_NOT_FOUND for a wrong or revoked one. */
int token_find(const char *secret, struct token *token, cordon_error *error);
/* `owner` is as in a record, and may be NULL. It proves nothing. */
int token_find_owner(const char *owner, struct token *token, cordon_error *error);
void token_free(struct token *token);
bool token_is_revoked(const struct token *token);
bool token_is_operator(const struct token *token);
bool token_allows(const struct token *token, const char *profile_id);
/* The path of the folder in which the server keeps its things. */
int token_place_folder(const struct token *token, char path[PATH_MAX], cordon_error *error);
/* Returns the folder of that name in there, which is made if need be. */
int token_open_folder(const struct token *token, const char *name, cordon_error *error);

/* A derived token stands for its token in one sandbox alone. It is not stored, and is revoked with the token. */
void token_derive(const struct token *token, const char *sandbox_id, char derived[TOKEN_DERIVED_SIZE]);
int token_find_derived(const char *derived, const char *sandbox_id, struct token *token, cordon_error *error);
