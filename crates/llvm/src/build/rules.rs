//! Which types may stand where. Each reader words a failure with its own idea of a place.

use crate::{
    AtomicOp, CastOp, ConstantKind, Flags, Inst, Module, Op, Ordering, Param, ParamFlags,
    SyncScope, Type, TypeKind, Types, Value, ValueKind, check, limits,
};

/// Fails with what an instruction needs instead of the type that it was given.
pub type Need<T = ()> = Result<T, &'static str>;

#[inline(always)]
fn need(holds: bool, what: &'static str) -> Need {
    if holds { Ok(()) } else { Err(what) }
}

/// The type that an instruction works on: that of its operands, or of what it accesses or steps over.
#[inline(always)]
pub fn subject(types: &Types, op: Op, ty: Type) -> Need {
    use AtomicOp::{FAdd, FMax, FMaximum, FMin, FMinimum, FSub, Xchg};
    match op {
        Op::Binary(op) if !op.is_float() => need(types.is_int(ty), "integer operands"),
        Op::Binary(_) | Op::FCmp(_) => need(types.is_float(ty), "floating-point operands"),
        Op::FNeg | Op::AtomicRmw(FAdd | FSub | FMax | FMin | FMaximum | FMinimum, _) => {
            need(types.is_float(ty), "a floating-point operand")
        }
        Op::ICmp(_) => need(
            types.is_int(ty) || types.address_space(ty).is_some(),
            "integer or pointer operands",
        ),
        Op::ExtractElement | Op::InsertElement | Op::ShuffleVector { .. } => {
            need(types.is_vector(ty), "a vector")
        }
        Op::AtomicRmw(op, _) if op != Xchg => integer(types, ty),
        Op::Switch => integer(types, ty),
        Op::CmpXchg { .. } => need(
            matches!(types.kind(ty), TypeKind::Int(_) | TypeKind::Ptr(_)),
            "an integer or a pointer",
        ),
        Op::Jump | Op::Return => Ok(()),
        _ => need(types.is_sized(ty), "a type that has a size"),
    }
}

#[inline]
pub fn integer(types: &Types, ty: Type) -> Need {
    need(matches!(types.kind(ty), TypeKind::Int(_)), "an integer")
}

#[inline]
pub fn pointer(types: &Types, ty: Type) -> Need {
    need(matches!(types.kind(ty), TypeKind::Ptr(_)), "a pointer")
}

/// One, or a vector of them.
#[inline]
pub fn pointers(types: &Types, ty: Type) -> Need {
    pointer(types, types.scalar(ty))
}

/// The type that `pointer` has after one more index of a `getelementptr`.
#[inline]
pub fn indexed_pointer(types: &mut Types, pointer: Type, index: Type) -> Need<Type> {
    let ty = if types.is_vector(pointer) { pointer } else { types.shaped_like(pointer, index) };
    let fits =
        types.is_int(index) && (!types.is_vector(index) || types.lanes(index) == types.lanes(ty));
    need(fits, "integer indices, as many as it has pointers").map(|()| ty)
}

#[inline]
pub fn condition(types: &mut Types, condition: Type, chosen: Type) -> Need {
    let fits = condition == Type::I1 || condition == types.shaped_like(Type::I1, chosen);
    need(fits, "one `i1` condition, or one for each element")
}

#[inline]
pub fn cast(types: &Types, op: CastOp, from: Type, to: Type) -> Result<Type, String> {
    if check::is_valid_cast(types, op, from, to) {
        return Ok(to);
    }
    Err(format!("invalid cast from type `{}` to `{}`", types.display(from), types.display(to)))
}

/// What one index of an `extractvalue` or `insertvalue` reaches.
#[inline]
pub fn field(types: &Types, ty: Type, index: u64) -> Option<Type> {
    types
        .member(ty, index)
        .filter(|_| !types.is_vector(ty) && types.is_sized(ty) && index >> 32 == 0)
}

#[inline]
pub fn mask_len(types: &Types, ty: Type) -> Need<u32> {
    match types.kind(ty) {
        TypeKind::Vector { element: Type::I32, len } => Ok(len),
        _ => Err("a mask that is a vector of `i32`"),
    }
}

/// Enters the mask of a shuffle of two `source`s, and gives where it starts.
pub fn add_mask(module: &mut Module, mask: Value, len: u32, source: Type) -> Result<u32, String> {
    let (start, limit) = (module.indices.len() as u32, 2 * module.types.lanes(source));
    for lane in 0..len {
        let message = || format!("a mask's elements are `poison` or numbers below {limit}");
        module.indices.push(mask_element(module, mask, lane, limit).ok_or_else(message)?);
    }
    Ok(start)
}

fn mask_element(module: &Module, mask: Value, lane: u32, limit: u32) -> Option<u32> {
    let ValueKind::Constant(id) = mask.kind() else { return None };
    match module[id].kind {
        ConstantKind::Zero => Some(0),
        ConstantKind::Undef | ConstantKind::Poison => Some(Module::NO_ELEMENT),
        ConstantKind::Bits(index) => Some(index as u32).filter(|&index| index < limit),
        ConstantKind::Splat(element) => mask_element(module, Value::constant(element), 0, limit),
        ConstantKind::Aggregate(list) => {
            mask_element(module, module.operands(list)[lane as usize], 0, limit)
        }
        _ => None,
    }
}

/// Gives the logarithm of the size.
pub fn atomic_size(types: &Types, ty: Type) -> Need<u8> {
    let bits = types.bits(ty);
    need(bits >= 8 && bits.is_power_of_two(), "a type whose size is a power of two bytes")?;
    Ok((bits / 8).ilog2() as u8)
}

#[inline(always)]
pub fn ordering(op: Op) -> Result<(), &'static str> {
    use Ordering::{AcqRel, Acquire, Monotonic, Release, Unordered};
    match op {
        Op::Load(it) if matches!(it.ordering, Release | AcqRel) => Err("a load cannot release"),
        Op::Store(it) if matches!(it.ordering, Acquire | AcqRel) => Err("a store cannot acquire"),
        Op::Fence(it) if matches!(it.ordering, Unordered | Monotonic) => {
            Err("a fence must acquire or release")
        }
        _ => Ok(()),
    }
}

/// Also sets the flag that the name may hold.
pub fn sync_scope(name: &[u8], inst: &mut Inst) -> Result<SyncScope, String> {
    let stem = if name == b"one-as" { Some(&name[..0]) } else { name.strip_suffix(b"-one-as") };
    inst.flags.set(Flags::ONE_ADDRESS_SPACE, stem.is_some());
    Ok(match stem.unwrap_or(name) {
        b"" => SyncScope::System,
        b"agent" | b"device" => SyncScope::Agent,
        b"cluster" => SyncScope::Cluster,
        b"workgroup" | b"block" => SyncScope::Workgroup,
        b"wavefront" | b"subgroup" => SyncScope::Wavefront,
        b"singlethread" => SyncScope::SingleThread,
        _ => return Err(format!("unknown sync scope `{}`", name.escape_ascii())),
    })
}

pub fn integer_type(types: &mut Types, bits: u64) -> Result<Type, String> {
    if !(1..=limits::INTEGER_BITS.into()).contains(&bits) {
        return Err(format!("an integer type has from 1 to {} bits", limits::INTEGER_BITS));
    }
    Ok(types.int(bits as u32))
}

pub fn vector_type(types: &mut Types, element: Type, len: u64) -> Result<Type, String> {
    if !(1..=limits::VECTOR_ELEMENTS.into()).contains(&len) {
        return Err(format!("a vector has from 1 to {} elements", limits::VECTOR_ELEMENTS));
    }
    if types.bits(element) == 0 || types.is_vector(element) {
        return Err("a vector's elements are integers, floats or pointers".to_owned());
    }
    Ok(types.vector(element, len as u32))
}

pub fn member_type(types: &Types, ty: Type) -> Result<Type, String> {
    match types.kind(ty) {
        TypeKind::Void | TypeKind::Label | TypeKind::Metadata | TypeKind::Token => {
            Err(format!("`{}` cannot be part of another type", types.display(ty)))
        }
        _ if u32::from(types.depth(ty)) >= limits::NESTING => Err(too_deep()),
        _ => Ok(ty),
    }
}

pub fn variable_type(types: &Types, ty: Type, is_declaration: bool) -> Result<(), String> {
    match types.is_sized(ty) || is_declaration && ty == Type::OPAQUE {
        true => Ok(()),
        false => Err(format!("a variable cannot have the type `{}`", types.display(ty))),
    }
}

pub fn result_type(types: &Types, ty: Type) -> Result<Type, String> {
    match ty == Type::VOID || types.is_sized(ty) {
        true => Ok(ty),
        false => Err(format!("a function cannot return `{}`", types.display(ty))),
    }
}

pub fn parameter(types: &Types, param: &Param) -> Result<(), String> {
    let is_indirect = param.flags.intersects(ParamFlags::BY_VAL | ParamFlags::BY_REF);
    match types.is_sized(param.ty) && (!is_indirect || pointer(types, param.ty).is_ok()) {
        true => Ok(()),
        false => Err(format!("this parameter cannot have the type `{}`", types.display(param.ty))),
    }
}

pub fn pointee(types: &Types, ty: Type) -> Result<(), &'static str> {
    need(types.is_sized(ty), "`byval` and `byref` need a type that has a size")
}

#[cold]
pub fn mismatch(types: &Types, what: &str, found: Type, expected: Type) -> String {
    let (found, expected) = (types.display(found), types.display(expected));
    format!("{what} has type `{found}`, but `{expected}` is expected")
}

#[cold]
pub fn too_deep() -> String {
    format!("types and constants may nest at most {} deep", limits::NESTING)
}
