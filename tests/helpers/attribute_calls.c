/* Changes files in the working directory by each of the forms that a 32-bit x86 program has for owners, times and
 * sizes. Prints what each call answered and what became of the file. */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The linter reads this with the headers of the host. */
#ifndef SYS_truncate64
enum { SYS_truncate64 = 193, SYS_lchown32 = 198, SYS_fchown32 = 207, SYS_chown32 = 212, SYS_utimensat_time64 = 412 };
#endif

static void report(const char *call, long result)
{
    struct statx status = { 0 };
    int cause = result < 0 ? errno : 0;
    statx(AT_FDCWD, "file", 0, STATX_BASIC_STATS, &status);
    printf("%s: errno %d, owner %u:%u, size %llu", call, cause, status.stx_uid, status.stx_gid,
           (unsigned long long)status.stx_size);
}

static void report_times(const char *call, long result)
{
    struct statx status = { 0 };
    report(call, result);
    statx(AT_FDCWD, "file", 0, STATX_BASIC_STATS, &status);
    printf(", times %lld.%u %lld.%u", (long long)status.stx_atime.tv_sec, status.stx_atime.tv_nsec,
           (long long)status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
}

#define TRY(with, call, ...) (with(#call, syscall(SYS_##call, __VA_ARGS__)), putchar('\n'))

int main(void)
{
    int fd = open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    TRY(report, truncate, "file", 100);
    TRY(report, truncate, "file", -1);
    TRY(report, truncate64, "file", 5, 1);
    TRY(report, truncate64, "file", 7, 0);

    /* In the oldest forms an id has 16 bits, so that both of these mean "no change". */
    TRY(report, chown, "file", 0xffff, -1);
    TRY(report, lchown, "file", -1, 0xffff);
    TRY(report, fchown, fd, 0xffff, 0x10000 | getegid());
    TRY(report, chown32, "file", geteuid(), -1);
    TRY(report, lchown32, "file", -1, getegid());
    TRY(report, fchown32, fd, geteuid(), getegid());
    TRY(report, chown32, "missing", -1, -1);

    TRY(report_times, utime, "file", (int32_t[]){ 10, -20 });
    TRY(report_times, utimes, "file", (int32_t[]){ 30, 1, 40, 2 });
    TRY(report_times, utimes, "file", (int32_t[]){ 30, 1000000, 40, 2 });
    TRY(report_times, futimesat, AT_FDCWD, "file", (int32_t[]){ 50, 3, 60, 4 });
    TRY(report_times, utimensat, fd, NULL, (int32_t[]){ 70, 5, 80, UTIME_OMIT }, 0);
    /* The upper half of the nanoseconds is padding. */
    TRY(report_times, utimensat_time64, AT_FDCWD, "file", (int64_t[]){ 1LL << 32, 6, 90, 7 | 1LL << 40 }, 0);
    return 0;
}
