// SPDX-License-Identifier: GPL-2.0

//! Sorting and searching, where `core`'s do not suit the kernel.

/// Heapsort. The sort in `core` recurses, and keeps kilobytes on the stack.
pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_with_pauses(items, key, || ());
}

/// The same, for long lists. It calls `pause` now and then.
pub(crate) fn sort_with_pauses<T, K: Ord>(
    items: &mut [T],
    key: impl Fn(&T) -> K,
    pause: impl Fn(),
) {
    const BATCH: usize = 256;
    let pause_at = |index: &usize| {
        if index % BATCH == BATCH - 1 {
            pause();
        }
    };
    let sift_down = |heap: &mut [T], mut parent: usize| loop {
        let children = (2 * parent + 1..heap.len()).take(2);
        match children.max_by_key(|&child| key(&heap[child])) {
            Some(child) if key(&heap[child]) > key(&heap[parent]) => {
                heap.swap(parent, child);
                parent = child;
            }
            _ => break,
        }
    };
    for parent in (0..items.len() / 2).rev().inspect(pause_at) {
        sift_down(items, parent);
    }
    for last in (1..items.len()).rev().inspect(pause_at) {
        items.swap(0, last);
        sift_down(&mut items[..last], 0);
    }
}

/// The index of the last of the sorted `items` that is `at_or_below` what is sought.
///
/// Unlike `partition_point`, this has no overflow check, so interrupt handlers may use it.
#[inline]
pub(crate) fn last_where<T>(items: &[T], at_or_below: impl Fn(&T) -> bool) -> Option<usize> {
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = low.wrapping_add(high) / 2;
        if at_or_below(items.get(middle)?) {
            low = middle.wrapping_add(1);
        } else {
            high = middle;
        }
    }
    low.checked_sub(1)
}
