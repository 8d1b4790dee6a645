//! A vertex or pixel shader, for the R600 processors that run no kernels.
//!
//! It exports what a helper returns. The inputs lie one after another in constant buffer 0.

use super::types::{I32, list};
use super::{Body, Generator, INPUT_BYTES, INPUTS};

impl Generator {
    /// `helpers` is the text of the functions that it may call.
    pub(super) fn shader(mut self, helpers: &str) -> String {
        self.body = Body { result: Some(I32), fuel: self.pick(&[4, 10, 20]), ..Body::default() };
        let (blocks, parameters) = (self.blocks(), list(Self::environment()));
        let inputs = (0..INPUTS.len() as u32).map(|index| {
            format!("ptr addrspace(1) inttoptr (i32 {} to ptr addrspace(1))", index * INPUT_BYTES)
        });
        let (convention, base, kind) = self.pick(&[("amdgpu_vs", 60, 1), ("amdgpu_ps", 0, 0)]);
        let (lanes, inputs, seed) = (self.lanes(), list(inputs), self.rng.u16(..));
        let (vectors, constants) = (16 * lanes, INPUTS.len() as u32 * INPUT_BYTES);
        let declarations = Vec::from_iter(self.declarations).join("\n");
        let text = format!(
            r#"; group-size: {lanes}
; arg: random {vectors} i32 {seed}
; arg: zeros {vectors}
; arg: random {constants} f32 {seed}
target triple = "r600--"
{helpers}
define internal {{ i32, i32 }} @body({parameters}) {{
{blocks}}}
define {convention} void @k(<4 x i32> inreg %input) {{
entry:
  %first = extractelement <4 x i32> %input, i32 0
  %id = urem i32 %first, {lanes}
  %pair = call {{ i32, i32 }} @body({inputs}, i32 %id, i32 0)
  %result = extractvalue {{ i32, i32 }} %pair, 0
  %checksum = extractvalue {{ i32, i32 }} %pair, 1
  %half = insertelement <4 x i32> %input, i32 %result, i32 1
  %whole = insertelement <4 x i32> %half, i32 %checksum, i32 2
  %data = bitcast <4 x i32> %whole to <4 x float>
  call void @llvm.r600.store.swizzle(<4 x float> %data, i32 {base}, i32 {kind})
  ret void
}}
{declarations}
"#
        );
        text.replace("addrspace(1)", "addrspace(8)")
    }
}
