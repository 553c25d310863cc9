// SPDX-License-Identifier: GPL-2.0
/* The stand-in's wrappers of macros and inline functions, and the module's two entry points. */

#include "glue.h"

void *kprof_standalone_kmalloc(size_t size, gfp_t flags)
{
	return kmalloc(size, flags);
}

void *kprof_standalone_kvmalloc(size_t size, gfp_t flags)
{
	return kvmalloc(size, flags);
}

void kprof_standalone_mutex_init(struct mutex *lock, const char *name, struct lock_class_key *key)
{
	__mutex_init(lock, name, key);
}

void kprof_standalone_mutex_lock(struct mutex *lock)
{
	mutex_lock(lock);
}

bool kprof_standalone_mutex_trylock(struct mutex *lock)
{
	return mutex_trylock(lock);
}

void kprof_standalone_mutex_unlock(struct mutex *lock)
{
	mutex_unlock(lock);
}

void kprof_standalone_rcu_read_lock(void)
{
	rcu_read_lock();
}

void kprof_standalone_rcu_read_unlock(void)
{
	rcu_read_unlock();
}

bool kprof_standalone_copy_from_user(void *to, unsigned long from, size_t size)
{
	return !copy_from_user(to, (const void __user *)from, size);
}

bool kprof_standalone_copy_to_user(unsigned long to, const void *from, size_t size)
{
	return !copy_to_user((void __user *)to, from, size);
}

void kprof_standalone_log(unsigned int level, const char *text, int size)
{
	printk(KERN_SOH "%u" KBUILD_MODNAME ": %.*s", level, size, text);
}

void kprof_standalone_bug_on(bool condition)
{
	BUG_ON(condition);
}

/* `module!` defines these. The kernel calls them through C, which marks them as it expects. */
int kprof_rust_init(void);
void kprof_rust_exit(void);

static int __init standalone_init(void)
{
	return kprof_rust_init();
}

static void __exit standalone_exit(void)
{
	kprof_rust_exit();
}

module_init(standalone_init);
module_exit(standalone_exit);
