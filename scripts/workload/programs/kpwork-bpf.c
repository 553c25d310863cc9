// SPDX-License-Identifier: MIT OR Apache-2.0
/* Loads a BPF program named kpwork_spin, runs it, and unloads it by exiting. */
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "common.h"

#define LENGTH 2000

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH];
	static char packet[64];
	static union bpf_attr load = {
		.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		.insn_cnt = LENGTH,
		.prog_name = "kpwork_spin",
	};
	static union bpf_attr run;

	if (argc != 2)
		errx(2, "usage: kpwork-bpf ROUNDS");
	code[0].code = BPF_ALU64 | BPF_MOV | BPF_K;
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_ADD | BPF_K, .imm = 1 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	load.insns = (unsigned long)code;
	load.license = (unsigned long)"GPL";

	run.test.prog_fd = must(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)));
	run.test.data_in = (unsigned long)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = number(argv[1]);
	must(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)));
}
