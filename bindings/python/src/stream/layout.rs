//! A frame's shape and item type, which travel as the first line of its metadata:
//!
//! ```text
//! fwarray1 |u1 1080x1920x3\n
//! ```

use std::ffi::CString;
use std::ptr::NonNull;

use pyo3::prelude::*;

use crate::error::invalid;
use crate::memory::{Data, Loan};

const MARK: &str = "fwarray1 ";
const MAX_AXES: usize = 32;
const NATIVE_ORDER: char = if cfg!(target_endian = "little") { '<' } else { '>' };

/// A type of item: NumPy's name, kind and size for it, and its code in the `struct` module.
struct Item(&'static str, char, usize, &'static str);

static ITEMS: [Item; 14] = [
    Item("uint8", 'u', 1, "B"),
    Item("uint16", 'u', 2, "H"),
    Item("uint32", 'u', 4, "I"),
    Item("uint64", 'u', 8, "Q"),
    Item("int8", 'i', 1, "b"),
    Item("int16", 'i', 2, "h"),
    Item("int32", 'i', 4, "i"),
    Item("int64", 'i', 8, "q"),
    Item("float16", 'f', 2, "e"),
    Item("float32", 'f', 4, "f"),
    Item("float64", 'f', 8, "d"),
    Item("complex64", 'c', 8, "Zf"),
    Item("complex128", 'c', 16, "Zd"),
    Item("bool", 'b', 1, "?"),
];

/// A type of item, in a byte order.
#[derive(Clone, Copy)]
pub(super) struct Dtype {
    item: &'static Item,
    order: char,
}

impl Dtype {
    pub(super) const BYTE: Self = Self { item: &ITEMS[0], order: '|' };

    fn find(order: Option<char>, is_wanted: impl Fn(&Item) -> bool) -> Option<Self> {
        let item = ITEMS.iter().find(|item| is_wanted(item))?;
        let order = order.filter(|order| "<>".contains(*order)).unwrap_or(NATIVE_ORDER);
        Some(Self { item, order: if item.2 == 1 { '|' } else { order } })
    }

    /// Reads a name such as `uint8`, or a type string such as `<f4`.
    fn parse(text: &str) -> Option<Self> {
        Self::find(None, |item| item.0 == text).or_else(|| {
            let rest = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
            let bytes: usize = rest.get(1..)?.parse().ok()?;
            Self::find(text.chars().next(), |item| rest.starts_with(item.1) && item.2 == bytes)
        })
    }

    /// Reads a buffer's format. The size of some codes depends on the platform, so it is given.
    fn of_format(format: &[u8], bytes: usize) -> Option<Self> {
        let format = str::from_utf8(format).ok()?;
        let code = match format.strip_prefix(['<', '>', '!', '=', '@']).unwrap_or(format) {
            "l" | "n" => "q",
            "L" | "N" => "Q",
            code => code,
        };
        let kind = ITEMS.iter().find(|item| item.3 == code)?.1;
        let order = format.chars().next().map(|order| if order == '!' { '>' } else { order });
        Self::find(order, |item| (item.1, item.2) == (kind, bytes))
    }

    pub(super) fn item_bytes(self) -> usize {
        self.item.2
    }

    /// As NumPy's `dtype.str`.
    pub(super) fn type_string(self) -> String {
        format!("{}{}{}", self.order, self.item.1, self.item.2)
    }

    /// `memoryview` indexes only formats that state no order.
    fn format(self) -> CString {
        let is_native = self.order == '|' || self.order == NATIVE_ORDER;
        let order = (!is_native).then_some(self.order);
        CString::new(order.into_iter().chain(self.item.3.chars()).collect::<String>())
            .expect("no code holds a null")
    }
}

impl FromPyObject<'_, '_> for Dtype {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let text: String = match value.extract() {
            Ok(text) => text,
            Err(_) => {
                let dtype = value.py().import("numpy")?.call_method1("dtype", (&*value,))?;
                dtype.getattr("str")?.extract()?
            }
        };
        Self::parse(&text).ok_or_else(|| {
            let names: Vec<_> = ITEMS.iter().map(|item| item.0).collect();
            invalid(format!("a frame cannot hold items of {text:?}; choose one of {names:?}"))
        })
    }
}

/// An array in C order.
#[derive(Clone)]
pub(super) struct Layout {
    pub(super) dtype: Dtype,
    pub(super) shape: Vec<isize>,
    pub(super) bytes: usize,
}

impl Layout {
    pub(super) fn new(dtype: Dtype, shape: Vec<isize>) -> Option<Self> {
        let times = |bytes: usize, &size: &isize| bytes.checked_mul(size.try_into().ok()?);
        let bytes = shape.iter().try_fold(dtype.item_bytes(), times)?;
        (1..=MAX_AXES).contains(&shape.len()).then_some(Self { dtype, shape, bytes })
    }

    pub(super) fn flat(bytes: usize) -> Self {
        Self { dtype: Dtype::BYTE, shape: vec![bytes as isize], bytes }
    }

    /// The layout of an argument. Items that are not plain numbers count as bytes.
    pub(super) fn of(data: &Data) -> Self {
        let typed = match data {
            Data::View(view) => Dtype::of_format(view.format(), view.item_bytes())
                .and_then(|dtype| Self::new(dtype, view.shape().to_vec())),
            _ => None,
        };
        typed.unwrap_or_else(|| Self::flat(data.len()))
    }

    /// The metadata of a frame of this layout. Flat bytes need no line, unless the application's
    /// own metadata would pass for one.
    pub(super) fn metadata(&self, own: &[u8]) -> Vec<u8> {
        let is_flat = self.shape.len() == 1 && std::ptr::eq(self.dtype.item, Dtype::BYTE.item);
        if is_flat && !own.starts_with(MARK.as_bytes()) {
            return own.to_vec();
        }
        let sizes: Vec<_> = self.shape.iter().map(isize::to_string).collect();
        let line = format!("{MARK}{} {}\n", self.dtype.type_string(), sizes.join("x"));
        [line.as_bytes(), own].concat()
    }

    /// Splits the metadata of a frame of `bytes` into its layout and the application's part. The
    /// frame is flat bytes unless it has a line that fits its size.
    pub(super) fn read(metadata: &[u8], bytes: usize) -> (Self, &[u8]) {
        let parse = || {
            let rest = metadata.strip_prefix(MARK.as_bytes())?;
            let end = rest.iter().position(|&byte| byte == b'\n')?;
            let (dtype, sizes) = str::from_utf8(&rest[..end]).ok()?.split_once(' ')?;
            let shape = sizes.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
            Some((Self::new(Dtype::parse(dtype)?, shape)?, &rest[end + 1..]))
        };
        match parse() {
            Some((layout, own)) if layout.bytes == bytes => (layout, own),
            other => (Self::flat(bytes), other.map_or(metadata, |(_, own)| own)),
        }
    }

    pub(super) fn lend(
        self,
        bytes: NonNull<[u8]>,
        is_writable: bool,
        keeper: Box<dyn Send>,
    ) -> Loan {
        assert_eq!(self.bytes, bytes.len(), "a layout covers its memory");
        let (format, item_bytes) = (self.dtype.format(), self.dtype.item_bytes());
        Loan { bytes, is_writable, format, item_bytes, shape: self.shape, _keeper: keeper }
    }
}
