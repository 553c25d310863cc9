# SPDX-License-Identifier: GPL-2.0

obj-m := kprof.o
kprof-y := kmod/kprof.o kmod/sys/helpers.o kmod/sys/hooked.o

# The callback of ftrace's hooks calls the helpers, so they must not be hooked themselves.
CFLAGS_REMOVE_kmod/sys/helpers.o := $(CC_FLAGS_FTRACE)

# They run for every sample and every call, and index nothing but by constants.
UBSAN_SANITIZE_kmod/sys/helpers.o := n

# What kmod/sys/series.h needs to know.
kprof_has = $(shell grep -qw $(1) $(objtree)/Module.symvers && echo -DKPROF_HAS_$(1))
CFLAGS_kmod/sys/helpers.o := $(call kprof_has,perf_allow_cpu)

export KPROF_GENERATED := $(abspath $(obj))

# What the `kernel` crate's bindings lack. Everything that these refer to comes from there.
kprof_functions := kprof_c_.* __register_nmi_handler unregister_nmi_handler \
	(reserve|release)_(perfctr|evntsel)_nmi unwind_next_frame unwind_get_return_address \
	perf_event_create_kernel_counter perf_event_release_kernel (un)?register_reboot_notifier \
	proc_symlink proc_remove remap_vmalloc_range vfree
kprof_types := kprof_c_.* nmiaction nmi_handler_t unwind_state stack_info stack_type \
	perf_event_attr perf_(type|hw)_id perf_sw_ids perf_overflow_handler_t perf_sample_data
kprof_variables := NMI_LOCAL NMI_FLAG_FIRST tsc_khz __this_module PM_.*_PREPARE

# libclang needs the kernel's headers and configuration, and none of the compiler's options.
kprof_clang_flags = -w --target=x86_64-linux-gnu $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h -DMODULE -DKBUILD_MODNAME='"kprof"' \
	$(filter -D% -std=% -fms-% -funsigned-char -fshort-wchar -fcf-protection%, \
		$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS)) -fms-extensions -fno-builtin -D__BINDGEN__

quiet_cmd_kprof_bindgen = BINDGEN $@
      cmd_kprof_bindgen = $(BINDGEN) $< -o $@ --rust-target 1.82 --use-core --no-layout-tests \
	--no-doc-comments --no-prepend-enum-name --no-debug '.*' $(kprof_bindgen_flags) \
	-- $(kprof_clang_flags)

$(obj)/helpers_generated.rs: private kprof_bindgen_flags = --ctypes-prefix ffi \
	--with-derive-default --no-recursive-allowlist --opaque-type perf_sample_data \
	$(foreach name,$(kprof_functions),--allowlist-function '$(name)') \
	$(foreach name,$(kprof_types),--allowlist-type '$(name)') \
	$(foreach name,$(kprof_variables),--allowlist-var '$(name)')
$(obj)/helpers_generated.rs: $(src)/kmod/sys/helpers.h FORCE
	$(call if_changed,kprof_bindgen)

$(obj)/uapi_generated.rs: private kprof_bindgen_flags = --allowlist-file '.*/kprof\.h'
$(obj)/uapi_generated.rs: $(src)/include/kprof.h FORCE
	$(call if_changed,kprof_bindgen)

targets += helpers_generated.rs uapi_generated.rs
$(obj)/kmod/kprof.o: $(obj)/helpers_generated.rs $(obj)/uapi_generated.rs
