#include "os/linux/apparmor.h"

#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>

#define LABEL_PATH "/proc/thread-self/attr/apparmor/current"

/* A profile of that name which does confine is an administrator's own, and stays. */
bool apparmor_in_own_profile(void)
{
    char label[64];
    return file_read_line(AT_FDCWD, LABEL_PATH, label, sizeof(label)) == 0 && text_equal(label, "cordon (unconfined)");
}

int apparmor_leave_profile(void)
{
    return file_write_text(AT_FDCWD, LABEL_PATH, "changeprofile unconfined");
}
