//! The producer's private record of what waits, by position.

const FIRST_CAPACITY: usize = 16;

/// A ring that grows. Unlike a `VecDeque`, it is indexed by position and pushes inline.
pub(super) struct Ledger<E> {
    /// None, or a power of two of them.
    entries: Vec<E>,
    pub(super) tail: u64,
    pub(super) head: u64,
}

impl<E: Copy + Default> Ledger<E> {
    pub(super) fn new() -> Self {
        Self { entries: Vec::new(), tail: 0, head: 0 }
    }

    #[inline(always)]
    fn index(&self, position: u64) -> usize {
        position as usize & (self.entries.len() - 1)
    }

    /// The entry at a position from `tail` to before `head`.
    #[inline(always)]
    pub(super) fn at(&self, position: u64) -> &E {
        &self.entries[self.index(position)]
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, position: u64) -> Option<&mut E> {
        if !(self.tail..self.head).contains(&position) {
            return None;
        }
        let index = self.index(position);
        self.entries.get_mut(index)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entry: E) {
        if self.head - self.tail == self.entries.len() as u64 {
            self.grow();
        }
        let index = self.index(self.head);
        self.entries[index] = entry;
        self.head += 1;
    }

    #[cold]
    fn grow(&mut self) {
        // In a ring twice the size, every position finds its entry in one copy or the other.
        self.entries.extend_from_within(..);
        self.entries.resize(self.entries.len().max(FIRST_CAPACITY), E::default());
    }
}
