#include "os/process.h"

#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int process_signal(int handle, int signal_number)
{
    return (int)syscall(SYS_pidfd_send_signal, handle, signal_number, NULL, 0);
}

bool process_is_stopped(pid_t pid)
{
    char path[32];
    char status[512];
    text_print(path, sizeof(path), "/proc/%d/stat", pid);
    const char *name_end = file_read_line(AT_FDCWD, path, status, sizeof(status)) < 0 ? NULL : strrchr(status, ')');
    return !name_end || text_after(name_end, ") T") || text_after(name_end, ") t");
}

void process_set_name(const char *name)
{
    prctl(PR_SET_NAME, name, 0, 0, 0);
}

int process_end_with_parent(pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return -1;
    if (getppid() == parent)
        return 0;
    errno = ESRCH;
    return -1;
}

/* Older releases of gVisor have no subreapers. */
bool process_can_adopt_orphans(void)
{
    int adopts;
    return prctl(PR_GET_CHILD_SUBREAPER, &adopts, 0, 0, 0) == 0;
}

int process_adopt_orphans(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
}

pid_t process_fork_sibling(void)
{
    return (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
}

static int release_segments(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = object->dlpi_phnum; i-- > 0;) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            syscall(SYS_madvise, start - start % page, segment->p_memsz, MADV_DONTNEED);
    }
    return 1; /* the first object is the program itself */
}

void process_release_code(void)
{
    dl_iterate_phdr(release_segments, NULL);
}
