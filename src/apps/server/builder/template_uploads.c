#include "apps/server/builder/template_uploads.h"

#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/storage/incoming_file.h"
#include "apps/server/templates/template.h"
#include "os/clock.h"
#include "os/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define KIND "uploads"

enum { HASH_LENGTH = 64, KEPT_SECONDS = 3 * 3600, LINK_SECONDS = 3600, SUBJECT_SIZE = 128 };

int template_uploads_check_hash(const char *hash, cordon_error *error)
{
    if (hash && strlen(hash) == HASH_LENGTH && strspn(hash, "0123456789abcdef") == HASH_LENGTH)
        return 0;
    return fail(error, CORDON_ERROR_INVALID, "the files' hash must be %d hexadecimal digits", HASH_LENGTH);
}

int template_uploads_open(const struct tenant *tenant, const char *hash, cordon_error *error)
{
    AUTO_CLOSE int folder = tenant_store_open(tenant, KIND, error);
    int archive = folder < 0 ? folder : openat(folder, hash, O_RDONLY | O_CLOEXEC);
    if (folder < 0 || archive >= 0)
        return archive;
    return errno == ENOENT ? fail(error, CORDON_ERROR_NOT_FOUND, "the files to copy have not been uploaded")
                           : fail_errno(error, "open the uploaded files");
}

void template_uploads_remove_old(const struct tenant *tenant)
{
    AUTO_CLOSE int folder = tenant_store_open(tenant, KIND, NULL);
    AUTO_CLOSEDIR DIR *listing = folder < 0 ? NULL : listing_open(folder, ".");
    struct stat status;
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        if (fstatat(folder, entry->d_name, &status, 0) == 0 && status.st_mtime + KEPT_SECONDS < clock_wall_ms() / 1000)
            unlinkat(folder, entry->d_name, 0);
}

/* What a link's pass is made for. No sandbox has such an id. */
static const char *name_subject(const char *hash, uint64_t expiry, char subject[SUBJECT_SIZE])
{
    text_print(subject, SUBJECT_SIZE, "upload %s %" PRIu64, hash, expiry);
    return subject;
}

/* Older clients send no header with an upload, so the link itself is the permission. */
static json_t *make_link(const struct request *request, const char *hash)
{
    char subject[SUBJECT_SIZE];
    char pass[TENANT_PASS_SIZE];
    uint64_t expiry = (uint64_t)clock_wall_ms() / 1000 + LINK_SECONDS;
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    bool is_secure = request->settings->key.size || text_equal(request_header(request, "X-Forwarded-Proto"), "https");
    tenant_make_pass(&request->tenant, name_subject(hash, expiry, subject), pass);
    AUTO_FREE char *link = text_format("http%s://%s/template-uploads/%s?expires=%" PRIu64 "&signature=%s",
                                       is_secure ? "s" : "", host ? host : "localhost", hash, expiry, pass);
    return link ? json_text(link) : NULL;
}

int e2b_upload_link(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    const char *hash = request->parameters[1];
    if (template_uploads_check_hash(hash, &request->error) < 0 ||
        template_open(&template, &request->tenant, request->parameters[0], &request->error) < 0)
        return request_failed(request);
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, KIND, &request->error);
    if (folder < 0)
        return folder;
    bool is_present = utimensat(folder, hash, NULL, 0) == 0;
    return reply_json(request, MHD_HTTP_CREATED,
                      json_pack("{sb so}", "present", is_present, "url", make_link(request, hash)));
}

int e2b_prepare_template_upload(struct request *request)
{
    char subject[SUBJECT_SIZE];
    uint64_t expiry = 0;
    const char *hash = request->parameters[0];
    const char *pass = request_query(request, "signature");
    if (template_uploads_check_hash(hash, &request->error) < 0 ||
        request_query_count(request, "expires", 0, UINT64_MAX, &expiry) < 0)
        return request_failed(request);
    if (!pass || expiry < (uint64_t)clock_wall_ms() / 1000 ||
        tenant_find_by_pass(pass, name_subject(hash, expiry, subject), &request->tenant, &request->error) < 0)
        return refuse(request, MHD_HTTP_UNAUTHORIZED, "the upload link is wrong, or has expired");
    struct location location = NO_LOCATION;
    if ((location.dir = tenant_store_open(&request->tenant, KIND, &request->error)) < 0)
        return location.dir;
    text_print(location.name, sizeof(location.name), "%s", hash);
    int status = incoming_file_begin(request, &location, 0600, true);
    location_close(&location);
    return status;
}

int e2b_template_upload(struct request *request)
{
    return reply_done(request, incoming_file_finish(request));
}
