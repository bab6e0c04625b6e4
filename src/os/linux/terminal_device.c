#include "os/terminal_device.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

dev_t terminal_device(int fd)
{
    unsigned device;
    struct stat status;
    if (!isatty(fd))
        return 0;
    if (ioctl(fd, TIOCGDEV, &device) == 0)
        return device;
    return fstat(fd, &status) == 0 ? status.st_rdev : 0;
}
