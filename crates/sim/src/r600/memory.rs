//! Fetches, writes to global memory, and exports.
//!
//! A write that asks for an acknowledgement is under way until its wave waits for that: the wave
//! must not fetch those bytes, and other waves fetch what was there before. One that asks for none
//! lands at once, which llc's code takes for granted.

use r600_isa::config::Stage;
use r600_isa::fields::{export, fetch, flow, pick, texture, vertex};
use r600_isa::{CfOp, Field, Generation, Kind, RatOp, TextureOp, Word, buffer};

use super::control::Wave;
use super::lds::{update_named, updated};
use super::{Machine, decode};
use crate::memory::lengthen;
use crate::shader::{Lookup, Pipeline, lane_number};
use crate::stop::{Stop, fault, unsupported};
use crate::value::{Value, set_bits};

/// What a swizzle picks from a vector. `None` is nothing at all.
fn picked(fields: [Field; 4], word: Word, vector: [Value; 4]) -> [Option<Value>; 4] {
    fields.map(|field| match field.get(word) as u8 {
        pick::ZERO => Some(Value::defined(0)),
        pick::ONE => Some(Value::defined(1f32.to_bits().into())),
        channel => vector.get(usize::from(channel)).copied(),
    })
}

fn address_of(value: Value) -> Result<u32, Stop> {
    value.get().map(|bits| bits as u32).ok_or_else(|| fault("the address is undefined"))
}

impl Machine<'_> {
    fn pipeline(&self) -> Result<&Pipeline, Stop> {
        self.dispatch
            .pipeline
            .as_ref()
            .ok_or_else(|| unsupported("a texture or an export in a kernel"))
    }

    pub(super) fn constant_buffer(&self, index: u32) -> Result<u64, Stop> {
        match &self.dispatch.pipeline {
            Some(pipeline) => pipeline.constant_buffer(index),
            None if index == 0 => Ok(self.dispatch.arguments),
            None => Err(fault("a kernel has only constant buffer 0")),
        }
    }

    /// Up to a dword of global memory, as a wave's fetch sees it.
    fn fetch_global(&self, wave: usize, address: u32, size: usize) -> Result<Value, Stop> {
        let mut value = Value::load(self.memory.span(lengthen(address), size)?);
        let (shift, wanted) = (8 * (address % 4), u32::MAX >> (32 - 8 * size));
        for (writer, writes) in self.unacknowledged.iter().enumerate() {
            let Some(&(written, old)) = writes.get(&(address / 4)) else { continue };
            let stale = u64::from(written >> shift & wanted);
            if writer == wave && stale != 0 {
                return Err(fault("this fetches bytes whose write has not been waited for"));
            }
            value = value.map(|bits| bits & !stale).or(old.map(|bits| bits >> shift & stale));
        }
        Ok(value)
    }

    fn fetch_vertex(&self, wave: usize, word: Word, index: u32) -> Result<[Value; 4], Stop> {
        let format = vertex::FORMATS.iter().find(|format| format.0 == vertex::FORMAT.get(word));
        let is_plain = [vertex::FORMAT_OF_RESOURCE, vertex::ENDIAN_SWAP, vertex::NO_STRIDE]
            .iter()
            .all(|field| !field.is_set(word));
        let is_raw = |&&(code, _, bytes): &&(u32, &str, u32)| {
            code == 35
                || vertex::NUMBER_FORMAT.get(word) == vertex::INTEGER
                    && (bytes >= 4 || !vertex::SIGNED.is_set(word))
        };
        let Some(&(_, _, bytes)) = format
            .filter(is_raw)
            .filter(|_| is_plain && vertex::TYPE.get(word) == vertex::PLAIN_INDEX)
        else {
            return Err(unsupported("a fetch that converts its data"));
        };
        let (resource, offset, size) =
            (fetch::RESOURCE.get(word), vertex::OFFSET.get(word), bytes.min(4));
        let (start, stride) = match resource {
            _ if self.config.stage != Stage::Kernel => (self.constant_buffer(resource)?, 16),
            buffer::GLOBAL => (0, 1),
            buffer::CODE => (self.dispatch.text, 1),
            buffer::ARGUMENTS => (self.dispatch.arguments, 1),
            buffer::RETURNED => {
                return match self.returned.get(&index) {
                    Some(&(value, None)) => {
                        Ok([value, Value::default(), Value::default(), Value::defined(1)])
                    }
                    _ => Err(fault(
                        "no atomic operation that has been waited for has returned a value here",
                    )),
                };
            }
            _ => return Err(fault(format!("a kernel has no buffer {resource}"))),
        };
        let address = index.wrapping_mul(stride).wrapping_add(offset);
        if !address.is_multiple_of(size) {
            return Err(fault(format!("the address {address:#x} is not aligned to {size}")));
        }
        let mut vector = [0, 0, 0, 1].map(Value::defined);
        for (element, value) in (0..bytes / size).zip(&mut vector) {
            let address = address.wrapping_add(4 * element);
            *value = match start {
                0 => self.fetch_global(wave, address, size as usize)?,
                _ => Value::load(self.memory.span(start + u64::from(address), size as usize)?),
            };
        }
        Ok(vector)
    }

    /// Changes the bytes of a dword that `touched` has bits in, and gives the old value.
    fn write_global(
        &mut self,
        wave: Option<usize>,
        index: u32,
        touched: u32,
        change: impl FnOnce(Value) -> Value,
    ) -> Result<Value, Stop> {
        if touched == 0 {
            return Ok(Value::default());
        }
        // The dword may reach past the end of its buffer, where the write changes nothing.
        let (address, size) = (lengthen(index << 2), 4 - touched.leading_zeros() as usize / 8);
        let old = Value::load(self.memory.span(address, size)?);
        change(old).store(self.memory.span_mut(address, size)?);
        if let Some(wave) = wave {
            let (written, before) = self.unacknowledged[wave].entry(index).or_default();
            *before = before.or(old.map(|bits| bits & u64::from(touched & !*written)));
            *written |= touched;
        }
        Ok(old)
    }

    pub(super) fn acknowledge(&mut self, wave: usize) {
        self.unacknowledged[wave].clear();
        self.returned
            .values_mut()
            .for_each(|(_, waiter)| *waiter = waiter.filter(|&waiter| waiter != wave));
    }
}

impl Wave {
    fn vector(&self, register: u32, lane: usize) -> Result<[Value; 4], Stop> {
        self.row(register, 0)?;
        Ok([0, 1, 2, 3]
            .map(|channel| self.row(register, channel).map_or(Value::default(), |row| row[lane])))
    }

    pub(super) fn run_fetch_clause(
        &mut self,
        machine: &mut Machine<'_>,
        op: CfOp,
        header: Word,
    ) -> Result<(), Stop> {
        let start = flow::ADDRESS.get(header) as usize;
        let count = flow::count(machine.processor.generation, header) as usize + 1;
        if !start.is_multiple_of(2) || count > machine.processor.max_fetch_clause() {
            let most = machine.processor.max_fetch_clause();
            return Err(fault(format!(
                "a fetch clause starts at an even address, and has at most {most} instructions"
            )));
        }
        let (place, mut written) = (self.place, 0u128);
        for address in (start..).step_by(2).take(count) {
            (self.place, machine.steps) = ((address, Kind::Fetch), machine.steps + 1);
            let word = decode::word(machine.code, address, Kind::Fetch)?;
            let (source, destination) = (fetch::SOURCE.get(word), fetch::DESTINATION.get(word));
            if written >> source & 1 != 0 {
                return Err(fault(
                    "this reads a register that an earlier fetch of its clause writes",
                ));
            }
            if fetch::SOURCE_INDEXED.is_set(word) || fetch::DESTINATION_INDEXED.is_set(word) {
                return Err(unsupported("an indexed register in a fetch"));
            }
            if fetch::OPCODE.is_set(word) && op != CfOp::TEX {
                return Err(fault("only a `TEX` clause can sample a texture"));
            }
            written |= 1 << destination;
            for lane in set_bits(self.active) {
                let fetched = self.fetch(machine, word, self.vector(source, lane)?)?;
                for (channel, value) in (0..).zip(picked(fetch::SWIZZLE, word, fetched)) {
                    if let Some(value) = value {
                        self.row_mut(destination, channel)?[lane] = value;
                    }
                }
            }
            let first = (0..)
                .zip(fetch::SWIZZLE)
                .find(|(_, field)| field.get(word) < 4)
                .map_or(0, |(channel, _)| channel);
            machine.report(self, self.row(destination, first)?);
        }
        self.place = place;
        Ok(())
    }

    fn fetch(
        &self,
        machine: &Machine<'_>,
        word: Word,
        source: [Value; 4],
    ) -> Result<[Value; 4], Stop> {
        let opcode = fetch::OPCODE.get(word);
        if opcode == 0 {
            return machine.fetch_vertex(
                self.index,
                word,
                address_of(source[vertex::SOURCE_CHANNEL.get(word) as usize])?,
            );
        }
        let compares = opcode == TextureOp::TEX_SAMPLE_C.code();
        if !compares && opcode != TextureOp::TEX_SAMPLE.code() {
            return Err(unsupported("this kind of sampling"));
        }
        let lookup = Lookup {
            resource: fetch::RESOURCE.get(word),
            normalized: texture::NORMALIZED.get(word),
            offsets: [0, 1].map(|axis| texture::OFFSETS[axis].get(word)),
            compares,
        };
        let coordinates = picked(texture::SOURCE_SWIZZLE, word, source)
            .map(|value| value.unwrap_or(super::UNDEFINED));
        machine.pipeline()?.sample(&machine.memory, &lookup, coordinates)
    }

    pub(super) fn write_memory(
        &mut self,
        machine: &mut Machine<'_>,
        word: Word,
    ) -> Result<(), Stop> {
        let (generation, kind) = (machine.processor.generation, export::TYPE.get(word));
        let is_plain =
            [export::RAT, export::RAT_INDEX_MODE, export::INDEXED, export::burst(generation)]
                .iter()
                .all(|field| !field.is_set(word));
        let op = RatOp::from_code(export::RAT_OPCODE.get(word))
            .filter(|_| is_plain && kind & export::WITH_INDEX != 0);
        let op = op
            .filter(|_| machine.config.stage == Stage::Kernel)
            .ok_or_else(|| unsupported("this kind of write"))?;
        let waiter =
            (kind & export::WITH_ACK != 0 && flow::MARK.is_set(word)).then_some(self.index);
        let update = update_named(op.name().trim_end_matches("_RTN"));
        for lane in set_bits(self.active) {
            let data @ [x, y, z, w] = self.vector(export::REGISTER.get(word), lane)?;
            let index = address_of(self.row(export::INDEX_REGISTER.get(word), 0)?[lane])?;
            if index >> 30 != 0 {
                return Err(fault(format!("the dword {index:#x} lies past 4 GiB")));
            }
            let (operands, touched) = match op {
                RatOp::STORE_RAW | RatOp::STORE_DWORD => {
                    for channel in set_bits(export::CHANNELS.get(word).into()) {
                        machine.write_global(
                            waiter,
                            index.wrapping_add(channel as u32),
                            u32::MAX,
                            |_| data[channel],
                        )?;
                    }
                    continue;
                }
                RatOp::MSKOR | RatOp::MSKOR_RTN => (
                    [w, x],
                    w.get().ok_or_else(|| fault("the mask is undefined"))? as u32
                        | (x.bits | x.undefined) as u32,
                ),
                RatOp::CMPXCHG_INT | RatOp::CMPXCHG_INT_RTN => {
                    ([if generation == Generation::Cayman { z } else { w }, x], u32::MAX)
                }
                RatOp::NOP | RatOp::STORE_TYPED => return Err(unsupported("a write to an image")),
                _ => ([x, Value::default()], u32::MAX),
            };
            let old = match update {
                Some(update) => machine.write_global(waiter, index, touched, |old| {
                    updated(update, [old, operands[0], operands[1]])
                })?,
                None => Value::load(machine.memory.span(lengthen(index << 2), 4)?),
            };
            if let Some(slot) = y.get().filter(|_| op.returns()) {
                // Without an acknowledgement, nothing says when the value is there.
                machine.returned.insert(slot as u32, (old, waiter.or(Some(usize::MAX))));
            }
        }
        Ok(())
    }

    pub(super) fn export(
        &mut self,
        machine: &mut Machine<'_>,
        word: Word,
        is_last: bool,
    ) -> Result<(), Stop> {
        let kind = export::TYPE.get(word);
        if (kind == export::PIXEL) != (machine.config.stage == Stage::Pixel)
            || kind > export::PARAMETER
        {
            return Err(fault(format!(
                "a {} has no export of this kind",
                machine.config.stage.name()
            )));
        }
        if self.exports[kind as usize].replace(is_last) == Some(true) {
            return Err(fault("this follows the `EXPORT_DONE` of its kind"));
        }
        if export::INDEXED.is_set(word) {
            return Err(unsupported("an indexed export"));
        }
        machine.pipeline()?;
        for step in 0..=export::burst(machine.processor.generation).get(word) {
            for lane in set_bits(self.active & !self.killed) {
                let data = picked(
                    export::SWIZZLE,
                    word,
                    self.vector(export::REGISTER.get(word) + step, lane)?,
                );
                let number = lane_number(
                    machine.launch,
                    machine.group,
                    (self.index * self.size + lane) as u32,
                );
                let Some(pipeline) = &machine.dispatch.pipeline else { break };
                pipeline.export(
                    &mut machine.memory,
                    number,
                    [kind, export::BASE.get(word) + step],
                    data,
                )?;
            }
        }
        Ok(())
    }
}
