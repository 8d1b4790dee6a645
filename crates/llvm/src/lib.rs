//! LLVM IR, read without LLVM.

mod error;
mod module;

pub use error::{Error, Position};
pub use module::{
    Access, AtomicOp, Attributes, BinaryOp, Block, Body, CallingConvention, CastOp, Constant, ConstantId, ConstantKind,
    Flags, FloatPredicate, Function, Global, GlobalId, GlobalKind, InlineAsm, Inst, IntPredicate, Intrinsic, Layout,
    Linkage, List, Location, Module, Op, OpenClArgument, Ordering, Param, ParamFlags, Scope, SourceFile, Str,
    SyncScope, Type, TypeKind, Types, Value, ValueKind, Variable, Visibility,
};
