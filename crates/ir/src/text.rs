//! Appends text to a buffer, without the formatting machinery.

/// Something that has one spelling.
pub trait Piece {
    fn put(self, out: &mut String);
}

/// Appends pieces to a `&mut String`.
#[macro_export]
macro_rules! put {
    ($out:expr, $($piece:expr),+ $(,)?) => {{
        let out: &mut String = $out;
        $($crate::text::Piece::put($piece, out);)+
    }};
}

impl Piece for &str {
    #[inline]
    fn put(self, out: &mut String) {
        out.push_str(self);
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Piece for $ty {
            #[inline]
            fn put(self, out: &mut String) {
                out.push_str(itoa::Buffer::new().format(self));
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, usize, i64);

impl<P: Piece> Piece for Option<P> {
    #[inline]
    fn put(self, out: &mut String) {
        if let Some(piece) = self {
            piece.put(out);
        }
    }
}
