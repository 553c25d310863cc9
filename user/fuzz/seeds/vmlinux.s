# SPDX-License-Identifier: MIT OR Apache-2.0
# The least that passes for a vmlinux.
	.globl _start, _stext, _etext, poll
_start:
_stext:
	.type poll, @function
poll:	.skip 32
	.size poll, 32
show:	.skip 32
_etext:
