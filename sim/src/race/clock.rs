//! Vector clocks that share their storage.
//!
//! A run can have a million waves, and the last to take a lock is ordered after them all. So a
//! clock is a persistent radix tree. A copy costs one pointer, and a join skips every subtree that
//! the two clocks have in common. Its cost follows the resident waves, and not the size of the grid.

use std::array;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use crate::hash::mix;

/// A wave's own time. It starts at 1, and advances at each release.
pub(super) type Time = u32;

const LEAF_BITS: u32 = 5;
const BRANCH_BITS: u32 = 3;
const LEAF: usize = 1 << LEAF_BITS;
const BRANCH: usize = 1 << BRANCH_BITS;
const MEMOS: usize = 1024;
/// A join is remembered if it had to look into more subtrees than this.
const CHEAP: usize = 3;

/// A time for each component. It is zero for all that were never raised.
#[derive(Clone, Default)]
pub(super) struct Clock {
    root: Option<Rc<Node>>,
    /// The levels of branches above the leaves.
    height: u32,
}

#[derive(Clone)]
enum Node {
    Leaf([Time; LEAF]),
    Branch([Option<Rc<Node>>; BRANCH]),
}

/// Which tree is the join of two.
#[derive(Clone)]
enum Joined {
    Either,
    Ours,
    Theirs,
    New(Rc<Node>),
}

#[derive(Clone, Default)]
struct Memo {
    /// The hash of the last pair to be joined. Most are joined only once, and are not worth keeping.
    seen: u64,
    /// Two branches and their join. Holding them keeps their addresses from being reused, and
    /// keeps anyone from changing them in place.
    kept: Option<(Rc<Node>, Rc<Node>, Joined)>,
}

thread_local! {
    /// Recent joins, by a hash of the two addresses. The releases of two words can differ for
    /// every wave that has ever run, and each new wave that reads both has to join them.
    ///
    /// It is empty between runs. With no destructor, it also serves a program's exit handlers.
    static JOINS: RefCell<ManuallyDrop<Vec<Memo>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Recent joins, while no thread is using them. They share trees with their detector's clocks, so
/// they must go along when that moves to another thread.
#[derive(Default)]
pub(crate) struct Joins(Vec<Memo>);

impl Joins {
    /// Takes those of this thread.
    pub(crate) fn take() -> Self {
        Self(ManuallyDrop::into_inner(JOINS.take()))
    }

    /// Makes them those of this thread.
    pub(crate) fn resume(self) {
        JOINS.with_borrow_mut(|joins| **joins = self.0);
    }
}

impl Clock {
    pub(super) fn get(&self, component: u64) -> Time {
        let (mut node, mut height) = (self.root.as_deref(), self.height);
        if !self.has_room_for(component) {
            return 0;
        }
        loop {
            match node {
                None => return 0,
                Some(Node::Leaf(times)) => return times[component as usize % LEAF],
                Some(Node::Branch(children)) => {
                    height -= 1;
                    node = children[child(component, height)].as_deref();
                }
            }
        }
    }

    /// Makes one component at least `time`.
    pub(super) fn raise(&mut self, component: u64, time: Time) {
        if self.get(component) >= time {
            return;
        }
        while !self.has_room_for(component) {
            self.grow();
        }
        let (mut place, mut height) = (&mut self.root, self.height);
        loop {
            let node = place.get_or_insert_with(|| match height {
                0 => Rc::new(Node::Leaf([0; LEAF])),
                _ => Rc::new(Node::Branch(Default::default())),
            });
            match Rc::make_mut(node) {
                Node::Leaf(times) => return times[component as usize % LEAF] = time,
                Node::Branch(children) => {
                    height -= 1;
                    place = &mut children[child(component, height)];
                }
            }
        }
    }

    /// Makes each component at least that of `other`.
    pub(super) fn join(&mut self, other: &Self) {
        if other.root.is_none() {
            return;
        }
        if other.height < self.height {
            let mut taller = other.clone();
            taller.grow();
            return self.join(&taller);
        }
        while self.height < other.height {
            self.grow();
        }
        match join(&self.root, &other.root) {
            Joined::Either | Joined::Ours => {}
            Joined::Theirs => self.root.clone_from(&other.root),
            Joined::New(root) => self.root = Some(root),
        }
    }

    fn has_room_for(&self, component: u64) -> bool {
        component >> (LEAF_BITS + self.height * BRANCH_BITS) == 0
    }

    fn grow(&mut self) {
        self.height += 1;
        if self.root.is_some() {
            let children = array::from_fn(|_| self.root.take());
            self.root = Some(Rc::new(Node::Branch(children)));
        }
    }
}

/// The child that leads to `component`, among children of this height.
fn child(component: u64, height: u32) -> usize {
    (component >> (LEAF_BITS + height * BRANCH_BITS)) as usize % BRANCH
}

#[inline]
fn join(ours: &Option<Rc<Node>>, theirs: &Option<Rc<Node>>) -> Joined {
    match (ours, theirs) {
        (None, None) => Joined::Either,
        (Some(_), None) => Joined::Ours,
        (None, Some(_)) => Joined::Theirs,
        (Some(ours), Some(theirs)) if Rc::ptr_eq(ours, theirs) => Joined::Either,
        (Some(ours), Some(theirs)) => match join_or_recall(ours, theirs) {
            // Of two equal trees everyone picks the same, so that later joins can skip it.
            Joined::Either if Rc::as_ptr(ours) < Rc::as_ptr(theirs) => Joined::Ours,
            Joined::Either => Joined::Theirs,
            joined => joined,
        },
    }
}

fn join_or_recall(ours: &Rc<Node>, theirs: &Rc<Node>) -> Joined {
    let (Node::Branch(our_children), Node::Branch(their_children)) = (&**ours, &**theirs) else {
        return join_nodes(ours, theirs);
    };
    let differ =
        |pair: &(&Option<_>, &Option<_>)| matches!(pair, (Some(a), Some(b)) if !Rc::ptr_eq(a, b));
    if our_children
        .iter()
        .zip(their_children)
        .filter(differ)
        .count()
        <= CHEAP
    {
        return join_nodes(ours, theirs);
    }
    let address = |node| Rc::as_ptr(node) as u64;
    let hash = mix(mix(0, address(ours)), address(theirs));
    let index = hash as usize % MEMOS;
    let (known, seen) = JOINS.with_borrow_mut(|joins| {
        joins.resize_with(MEMOS, Memo::default);
        let Memo { seen, kept } = &mut joins[index];
        let kept = kept
            .as_ref()
            .filter(|(a, b, _)| Rc::ptr_eq(a, ours) && Rc::ptr_eq(b, theirs));
        (
            kept.map(|kept| kept.2.clone()),
            std::mem::replace(seen, hash),
        )
    });
    known.unwrap_or_else(|| {
        let joined = join_nodes(ours, theirs);
        if seen == hash {
            let kept = (Rc::clone(ours), Rc::clone(theirs), joined.clone());
            JOINS.with_borrow_mut(|joins| joins[index].kept = Some(kept));
        }
        joined
    })
}

fn join_nodes(ours: &Node, theirs: &Node) -> Joined {
    fn pick(is_ours: bool, is_theirs: bool, new: impl FnOnce() -> Node) -> Joined {
        match (is_ours, is_theirs) {
            (true, true) => Joined::Either,
            (true, false) => Joined::Ours,
            (false, true) => Joined::Theirs,
            (false, false) => Joined::New(Rc::new(new())),
        }
    }
    match (ours, theirs) {
        (Node::Leaf(ours), Node::Leaf(theirs)) => {
            // Without a short circuit, these become a few vector instructions.
            let covers = |a: &[Time; LEAF], b: &[Time; LEAF]| {
                a.iter().zip(b).fold(true, |all, (a, b)| all & (a >= b))
            };
            pick(covers(ours, theirs), covers(theirs, ours), || {
                Node::Leaf(array::from_fn(|index| ours[index].max(theirs[index])))
            })
        }
        (Node::Branch(ours), Node::Branch(theirs)) => {
            let (mut from_ours, mut from_theirs) = (0_u32, 0_u32);
            let mut new: Option<[Option<Rc<Node>>; BRANCH]> = None;
            for index in 0..BRANCH {
                match join(&ours[index], &theirs[index]) {
                    Joined::Either => {}
                    Joined::Ours => from_ours |= 1 << index,
                    Joined::Theirs => from_theirs |= 1 << index,
                    Joined::New(node) => new.get_or_insert_default()[index] = Some(node),
                }
            }
            let old = new.is_none();
            pick(old && from_theirs == 0, old && from_ours == 0, || {
                let mut children = new.unwrap_or_default();
                for (index, child) in children.iter_mut().enumerate().filter(|it| it.1.is_none()) {
                    let side = if from_theirs >> index & 1 == 0 {
                        ours
                    } else {
                        theirs
                    };
                    child.clone_from(&side[index]);
                }
                Node::Branch(children)
            })
        }
        _ => unreachable!("trees of one height have their leaves at one depth"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn clocks_agree_with_maps() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut clocks = vec![(Clock::default(), BTreeMap::<u64, Time>::new()); 6];
        for _ in 0..3000 {
            let (other, its_map) = clocks[random.usize(..6)].clone();
            let (clock, map) = &mut clocks[random.usize(..6)];
            let bits = random.u32(1..20);
            let raised = [(random.u64(..1 << bits), random.u32(1..100))];
            let changes = if random.bool() {
                clock.join(&other);
                its_map
            } else {
                clock.raise(raised[0].0, raised[0].1);
                raised.into()
            };
            for (component, time) in changes {
                let known = map.entry(component).or_default();
                *known = time.max(*known);
            }
            assert!(map.iter().all(|(&at, &time)| clock.get(at) == time));
            let probe = random.u64(..1 << bits);
            assert_eq!(clock.get(probe), map.get(&probe).copied().unwrap_or(0));
        }
    }
}
