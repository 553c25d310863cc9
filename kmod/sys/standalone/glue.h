/* SPDX-License-Identifier: GPL-2.0 */
/* What the stand-in for the `kernel` crate needs of the kernel's macros and inline functions. */

#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

/* Macros that bindgen cannot evaluate. It puts the enum's name before each. */
enum kprof_standalone {
	PAGE = PAGE_SIZE,
	KMALLOC_ALIGN = ARCH_KMALLOC_MINALIGN,
	FLAGS_KERNEL = (__force unsigned int)GFP_KERNEL,
	FLAGS_NOWARN = (__force unsigned int)__GFP_NOWARN,
	FLAGS_ZERO = (__force unsigned int)__GFP_ZERO,
};

void *kprof_standalone_kmalloc(size_t size, gfp_t flags);
void *kprof_standalone_kvmalloc(size_t size, gfp_t flags);

void kprof_standalone_mutex_init(struct mutex *lock, const char *name, struct lock_class_key *key);
void kprof_standalone_mutex_lock(struct mutex *lock);
bool kprof_standalone_mutex_trylock(struct mutex *lock);
void kprof_standalone_mutex_unlock(struct mutex *lock);
void kprof_standalone_rcu_read_lock(void);
void kprof_standalone_rcu_read_unlock(void);

bool kprof_standalone_copy_from_user(void *to, unsigned long from, size_t size);
bool kprof_standalone_copy_to_user(unsigned long to, const void *from, size_t size);

void kprof_standalone_log(unsigned int level, const char *text, int size);
void kprof_standalone_bug_on(bool condition);
