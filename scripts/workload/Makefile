# SPDX-License-Identifier: MIT OR Apache-2.0
# Builds the guest's workloads into OUT. Run it inside scripts/toolchain.
PROGRAMS := $(patsubst programs/%.c,$(OUT)/bin/%,$(wildcard programs/*.c))
kbuild = mkdir -p $1 && $(MAKE) -s -C $(KDIR) M=$(CURDIR) MO=$1

all: $(OUT)/kpwork_red-v2.ko $(PROGRAMS)

$(OUT)/kpwork_red-v2.ko: Kbuild $(wildcard *.c *.h) $(KDIR)/Module.symvers
	$(call kbuild,$(OUT))
	$(call kbuild,$(OUT)/v2) SECOND_BUILD=1
	cp $(OUT)/v2/kpwork_red.ko $@

$(OUT)/bin/%: programs/%.c programs/common.h
	mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -Werror -D_GNU_SOURCE -static -o $@ $<

.PHONY: all
