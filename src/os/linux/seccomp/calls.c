#include "os/linux/seccomp/calls.h"

const char calls_allowed[] =
    /* Descriptors */
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup dup2 dup3 "
    "fcntl flock pipe pipe2 tee splice vmsplice sendfile copy_file_range fadvise64 readahead fallocate ftruncate "
    "fsync fdatasync sync syncfs sync_file_range io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents "
    /* Files */
    "open openat openat2 creat truncate stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
    "getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat link linkat symlink symlinkat readlink "
    "readlinkat unlink unlinkat rename renameat renameat2 chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat "
    "umask utime utimes futimesat utimensat name_to_handle_at "
    "getxattr lgetxattr fgetxattr getxattrat setxattr lsetxattr fsetxattr setxattrat listxattr llistxattr flistxattr "
    "listxattrat removexattr lremovexattr fremovexattr removexattrat "
    /* Waiting */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd "
    "eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch futex futex_waitv futex_wake futex_wait "
    "futex_requeue get_robust_list set_robust_list pause restart_syscall "
    /* Memory */
    "brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall munlockall mseal membarrier "
    "memfd_create remap_file_pages map_shadow_stack pkey_alloc pkey_free pkey_mprotect mbind get_mempolicy "
    "set_mempolicy set_mempolicy_home_node "
    /* Processes */
    "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp setpgid getsid "
    "setsid set_tid_address rseq arch_prctl get_thread_area set_thread_area prctl getrlimit setrlimit getrusage times "
    "getcpu getpriority ioprio_get sched_yield sched_getaffinity sched_getattr sched_getparam sched_getscheduler "
    "sched_get_priority_max sched_get_priority_min sched_rr_get_interval pidfd_open "
    /* Debuggers. Each passes the kernel's ptrace check, which a PID namespace or Landlock ends at the sandbox. */
    "ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp "
    /* Signals */
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 "
    /* Identity, which without capabilities can only be given up */
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid setfsuid setgid setregid "
    "setresgid setfsgid setgroups capget capset "
    /* Further confinement */
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    /* Time. Without a capability, adjtimex only reads. */
    "time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer setitimer timer_create "
    "timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime adjtimex "
    "clock_adjtime "
    /* Sockets that exist already */
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg sendmmsg "
    "recvfrom recvmsg recvmmsg "
    /* The machine */
    "uname sysinfo getrandom "
    /* 32-bit programs' forms of the above */
    "_llseek fcntl64 sendfile64 fadvise64_64 arm_fadvise64_64 arm_sync_file_range truncate64 ftruncate64 stat64 "
    "lstat64 "
    "fstat64 fstatat64 statfs64 fstatfs64 readdir chown32 fchown32 lchown32 _newselect mmap2 waitpid ugetrlimit nice "
    "signal sigaction sigpending sigprocmask sigreturn sigsuspend getuid32 geteuid32 getresuid32 getgid32 getegid32 "
    "getresgid32 getgroups32 setuid32 setreuid32 setresuid32 setfsuid32 setgid32 setregid32 setresgid32 setfsgid32 "
    "setgroups32 send recv clock_gettime64 clock_getres_time64 clock_nanosleep_time64 clock_adjtime64 timer_gettime64 "
    "timer_settime64 timerfd_gettime64 timerfd_settime64 utimensat_time64 pselect6_time64 ppoll_time64 futex_time64 "
    "io_pgetevents_time64 recvmmsg_time64 rt_sigtimedwait_time64 sched_rr_get_interval_time64 oldstat "
    "oldfstat oldlstat olduname oldolduname sgetmask ssetmask "
    /* Numbers that Linux never gave a meaning. The kernel says ENOSYS, and the filter is shorter without the gaps. */
    "break stty gtty ftime prof lock mpx ulimit profil afs_syscall getpmsg putpmsg vserver tuxcall security";

const char calls_of_ipc[] = "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
                            "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
                            "ipc semtimedop_time64 mq_timedsend_time64 mq_timedreceive_time64";

const char calls_refused[] =
    /* Ways to another view of the system */
    "setns chroot pivot_root mount umount2 mount_setattr move_mount open_tree open_tree_attr fsopen fsconfig fsmount "
    "fspick open_by_handle_at "
    /* Large parts of the kernel that ordinary work does without */
    "bpf perf_event_open userfaultfd add_key request_key keyctl fanotify_init fanotify_mark modify_ldt migrate_pages "
    "move_pages process_madvise process_mrelease "
    /* Administration */
    "init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff acct quotactl quotactl_fd "
    "syslog settimeofday clock_settime sethostname setdomainname iopl ioperm vhangup umount stime clock_settime64";
