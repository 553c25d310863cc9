# SPDX-License-Identifier: GPL-2.0
# Builds the Rust half of kprof with nothing of the kernel but its C headers.
#
# `core`, this folder's `kernel` crate and kprof are optimised together into one object, which then
# holds only the parts of `core` that kprof uses. objtool treats it as it treats a C object.

standalone := $(src)/kmod/sys/standalone

kprof-y += kmod/sys/standalone/glue.o
CFLAGS_REMOVE_kmod/sys/standalone/glue.o := $(CC_FLAGS_FTRACE)

# What `sys` takes from the `kernel` crate's bindings. The types that these refer to come too.
standalone_items := kprof_standalone.* LOGLEVEL_.* E[A-Z]+ MAX_ERRNO EX_TYPE_WRMSR \
	MISC_DYNAMIC_MINOR NOTIFY_(BAD|DONE) ORC_(REG|TYPE)_.* UNWIND_HINT_TYPE_.* \
	TASK_(DEAD|RUNNING|(UN)?INTERRUPTIBLE|NOLOAD|RTLOCK_WAIT) __this_module __task_pid_nr_ns \
	find_vpid fixed_size_llseek for_each_kernel_tracepoint ftrace_(free_filter|set_filter(_ips)?) \
	get_random_u64 get_task_pid irq_work_(queue|sync) kasan_(dis|en)able_current kvfree \
	ktime_get_(mono|raw|real)_fast_ns misc_(de)?register param_ops_(bool|uint) pid_task put_pid \
	(un)?register_(ftrace_function|module_notifier|pm_notifier) security_locked_down sprint_symbol \
	smp_call_function_single tracepoint_probe_(un)?register orc_entry perf_event proc_dir_entry \
	pt_regs cgroup ftrace_ops

# kprof's Rust names no field of these. Some are both packed and aligned, which Rust cannot say.
# Others lead to much of the kernel, where one structure that bindgen misreads fails the build.
# bindgen drops an unnamed member that has a tag, as in ns_common, and the alignment of an empty
# structure, which sched_statistics is without CONFIG_SCHEDSTATS.
standalone_opaque := thread_struct xregs_state desc_struct alt_instr x86_msi_.* perf_event inode \
	mm_struct address_space cgroup css_set kobject device signal_struct pid_namespace spinlock \
	ns_common.* nsproxy cred key super_block dentry vfsmount kiocb iov_iter bio_list io_context \
	page mem_cgroup reclaim_state uprobe_task vm_area_desc sched_statistics

# The layout tests stay on, so a structure that bindgen lays out wrongly fails the build.
$(obj)/kernel_generated.rs: private kprof_bindgen_flags = --ctypes-prefix ffi --with-derive-default \
	$(foreach name,$(standalone_items),--allowlist-item '$(name)') \
	$(foreach name,$(standalone_opaque),--opaque-type '$(name)')
$(obj)/kernel_generated.rs: $(standalone)/bindings.h $(standalone)/glue.h \
		$(src)/kmod/sys/helpers.h $(src)/kmod/sys/series.h FORCE
	$(call if_changed,kprof_bindgen)

# The compiler's name and the whole path are in the command so that another compiler, or a tree that
# has been moved, rebuilds everything.
quiet_cmd_standalone_flags = FLAGS   $@
      cmd_standalone_flags = : '$(shell $(RUSTC) --version)'; \
	$(BASH) $< $(RUSTC) $(objtree)/include/config/auto.conf $(abspath $@) $(KBUILD_CFLAGS)
$(obj)/rustc.flags: $(standalone)/rustc-flags FORCE
	$(call if_changed,standalone_flags)

# A kernel that is refused is refused before anything is compiled.
$(addprefix $(obj)/,$(kprof-y) $(addsuffix _generated.rs,kernel helpers uapi)): | $(obj)/rustc.flags

standalone_core = $(or $(RUST_LIB_SRC),$(shell $(RUSTC) --print sysroot)/lib/rustlib/src/rust/library)/core
# clippy-driver would take a first argument named like rustc for the compiler, and drop it.
standalone_common = --sysroot=/dev/null @$(obj)/rustc.flags -L $(obj) --out-dir $(obj)
standalone_rustc = RUSTC_BOOTSTRAP=1 $(RUSTC_OR_CLIPPY) $(standalone_common) --edition=2021 \
	-Dunsafe_op_in_unsafe_fn -Wmissing_docs -Wrust_2018_idioms -Wunreachable_pub \
	-Wclippy::undocumented_unsafe_blocks $(KRUSTFLAGS)

quiet_cmd_standalone_core = RUSTC   $@
      cmd_standalone_core = RUSTC_BOOTSTRAP=1 $(RUSTC) $(standalone_common) --cap-lints=allow \
	--edition=$(shell sed -n 's/^edition = "\(.*\)"/\1/p' $(standalone_core)/Cargo.toml) \
	--cfg=no_fp_fmt_parse --crate-type=rlib --crate-name=core $(standalone_core)/src/lib.rs
$(obj)/libcore.rlib: $(obj)/rustc.flags FORCE
	$(call if_changed,standalone_core)

quiet_cmd_standalone_library = $(RUSTC_OR_CLIPPY_QUIET) $@
      cmd_standalone_library = $(standalone_rustc) --crate-type=rlib \
	--crate-name=$(patsubst lib%.rlib,%,$(@F)) $<
$(obj)/libcompiler_builtins.rlib: $(standalone)/builtins.rs $(obj)/libcore.rlib FORCE
	$(call if_changed,standalone_library)
$(obj)/libkernel.rlib: $(standalone)/lib.rs $(wildcard $(standalone)/*.rs $(standalone)/*/*.rs) \
		$(obj)/kernel_generated.rs $(obj)/libcompiler_builtins.rlib FORCE
	$(call if_changed,standalone_library)

# Newer compilers optimise across crates only when they link, so the object comes from an archive.
quiet_cmd_standalone_module = $(RUSTC_OR_CLIPPY_QUIET) [M] $@
      cmd_standalone_module = $(standalone_rustc) $(kprof_series_rustflags) --cfg=KPROF_STANDALONE \
	@$(obj)/module.flags --emit=link=$(obj)/libkprof.a $<; \
	$(LD) $(KBUILD_LDFLAGS) -r -o $@ -u kprof_rust_init $(obj)/libkprof.a $(cmd_objtool)
$(obj)/kmod/kprof.o: $(src)/kmod/kprof.rs $(wildcard $(addprefix $(src)/kmod/,*.rs */*.rs */*/*.rs)) \
		$(obj)/libkernel.rlib FORCE
	@mkdir -p $(@D)
	$(call if_changed,standalone_module)

targets += kernel_generated.rs rustc.flags libcore.rlib libcompiler_builtins.rlib libkernel.rlib
clean-files += target.json module.flags libkprof.a
