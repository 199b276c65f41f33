//! Sorting where speed does not matter.

use std::collections::BinaryHeap;

/// Stable. Each use of the standard library's sort adds kilobytes to a package that may have 5 MB.
pub fn sorted_by_key<T, K: Ord>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let order = BinaryHeap::from_iter(items.iter().map(key).zip(0_usize..)).into_sorted_vec();
    let mut items = Vec::from_iter(items.into_iter().map(Some));
    order.into_iter().filter_map(|(_, index)| items[index].take()).collect()
}
