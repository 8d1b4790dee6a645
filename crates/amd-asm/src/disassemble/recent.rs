//! The text of recent instructions. A third of a compiler's output repeats one of the last thousand:
//! waits, hints, and the bodies of unrolled loops.

use amd_isa::{Decoded, Traits, op};

const ENTRIES: usize = 1024;

#[derive(Clone, Default)]
struct Entry {
    code: u64,
    /// 0 if the entry is empty.
    size: usize,
    text: String,
}

pub struct Recent(Vec<Entry>);

/// The `size` bytes that `bytes` start with, and the place of their entry.
#[inline]
fn key(bytes: &[u8], size: usize) -> Option<(u64, usize)> {
    let code = match size {
        4 => u32::from_le_bytes(*bytes.first_chunk()?).into(),
        8 => u64::from_le_bytes(*bytes.first_chunk()?),
        _ => return None,
    };
    Some((code, (code.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - ENTRIES.ilog2())) as usize))
}

impl Recent {
    pub fn new() -> Self {
        Self(vec![Entry::default(); ENTRIES])
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|entry| entry.size = 0);
    }

    /// The size and the text of the instruction that `bytes` start with.
    #[inline]
    pub fn find(&self, bytes: &[u8]) -> Option<(usize, &str)> {
        [4, 8].into_iter().find_map(|size| {
            let (code, place) = key(bytes, size)?;
            let entry = &self.0[place];
            (entry.code == code && entry.size == size).then_some((size, entry.text.as_str()))
        })
    }

    /// Leaves out what reads differently in another place, or changes how later instructions do.
    #[inline]
    pub fn add(&mut self, decoded: &Decoded, bytes: &[u8], text: &str) {
        // The scales join the matrix product after them, if there is one.
        let is_bound = matches!(
            decoded.inst.op,
            op::S_SET_VGPR_MSB
                | op::V_MFMA_LD_SCALE_B32
                | op::V_WMMA_LD_SCALE_PAIRED_B32
                | op::V_WMMA_LD_SCALE16_PAIRED_B64
        );
        if let Some((code, place)) = key(bytes, decoded.size)
            && !is_bound
            && !decoded.inst.op.is(Traits::BRANCH)
        {
            let entry = &mut self.0[place];
            (entry.code, entry.size) = (code, decoded.size);
            entry.text.clear();
            entry.text.push_str(text);
        }
    }
}
