#include "os/virtualization.h"

#include <fcntl.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

bool virtualization_available(void)
{
#ifdef __x86_64__
    enum { INTEL_VMX = 1 << 5, AMD_SVM = 1 << 2 };
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
    /* Some hosts offer /dev/kvm without either, and it then runs only kernels that were built for it. */
    if ((__get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & INTEL_VMX)) ||
        (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && (ecx & AMD_SVM)))
        return faccessat(AT_FDCWD, "/dev/kvm", R_OK | W_OK, AT_EACCESS) == 0;
#endif
    return false;
}
