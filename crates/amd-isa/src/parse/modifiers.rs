//! Reads the modifiers after an instruction's operands.

use std::ops::Range;

use super::{Parse, Parser, fail};
use crate::image::DIMENSIONS;
use crate::keywords::{KEYWORDS, Keyword, Kind};
use crate::modifiers::Packed;
use crate::schema::Modifier;
use crate::symbols::{
    DATA_FORMATS, LANE_CONTROLS, SCOPES, cache_bits, foreign_lane_control, number_formats,
    temporal_hints, unified_formats,
};
use crate::target::{nearest, suggestion};
use crate::{Cache, Class, Feature, Generation, Opcode, Traits, op};

/// The modifiers that a line gives. Lists are as written, since their meaning depends on the row.
#[derive(Default)]
pub(super) struct Named {
    pub packed: Packed,
    /// A bit for each [`Modifier`].
    pub seen: u64,
    /// The cache bits that have been spoken for.
    cache_seen: u8,
    /// Whether the temporal hint was written as `BYPASS`.
    pub bypass: bool,
    /// Each modifier's number and span, in the order written.
    places: [(u8, u16, u16); 12],
    count: usize,
}

impl Named {
    #[inline]
    pub fn has(&self, modifier: Modifier) -> bool {
        self.seen >> modifier as u64 & 1 != 0
    }

    #[inline]
    pub fn any_besides(&self, modifier: Modifier) -> bool {
        self.seen & !(1 << modifier as u64) != 0
    }

    pub fn span(&self, modifier: Modifier) -> Option<Range<usize>> {
        let place = self.places.iter().take(self.count).rfind(|place| place.0 == modifier as u8)?;
        Some(place.1.into()..place.2.into())
    }
}

pub(super) const CACHE_WORDS: [&str; 9] =
    ["glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "scale_offset"];

/// The modifier that a word starts, if `word` or `word:` starts one.
fn identify(word: &str, colon: bool) -> Option<Modifier> {
    let is_bare =
        |keyword: &Keyword| matches!(keyword.kind, Kind::Flag) || keyword.modifier == Modifier::Lds;
    if let Some(keyword) = KEYWORDS.iter().find(|keyword| keyword.name == word) {
        return (is_bare(keyword) != colon).then_some(keyword.modifier);
    }
    match (word, colon) {
        ("th" | "scope", true) => Some(Modifier::Cache),
        ("div", true) => Some(Modifier::Omod),
        ("dfmt" | "nfmt", true) => Some(Modifier::Format),
        ("inst_offset", true) => Some(Modifier::Offset),
        (_, false) if CACHE_WORDS.contains(&word) => Some(Modifier::Cache),
        _ => LANE_CONTROLS.iter().any(|control| control.0 == word).then_some(Modifier::DppCtrl),
    }
}

impl Parser<'_> {
    /// Reads a modifier if one starts here.
    pub(super) fn modifier(&mut self, op: Opcode) -> Parse<bool> {
        if !self.cursor.peek().is_ascii_lowercase() {
            return Ok(false);
        }
        let (start, word) = (self.cursor.at, self.cursor.word());
        let mut after = self.cursor;
        after.advance(word.len());
        let colon = after.peek() == b':' && after.byte(1) != b':';
        // `scc` is also a register, which ALU instructions and buffer offsets read.
        let memory = match op.class() {
            Class::Valu | Class::Salu => false,
            Class::Buffer => !self.cursor.line()[..start].trim_end().ends_with(','),
            _ => true,
        };
        let agpr = word == "a16" && (op.class() != Class::Image || self.line.count == 0);
        if !colon
            && (agpr
                || word == "off"
                || word.starts_with("vcc")
                || word.starts_with("exec")
                || word == "scc" && !memory)
        {
            return Ok(false);
        }
        let (name, on) =
            word.strip_prefix("no").filter(|_| !colon).map_or((word, true), |name| (name, false));
        let Some(modifier) = identify(name, colon) else {
            if !colon {
                return Ok(false);
            }
            let names = KEYWORDS
                .iter()
                .map(|keyword| keyword.name)
                .chain(LANE_CONTROLS.iter().map(|control| control.0));
            return fail(
                self.cursor.token(),
                format!("unknown modifier `{word}`{}", suggestion(nearest(word, names))),
            );
        };
        self.cursor = after;
        self.cursor.eat(b':');
        let keyword = Keyword::of(modifier);
        let most = (1 << keyword.width) - 1;
        let value = match (keyword.kind, modifier) {
            (Kind::Flag, _) => u32::from(on),
            (_, Modifier::Lds) => 0,
            // Before GFX11, `bound_ctrl:0` was the spelling that set the bit.
            (_, Modifier::BoundCtrl) => {
                self.integer(name, 0..=1)? as u32 | u32::from(!self.target.since(Generation::Gfx11))
            }
            (Kind::Choice(names), _) if self.cursor.peek().is_ascii_alphabetic() => {
                self.choice(name, names)? as u32
            }
            (Kind::Choice(names), _) => self.integer(name, 0..=names.len() as i64 - 1)? as u32,
            (Kind::Decimal | Kind::Hex, _) => self.integer(name, 0..=most)? as u32,
            (Kind::List, _) => self.list(name, 1, 1..=keyword.width.into())?,
            (_, Modifier::Offset) => self.offset(op)?,
            (_, Modifier::Cache) => self.cache(op, name, on, start)?,
            (_, Modifier::Format) => self.format(name, start)?,
            (_, Modifier::Dim) => self.dimension()?,
            (_, Modifier::Omod) => self.output_scale(name)?,
            (_, Modifier::Dpp8) => self.list("a lane", 3, 8..=8)?,
            _ => self.lane_control(name, start)?,
        };
        let (span, named) = (self.cursor.since(start), &mut self.line.named);
        if named.has(modifier) && modifier != Modifier::Cache {
            return fail(span, format!("`{name}` repeats a modifier"));
        }
        named.seen |= 1 << modifier as u64;
        keyword.set(&mut named.packed, value);
        if let (Some(place), Ok(end)) = (named.places.get_mut(named.count), span.end.try_into()) {
            *place = (modifier as u8, span.start as u16, end);
            named.count += 1;
        }
        Ok(true)
    }

    /// Reads `[a,b,...]` into fields of `width` bits.
    fn list(
        &mut self,
        what: &str,
        width: u32,
        counts: std::ops::RangeInclusive<u32>,
    ) -> Parse<u32> {
        self.cursor.expect(b'[')?;
        self.fields(what, width, counts).and_then(|value| self.cursor.expect(b']').map(|()| value))
    }

    fn fields(
        &mut self,
        what: &str,
        width: u32,
        counts: std::ops::RangeInclusive<u32>,
    ) -> Parse<u32> {
        let mut value = 0;
        for index in 0..*counts.end() {
            if index >= *counts.start() && self.cursor.peek() != b',' {
                break;
            }
            if index > 0 {
                self.cursor.expect(b',')?;
            }
            value |= (self.integer(what, 0..=(1 << width) - 1)? as u32) << (width * index);
        }
        Ok(value)
    }

    fn offset(&mut self, op: Opcode) -> Parse<u32> {
        if op == op::DS_SWIZZLE_B32 && self.cursor.eat_call("swizzle") {
            return self.swizzle().and_then(|pattern| self.cursor.expect(b')').map(|()| pattern));
        }
        let range = crate::offset_range(self.target, op);
        Ok(self.integer("the offset", (*range.start()).into()..=(*range.end()).into())? as u32)
    }

    fn swizzle(&mut self) -> Parse<u32> {
        let modes = ["QUAD_PERM", "BITMASK_PERM", "SWAP", "REVERSE", "BROADCAST", "FFT", "ROTATE"];
        let known = if self.target.since(Generation::Gfx9) { &modes[..] } else { &modes[..5] };
        let mode = modes[self.choice("the swizzle's mode", known)?];
        self.cursor.expect(b',')?;
        let masks = |and: u32, or: u32, xor: u32| and | or << 5 | xor << 10;
        Ok(match mode {
            "QUAD_PERM" => 0x8000 | self.fields("a lane", 2, 4..=4)?,
            "SWAP" => masks(31, 0, self.group_size(1..=16)?),
            "REVERSE" => masks(31, 0, self.group_size(2..=32)? - 1),
            "BROADCAST" => {
                let size = self.group_size(2..=32)?;
                self.cursor.expect(b',')?;
                masks(32 - size, self.integer("the lane", 0..=i64::from(size) - 1)? as u32, 0)
            }
            "FFT" => 0xe000 | self.integer("the FFT swizzle", 0..=31)? as u32,
            "ROTATE" => {
                let right = self.integer("the direction", 0..=1)? as u32;
                self.cursor.expect(b',')?;
                0xc000 | masks(0, self.integer("the distance", 0..=31)? as u32, right)
            }
            _ => {
                let quoted = self
                    .cursor
                    .rest()
                    .as_bytes()
                    .get(..7)
                    .and_then(|text| text.strip_prefix(b"\"")?.strip_suffix(b"\""));
                let bit = |pattern: u32, letter: &u8| {
                    let own = [masks(0, 0, 0), masks(0, 1, 0), masks(1, 0, 0), masks(1, 0, 1)];
                    Some(pattern << 1 | own[b"01pi".iter().position(|known| known == letter)?])
                };
                let Some(pattern) = quoted.and_then(|letters| letters.iter().try_fold(0, bit))
                else {
                    return fail(
                        self.cursor.token(),
                        "expected a string of five of `0`, `1`, `p` and `i`",
                    );
                };
                self.cursor.advance(7);
                pattern
            }
        })
    }

    fn group_size(&mut self, range: std::ops::RangeInclusive<i64>) -> Parse<u32> {
        let start = self.cursor.at;
        let size = self.integer("the group's size", range)? as u32;
        if size.is_power_of_two() {
            Ok(size)
        } else {
            fail(self.cursor.since(start), "the group's size must be a power of two")
        }
    }

    fn cache(&mut self, op: Opcode, name: &str, on: bool, start: usize) -> Parse<u32> {
        let newer = self.target.since(Generation::Gfx12);
        let older =
            || cache_bits(self.target, op).into_iter().find(|bit| bit.0 == name).map(|bit| bit.1);
        let (field, value) = match name {
            "th" if newer => (Cache::TH, self.temporal_hint(op)?),
            "scope" if newer && self.cursor.peek().is_ascii_alphabetic() => {
                (Cache::SCOPE_SYS, 8 * self.choice(name, &SCOPES)? as u8)
            }
            "scope" if newer => (Cache::SCOPE_SYS, 8 * self.integer(name, 0..=3)? as u8),
            "nv" if newer => (Cache::NV, Cache::NV.bits()),
            "scale_offset" if newer => (Cache::SCALE_OFFSET, Cache::SCALE_OFFSET.bits()),
            _ => match older().filter(|_| !newer) {
                Some(bit) => (bit, bit.bits()),
                None => {
                    return fail(
                        start..start + name.len(),
                        format!("{} has no `{name}` here", self.target.processor().name),
                    );
                }
            },
        };
        let seen = &mut self.line.named.cache_seen;
        if *seen & field.bits() != 0 {
            return fail(self.cursor.since(start), format!("`{name}` repeats a modifier"));
        }
        *seen |= field.bits();
        Ok(if on { value.into() } else { 0 })
    }

    fn temporal_hint(&mut self, op: Opcode) -> Parse<u8> {
        let (span, word) = (self.cursor.token(), self.cursor.word());
        self.cursor.advance(word.len());
        let (prefix, names) = temporal_hints(op);
        // Scalar loads have only the first four.
        let names = if op.class() == Class::Smem { &names[..4] } else { &names[..] };
        let atomic = op.is(Traits::ATOMIC);
        self.line.named.bypass = word.ends_with("BYPASS");
        let hint = match word.strip_prefix(prefix) {
            _ if matches!(word, "TH_DEFAULT" | "TH_LOAD_RT" | "TH_STORE_RT" | "TH_ATOMIC_RT") => {
                Some(0)
            }
            Some("RT_RETURN") if atomic => Some(1),
            Some("BYPASS") if !atomic => Some(3),
            own => names.iter().position(|name| !name.is_empty() && own == Some(name)),
        };
        hint.map(|hint| hint as u8).map_or_else(
            || {
                let names: Vec<&str> =
                    names.iter().copied().filter(|name| !name.is_empty()).collect();
                fail(span, format!("the hint must be {prefix} and one of {}", names.join(", ")))
            },
            Ok,
        )
    }

    fn format(&mut self, name: &str, start: usize) -> Parse<u32> {
        let unified = self.target.since(Generation::Gfx10);
        if name != "format" {
            if unified {
                return fail(start..start + name.len(), "from GFX10 on, write `format:`");
            }
            let mut parts = [1, 0];
            let first = usize::from(name == "nfmt");
            parts[first] = self.integer(name, 0..=[15, 7][first])?;
            let (other, mut next) = (["nfmt", "dfmt"][first], self.cursor);
            next.eat(b',');
            if next.word() == other {
                self.cursor = next;
                self.cursor.advance(other.len());
                self.cursor.expect(b':')?;
                parts[1 - first] = self.integer(other, 0..=[7, 15][first])?;
            }
            return Ok((parts[0] | parts[1] << 4) as u32);
        }
        if !self.cursor.eat(b'[') {
            return Ok(self.integer(name, 0..=127)? as u32);
        }
        let (numbers, mut data, mut number) = (number_formats(self.target), None, None);
        let index =
            |names: &[&str], word: Option<&str>| names.iter().position(|name| Some(*name) == word);
        loop {
            let (span, word) = (self.cursor.token(), self.cursor.word());
            self.cursor.advance(word.len());
            let both = word
                .strip_prefix("BUF_FMT_")
                .filter(|_| unified)
                .map(|own| own.rsplit_once('_').unwrap_or((own, "UNORM")));
            let own_data = index(
                &DATA_FORMATS,
                word.strip_prefix("BUF_DATA_FORMAT_").or(both.map(|both| both.0)),
            );
            let own_number =
                index(&numbers, word.strip_prefix("BUF_NUM_FORMAT_").or(both.map(|both| both.1)));
            if own_data.or(own_number).is_none()
                || both.is_some() && own_data.and(own_number).is_none()
            {
                return fail(
                    span,
                    format!("{} has no format `{word}`", self.target.processor().name),
                );
            }
            if data.and(own_data).or(number.and(own_number)).is_some() {
                return fail(span, "the format is given twice");
            }
            (data, number) = (data.or(own_data), number.or(own_number));
            if !self.cursor.eat(b',') {
                break;
            }
        }
        self.cursor.expect(b']')?;
        let (data, number) = (data.unwrap_or(1), number.unwrap_or(0));
        let format = if unified {
            unified_formats(self.target).position(|own| own == (data, number))
        } else {
            Some(data | number << 4)
        };
        format.map_or_else(
            || fail(self.cursor.since(start), "the processor does not have this format"),
            |format| Ok(format as u32),
        )
    }

    fn dimension(&mut self) -> Parse<u32> {
        const PREFIX: &str = "SQ_RSRC_IMG_";
        if self.cursor.word().starts_with(PREFIX) && self.cursor.word() != PREFIX {
            self.cursor.advance(PREFIX.len());
        }
        Ok(self.choice("the dimension", &DIMENSIONS.map(|dimension| dimension.0))? as u32)
    }

    fn output_scale(&mut self, name: &str) -> Parse<u32> {
        let start = self.cursor.at;
        match (name, self.integer(name, 1..=4)?) {
            (_, 1) => Ok(0),
            ("mul", factor @ (2 | 4)) => Ok(factor as u32 / 2),
            ("div", 2) => Ok(3),
            _ => fail(
                self.cursor.since(start),
                "a result can be scaled by `mul:2`, `mul:4` or `div:2`",
            ),
        }
    }

    fn lane_control(&mut self, name: &str, start: usize) -> Parse<u32> {
        if name == "quad_perm" {
            return self.list("a lane", 2, 4..=4);
        }
        let newbcast = name == "row_newbcast" && !self.target.has(Feature::GFX90AInsts);
        if name == foreign_lane_control(self.target) || newbcast {
            return fail(
                start..start + name.len(),
                format!("{} has no `{name}`", self.target.processor().name),
            );
        }
        let controls = || LANE_CONTROLS.iter().filter(|control| control.0 == name);
        let (least, most) = controls()
            .fold((u32::MAX, 0), |(least, most), own| (least.min(own.1), most.max(own.2)));
        let argument =
            if most == 0 { 1 } else { self.integer(name, least.into()..=most.into())? as u32 };
        match controls().find(|control| (control.1..=control.2.max(1)).contains(&argument)) {
            Some(&(_, first, _, value)) => Ok(value + argument - first),
            None => fail(self.cursor.since(start), format!("{name} must be {least} or {most}")),
        }
    }
}
