//! Linking AMD objects.

use amd_object::{Object, Undefined};

use crate::{Diagnostic, Input};

/// Links relocatable objects, ours or LLVM's, into the bytes of a loadable code object.
pub fn link(inputs: &[Input<'_>], undefined: Undefined) -> Result<Vec<u8>, Diagnostic> {
    let objects = inputs.iter().map(|input| {
        Ok((input.name, Object::parse(input.bytes).map_err(|error| input.error(error))?))
    });
    let objects = objects.collect::<Result<Vec<_>, Diagnostic>>()?;
    amd_object::link(&objects, undefined)
        .and_then(|object| object.write_loadable())
        .map_err(Diagnostic::new)
}
