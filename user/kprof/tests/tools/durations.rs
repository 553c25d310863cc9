// SPDX-License-Identifier: MIT OR Apache-2.0
//! Intervals in every view: each gives the same figures, also after a save, a sum or a subtraction.

use crate::support::*;
