//! An ordered map whose clones share their nodes until one side writes.

use std::borrow::Borrow;
use std::collections::{VecDeque, vec_deque};
use std::ops::Bound;

use triomphe::Arc;

/// A node splits when it reaches this many items.
const NODE_ITEMS: usize = 64;
/// Neighbours merge when they hold no more than this together.
const MERGE_ITEMS: usize = NODE_ITEMS / 2;

/// A B+tree that is cloned in constant time. Keys that arrive in order fill their nodes, and
/// removing the first key moves nothing.
pub(crate) struct SharedMap<K, V> {
    root: Option<Arc<Node<K, V>>>,
    len: usize,
}

/// No node but the root is ever empty.
#[derive(Clone)]
enum Node<K, V> {
    Leaf(VecDeque<(K, V)>),
    Branch(VecDeque<Child<K, V>>),
}

/// A subtree and a lower bound on its keys. The bound of a branch's first child is not used.
type Child<K, V> = (K, Arc<Node<K, V>>);

impl<K, V> SharedMap<K, V> {
    pub(crate) const fn new() -> Self {
        Self { root: None, len: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The heap bytes of the nodes, taking them to be three quarters full.
    pub(crate) fn memory_usage(&self) -> usize {
        self.len * size_of::<(K, V)>() * 4 / 3
            + self.len.div_ceil(NODE_ITEMS) * size_of::<Node<K, V>>()
    }
}

impl<K: Ord + Clone, V: Clone> SharedMap<K, V> {
    pub(crate) fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let mut node = self.root.as_deref()?;
        loop {
            match node {
                Node::Leaf(items) => return Some(&items[search(items, key).ok()?].1),
                Node::Branch(children) => node = &children[route(children, key)].1,
            }
        }
    }

    pub(crate) fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let items = self.leaf_mut(|children| route(children, key))?;
        let at = search(items, key).ok()?;
        Some(&mut items[at].1)
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(&K, &V)> {
        let mut node = self.root.as_deref()?;
        loop {
            match node {
                Node::Leaf(items) => return items.front().map(|(key, value)| (key, value)),
                Node::Branch(children) => node = &children.front()?.1,
            }
        }
    }

    pub(crate) fn last(&self) -> Option<(&K, &V)> {
        self.last_up_to(Bound::Unbounded)
    }

    #[inline]
    pub(crate) fn last_mut(&mut self) -> Option<&mut V> {
        let items = self.leaf_mut(|children| children.len() - 1)?;
        items.back_mut().map(|(_, value)| value)
    }

    /// The greatest item whose key is within `end`.
    pub(crate) fn last_up_to(&self, end: Bound<&K>) -> Option<(&K, &V)> {
        self.root.as_ref()?.last_where(&|key| match end {
            Bound::Included(end) => key <= end,
            Bound::Excluded(end) => key < end,
            Bound::Unbounded => true,
        })
    }

    pub(crate) fn iter(&self) -> Iter<'_, K, V> {
        Iter::new(self.root.as_deref(), None)
    }

    /// The items whose keys are at least `start`, in order.
    pub(crate) fn iter_from(&self, start: &K) -> Iter<'_, K, V> {
        Iter::new(self.root.as_deref(), Some(start))
    }

    /// Returns the value that `key` had.
    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<V> {
        let root = self
            .root
            .get_or_insert_with(|| Arc::new(Node::Leaf(VecDeque::with_capacity(1))));
        let (old, sibling) = Arc::make_mut(root).insert(key, value, true);
        if let Some(sibling) = sibling {
            let first = (sibling.0.clone(), root.clone());
            *root = Arc::new(Node::Branch([first, sibling].into()));
        }
        self.len += usize::from(old.is_none());
        old
    }

    pub(crate) fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let root = self.root.as_mut()?;
        let value = Arc::make_mut(root).remove(key)?;
        while let Node::Branch(children) = &**root
            && children.len() == 1
        {
            *root = children[0].1.clone();
        }
        self.len -= 1;
        Some(value)
    }

    #[inline]
    fn leaf_mut(
        &mut self,
        choose: impl Fn(&VecDeque<Child<K, V>>) -> usize,
    ) -> Option<&mut VecDeque<(K, V)>> {
        let mut node = self.root.as_mut()?;
        loop {
            match Arc::make_mut(node) {
                Node::Leaf(items) => return Some(items),
                Node::Branch(children) => {
                    let at = choose(children);
                    node = &mut children[at].1;
                }
            }
        }
    }
}

impl<K: Ord + Clone, V: Clone> Node<K, V> {
    fn len(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch(children) => children.len(),
        }
    }

    /// `within` holds for some prefix of the keys.
    fn last_where(&self, within: &impl Fn(&K) -> bool) -> Option<(&K, &V)> {
        match self {
            Self::Leaf(items) => {
                let end = items.partition_point(|(key, _)| within(key));
                items.get(end.checked_sub(1)?).map(|(k, v)| (k, v))
            }
            // A bound can be lower than all its child's keys; the answer is then one child back.
            Self::Branch(children) => children
                .range(..=route_by(children, within))
                .rev()
                .find_map(|(_, child)| child.last_where(within)),
        }
    }

    /// Returns the replaced value, and a new right sibling if this node had to split.
    fn insert(&mut self, key: K, value: V, rightmost: bool) -> (Option<V>, Option<Child<K, V>>) {
        match self {
            Self::Leaf(items) => {
                let at = match items.back() {
                    Some((last, _)) if *last < key => items.len(),
                    _ => match search(items, &key) {
                        Ok(at) => return (Some(std::mem::replace(&mut items[at].1, value)), None),
                        Err(at) => at,
                    },
                };
                let sibling = insert_or_split(items, at, (key, value), rightmost, Self::Leaf);
                (None, sibling)
            }
            Self::Branch(children) => {
                let at = route(children, &key);
                let is_last = rightmost && at + 1 == children.len();
                let (old, split) = Arc::make_mut(&mut children[at].1).insert(key, value, is_last);
                let sibling = split.and_then(|child| {
                    insert_or_split(children, at + 1, child, rightmost, Self::Branch)
                });
                (old, sibling)
            }
        }
    }

    fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Leaf(items) => Some(items.remove(search(items, key).ok()?)?.1),
            Self::Branch(children) => {
                let at = route(children, key);
                let value = Arc::make_mut(&mut children[at].1).remove(key)?;
                match children[at].1.len() {
                    0 => drop(children.remove(at)),
                    1..MERGE_ITEMS => {
                        Self::merge_if_small(children, at + 1);
                        Self::merge_if_small(children, at);
                    }
                    _ => {}
                }
                Some(value)
            }
        }
    }

    /// Merges the child at `at` into the one before it, if both exist and are small.
    fn merge_if_small(children: &mut VecDeque<Child<K, V>>, at: usize) {
        let exist = (1..children.len()).contains(&at);
        if !exist || children[at - 1].1.len() + children[at].1.len() > MERGE_ITEMS {
            return;
        }
        let (bound, mut right) = children.remove(at).expect("an index within the branch");
        let left = Arc::make_mut(&mut children[at - 1].1);
        match (left, Arc::make_mut(&mut right)) {
            (Self::Leaf(left), Self::Leaf(right)) => left.append(right),
            (Self::Branch(left), Self::Branch(right)) => {
                right[0].0 = bound;
                left.append(right);
            }
            _ => unreachable!("all leaves are equally deep"),
        }
    }
}

#[inline]
fn search<K: Borrow<Q>, V, Q: Ord + ?Sized>(
    items: &VecDeque<(K, V)>,
    key: &Q,
) -> Result<usize, usize> {
    items.binary_search_by(|(found, _)| found.borrow().cmp(key))
}

/// The child that `key` belongs in.
#[inline]
fn route<K: Borrow<Q>, V, Q: Ord + ?Sized>(children: &VecDeque<Child<K, V>>, key: &Q) -> usize {
    route_by(children, |bound| bound.borrow() <= key)
}

/// The last child whose bound is `within`, or else the first.
#[inline]
fn route_by<K, V>(children: &VecDeque<Child<K, V>>, within: impl Fn(&K) -> bool) -> usize {
    let last = children.len() - 1;
    if within(&children[last].0) {
        return last;
    }
    let first = &children[0];
    children.partition_point(|child| std::ptr::eq(child, first) || within(&child.0)) - 1
}

fn insert_or_split<K: Clone, V, T>(
    items: &mut VecDeque<(K, T)>,
    at: usize,
    item: (K, T),
    rightmost: bool,
    node: impl Fn(VecDeque<(K, T)>) -> Node<K, V>,
) -> Option<Child<K, V>> {
    items.insert(at, item);
    if items.len() < NODE_ITEMS {
        return None;
    }
    let appended = rightmost && at + 1 == items.len();
    let mut right = VecDeque::with_capacity(NODE_ITEMS);
    right.extend(items.drain(if appended { at } else { NODE_ITEMS / 2 }..));
    Some((right[0].0.clone(), Arc::new(node(right))))
}

impl<K, V> Clone for SharedMap<K, V> {
    fn clone(&self) -> Self {
        Self {
            root: self.root.clone(),
            len: self.len,
        }
    }
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

pub(crate) struct Iter<'a, K, V> {
    root: Option<&'a Node<K, V>>,
    leaf: vec_deque::Iter<'a, (K, V)>,
    /// The bound that leads to the next leaf.
    next: Option<&'a K>,
}

impl<'a, K: Ord, V> Iter<'a, K, V> {
    fn new(root: Option<&'a Node<K, V>>, start: Option<&K>) -> Self {
        let mut iter = Self {
            root,
            leaf: Default::default(),
            next: None,
        };
        let mut node = root;
        while let Some(Node::Branch(children)) = node {
            let at = start.map_or(0, |start| route(children, start));
            iter.next = children.get(at + 1).map(|(bound, _)| bound).or(iter.next);
            node = Some(&children[at].1);
        }
        if let Some(Node::Leaf(items)) = node {
            iter.leaf = items.range(items.partition_point(|(key, _)| Some(key) < start)..);
        }
        iter
    }
}

impl<'a, K: Ord, V> Iterator for Iter<'a, K, V> {
    type Item = (&'a K, &'a V);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.leaf.len() == 0 {
            *self = Self::new(self.root, Some(self.next?));
        }
        self.leaf.next().map(|(key, value)| (key, value))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_map_behaves_like_a_btree_and_its_clones_stay_as_they_were() {
        const KEYS: u32 = 12_000;
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (SharedMap::new(), BTreeMap::new());
        // Each phase is a share of insertions, and whether keys come in order.
        for (inserts, ordered) in [(70, true), (5, false), (0, true), (90, false), (2, true)] {
            let (clone, cloned_model) = (map.clone(), model.clone());
            for step in 0..KEYS {
                let key = if ordered { step } else { rng.u32(..KEYS) };
                if rng.u8(..100) < inserts {
                    assert_eq!(map.insert(key, step), model.insert(key, step));
                } else {
                    assert_eq!(map.remove(&key), model.remove(&key));
                }

                let key = rng.u32(..KEYS);
                assert_eq!(map.get(&key), model.get(&key));
                assert_eq!(map.get_mut(&key), model.get_mut(&key));
                assert_eq!(map.iter_from(&key).next(), model.range(key..).next());
                let below = model.range(..key).next_back();
                assert_eq!(map.last_up_to(Bound::Excluded(&key)), below);
            }
            assert_eq!(map.len(), model.len());
            assert_eq!(map.first(), model.first_key_value());
            assert_eq!(map.last(), model.last_key_value());
            assert!(map.iter().eq(&model));
            assert!(clone.iter().eq(&cloned_model));
        }
    }
}
