//! Copies that are lent to the caller. None moves until the shelf is cleared.

use std::ffi::{c_char, c_void};
use std::ptr;

const CHUNK_WORDS: usize = 2048;

/// It keeps its first chunk, so a steady flow of updates allocates nothing.
#[derive(Default)]
pub(super) struct Shelf(Vec<Vec<u64>>);

impl Shelf {
    pub(super) fn clear(&mut self) {
        self.0.truncate(1);
        self.0.retain(|chunk| chunk.capacity() <= CHUNK_WORDS);
        self.0.iter_mut().for_each(Vec::clear);
    }

    /// The copy is aligned to 8 bytes, and a NUL follows it.
    pub(super) fn list<T: Copy>(&mut self, items: &[T]) -> *const T {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        let words = size_of_val(items) / size_of::<u64>() + 1;
        if self.0.last().is_none_or(|chunk| chunk.capacity() - chunk.len() < words) {
            self.0.push(Vec::with_capacity(words.max(CHUNK_WORDS)));
        }
        let chunk = self.0.last_mut().expect("there is one with room");
        let start = chunk.len();
        chunk.resize(start + words, 0);
        // SAFETY: the chunk has just grown by more than the items' size, and is aligned for them.
        unsafe {
            let copy = chunk.as_mut_ptr().add(start).cast();
            ptr::copy_nonoverlapping(items.as_ptr(), copy, items.len());
            copy
        }
    }

    pub(super) fn record<T: Copy>(&mut self, record: T) -> *const T {
        self.list(&[record])
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) -> *const c_void {
        self.list(bytes).cast()
    }

    pub(super) fn text(&mut self, text: &str) -> *const c_char {
        self.list(text.as_bytes()).cast()
    }

    pub(super) fn optional_text(&mut self, text: Option<&str>) -> *const c_char {
        text.map_or(ptr::null(), |text| self.text(text))
    }
}
