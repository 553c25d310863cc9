/* SPDX-License-Identifier: GPL-2.0 */
/* What the stand-in's `bindings` are chosen from. rules.mk has the choice, and runs bindgen. */

#include <linux/kasan.h>
#include <linux/miscdevice.h>
#include <linux/objtool.h>
#include <linux/random.h>
#include <linux/security.h>
#include <asm/extable_fixup_types.h>
#include <asm/orc_types.h>

#include "../helpers.h"
#include "glue.h"
