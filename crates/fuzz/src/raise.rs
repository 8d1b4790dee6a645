//! Writes the middle end's result back as LLVM text, so that the interpreter can judge it
//! without the back end. Every value is an integer, cast to what each instruction needs.
//!
//! Flags are dropped and poison is frozen, as on hardware. Each value that the divergence
//! analysis calls uniform is assumed to equal its first lane.

use std::fmt::Write;

use ir::{
    Access, AmdOp, AtomicOp, EntityRef, Function, Initializer, Module, Op, Space, Symbol, Type,
    Value,
};
use opt::Prepared;

use crate::generate::types::list;

const FLOAT_PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult",
    "ule", "une", "true",
];

fn name(ty: Type) -> String {
    match ty {
        _ if ty.is_packed() => format!("<2 x {}>", name(ty.element())),
        Type::F16 => "half".to_owned(),
        Type::BF16 => "bfloat".to_owned(),
        Type::F32 => "float".to_owned(),
        Type::F64 => "double".to_owned(),
        _ => format!("i{}", ty.bits()),
    }
}

fn address_space(space: Space) -> &'static str {
    match space {
        Space::Flat => "addrspace(0)",
        Space::Global => "addrspace(1)",
        Space::Shared => "addrspace(3)",
        Space::Constant => "addrspace(4)",
        Space::Private => "addrspace(5)",
        Space::Cluster => "addrspace(7)",
        Space::Parameter => "addrspace(101)",
    }
}

/// The LLVM instruction, or after an `@` the intrinsic, whose operands all have the result's type.
fn plain(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add | Op::PtrAdd => "add",
        Op::Sub => "sub",
        Op::Mul => "mul",
        Op::UDiv => "udiv",
        Op::SDiv => "sdiv",
        Op::URem => "urem",
        Op::SRem => "srem",
        Op::And => "and",
        Op::Or => "or",
        Op::Xor => "xor",
        Op::Shl => "shl",
        Op::LShr => "lshr",
        Op::AShr => "ashr",
        Op::Freeze => "freeze",
        Op::FAdd => "fadd",
        Op::FSub => "fsub",
        Op::FMul => "fmul",
        Op::FDiv => "fdiv",
        Op::FRem => "frem",
        Op::FNeg => "fneg",
        Op::FunnelLeft => "@fshl",
        Op::FunnelRight => "@fshr",
        Op::SMin => "@smin",
        Op::SMax => "@smax",
        Op::UMin => "@umin",
        Op::UMax => "@umax",
        Op::UAddSat => "@uadd.sat",
        Op::USubSat => "@usub.sat",
        Op::SAddSat => "@sadd.sat",
        Op::SSubSat => "@ssub.sat",
        Op::BitReverse => "@bitreverse",
        Op::ByteSwap => "@bswap",
        Op::Fma => "@fma",
        Op::FAbs => "@fabs",
        Op::CopySign => "@copysign",
        Op::FMin => "@minnum",
        Op::FMax => "@maxnum",
        Op::Canonicalize => "@canonicalize",
        Op::Sqrt => "@sqrt",
        Op::Floor => "@floor",
        Op::Ceil => "@ceil",
        Op::RoundToZero => "@trunc",
        Op::RoundToEven => "@rint",
        Op::FrexpMantissa => "@amdgcn.frexp.mant",
        Op::Amd(AmdOp::FMed3) => "@amdgcn.fmed3",
        _ => return None,
    })
}

/// The intrinsic that takes the operands as they are.
fn target_intrinsic(op: AmdOp) -> Option<&'static str> {
    Some(match op {
        AmdOp::WaveSize => "wavefrontsize",
        AmdOp::MulU24 => "mul.u24",
        AmdOp::MulI24 => "mul.i24",
        AmdOp::UnsignedField => "ubfe",
        AmdOp::SignedField => "sbfe",
        AmdOp::Perm => "perm",
        AmdOp::AlignByte => "alignbyte",
        AmdOp::Ballot => "ballot",
        AmdOp::MbcntLo => "mbcnt.lo",
        AmdOp::MbcntHi => "mbcnt.hi",
        AmdOp::ReadFirstLane => "readfirstlane",
        AmdOp::ReadLane => "readlane",
        AmdOp::UpdateDpp => "update.dpp",
        AmdOp::PermLane16 => "permlane16",
        AmdOp::PermLaneX16 => "permlanex16",
        AmdOp::Swizzle => "ds.swizzle",
        AmdOp::Bpermute => "ds.bpermute",
        _ => return None,
    })
}

fn atomic_name(op: AtomicOp) -> String {
    match op {
        AtomicOp::Exchange => "xchg".to_owned(),
        AtomicOp::SMin => "min".to_owned(),
        AtomicOp::SMax => "max".to_owned(),
        AtomicOp::IncWrap => "uinc_wrap".to_owned(),
        AtomicOp::DecWrap => "udec_wrap".to_owned(),
        AtomicOp::USubCond => "usub_cond".to_owned(),
        AtomicOp::USubSat => "usub_sat".to_owned(),
        _ => format!("{op:?}").to_lowercase(),
    }
}

/// An operand with its type.
#[derive(Clone)]
struct Operand {
    ty: String,
    name: String,
}

impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

struct Raiser<'a> {
    module: &'a Module,
    func: &'a Function,
    text: String,
}

/// `func` must be a kernel that calls nothing.
pub fn raise(module: &Module, func: &Function, prepared: &Prepared) -> Result<String, String> {
    let mut raiser = Raiser { module, func, text: String::new() };
    raiser.globals();
    let arguments = func.kernel.iter().flat_map(|kernel| &kernel.arguments);
    let parameters = arguments.map(|argument| match argument.pointer {
        Some(space) => format!("ptr {}", address_space(space)),
        None => format!("i{}", 8 * argument.size),
    });
    raiser.line(format!("define amdgpu_kernel void @k({}) {{\nentry:", list(parameters)));
    for (slot, data) in func.slots.iter() {
        let pointer =
            raiser.emit("ptr addrspace(5)", format!("alloca [{} x i8], addrspace(5)", data.size));
        raiser.line(format!("%{slot} = ptrtoint {pointer} to i32"));
    }
    raiser.line("br label %b0".to_owned());
    for (block, data) in func.blocks.iter() {
        raiser.line(format!("{block}:"));
        for &phi in &data.phis {
            let edges = func.args(phi).iter().zip(&data.preds);
            let edges = list(
                edges.map(|(&value, from)| format!("[ {}, %{from} ]", raiser.integer(value).name)),
            );
            raiser.line(format!("%v{} = phi i{} {edges}", phi.index(), func[phi].ty.bits()));
        }
        data.phis.iter().for_each(|&phi| raiser.check_uniformity(phi, prepared));
        for &value in &data.insts {
            match (func[value].op, &data.succs[..]) {
                (Op::Jump, [to]) => raiser.line(format!("br label %{to}")),
                (Op::Branch, [yes, no]) => raiser.line(format!(
                    "br {}, label %{yes}, label %{no}",
                    raiser.integer(func.args(value)[0])
                )),
                _ => raiser.instruction(value)?,
            }
            raiser.check_uniformity(value, prepared);
        }
    }
    Ok(raiser.text + "}\n")
}

impl Raiser<'_> {
    fn line(&mut self, line: String) {
        let _ = writeln!(self.text, "{line}");
    }

    fn emit(&mut self, ty: &str, instruction: String) -> Operand {
        let name = format!("%t{}", self.text.len());
        self.line(format!("{name} = {instruction}"));
        Operand { ty: ty.to_owned(), name }
    }

    fn cast(&mut self, opcode: &str, operand: &Operand, ty: &str) -> Operand {
        if operand.ty == ty {
            operand.clone()
        } else {
            self.emit(ty, format!("{opcode} {operand} to {ty}"))
        }
    }

    /// The reader goes by an intrinsic's operands, so its name needs no suffix but one that keeps overloads apart.
    fn call_text(&self, ty: &str, intrinsic: &str, args: &[Operand]) -> String {
        format!("call {ty} @llvm.{intrinsic}.i{}({})", self.text.len(), list(args))
    }

    fn call(&mut self, ty: &str, intrinsic: &str, args: &[Operand]) -> Operand {
        self.emit(ty, self.call_text(ty, intrinsic, args))
    }

    fn symbol(&self, symbol: Symbol, ty: &str) -> String {
        match symbol {
            Symbol::Global(id) => format!(
                "ptrtoint (ptr {} @{id} to {ty})",
                address_space(self.module.globals[id].space)
            ),
            Symbol::Func(_) => "poison".to_owned(),
        }
    }

    fn globals(&mut self) {
        for (id, global) in self.module.globals.iter() {
            let array = format!("[{} x i8]", global.size);
            let content = match &global.initializer {
                Initializer::External | Initializer::Undefined => format!("{array} undef"),
                Initializer::Zero => format!("{array} zeroinitializer"),
                Initializer::Bytes { bytes, relocations } => {
                    let (mut fields, mut at) = (vec![], 0);
                    while at < global.size {
                        let (ty, name) =
                            match relocations.iter().find(|relocation| relocation.offset == at) {
                                Some(to) => (
                                    "i64",
                                    format!(
                                        "add (i64 {}, i64 {})",
                                        self.symbol(to.symbol, "i64"),
                                        to.addend
                                    ),
                                ),
                                None => (
                                    "i8",
                                    (*bytes.get(at as usize).unwrap_or(&0) as i8).to_string(),
                                ),
                            };
                        at += if ty == "i64" { 8 } else { 1 };
                        fields.push(Operand { ty: ty.to_owned(), name });
                    }
                    format!(
                        "<{{ {} }}> <{{ {} }}>",
                        list(fields.iter().map(|field| &field.ty)),
                        list(&fields)
                    )
                }
            };
            self.line(format!(
                "@{id} = {} global {content}, align {}",
                address_space(global.space),
                1u64 << global.align_log2
            ));
        }
    }

    fn integer(&self, value: Value) -> Operand {
        let ty = self.func[value].ty.as_int();
        let text = match self.func[value].op {
            Op::Const(bits) => ty.signed(bits).to_string(),
            Op::Undef => "-1".to_owned(),
            Op::Address(symbol) => self.symbol(symbol, &name(ty)),
            Op::SlotAddress(slot) => format!("%{slot}"),
            _ => format!("%v{}", value.index()),
        };
        Operand { ty: name(ty), name: text }
    }

    /// As `ty`. A shift amount may have another width.
    fn typed(&mut self, value: Value, ty: Type) -> Operand {
        let opcode = match self.func[value].ty.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => "zext",
            std::cmp::Ordering::Equal => "bitcast",
            std::cmp::Ordering::Greater => "trunc",
        };
        self.cast(opcode, &self.integer(value), &name(ty))
    }

    fn pointer(&mut self, value: Value, space: Space) -> Operand {
        self.cast("inttoptr", &self.integer(value), &format!("ptr {}", address_space(space)))
    }

    fn vector(&mut self, values: &[Value]) -> Operand {
        if let [value] = values {
            return self.integer(*value);
        }
        let ty = format!("<{} x i32>", values.len());
        (0..).zip(values).fold(
            Operand { ty: ty.clone(), name: "poison".to_owned() },
            |vector, (index, &value)| {
                self.emit(
                    &ty,
                    format!("insertelement {vector}, {}, i32 {index}", self.integer(value)),
                )
            },
        )
    }

    fn check_uniformity(&mut self, value: Value, prepared: &Prepared) {
        if self.func[value].ty.bits() > 0 && !prepared.is_divergent(value) {
            let own = self.integer(value);
            let first = self.call(&own.ty, "amdgcn.readfirstlane", std::slice::from_ref(&own));
            let same = self.emit("i1", format!("icmp eq {own}, {}", first.name));
            self.line(format!(
                "call void @llvm.assume({same}) ; {value}, {:?}, is uniform",
                self.func[value].op
            ));
        }
    }

    fn instruction(&mut self, value: Value) -> Result<(), String> {
        let (inst, args) = (self.func[value], self.func.args(value));
        let aligned = |access: Access| 1u32 << access.align_log2;
        let statement = match inst.op {
            Op::Return => "ret void".to_owned(),
            Op::Unreachable | Op::Trap => "unreachable".to_owned(),
            Op::Barrier => "call void @llvm.amdgcn.s.barrier()".to_owned(),
            Op::Fence { .. } => return Ok(()),
            Op::Store(access) => {
                format!(
                    "store {}, {}, align {}",
                    self.vector(&args[1..]),
                    self.pointer(args[0], access.space),
                    aligned(access)
                )
            }
            Op::Amd(AmdOp::BufferStore { indexed: false, .. }) => {
                let mut operands = vec![self.vector(&args[7..]), self.vector(&args[..4])];
                operands.extend(args[4..7].iter().map(|&arg| self.integer(arg)));
                self.call_text("void", "amdgcn.raw.buffer.store", &operands)
            }
            _ => {
                let result = self.result(value)?;
                let result = if inst.ty == Type::Tuple {
                    result
                } else {
                    self.cast("bitcast", &result, &name(inst.ty.as_int()))
                };
                format!("%v{} = freeze {result}", value.index())
            }
        };
        self.line(statement);
        Ok(())
    }

    fn result(&mut self, value: Value) -> Result<Operand, String> {
        let (inst, args) = (self.func[value], self.func.args(value));
        let (ty, int) = (&name(inst.ty), &name(inst.ty.as_int()));
        let loaded = |count: u8| {
            if inst.ty == Type::Tuple { format!("<{count} x i32>") } else { int.clone() }
        };
        let literal = |ty: &str, name: &str| Operand { ty: ty.to_owned(), name: name.to_owned() };
        let integers: Vec<Operand> = args.iter().map(|&arg| self.integer(arg)).collect();
        if let Some(opcode) = plain(inst.op) {
            let operands: Vec<Operand> = args.iter().map(|&arg| self.typed(arg, inst.ty)).collect();
            return Ok(match opcode.strip_prefix('@') {
                Some(intrinsic) => self.call(ty, intrinsic, &operands),
                None => self.emit(
                    ty,
                    format!("{opcode} {ty} {}", list(operands.iter().map(|operand| &operand.name))),
                ),
            });
        }
        Ok(match (inst.op, &integers[..]) {
            (Op::Result(index), [tuple]) => {
                let (Op::Load(Access { count, .. }) | Op::Amd(AmdOp::BufferLoad { count, .. })) =
                    self.func[args[0]].op
                else {
                    return Err("cannot raise this tuple".to_owned());
                };
                self.emit(
                    "i32",
                    format!("extractelement <{count} x i32> {}, i32 {index}", tuple.name),
                )
            }
            (Op::Select, _) => self.emit(int, format!("select {}", list(&integers))),
            (Op::UMulHigh | Op::SMulHigh, [a, b]) => {
                let extension = if inst.op == Op::UMulHigh { "zext" } else { "sext" };
                let (a, b) = (self.cast(extension, a, "i128"), self.cast(extension, b, "i128"));
                let product = self.emit("i128", format!("mul {a}, {}", b.name));
                let high = self.emit("i128", format!("lshr {product}, {}", inst.ty.bits()));
                self.cast("trunc", &high, int)
            }
            (Op::Abs, _) => {
                let operand = self.typed(args[0], inst.ty);
                self.call(ty, "abs", &[operand, literal("i1", "false")])
            }
            (Op::LeadingZeros | Op::TrailingZeros | Op::PopCount, [a]) => {
                let operands = [a.clone(), literal("i1", "false")];
                let count = match inst.op {
                    Op::LeadingZeros => self.call(&a.ty, "ctlz", &operands),
                    Op::TrailingZeros => self.call(&a.ty, "cttz", &operands),
                    _ => self.call(&a.ty, "ctpop", &operands[..1]),
                };
                self.cast("trunc", &count, int)
            }
            (Op::ICmp(cmp), [a, b]) => self
                .emit("i1", format!("icmp {} {a}, {}", format!("{cmp:?}").to_lowercase(), b.name)),
            (Op::ZExt, [a]) => self.cast("zext", a, int),
            (Op::SExt, [a]) => self.cast("sext", a, int),
            (Op::Extract(offset), [a]) => {
                let shifted = self.emit(&a.ty, format!("lshr {a}, {offset}"));
                self.cast("trunc", &shifted, int)
            }
            (Op::Pack, [low, high]) => {
                let (low, high) = (self.cast("zext", low, int), self.cast("zext", high, int));
                let raised = self.emit(int, format!("shl {high}, {}", inst.ty.bits() / 2));
                self.emit(int, format!("or {raised}, {}", low.name))
            }
            (Op::SpaceCast { from, to }, _) => {
                let pointer = self.pointer(args[0], from);
                let cast =
                    self.cast("addrspacecast", &pointer, &format!("ptr {}", address_space(to)));
                self.cast("ptrtoint", &cast, int)
            }
            (Op::Ldexp, [_, exponent]) => {
                let operand = self.typed(args[0], inst.ty);
                self.call(ty, "ldexp", &[operand, exponent.clone()])
            }
            (Op::FCmp(cmp, from), _) => {
                let (a, b) = (self.typed(args[0], from), self.typed(args[1], from));
                self.emit(
                    "i1",
                    format!("fcmp {} {a}, {}", FLOAT_PREDICATES[usize::from(cmp.bits())], b.name),
                )
            }
            (
                Op::FrexpExponent(from)
                | Op::FClass(from)
                | Op::FConvert(from)
                | Op::FToSigned(from)
                | Op::FToUnsigned(from),
                _,
            ) => {
                let a = self.typed(args[0], from);
                match inst.op {
                    Op::FrexpExponent(_) => self.call(int, "amdgcn.frexp.exp", &[a]),
                    Op::FClass(_) => self.call(int, "amdgcn.class", &[a, integers[1].clone()]),
                    Op::FToSigned(_) => self.cast("fptosi", &a, int),
                    Op::FToUnsigned(_) => self.cast("fptoui", &a, int),
                    _ => {
                        let wide = self.cast("fpext", &a, "double");
                        self.cast("fptrunc", &wide, ty)
                    }
                }
            }
            (Op::SignedToF, [a]) => self.cast("sitofp", a, ty),
            (Op::UnsignedToF, [a]) => self.cast("uitofp", a, ty),
            (Op::Load(access), _) => {
                let (ty, pointer) = (loaded(access.count), self.pointer(args[0], access.space));
                self.emit(&ty, format!("load {ty}, {pointer}, align {}", 1u32 << access.align_log2))
            }
            (Op::Atomic(AtomicOp::CompareExchange, access), [_, expected, new]) => {
                let pointer = self.pointer(args[0], access.space);
                let pair = self.emit(
                    &format!("{{ {int}, i1 }}"),
                    format!("cmpxchg {pointer}, {expected}, {new} monotonic monotonic"),
                );
                self.emit(int, format!("extractvalue {pair}, 0"))
            }
            (Op::Atomic(op, access), _) => {
                let (pointer, operand) =
                    (self.pointer(args[0], access.space), self.typed(args[1], inst.ty));
                self.emit(
                    ty,
                    format!("atomicrmw {} {pointer}, {operand} monotonic", atomic_name(op)),
                )
            }
            (Op::WorkItemId(axis), _) => {
                self.call(int, &format!("amdgcn.workitem.id.{}", char::from(b'x' + axis)), &[])
            }
            (Op::WorkGroupId(axis), _) => {
                self.call(int, &format!("amdgcn.workgroup.id.{}", char::from(b'x' + axis)), &[])
            }
            (Op::KernelArguments, _) => {
                let pointer = self.call("ptr addrspace(4)", "amdgcn.kernarg.segment.ptr", &[]);
                self.cast("ptrtoint", &pointer, int)
            }
            (Op::Amd(AmdOp::CvtPkRtz), _) => {
                let operands = [self.typed(args[0], Type::F32), self.typed(args[1], Type::F32)];
                self.call("<2 x half>", "amdgcn.cvt.pkrtz", &operands)
            }
            (Op::Amd(AmdOp::BufferLoad { indexed: false, count }), [_, _, _, _, rest @ ..]) => {
                let operands = [&[self.vector(&args[..4])], rest].concat();
                self.call(&loaded(count), "amdgcn.raw.buffer.load", &operands)
            }
            (Op::Amd(op), _) if let Some(intrinsic) = target_intrinsic(op) => {
                self.call(int, &format!("amdgcn.{intrinsic}"), &integers)
            }
            (op, _) => return Err(format!("cannot raise {op:?}")),
        })
    }
}
