//! The caller's memory. Every unsafe function here asks the same: that a pointer is null, or valid
//! for its stated length until the entry point returns.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{hint, ptr};

use super::{Error, Result, bad_argument, fail};
use crate::status::SHORT_BUFFER;

const SIZE_BYTES: usize = size_of::<usize>();
/// A struct holds its size and at least one field. Far larger sizes are uninitialised memory.
const STRUCT_BYTES: std::ops::RangeInclusive<usize> = 2 * SIZE_BYTES..=4096;

/// A struct that begins with its size, and only ever grows at its end.
///
/// # Safety
/// It is `repr(C)` with no padding, its first field is a `usize`, and all zeros is a valid value.
pub(crate) unsafe trait Record: Sized {
    #[inline(always)]
    fn zeroed() -> Self {
        // SAFETY: the trait's contract.
        unsafe { MaybeUninit::zeroed().assume_init() }
    }
}

#[cold]
fn null(name: &str) -> Error {
    bad_argument(format_args!("`{name}` is null"))
}

#[inline(always)]
unsafe fn size_of_record<T: Record>(record: *const T, name: &str) -> Result<usize> {
    if record.is_null() {
        return Err(null(name));
    }
    // SAFETY: a record begins with its size.
    let size = unsafe { record.cast::<usize>().read_unaligned() };
    if STRUCT_BYTES.contains(&size) && size.is_multiple_of(SIZE_BYTES) {
        return Ok(size);
    }
    Err(bad_argument(format_args!(
        "the `size` of `{name}` is {size}; set it to the struct's sizeof"
    )))
}

/// Reads options. What a null or an older struct lacks is zero, which means the default.
#[inline(always)]
pub(crate) unsafe fn read<T: Record>(from: *const T, name: &str) -> Result<T> {
    let mut record = T::zeroed();
    if from.is_null() {
        return Ok(record);
    }
    // SAFETY: the caller's struct has the size that it states.
    let bytes = unsafe { std::slice::from_raw_parts(from.cast(), size_of_record(from, name)?) };
    let (known, unknown): (&[u8], _) = bytes.split_at(bytes.len().min(size_of::<T>()));
    if unknown.iter().any(|&byte| byte != 0) {
        let why = format_args!("`{name}` sets a field that this library lacks; update the library");
        return Err(bad_argument(why));
    }
    // SAFETY: no more than a `T` is copied, and any bytes make one.
    unsafe { ptr::copy_nonoverlapping(known.as_ptr(), (&raw mut record).cast(), known.len()) };
    Ok(record)
}

/// Structs to fill. They are checked before any work is done, so that a refusal loses nothing.
pub(crate) struct Records<T> {
    first: *mut T,
    stride: usize,
    capacity: usize,
}

impl<T: Record> Records<T> {
    #[inline(always)]
    pub(crate) unsafe fn one(record: *mut T, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::many(record, 1, name) }
    }

    /// The first one's size stands for all.
    #[inline(always)]
    pub(crate) unsafe fn many(first: *mut T, capacity: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let stride = if capacity == 0 { 0 } else { unsafe { size_of_record(first, name)? } };
        Ok(Self { first, stride, capacity })
    }

    #[inline(always)]
    pub(crate) fn put(&self, record: T) {
        self.put_at(0, record);
    }

    /// Writes what fits of it, and zeros in fields that we do not know.
    #[inline(always)]
    pub(crate) fn put_at(&self, index: usize, record: T) {
        assert!(index < self.capacity);
        // SAFETY: the caller has `capacity` structs of `stride` bytes, and we write within one.
        unsafe {
            let to = self.first.byte_add(index * self.stride);
            if self.stride == size_of::<T>() {
                to.write_unaligned(record);
            } else {
                // A copy of its own, so that the usual case need not pass through the stack.
                put_resized(to.cast(), self.stride, hint::black_box(record));
            }
            to.cast::<usize>().write_unaligned(self.stride);
        }
    }

    /// Writes all of `records` and their number, or only the number if they do not fit.
    pub(crate) fn put_all(&self, records: Vec<T>, count: Out<usize>) -> Result {
        count.put(records.len());
        check_room(records.len(), self.capacity, "entries")?;
        records.into_iter().enumerate().for_each(|(index, record)| self.put_at(index, record));
        Ok(())
    }
}

#[cold]
unsafe fn put_resized<T>(to: *mut u8, size: usize, record: T) {
    // SAFETY: `to` has `size` bytes, and no more than a `T` is read.
    unsafe {
        to.write_bytes(0, size);
        ptr::copy_nonoverlapping((&raw const record).cast(), to, size.min(size_of::<T>()));
    }
}

/// A place for a plain result.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    #[inline]
    pub(crate) unsafe fn new(place: *mut T, name: &str) -> Result<Self> {
        if place.is_null() { Err(null(name)) } else { Ok(Self(place)) }
    }

    pub(crate) unsafe fn optional(place: *mut T) -> Self {
        Self(place)
    }

    #[inline]
    pub(crate) fn put(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the promise made to the constructor.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

pub(crate) unsafe fn required<T: Copy>(value: *const T, name: &str) -> Result<T> {
    // SAFETY: the caller's promise.
    if value.is_null() { Err(null(name)) } else { Ok(unsafe { value.read_unaligned() }) }
}

/// It may be null if it is empty.
#[inline(always)]
pub(crate) unsafe fn slice<'a, T>(first: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        Ok(&[])
    } else if first.is_null() {
        Err(null(name))
    } else if len > isize::MAX as usize / size_of::<T>() || !first.is_aligned() {
        Err(bad_argument(format_args!("`{name}` is misaligned, or its length is negative")))
    } else {
        // SAFETY: the caller's promise, and the checks above.
        Ok(unsafe { std::slice::from_raw_parts(first, len) })
    }
}

pub(crate) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    unsafe { optional_text(text, name) }?.ok_or_else(|| null(name))
}

pub(crate) unsafe fn texts<'a>(
    first: *const *const c_char,
    count: usize,
    name: &str,
) -> Result<Vec<&'a str>> {
    // SAFETY: the caller's promise.
    unsafe { slice(first, count, name)?.iter().map(|&each| text(each, name)).collect() }
}

pub(crate) unsafe fn optional_text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|_| bad_argument(format_args!("`{name}` is not UTF-8")))
}

/// A path need not be UTF-8.
pub(crate) unsafe fn file_path<'a>(path: *const c_char, name: &str) -> Result<&'a Path> {
    if path.is_null() {
        return Err(null(name));
    }
    // SAFETY: the caller's promise.
    Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()).as_ref())
}

/// Copies `parts` one after another, or nothing if they do not fit.
pub(crate) unsafe fn write_bytes(parts: &[&[u8]], buffer: *mut c_void, capacity: usize) -> Result {
    if buffer.is_null() && capacity > 0 {
        return Err(null("buffer"));
    }
    check_room(parts.iter().map(|part| part.len()).sum(), capacity, "bytes")?;
    let mut to = buffer.cast::<u8>();
    for part in parts {
        // SAFETY: the caller's promise, and the check above.
        unsafe {
            ptr::copy(part.as_ptr(), to, part.len());
            to = to.add(part.len());
        }
    }
    Ok(())
}

/// `needed` is optional, and counts the NUL.
pub(crate) unsafe fn write_text(
    text: &str,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        Out::optional(needed).put(text.len() + 1);
        write_bytes(&[text.as_bytes(), &[0]], buffer.cast(), capacity)
    }
}

fn check_room(needed: usize, capacity: usize, unit: &str) -> Result {
    if needed <= capacity {
        return Ok(());
    }
    let why = format_args!("{needed} {unit} are needed, but there is room for {capacity}");
    Err(fail(SHORT_BUFFER, format_args!("{why}; call again with more")))
}

/// Copies all of `values`, or nothing if they do not fit.
pub(crate) unsafe fn write_all<T: Copy>(values: &[T], array: *mut T, capacity: usize) -> Result {
    check_room(values.len(), capacity, "entries")?;
    // SAFETY: the values are plain numbers, and the caller's promise covers the array.
    unsafe {
        let bytes = std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values));
        write_bytes(&[bytes], array.cast(), bytes.len())
    }
}
