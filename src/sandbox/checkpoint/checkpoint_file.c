#include "sandbox/checkpoint/checkpoint_file.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/receipt/digest.h"
#include "store/state_folder.h"

#include <fcntl.h>

/* Every exec of a sandbox may hold a full log. */
enum { FORMAT = 1, MAX_BYTES = 1 << 30 };

int checkpoint_file_write(int files, const char *name, const struct buffer *contents, cordon_error *error)
{
    AUTO(buffer_free) struct buffer head = { 0 };
    char digest[DIGEST_TEXT_SIZE];
    digest_text_of(contents->data, contents->size, digest);
    buffer_put_u32(&head, FORMAT);
    buffer_put_string(&head, digest);
    if (head.failed || contents->failed)
        return fail_memory(error);
    AUTO_CLOSE int fd = openat(files, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, head.data, head.size) < 0 || write_all(fd, contents->data, contents->size) < 0)
        return state_folder_fail(error, "save the sandbox's state");
    return 0;
}

int checkpoint_file_fail_damaged(const char *name, cordon_error *error)
{
    return fail(error, CORDON_ERROR_PROTOCOL, "the snapshot is damaged: its file '%s' is not as it was saved", name);
}

int checkpoint_file_read(int files, const char *name, struct buffer *storage, struct cursor *contents,
                         cordon_error *error)
{
    char digest[DIGEST_TEXT_SIZE];
    if (file_read(files, name, MAX_BYTES, storage) < 0)
        return checkpoint_file_fail_damaged(name, error);
    *contents = cursor_over(storage->data, storage->size);
    if (cursor_u32(contents) > FORMAT)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the snapshot is from a later version of Cordon: upgrade");
    const char *stated = cursor_string(contents);
    digest_text_of(contents->at, contents->left, digest);
    return text_equal(digest, stated) ? 0 : checkpoint_file_fail_damaged(name, error);
}
