// SPDX-License-Identifier: MIT OR Apache-2.0
/* Runs so many million instructions in a KVM guest, in its ring 0, and leaves it only at the end. */
#include <errno.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common.h"

#define PAGE		4096
/* The loop counts in 32 bits. */
#define MAX_MILLIONS	8000

/* In real mode: "1: dec %ecx; jnz 1b; hlt". */
static unsigned char code[PAGE] __attribute__((aligned(PAGE))) = { 0x66, 0x49, 0x75, 0xfc, 0xf4 };

int main(int argc, char **argv)
{
	unsigned long millions = argc == 2 ? number(argv[1]) : 0;
	struct kvm_userspace_memory_region memory = {
		.memory_size = PAGE,
		.userspace_addr = (unsigned long)code,
	};
	struct kvm_regs regs = { .rcx = millions * 500000, .rflags = 2 };
	struct kvm_sregs sregs;
	struct kvm_run *run;
	int kvm, vm, cpu;

	if (!millions || millions > MAX_MILLIONS)
		errx(2, "usage: kpwork-guest MILLIONS, from 1 to %d", MAX_MILLIONS);
	kvm = open("/dev/kvm", O_RDWR);
	if (kvm < 0)
		err(1, "it needs scripts/vm --kvm, and modprobe kvm_amd; /dev/kvm");
	vm = must(ioctl(kvm, KVM_CREATE_VM, 0));
	must(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &memory));
	cpu = must(ioctl(vm, KVM_CREATE_VCPU, 0));
	run = mmap(NULL, sizeof(*run), PROT_READ, MAP_SHARED, cpu, 0);
	if (run == MAP_FAILED)
		err(1, "mmap");

	must(ioctl(cpu, KVM_GET_SREGS, &sregs));
	sregs.cs.base = sregs.cs.selector = 0;
	must(ioctl(cpu, KVM_SET_SREGS, &sregs));
	must(ioctl(cpu, KVM_SET_REGS, &regs));
	while (ioctl(cpu, KVM_RUN, 0))
		if (errno != EINTR)
			err(1, "KVM_RUN");
	if (run->exit_reason != KVM_EXIT_HLT)
		errx(1, "the guest stopped for reason %u", run->exit_reason);
}
