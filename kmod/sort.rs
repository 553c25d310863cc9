// SPDX-License-Identifier: GPL-2.0

//! Heapsort. The sort in `core` recurses and keeps kilobytes on the stack, which a kernel thread
//! cannot spare.

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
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
    for parent in (0..items.len() / 2).rev() {
        sift_down(items, parent);
    }
    for last in (1..items.len()).rev() {
        items.swap(0, last);
        sift_down(&mut items[..last], 0);
    }
}
